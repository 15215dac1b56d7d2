#!/bin/sh
# sh tests/int/record_new.sh, after a new suite joins int/audit/suite.c with an empty fingerprint.
# Writes that fingerprint, and the golden digests and kept sessions that are missing. It replaces
# nothing: a digest that has changed stops it.
set -eu
ENGINE=./engine TOOLS=build/tools TEMP=$(mktemp -d)
trap 'rm -rf "$TEMP"' EXIT
make all $TOOLS/make_model $TOOLS/make_adapter
. tests/int/golden.sh

for name in $($TOOLS/make_model --list); do
    generate "$name"
    new=$(golden_digest "$name" $ENGINE run)
    old=$(sed -n "s/^$name //p" tests/int/digests.txt)
    if [ -z "$new" ] || [ "${old:-$new}" != "$new" ]; then
        echo "$name gives '$new', and its golden digest is '$old'" >&2
        exit 1
    fi
    echo "$name $new"
done > "$TEMP/digests"
cp "$TEMP/digests" tests/int/digests.txt

. tests/int/session/kept.sh
for name in $kept_names; do
    [ -f "$kept/$name.session" ] || kept_write "$name" "$kept/$name.session" $ENGINE run
done

$ENGINE audit -t 1 > "$TEMP/report" || true
if grep -E ' (different|failed)' "$TEMP/report" >&2; then
    exit 1
fi
fingerprint=$(sed -n 's/^fingerprint: //p' "$TEMP/report")
sed -i "/^#define SUITE_[0-9]*_FINGERPRINT/s/\"\"/\"${fingerprint:?}\"/" int/audit/suite.c
grep -q "$fingerprint" int/audit/suite.c || { echo "the latest suite has changed" >&2 && exit 1; }
make all
