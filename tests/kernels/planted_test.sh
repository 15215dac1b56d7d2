#!/bin/sh
# Each small fault, planted in a copy of one kernel header, must fail the test that guards it.
. tests/lib.sh
. tests/kernels/small_build.sh

compile_shared tests/kernels/definition_test.c || exit 1

# outcome TEST [HEADER SED_SCRIPT]: prints the test's result line.
outcome() {
    if [ $# -gt 1 ]; then
        mkdir -p "$TEMP/kernels/scalar"
        sed "$3" "kernels/scalar/$2" > "$TEMP/kernels/scalar/$2"
        ! cmp -s "kernels/scalar/$2" "$TEMP/kernels/scalar/$2" || fail "'$3' changes nothing in $2"
    fi
    link_unit kernels/scalar/table.c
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
    's/scale.unit_shift)/scale.unit_shift) + 4/'
run_test planted_mean_count_is_caught is_caught $variance norm.h \
    's/rounded_mean(x, width)/rounded_mean(x, width - 1)/'
run_test planted_denominator_key_is_caught is_caught $true_sum attention.h \
    's/denominator += power/denominator += i == 63 ? 0 : power/'
run_test planted_weight_is_caught is_caught $true_sum attention.h \
    's/round_shift(scores\[i\], step)/round_shift(scores[i], step) + 1/'
run_test planted_unseen_key_is_caught is_caught $true_sum attention.h \
    's/MIN(query->visible - first/MIN(query->visible + 1 - first/'
run_test planted_sink_unit_is_caught is_caught definition_a_sink attention.h \
    's/return (int)halvings/return 0/'
run_test planted_operand_limit_is_caught is_caught definition_operands quantize.h \
    's/sum, OPERAND_LIMIT,/sum, OPERAND_LIMIT + 1,/'
