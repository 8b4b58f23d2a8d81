#!/usr/bin/env bash
# Installs conda-forge's "redis" or "valkey" into .tools, unless it is there.
set -euo pipefail
cd "$(dirname "$0")/.."

case ${1-} in
  redis) version=8.8 ;;
  valkey) version=9 ;;
  *) echo "usage: $0 redis|valkey" >&2; exit 2 ;;
esac

if [[ $(".tools/$1/bin/$1-server" --version 2>/dev/null) != *" v=$version."* ]]; then
  echo "Installing $1 $version into .tools/$1"
  rm -rf ".tools/$1"
  micromamba create --yes --quiet --prefix "$PWD/.tools/$1" \
    --override-channels --channel conda-forge "$1-server=$version"
fi
