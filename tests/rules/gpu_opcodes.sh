#!/bin/sh
# gpu_opcodes.sh FILE: prints each GPU instruction that allowed_opcodes_{sass,ptx}.txt lacks, with a
# kernel that holds it, and fails if there is any. FILE is an engine, or PTX if it is named so.
set -eu

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Each of the two prints "kernel<tab>instruction".

list_ptx() {
    sed 's|//.*||' "$1" | tr '{};' '[\n*]' | awk '
        /[.]entry / { kernel = $NF; sub(/[(].*/, "", kernel) }
        { sub(/^[ \t]*([$A-Za-z0-9_]+:[ \t]*)*(@!?[%$A-Za-z0-9_]+[ \t]+)?/, "") }
        # What follows a brace may be operands, which have no dot.
        $1 ~ /^([a-z][a-z0-9]*[.].*|bra|ret|exit|trap|call|brkpt)$/ { print kernel "\t" $1 }'
}

# The code is read from the binary itself, at the symbols that the build gave it.
list_sass() {
    base=$(readelf --wide --program-headers "$1" | awk '$1 == "LOAD" { print $3; exit }')
    nm --print-size "$1" | sed -n 's/ [rR] gpu_code_/ /p' | while read -r address size kernel; do
        tail -c +$((0x$address - base + 1)) "$1" | head -c $((0x$size)) >> "$work/code"
        echo "$kernel $((0x$size / 16))"
    done > "$work/kernels"
    [ -s "$work/code" ] || return 0
    nvdisasm --binary SM90 --no-dataflow "$work/code" | awk '
        NR == FNR { name[NR] = $1; end[NR] = total += $2; next }
        sub(/^ *\/\*[0-9a-f]+\*\/ +(@!?U?P[0-9T] +)?/, "") {
            while (count >= end[k] && count < total)
                k++
            count++
            sub(/ *;.*/, "")
            print name[k] "\t" $0
        }
        END { if (count != total) print "nvdisasm\tread " count + 0 " of " total " instructions" }
    ' "$work/kernels" -
}

case $1 in
*.ptx) kind=ptx ;;
*) kind=sass ;;
esac
"list_$kind" "$1" > "$work/listing"
[ -s "$work/listing" ] || { echo "no instructions found" && exit 1; }

tab=$(printf '\t')
sed "/^#/d; /^\$/d; s/.*/^[^$tab]*$tab(&)\$/" "$(dirname "$0")/allowed_opcodes_$kind.txt" > "$work/rules"
LC_ALL=C grep -vEf "$work/rules" "$work/listing" > "$work/refused" || [ $? -eq 1 ]
awk '!seen[$2]++' "$work/refused"
[ ! -s "$work/refused" ]
