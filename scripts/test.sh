#!/usr/bin/env bash
# Runs go test with the given arguments and as much as this machine allows, and
# says what it left out. Under CI=true, leaving anything out is a failure.
set -euo pipefail
cd "$(dirname "$0")/.."

without() {
  if [[ ${CI-} == true ]]; then
    echo "error: $1, and CI=true allows no skips." >&2
    exit 1
  fi
  echo "note: $1, so $2." >&2
}

has() { command -v "$1" >/dev/null; }

if [[ -z ${TENURE_TEST_REDIS-} ]] && ! has redis-server; then
  if has micromamba; then
    scripts/install-redis.sh redis || echo "note: micromamba could not install Redis." >&2
  fi
  [[ -x .tools/redis/bin/redis-server ]] ||
    without "there is no redis-server on PATH or in .tools" "tests run on the embedded store, and those that need a real Redis are skipped"
fi

# Go turns cgo off when it finds no C compiler. Only on macOS does the race
# detector work without it.
race=true
if [[ $(go env CGO_ENABLED) != 1 && $(go env GOOS) != darwin ]]; then
  without "the race detector needs cgo and a C compiler" "tests run without it"
  race=false
fi

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export TENURE_TEST_SKIPS=$scratch/skips TENURE_TEST_BINARIES=$scratch GORACE=atexit_sleep_ms=0

# Most tests wait on other processes, so more of them than cores can run at
# once; but each has servers of its own, so a small machine must not get many.
# A cached result would not notice another Redis, hence -count=1. Vetting is
# left to make lint, since here it would analyse every dependency once more.
status=0
go test -race="$race" -count=1 -vet=off -p 3 -parallel 4 -timeout 20m "$@" || status=$?

# The examples are a module of their own, which ./... does not reach from here.
if [[ " $* " == *" ./... "* ]]; then
  args=()
  for arg; do [[ $arg == ./* && $arg != ./... ]] || args+=("$arg"); done
  go test -C examples -race="$race" -count=1 -vet=off -timeout 30m "${args[@]}" || status=$?
fi

if [[ -s $TENURE_TEST_SKIPS ]]; then
  echo
  sort "$TENURE_TEST_SKIPS" | awk -F '\t' '$1 != why { why = $1; print "Skipped (" why "):" } { print "  " $2 }'
fi
exit "$status"
