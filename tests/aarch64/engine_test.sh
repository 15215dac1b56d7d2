#!/bin/sh
# The AArch64 engine, emulated, against what the x86-64 one is held to.
. tests/lib.sh
. tests/int/golden.sh

# on CPU FOLDER ARGUMENT...: runs that build of the engine.
on() {
    on_cpu=$1 on_engine=$BUILD/$2/engine
    shift 2
    qemu-aarch64 -cpu "$on_cpu" "$on_engine" "$@"
}

# picks CPU KERNELS
picks() {
    expect_contains "$(on "$1" aarch64 run -m "$models/gpt2.gguf" -p a -n 1 2>&1)" "kernels $2"
}

aarch64_same_bits_with_neon() {
    need_aarch64 aarch64
    picks neoverse-n1 neon
    gives_golden_digests on neoverse-n1 aarch64 run -t 1
    gives_golden_digests on neoverse-n1 aarch64 run -t 2 -b 3
    gives_golden_digests on neoverse-n1 aarch64 run -t 5 -b 33
}

aarch64_same_bits_without_dot_product() {
    need_aarch64 aarch64
    picks cortex-a53 scalar
    gives_golden_digests on cortex-a53 aarch64 run -t 1
    gives_golden_digests on cortex-a53 aarch64 run -t 3
    expect_refusal "dot-product" on cortex-a53 aarch64 run -m "$models/gpt2.gguf" -p a --kernels neon
    expect_refusal "scalar|neon" on cortex-a53 aarch64 run -m "$models/gpt2.gguf" -p a --kernels avx2
}

aarch64_same_bits_from_clang() {
    need_aarch64 aarch64-clang
    gives_golden_digests on neoverse-n1 aarch64-clang run --kernels neon -t 2
    gives_golden_digests on cortex-a53 aarch64-clang run -t 2
}

aarch64_same_bits_with_larger_pages() {
    need_aarch64 aarch64
    for size in 16384 65536; do
        expect_contains "$(qemu-aarch64 -p $size "$BUILD/aarch64/tools/runtime_probe")" page=$size
        gives_golden_digests qemu-aarch64 -p $size "$BUILD/aarch64/engine" run -t 2
    done
}

aarch64_converts_and_quantizes_to_the_same_bytes() {
    need_aarch64 aarch64
    mkdir "$TEMP/sample"
    "$TOOLS/sample_folder" "$TEMP/sample"
    while read -r expected type; do
        on cortex-a53 aarch64 convert "$TEMP/sample" "$TEMP/$type" --type "$type" -t 2
        expect_equal "$(sha256sum < "$TEMP/$type") $type" "$expected  - $type"
    done < tests/gguf/conversions.sha256
    on neoverse-n1 aarch64 quantize "$TEMP/BF16" "$TEMP/again" Q4_K_M
    cmp "$TEMP/Q4_K_M" "$TEMP/again"
}

aarch64_names_its_processor() {
    need_aarch64 aarch64
    for pair in 'neoverse-n1=Arm Neoverse N1' 'a64fx=AArch64 implementer 0x46 part 0x001'; do
        expect_contains "$(qemu-aarch64 -cpu "${pair%=*}" "$BUILD/aarch64/tools/runtime_probe")" \
            "brand=${pair#*=}"
    done
}

# What make would compile, with these arguments.
planned() {
    make --dry-run BUILD="$TEMP/build" "$@" | grep -e ' -c '
}

aarch64_is_chosen_by_arch_or_by_the_compiler() {
    need_tool aarch64-linux-gnu-gcc
    for choice in ARCH=aarch64 CC=aarch64-linux-gnu-gcc; do
        (unset CC && planned $choice) > "$TEMP/plan"
        grep -q 'aarch64-linux-gnu-gcc .* kernels/neon/table.c' "$TEMP/plan"
        ! grep -E '/(x86|avx2)/' "$TEMP/plan" || fail "$choice compiles for x86"
    done
    expect_refusal "unknown ARCH 'riscv64'" make ARCH=riscv64
    expect_refusal "compiles for aarch64" make ARCH=x86_64 CC=aarch64-linux-gnu-gcc
}

run_tests aarch64_same_bits_with_neon aarch64_same_bits_without_dot_product \
    aarch64_same_bits_from_clang aarch64_same_bits_with_larger_pages \
    aarch64_converts_and_quantizes_to_the_same_bytes aarch64_names_its_processor \
    aarch64_is_chosen_by_arch_or_by_the_compiler
