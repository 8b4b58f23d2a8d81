#!/usr/bin/env bash
# Installs each PACKAGE@VERSION into .tools/bin, unless that version is there.
set -euo pipefail
cd "$(dirname "$0")/.."

for pin in "$@"; do
  binary=.tools/bin/$(basename "${pin%@*}")
  installed=$(go version -m "$binary" 2>/dev/null | awk '$1 == "mod" { print $3 }') || true
  if [[ $installed != "${pin#*@}" ]]; then
    echo "Installing $pin into .tools/bin"
    GOBIN=$PWD/.tools/bin go install "$pin"
  fi
done
