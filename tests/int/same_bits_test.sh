#!/bin/sh
# One request gives one digest, whatever runs it. tests/int/digests.txt is arithmetic version 1:
# once released, a digest there never changes.
. tests/lib.sh
. tests/int/golden.sh

need_kernels() {
    "$ENGINE" bench -m "$models/gpt2.gguf" -p 1 -n 0 -r 1 --kernels "$1" > /dev/null 2> "$TEMP/why" ||
        ! grep -q 'does not offer' "$TEMP/why" || skip_unavailable "$(cat "$TEMP/why")"
}

with_kernels() {
    need_kernels "$1"
    for threads in 1 2 3 4 5 6 7; do
        gives_golden_digests "$ENGINE" run --kernels "$1" -t $threads
    done
    for batch in 1 2 3 4 7 33 64 512; do
        gives_golden_digests "$ENGINE" run --kernels "$1" -b $batch -c $((200 + batch))
    done
}

from_the_other_compiler() {
    [ -x "$OTHER_ENGINE" ] || skip "only one of GCC and Clang is installed"
    gives_golden_digests "$OTHER_ENGINE" run
    gives_golden_digests "$OTHER_ENGINE" run --kernels scalar
}

# under_qemu CPU KERNELS: that CPU must pick those kernels by itself.
under_qemu() {
    need_tool qemu-x86_64
    expect_contains "$(qemu-x86_64 -cpu "$1" "$ENGINE" run -m "$models/gpt2.gguf" -p a -n 1 2>&1)" "kernels $2"
    gives_golden_digests qemu-x86_64 -cpu "$1" "$ENGINE" run
}

one_weight_changes_the_digest() {
    cp "$models/gpt2.gguf" "$TEMP/changed.gguf"
    printf '\1' | dd of="$TEMP/changed.gguf" bs=1 conv=notrunc seek=$(($(wc -c < "$TEMP/changed.gguf") - 7))
    changed=$(digest "$TEMP/changed.gguf" "$ENGINE" run)
    expect_equal ${#changed} 64
    ! grep "$changed" tests/int/digests.txt || fail "the digest did not change"
}

covers_the_latest_suite() {
    expect_equal "$architectures" "$("$TOOLS/make_model" --list)"
}

on_real_weights() {
    need_model SmolLM2-135M-Instruct-Q4_K_M.gguf
    real=$MODELS/SmolLM2-135M-Instruct-Q4_K_M.gguf
    expected=$(digest "$real" "$ENGINE" run --kernels scalar)
    expect_equal ${#expected} 64
    expect_equal "$(digest "$real" "$ENGINE" run -t 1)" "$expected"
    expect_equal "$(digest "$real" "$ENGINE" run -t 7 -b 5)" "$expected"
    [ ! -x "$OTHER_ENGINE" ] || expect_equal "$(digest "$real" "$OTHER_ENGINE" run -b 3)" "$expected"
}

for kernels in scalar avx2 avxvnni avx512bw avx512 amx; do
    run_test "same_bits_with_${kernels}_at_any_threads_and_batch" with_kernels $kernels
done
run_test same_bits_from_the_other_compiler from_the_other_compiler
run_test same_bits_under_sanitizers gives_golden_digests "$HOSTED_ENGINE" run
run_test same_bits_under_qemu64 under_qemu qemu64 scalar
run_test same_bits_under_qemu_haswell under_qemu Haswell avx2
run_test same_bits_cover_the_latest_suite covers_the_latest_suite
run_test same_bits_on_real_weights on_real_weights
run_test same_bits_fail_on_one_changed_weight one_weight_changes_the_digest
