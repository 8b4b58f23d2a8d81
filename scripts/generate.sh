#!/usr/bin/env bash
# Writes the generated code and pages under FOLDER, at their paths in the checkout. Use make generate.
set -euo pipefail
cd "$(dirname "$0")/.."
out=${1:?usage: $0 FOLDER}

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

buf generate --output "$out"
go build -ldflags=-s -o "$scratch/tenure" ./cmd/tenure
scripts/cli-reference.sh "$scratch/tenure" >"$scratch/page"
cp "$scratch/page" "$out/docs/cli-reference.md"
