#!/usr/bin/env bash
# Usage: scripts/check-breaks.sh RELEASED PRESENT RECORD CHANGELOG
#
# RELEASED and PRESENT are folders like tests/compat/released/api. This fails if PRESENT breaks anything in RELEASED,
# unless RECORD lists the break under the heading of an entry in CHANGELOG.
set -euo pipefail
cd "$(dirname "$0")/.."
released=$1 present=$2 record=$3 changelog=$4

# lines_not_in FILE prints the lines of its input that FILE does not have.
lines_not_in() { grep -vxFf "$1" || (($? == 1)); }

# buf exits with 100 when it finds a break. It begins each with a position, which a record should not depend on.
proto_breaks() {
  { buf breaking "$present/protos.binpb" --against "$released/protos.binpb" --config buf.yaml || (($? == 100)); } |
    sed -E 's/^[^:]*:[0-9]+:[0-9]+:/protos: /'
}

# refuse LINES MESSAGE fails if there are any lines.
refuse() {
  [[ -z $1 ]] || { printf '%s\nerror: %s\n' "$1" "$2" >&2; exit 1; }
}

protos=$(proto_breaks)
go=$(lines_not_in "$present/go.txt" <"$released/go.txt")
commands=$(lines_not_in "$present/commands.txt" <"$released/commands.txt")
unrecorded=$(printf '%s\n' "$protos" "$go" "$commands" | sed '/^$/d' | lines_not_in "$record")
refuse "$unrecorded" "these would break programs that use a release. If that is meant, follow the steps in $record"

headless=$(sed -E '/^### /,$d; /^(# |#$|$)/d' "$record")
refuse "$headless" "in $record, these are under no heading"

unexplained=$(sed -n '/^### /p' "$record" | lines_not_in "$changelog")
refuse "$unexplained" "$record has these headings, but $changelog has no such entry"
