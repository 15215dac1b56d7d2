#!/bin/sh
# The simulator is in the simulated engine, and never in the product.
. tests/lib.sh

holds_the_simulator() { grep -qaE 'ENGINE_SIMULATOR|simulator: breach' "$1"; }

product_holds_no_simulator() {
    holds_the_simulator "$SIMULATED_ENGINE" || fail "it is not found in $SIMULATED_ENGINE"
    for binary in "$ENGINE" "$OTHER_ENGINE" "$BUILD"/aarch64*/engine; do
        [ ! -e "$binary" ] || ! holds_the_simulator "$binary" || fail "$binary holds the simulator"
    done
}

# objects_of TARGET: what its link command names.
objects_of() {
    make -n -W linker.ld BUILD="${BUILD#"$PWD/"}" "${1#"$PWD/"}" | grep -e '-T linker.ld' | tr ' ' '\n' |
        grep '[.]o$' | sort
}

simulated_engine_differs_only_in_its_device() {
    objects_of "$ENGINE" > "$TEMP/product"
    objects_of "$SIMULATED_ENGINE" > "$TEMP/simulated"
    expect_equal "$(comm -23 "$TEMP/product" "$TEMP/simulated" | sed 's|.*/obj/||')" rt/linux/device.o
    expect_equal "$(comm -13 "$TEMP/product" "$TEMP/simulated" | grep -vc /obj/tests/nvidia/)" 0
    expect_equal "$(grep -c /obj/tests/ "$TEMP/product")" 0
}

run_tests product_holds_no_simulator simulated_engine_differs_only_in_its_device
