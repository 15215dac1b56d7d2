#!/bin/sh
# The unit tests of what differs on AArch64, emulated, on the very objects that its engine links.
. tests/lib.sh

objects=$TEMP
cross_cc() {
    aarch64-linux-gnu-gcc -std=c11 -O1 -w -D_GNU_SOURCE -I. -ffunction-sections "$@"
}

compile_tests() {
    for source in tests/kernels/twins_test.c tests/kernels/twins.c tests/kernels/inputs.c \
        tests/rt/sha256_test.c tests/rt/memory_test.c tests/rt/sync_test.c tests/rt/pool_test.c \
        tests/rt/linux/file_test.c tests/harness.c tests/hosted/unit_main.c tests/hosted/platform.c; do
        object=$objects/$(echo "$source" | tr / _).o
        [ -e "$object" ] || cross_cc -c "$source" -o "$object"
    done
}

# passes FOLDER PREFIX: those tests all pass, with the objects of that build.
passes() {
    need_aarch64 "$1"
    echo '#include <stdio.h>' | cross_cc -E - > /dev/null || skip "no libc for AArch64 is installed"
    compile_tests
    # All but those that libc and tests/hosted/platform.c stand in for.
    (cd "$BUILD/$1/obj" && find "$PWD/kernels" "$PWD/gguf" "$PWD/rt" -name '*.o') |
        grep -vE '/rt/(memory|linux/environment|linux/thread)[.]o$' > "$TEMP/shipped"
    cross_cc "$objects"/*.o "@$TEMP/shipped" -static -Wl,--gc-sections -lm -o "$TEMP/unit"
    qemu-aarch64 -cpu neoverse-n1 "$TEMP/unit" "$2" > "$TEMP/results" || true
    expect_equal "$(grep -v ^PASS "$TEMP/results")" ""
    expect_contains "$(cat "$TEMP/results")" "PASS kernels_neon_products_equal_scalar"
}

run_test aarch64_unit_tests_pass passes aarch64 ""
run_test aarch64_kernels_from_clang_pass passes aarch64-clang kernels_
