#!/bin/sh
# The simulated GPU, running the PTX that the build emitted, gives the golden digests.
. tests/lib.sh
. tests/int/golden.sh

# on_gpu COMMAND FLAGS...: as an engine, but it prints nothing unless the GPU did its part. The CPU
# would give the same bits.
on_gpu() {
    "$SIMULATED_ENGINE" "$@" > "$TEMP/out" 2> "$TEMP/err" && grep -q '^gpu Simulated' "$TEMP/err" &&
        ! grep -q 'takes over' "$TEMP/err" && cat "$TEMP/out" && cat "$TEMP/err" >&2
}

golden() {
    need_simulator
    "$@"
}

# The generated models have two layers.
run_test gpu_bits_with_no_layer golden gives_golden_digests "$SIMULATED_ENGINE" run --gpu-layers 0
for layers in 1 all; do
    for batch in 1 33; do
        export ENGINE_SIMULATOR=seed=$batch
        run_test "gpu_bits_with_${layers}_in_batches_of_$batch" golden gives_golden_digests \
            on_gpu run --gpu-layers $layers -b $batch
    done
done
unset ENGINE_SIMULATOR

# Each operation of each layer, and not only the logits.
same_trace() {
    need_simulator
    for name in gpt2 gemma3 qwen35; do
        set -- trace -m "$models/$name.gguf" -p 'Integer sums' -n 2
        "$ENGINE" "$@" > "$TEMP/cpu.trace" 2> /dev/null
        on_gpu "$@" --gpu-layers all > "$TEMP/gpu.trace" 2> /dev/null
        "$ENGINE" diff "$TEMP/cpu.trace" "$TEMP/gpu.trace"
    done
}

# Shared pages, their copies, preemption, guesses and poison, in pages and in annexes.
passes_the_audit() {
    need_simulator
    "$SIMULATED_ENGINE" audit -m "$models/gemma3.gguf" --gpu-layers all > "$TEMP/audit"
    expect_equal "$(grep -c '^gpu.* [1-9][0-9]*  same$' "$TEMP/audit")" 3
}

real_digest() {
    "$@" -m "$MODELS/SmolLM2-135M-Instruct-Q4_K_M.gguf" --raw -p 'The river runs to' -n 3 --temp 0 \
        --digest 2>&1 > /dev/null | sed -n 's/^digest: //p'
}

on_real_weights() {
    need_simulator
    need_model SmolLM2-135M-Instruct-Q4_K_M.gguf
    expected=$(real_digest "$ENGINE" run)
    expect_equal ${#expected} 64
    for layers in 7 all; do
        expect_equal "$(real_digest on_gpu run --gpu-layers $layers)" "$expected"
    done
}

run_test gpu_bits_in_every_operation same_trace
run_test gpu_bits_in_the_audit passes_the_audit
run_test gpu_bits_on_real_weights on_real_weights
