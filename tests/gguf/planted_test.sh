#!/bin/sh
# Each small fault, planted in a copy of gguf/mxfp4.c, must fail the test that guards it.
. tests/lib.sh
. tests/kernels/small_build.sh

compile_shared tests/gguf/mxfp4_test.c || exit 1

# gives VERDICT TEST SED_SCRIPT
gives() {
    sed "$3" gguf/mxfp4.c > "$TEMP/planted.c"
    link_unit "$TEMP/planted.c"
    expect_contains "$("$TEMP/unit" "$2" 2>&1 || true)" "$1 $2"
}

is_caught() {
    gives PASS "$1" ''
    gives FAIL "$@"
}

run_test planted_mxfp4_code_offset_is_caught is_caught mxfp4_keeps 's/f32_bits\[i\], block/f32_bits[i ^ 1], block/'
run_test planted_mxfp4_scale_offset_is_caught is_caught mxfp4_keeps 's/unit + MX_BIAS/& - 1/'
run_test planted_mxfp4_standard_rule_is_caught is_caught mxfp4_scales 's/PEAK_LEVEL = 14/PEAK_LEVEL = 16/'
run_test planted_mxfp4_ties_are_caught is_caught mxfp4_scales 's/(above % 2)/(1)/'
run_test planted_mxfp4_gguf_pairing_is_caught is_caught mxfp4_takes 's|i / 2\] >> i % 2|i % 16] >> i / 16|'
run_test planted_mxfp4_imported_scale_is_caught is_caught mxfp4_takes 's/= scale_e8m0/& + !scale_e8m0/'
