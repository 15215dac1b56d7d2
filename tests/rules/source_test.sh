#!/bin/sh
# The rules for the source tree. Each check is also shown a fault that it must find.
. tests/lib.sh

root=$PWD

# Prints the faults of the product sources below the current folder.
source_faults() {
    find boot net int tok kernels gguf rt -name '*.[ch]' 2> /dev/null | sort |
        xargs awk -f "$root/tests/rules/source.awk"
}

sources_keep_the_rules() {
    faults=$(source_faults)
    expect_equal "$faults" ""
}

# faults_of FILE LINE...: the faults of a tree that holds only this file.
faults_of() (
    cd "$(mktemp -d "$TEMP/XXXXXX")" || exit
    file=$1
    shift
    mkdir -p "$(dirname "$file")"
    printf '%s\n' "$@" > "$file"
    source_faults
)

planted_floats_are_found() {
    for line in 'float x;' 'f((double)x);' 'x = 1.5;' 'x = y * .5;' 'x = 1e9;' 'x = 0x1p4;' \
        '__m256 v;' 'float32x4_t v;' \
        '/* a */ _Float16 x; /* b */' 'f("/*", 2.);' "f('\"', 0.1, \"\");"; do
        expect_equal "$(faults_of int/a.c '' "$line")" "int/a.c:2: floating point"
    done
}

floats_in_comments_and_strings_are_not_faults() {
    expect_equal "$(faults_of int/a.c '/* a float,' ' * 1.5 */ f("double \" 0.5"); // 2.5' \
        '__m256i float_bits = v2.x[0x1e5].y;')" ""
}

planted_includes_are_found() {
    expect_equal "$(faults_of int/a.c '#include "tok/a.h"' '#include "int/b.h"')" ""
    expect_contains "$(faults_of rt/a.c '#include "gguf/a.h"')" "rt may not include"
    expect_contains "$(faults_of net/api/a.h '#include "boot/a.h"')" "net may not include"
    expect_contains "$(faults_of tok/a.c '#include "kernels/a.h"')" "tok may not include"
    expect_contains "$(faults_of int/a.c '#include "a.h"')" "from the root"
    expect_contains "$(faults_of int/a.c '#include "rt/../net/a.h"')" "from the root"
    expect_contains "$(faults_of int/a.c '#include "tests/a.h"')" "from the root"
    expect_contains "$(faults_of int/a.c '#include <math.h>')" "compiler's own"
}

planted_system_calls_are_found() {
    expect_contains "$(faults_of net/a.c '#include "rt/linux/syscall.h"')" "platform layer"
    expect_contains "$(faults_of net/a.c '__asm__("syscall");')" "platform layer"
}

planted_platform_code_is_found() {
    expect_contains "$(faults_of rt/a.c '#include "rt/metal/x86.h"')" "platform layer"
    for line in '#ifdef __linux__' '#if !defined(BARE_METAL)' '# elif __STDC_HOSTED__'; do
        expect_contains "$(faults_of net/a.c "$line")" "a platform #if"
        expect_equal "$(faults_of rt/a.c "$line")" ""
    done
}

# Prints those of the paths on standard input that have no place in the layout.
misplaced() {
    awk '/^(tests|docs)\// || /^[.]/ { next }
        /^(boot|rt|int|kernels|net|tok|gguf)\// && !/[.]py$/ { next }
        !/^(linker[.]ld|Makefile|SOVEREIGN[.]md|README[.]md|LICENSE)$/'
}

top_level_is_as_fixed() {
    if [ -e .git ] && command -v git > /dev/null; then
        files=$(git ls-files)
    else
        files=$(find . -type f | cut -c 3- | grep -vE '^(build/|models/|engine(-metal)?$|compile_commands)')
    fi
    expect_contains "$files" linker.ld
    expect_equal "$(echo "$files" | misplaced)" ""
}

planted_files_are_misplaced() {
    for file in NOTES.md scripts/a.sh tok/generate.py; do
        expect_equal "$(printf '%s\n' rt/a.c $file .ci/run | misplaced)" $file
    done
}

run_tests sources_keep_the_rules planted_floats_are_found \
    floats_in_comments_and_strings_are_not_faults planted_includes_are_found \
    planted_system_calls_are_found planted_platform_code_is_found \
    top_level_is_as_fixed planted_files_are_misplaced
