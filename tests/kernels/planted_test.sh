#!/bin/sh
# Each small fault, planted in a copy of one kernel header, must fail the test that guards it.
. tests/lib.sh

# Compiles without sanitizers, and with $TEMP's headers first.
build() {
    $CC -std=c11 -O1 -w -D_GNU_SOURCE -DUNROLLED= -I"$TEMP" -I. -ffunction-sections "$@"
}

shared=$TEMP/shared
mkdir "$shared"
for source in tests/kernels/definition_test.c tests/kernels/inputs.c tests/harness.c \
    tests/hosted/unit_main.c tests/hosted/platform.c kernels/matrix.c kernels/pack.c \
    gguf/blocks.c gguf/types.c gguf/dequantize.c rt/fixed/precise.c rt/arena.c rt/base.c \
    rt/format.c rt/str.c rt/utf8.c rt/buffer.c rt/linux/memory.c rt/linux/process.c \
    rt/linux/error.c rt/linux/file.c; do
    build -c "$source" -o "$shared/$(echo "$source" | tr / _).o" || exit 1
done

# outcome TEST [HEADER SED_SCRIPT]: prints the test's result line.
outcome() {
    if [ $# -gt 1 ]; then
        mkdir -p "$TEMP/kernels/scalar"
        sed "$3" "kernels/scalar/$2" > "$TEMP/kernels/scalar/$2"
        ! cmp -s "kernels/scalar/$2" "$TEMP/kernels/scalar/$2" || fail "'$3' changes nothing in $2"
    fi
    build kernels/scalar/table.c "$shared"/*.o -Wl,--gc-sections -pthread -lm -o "$TEMP/unit"
    "$TEMP/unit" "$1" 2>&1 || true
}

is_caught() {
    expect_contains "$(outcome "$@")" "FAIL $1"
}

passes_unplanted() {
    results=$(outcome definition_)
    expect_contains "$results" "PASS definition_attention_divides"
    case $results in *FAIL*) fail "$results" ;; esac
}

variance=definition_norms_emit_a_variance
true_sum=definition_attention_divides_by_the_true_sum
run_test planted_nothing_passes passes_unplanted
run_test planted_norm_count_is_caught is_caught $variance norm.h \
    's/(Uint128)width << 2/(Uint128)(width - 1) << 2/'
run_test planted_norm_unit_is_caught is_caught $variance norm.h \
    's/\* inverse, unit_shift)/* inverse, unit_shift) + 4/'
run_test planted_mean_count_is_caught is_caught $variance norm.h \
    's/rounded_mean(x, width)/rounded_mean(x, width - 1)/'
run_test planted_denominator_key_is_caught is_caught $true_sum attention.h \
    's/denominator += power/denominator += i == 63 ? 0 : power/'
run_test planted_weight_is_caught is_caught $true_sum attention.h \
    's/round_shift(scores\[i\], step)/round_shift(scores[i], step) + 1/'
run_test planted_unseen_key_is_caught is_caught $true_sum attention.h \
    's/MIN(query->visible - first/MIN(query->visible + 1 - first/'
run_test planted_operand_limit_is_caught is_caught definition_operands quantize.h \
    's/sum, OPERAND_LIMIT,/sum, OPERAND_LIMIT + 1,/'
