#!/bin/sh
# opcodes.sh BINARY: prints each instruction that its architecture's allowed_opcodes*.txt lacks,
# with a function that holds it, and fails if there is any.
set -eu

if readelf --file-header "$1" | grep -q 'Machine: *AArch64'; then
    disassembler=aarch64-linux-gnu-objdump rules=allowed_opcodes_aarch64.txt
else
    disassembler='objdump -M intel' rules=allowed_opcodes.txt
fi

# Reads the rules, then the disassembly, whose lines are "address:<tab>prefixes mnemonic operands".
$disassembler --disassemble --no-show-raw-insn "$1" | awk -F '\t' '
    function allowed(word,    i) {
        for (i = 1; i <= rule_count; i++)
            if (word ~ rules[i])
                return 1
        return 0
    }
    NR == FNR {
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
' "$(dirname "$0")/$rules" -
