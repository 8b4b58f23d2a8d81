#!/usr/bin/env bash
# Fails if generated code or a generated page is stale, missing, left over or unknown to git. It
# generates into a scratch folder, so the checkout is not changed.
set -euo pipefail
cd "$(dirname "$0")/.."

fresh=$(mktemp -d)
trap 'rm -rf "$fresh"' EXIT
scripts/generate.sh "$fresh"

generated=$(cd "$fresh" && find . -type f | cut -c 3-)
status=0
for file in $( (echo "$generated"; git ls-files --cached --others --exclude-standard '*.pb.go') | sort -u); do
  if ! cmp -s "$file" "$fresh/$file"; then
    echo "$file is not what its sources generate: run make generate, or delete it if its source is gone" >&2
    status=1
  elif [[ -z $(git ls-files "$file") ]]; then
    echo "$file is generated but not added to git" >&2
    status=1
  fi
done
exit "$status"
