#!/bin/sh
# sh tests/int/renew.sh [NAME...], after a model joins the latest suite in int/audit/suite.c.
# Adds the golden digests that are missing, replaces those of the named models, and writes the
# suite's fingerprint. Only for a suite that is not released. Any other changed digest stops it.
# It also writes the kept session files again.
set -eu
ENGINE=./engine TOOLS=build/tools TEMP=$(mktemp -d)
trap 'rm -rf "$TEMP"' EXIT
make all $TOOLS/make_model $TOOLS/make_adapter
. tests/int/golden.sh

for name in $($TOOLS/make_model --list); do
    generate "$name"
    new=$(golden_digest "$name" $ENGINE run)
    old=$(sed -n "s/^$name //p" tests/int/digests.txt)
    case " $* " in *" $name "*) old= ;; esac
    if [ -z "$new" ] || [ "${old:-$new}" != "$new" ]; then
        echo "$name gives '$new', and its golden digest is '$old'" >&2
        exit 1
    fi
    echo "$name $new"
done > "$TEMP/digests"
cp "$TEMP/digests" tests/int/digests.txt

. tests/int/session/kept.sh
for name in $kept_names; do
    kept_write "$name" "$kept/$name.session" $ENGINE run
done

$ENGINE audit -t 1 > "$TEMP/report" || true
if grep -E ' (different|failed)' "$TEMP/report" >&2; then
    exit 1
fi
fingerprint=$(sed -n 's/^fingerprint: //p' "$TEMP/report")
sed -i "/^#define SUITE_2_FINGERPRINT/s/\".*\"/\"${fingerprint:?}\"/" int/audit/suite.c
make all
