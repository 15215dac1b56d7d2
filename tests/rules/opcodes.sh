#!/bin/sh
# opcodes.sh BINARY: prints each instruction that its architecture's allowed_opcodes*.txt lacks,
# with a function that holds it, and fails if there is any.
set -eu

if readelf --file-header "$1" | grep -q 'Machine: *AArch64'; then
    disassembler=aarch64-linux-gnu-objdump rules=allowed_opcodes_aarch64.txt
else
    disassembler='objdump -M intel' rules=allowed_opcodes.txt
fi

disassemble() {
    $disassembler --disassemble --no-show-raw-insn "$@"
}

# The bare-metal image may also run the machine, and it begins in 16-bit and 32-bit code.
code_sections=$(readelf --wide --sections "$1" | sed -n 's/.*] \([^ ]*\) .* AX .*/\1/p' | xargs)
if [ "$code_sections" = '.boot16 .boot32 .text' ]; then
    listing() {
        disassemble -M i8086 --section=.boot16 "$1"
        disassemble -M i386 --section=.boot32 "$1"
        disassemble --section=.text "$1"
    }
    more_rules=$(dirname "$0")/allowed_opcodes_metal.txt
else
    listing() { disassemble "$1"; }
    more_rules=/dev/null
fi

# Reads the rules, then the disassembly, whose lines are "address:<tab>prefixes mnemonic operands".
listing "$1" | awk -F '\t' '
    function allowed(word,    i) {
        for (i = 1; i <= rule_count; i++)
            if (word ~ rules[i])
                return 1
        return 0
    }
    FILENAME ~ /[.]txt$/ {
        if ($0 !~ /^(#|$)/)
            rules[++rule_count] = "^(" $0 ")$"
        next
    }
    /^[0-9a-f]+ <.*>:$/ { function_name = substr($0, index($0, "<")) }
    /^ *[0-9a-f]+:\t/ {
        instructions++
        word_count = split($2, words, " ")
        for (w = 1; w <= word_count; w++) {
            if (!seen[words[w]]++ && !allowed(words[w])) {
                print function_name, words[w]
                refused++
            }
            if (words[w] !~ rules[1]) # past the prefixes
                break
        }
    }
    END {
        if (!instructions)
            print "no instructions found"
        exit refused || !instructions
    }
' "$(dirname "$0")/$rules" "$more_rules" -
