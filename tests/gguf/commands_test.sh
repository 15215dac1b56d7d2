#!/bin/sh
# inspect, convert and quantize on the generated folder.
. tests/lib.sh

SAMPLE=$TEMP/sample
mkdir "$SAMPLE" && "$TOOLS/sample_folder" "$SAMPLE"

digest() { sha256sum < "$1" | cut -d ' ' -f 1; }

# The pinned hashes, from the static binary on one and three threads and from the sanitized one.
gguf_conversions_have_their_golden_hashes() {
    while read -r expected type; do
        "$ENGINE" convert "$SAMPLE" "$TEMP/one" --type "$type" -t 1
        expect_equal "$(digest "$TEMP/one") $type" "$expected $type"
        "$ENGINE" convert "$SAMPLE/" "$TEMP/three" --type "$type" -t 3
        cmp "$TEMP/one" "$TEMP/three"
        "$HOSTED_ENGINE" convert "$SAMPLE" "$TEMP/hosted" --type "$type" -t 2
        cmp "$TEMP/one" "$TEMP/hosted"
    done < tests/gguf/conversions.sha256
    [ -f "$TEMP/one" ]
}

gguf_quantize_equals_convert() {
    "$ENGINE" convert "$SAMPLE" "$TEMP/wide" --type bf16
    "$ENGINE" convert "$SAMPLE" "$TEMP/direct" --type Q5_K_M
    "$HOSTED_ENGINE" quantize "$TEMP/wide" "$TEMP/indirect" q5_k_m
    cmp "$TEMP/direct" "$TEMP/indirect"
    expect_refusal --allow-requantize "$ENGINE" quantize "$TEMP/direct" "$TEMP/again" Q4_0
    "$ENGINE" quantize --allow-requantize "$TEMP/direct" "$TEMP/again" Q5_K_M
    cmp "$TEMP/direct" "$TEMP/again"
    "$ENGINE" convert "$SAMPLE" "$TEMP/direct" --type MXFP4
    "$HOSTED_ENGINE" quantize --type MXFP4 "$TEMP/wide" "$TEMP/indirect"
    cmp "$TEMP/direct" "$TEMP/indirect"
}

gguf_commands_never_replace_their_input() {
    "$ENGINE" convert "$SAMPLE" "$TEMP/model" --type F16
    ln -s model "$TEMP/link"
    expect_refusal "is the input" "$ENGINE" quantize "$TEMP/link" "$TEMP/./model" Q8_0
    expect_refusal "not replaced" "$ENGINE" convert "$SAMPLE" "$SAMPLE/model.safetensors"
    mkfifo "$TEMP/pipe"
    expect_refusal "not a regular file" "$ENGINE" convert "$SAMPLE" "$TEMP/pipe"
}

gguf_commands_name_bad_arguments() {
    expect_refusal "choose from Q4_K_M" "$ENGINE" convert "$SAMPLE" "$TEMP/out" --type Q3_K_M
    expect_refusal "not a folder" "$ENGINE" convert "$SAMPLE/config.json" "$TEMP/out"
    expect_refusal config.json "$ENGINE" convert "$TEMP" "$TEMP/out"
    expect_refusal "$TEMP/none/out: no such" "$ENGINE" convert "$SAMPLE" "$TEMP/none/out"
    expect_refusal safetensors "$ENGINE" quantize "$SAMPLE/model.safetensors" "$TEMP/out" Q8_0
    expect_refusal "give one TYPE" "$ENGINE" quantize "$TEMP/in" "$TEMP/out"
    expect_refusal "give one TYPE" "$ENGINE" quantize "$TEMP/in" "$TEMP/out" Q8_0 --type Q4_0
    expect_refusal "is a folder" "$ENGINE" inspect "$SAMPLE"
    "$ENGINE" convert "$SAMPLE" "$TEMP/model" --type F16
    LC_ALL=C sed '1,/llama/s/llama/mamba/' "$TEMP/model" > "$TEMP/other"
    expect_refusal "architecture mamba" "$ENGINE" quantize "$TEMP/other" "$TEMP/out" Q8_0
}

# with_layers BYTES: the model with those four as its block_count. The value follows a type of 4.
with_layers() {
    at=$(grep -abo llama.block_count "$TEMP/model" | cut -d : -f 1)
    printf '%b' "$1" | dd of="$TEMP/model" bs=1 seek=$((at + 17 + 4)) conv=notrunc 2> /dev/null
}

gguf_commands_share_one_layer_limit() {
    "$ENGINE" convert "$SAMPLE" "$TEMP/model" --type F16
    with_layers '\0000\0004\0000\0000'
    "$ENGINE" quantize "$TEMP/model" "$TEMP/out" Q8_0
    with_layers '\0001\0004\0000\0000'
    expect_refusal "block_count is 1025" "$ENGINE" quantize "$TEMP/model" "$TEMP/out" Q8_0
    cp -r "$SAMPLE" "$TEMP/deep"
    sed 's/"num_hidden_layers":2/"num_hidden_layers":1025/' "$SAMPLE/config.json" > "$TEMP/deep/config.json"
    expect_refusal "num_hidden_layers is 1025" "$ENGINE" convert "$TEMP/deep" "$TEMP/out"
}

gguf_convert_warns_of_a_file_that_cannot_run() {
    expect_equal "$("$ENGINE" convert "$SAMPLE" "$TEMP/out" 2>&1 | grep -c warning)" 0
    cp -r "$SAMPLE" "$TEMP/blunt"
    sed 's/"rms_norm_eps":[^,}]*/"rms_norm_eps":2/' "$SAMPLE/config.json" > "$TEMP/blunt/config.json"
    said=$("$HOSTED_ENGINE" convert "$TEMP/blunt" "$TEMP/out" 2>&1)
    expect_contains "$said" "cannot run it: "
    expect_refusal "${said##*cannot run it: }" "$ENGINE" run -m "$TEMP/out" -p a
}

gguf_convert_help_lists_every_model_type() {
    mkdir "$TEMP/unknown"
    echo '{"model_type": "unknown"}' > "$TEMP/unknown/config.json"
    known=$("$ENGINE" convert "$TEMP/unknown" "$TEMP/out" 2>&1 | sed -n 's/.*, only //p')
    expect_contains "$("$ENGINE" convert --help | tr -s '\n ' ' ')" "Models: $known Types: "
}

gguf_convert_cleans_up_on_a_signal() {
    need_model SmolLM2-135M-Instruct
    mkdir "$TEMP/out"
    "$ENGINE" convert "$MODELS/SmolLM2-135M-Instruct" "$TEMP/out/model" -t 1 2> "$TEMP/log" &
    while [ -z "$(ls "$TEMP/out")" ] && kill -0 $!; do sleep 0.05; done
    kill -TERM $!
    if wait $!; then fail "it finished"; fi
    expect_contains "$(cat "$TEMP/log")" interrupted
    expect_equal "$(ls "$TEMP/out")" ""
}

gguf_inspect_shows_metadata_and_types() {
    "$ENGINE" convert "$SAMPLE" "$TEMP/model" --model-name "A name"
    text=$("$HOSTED_ENGINE" inspect "$TEMP/model" --tensors | tr -s ' ')
    expect_contains "$text" 'general.name "A name"'
    expect_contains "$text" 'layer_norm_rms_epsilon 1e-05'
    expect_contains "$text" '"<s>", "<tool>", "[PAD6]", "[PAD7]"]'
    expect_contains "$text" 'Q5_0 1 24576 16896 5.50'
    expect_contains "$text" 'blk.1.ffn_down.weight Q8_0 26112 96 x 256'
    json=$("$HOSTED_ENGINE" inspect "$TEMP/model" --json --tensors)
    expect_contains "$json" '"tokenizer.ggml.merges":{"type":"string","count":2,"first":["a b","a ab"]}'
    expect_contains "$json" '{"name":"rope_freqs.weight","type":"F32","shape":[32],"bytes":128}'
}

run_tests gguf_conversions_have_their_golden_hashes gguf_quantize_equals_convert \
    gguf_commands_never_replace_their_input gguf_commands_name_bad_arguments \
    gguf_commands_share_one_layer_limit gguf_convert_warns_of_a_file_that_cannot_run \
    gguf_convert_help_lists_every_model_type \
    gguf_convert_cleans_up_on_a_signal gguf_inspect_shows_metadata_and_types
