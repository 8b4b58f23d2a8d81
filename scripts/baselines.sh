#!/usr/bin/env bash
# Keeps tests/compat/released, the record of what later builds must not break. Use make check-compat or make baselines.
# Both modes fail on a break that is not listed in breaks.txt there.
#   check   also fails on any other difference from the baselines, since nothing would guard an addition
#   record  brings the baselines up to date, and writes the fixtures of new scenes
set -euo pipefail
cd "$(dirname "$0")/.."
mode=${1-}
[[ $mode == check || $mode == record ]] || { echo "usage: $0 check | record" >&2; exit 2; }
released=tests/compat/released
# These are the promises of docs/install.md. buf guards the protos' generated Go.
packages=(./client ./client/grpcmw ./client/httpmw ./server:New,Server,Config,RedisConfig,TLSConfig ./servertest)

present=$(mktemp -d)
trap 'rm -rf "$present"' EXIT
buf build --exclude-source-info --output "$present/protos.binpb"
go run -C tools ./goapi "$PWD" "${packages[@]}" >"$present/go.txt"
TENURE_TEST_WRITE=$present/commands.txt go test -count=1 -vet=off -run '^TestReleasedCommandsAndFlagsRemain$' ./cmd/tenure

scripts/check-breaks.sh "$released/api" "$present" "$released/breaks.txt" CHANGELOG.md

if [[ $mode == check ]]; then
  diff -ru "$released/api" "$present" || { echo "error: the baselines are out of date: run make baselines" >&2; exit 1; }
else
  cp "$present"/* "$released/api"
  TENURE_TEST_WRITE=missing CI=true go test -count=1 -vet=off ./tests/compat
fi
