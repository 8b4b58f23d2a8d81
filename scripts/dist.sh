#!/usr/bin/env bash
# Builds the last commit into FOLDER: an archive for each OS/ARCH, and their checksums.
set -euo pipefail
if (($# < 2)); then
  echo "usage: $0 FOLDER OS/ARCH..." >&2
  exit 2
fi
mkdir -p "$1"
out=$(cd "$1" && pwd)
shift
cd "$(dirname "$0")/.."

# The go command stamps the version from the commit and its tag. In a clone, nothing else can get into the program.
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
git -c advice.detachedHead=false clone --quiet . "$scratch/source"
cp "$scratch"/source/{LICENSE,README.md} "$scratch"

archives=()
for platform in "$@"; do
  CGO_ENABLED=0 GOOS=${platform%/*} GOARCH=${platform#*/} go build -C "$scratch/source" \
    -buildvcs=true -trimpath -gcflags=all=-dwarf=false -ldflags=-s -o "$scratch/tenure" ./cmd/tenure
  version=$(go version -m "$scratch/tenure" | awk '$1 == "mod" { print $3 }')
  archive=tenure_${version}_${platform/\//_}.tar.gz
  tar -czf "$out/$archive" -C "$scratch" tenure LICENSE README.md
  archives+=("$archive")
  echo "$out/$archive"
done
cd "$out"
shasum -a 256 "${archives[@]}" >checksums.txt
