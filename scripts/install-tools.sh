#!/usr/bin/env bash
# Installs each PACKAGE@VERSION into .tools/bin, unless that version is there. It builds from source, which needs only
# Go. With --prebuilt it takes conda-forge's build of the same version, which needs micromamba and saves minutes.
set -euo pipefail
cd "$(dirname "$0")/.."

install=from_source
if [[ ${1-} == --prebuilt ]]; then
  install=from_conda_forge
  shift
fi

from_source() { GOBIN=$PWD/.tools/bin go install "$pin"; }

from_conda_forge() {
  rm -rf ".tools/conda/$name"
  micromamba create --yes --quiet --prefix "$PWD/.tools/conda/$name" \
    --override-channels --channel conda-forge "$name==${pin#*@v}"
  ln -s "../conda/$name/bin/$name" .tools/bin/
}

mkdir -p .tools/bin .tools/pins
for pin in "$@"; do
  name=$(basename "${pin%@*}")
  if [[ ! -x .tools/bin/$name || $(cat ".tools/pins/$name" 2>/dev/null) != "$pin" ]]; then
    echo "Installing $pin into .tools/bin"
    rm -f ".tools/bin/$name"
    "$install"
    echo "$pin" >".tools/pins/$name"
  fi
done
