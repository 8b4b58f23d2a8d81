#!/usr/bin/env bash
# Keeps tests/compat/released, the record of what later builds must not break. Use make check-compat or make baselines.
#   check    fails on a break, and on an addition that is not recorded
#   extend   fails on a break, and records additions
#   replace  records the present state whatever it breaks
set -euo pipefail
cd "$(dirname "$0")/.."
released=$PWD/tests/compat/released
# buf guards the generated Go. To apidiff a new RPC would be a break, since it adds a method to an interface.
packages=(./client/... ./server:New,Server,Config,RedisConfig,TLSConfig ./servertest)

# Using the stored records needs Redis, so make test does that.
refuse_breaks() {
  local status=0
  buf breaking --against "$released/api/protos.binpb" || status=1
  go run -C tools ./goapi check "$PWD" "$released/api/go" "${packages[@]}" || status=1
  go test -count=1 -vet=off -run '^TestReleasedCommandsAndFlagsRemain$' ./cmd/tenure || status=1
  if ((status != 0)); then
    echo "error: this would break programs that use a release: see Compatibility in CONTRIBUTING.md" >&2
    exit 1
  fi
}

record_api() {
  mkdir "$fresh/api"
  buf build --exclude-source-info --output "$fresh/api/protos.binpb"
  go run -C tools ./goapi write "$PWD" "$fresh/api/go" "${packages[@]}"
  TENURE_TEST_WRITE=$fresh/api/commands.txt go test -count=1 -vet=off -run '^TestReleasedCommandsAndFlagsRemain$' ./cmd/tenure
}

# Writes only the fixtures that do not exist, then uses them all.
save() {
  mkdir -p "$released/records"
  rm -rf "$released/api"
  mv "$fresh/api" "$released"
  TENURE_TEST_WRITE=missing CI=true go test -count=1 -vet=off ./tests/compat
}

fresh=$(mktemp -d)
trap 'rm -rf "$fresh"' EXIT
case ${1-} in
  check)
    refuse_breaks
    record_api
    diff -ru "$released/api" "$fresh/api" || { echo "error: the API has additions: run make baselines" >&2; exit 1; }
    ;;
  extend) refuse_breaks; record_api; save ;;
  replace) record_api; rm -rf "$released/records"; save ;;
  *) echo "usage: $0 check | extend | replace" >&2; exit 2 ;;
esac
