#!/bin/sh
# The binary depends on the sources and the compiler alone, and its answers on the sources alone.
. tests/lib.sh
. tests/int/golden.sh

jobs=$(nproc)
# The make that runs the tests must not pass on its own variables, nor a cache its old objects.
unset MAKEFLAGS MFLAGS MAKELEVEL
export CCACHE_DISABLE=1

same_binary_from_another_folder_and_time() {
    unset GPU_BUILD
    copy=$TEMP/a/much/longer/path/than/the/checkout
    mkdir -p "$copy"
    tar -cf - boot gguf int kernels net rt tok tests/lint.mk linker.ld Makefile | tar -C "$copy" -xmf -
    (cd "$copy" && umask 077 && TZ=Asia/Tokyo SOURCE_DATE_EPOCH=86400 make -s -j"$jobs" CC="$CC" BUILD=elsewhere)
    cmp "$ENGINE" "$copy/elsewhere/engine"

    # The comparison sees a fault of this kind.
    sed -i 's/"engine %s (arithmetic/__TIME__ "engine %s (arithmetic/' "$copy/boot/main.c"
    make -s -C "$copy" CC="$CC" BUILD=elsewhere
    ! cmp "$ENGINE" "$copy/elsewhere/engine" || fail "a time stamp went unseen"
}

dist_has_both_binaries_and_their_sums() {
    need_aarch64 aarch64
    need_gpu_kernels
    make -s -j"$jobs" dist CC="$CC" BUILD="$BUILD"
    cd "$BUILD/dist"
    expect_equal "$(sha256sum -c SHA256SUMS | grep -c ': OK')" 2
    expect_equal "$(qemu-aarch64 engine-aarch64 --version)" "$(./engine-x86_64 --version | sed -n 1p)
no GPU kernels: only the x86-64 engine has them"
    expect_contains "$(./engine-x86_64 --version)" "GPU kernels for NVIDIA sm_90: k_"
    expect_contains "$(cat TOOLCHAIN)" "ptxas: Cuda compilation tools"
    expect_contains "$(cat TOOLCHAIN)" "$($CC --version | head -n 1)"
}

# at_level COMPILER LEVEL: the builds are kept, as each takes up to a minute.
at_level() {
    need_tool "$1"
    folder=$BUILD/levels/$1$2
    make -s -j"$jobs" CC="$1" OPT="$2" BUILD="$folder"
    for kernels in scalar avx2 avxvnni avx512bw avx512 amx; do
        if "$ENGINE" run -m "$models/gpt2.gguf" -p a -n 0 --kernels $kernels; then
            gives_golden_digests "$folder/engine" run --kernels $kernels
        fi
    done
    "$folder/engine" verify tests/int/audit/corpus/arithmetic-1/generated.log --models "$models"
}

run_tests same_binary_from_another_folder_and_time dist_has_both_binaries_and_their_sums
for compiler in gcc clang; do
    for level in -O0 -O1 -O2 -O3; do
        run_test "same_bits_from_${compiler}_at_${level#-}" at_level $compiler $level
    done
done
