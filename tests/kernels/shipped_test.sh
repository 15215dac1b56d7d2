#!/bin/sh
# The unit tests compile the kernels anew, with sanitizers. This puts the very objects that are
# linked into the engine through the same extremes, and runs those that the CPU lacks with traps.
. tests/lib.sh
. tests/kernels/small_build.sh

compile_shared tests/kernels/twins_test.c tests/kernels/twins.c tests/kernels/definition_test.c \
    tests/kernels/x86/trapped_sets.c tests/kernels/x86/traps.c tests/kernels/amx_model.c \
    kernels/self_test.c kernels/probe.c kernels/select.c kernels/x86/sets.c rt/x86/cpu.c \
    rt/linux/x86/tiles.c || exit 1

objects_pass() {
    [ -d "$1" ] || skip "only one of GCC and Clang is installed"
    link_unit "$1"/kernels/*/table.o
    results=$("$TEMP/unit" "" 2>&1) || fail "$(echo "$results" | grep FAIL)"
    expect_contains "$results" "PASS definition_products"
    expect_contains "$results" " kernels_trapped_amx"
}

run_test kernels_as_shipped_pass objects_pass "$BUILD/obj"
run_test kernels_from_the_other_compiler_pass objects_pass "$BUILD/other/obj"
