/* Files and options that cannot be run as written are refused by name. */
#include <stdio.h>
#include <string.h>

#include "int/model/instance.h"
#include "rt/str.h"
#include "tests/int/model/open.h"

enum {
    F32_MINUS_ONE = (int)0xbf800000,
    F32_NAN = 0x7fc00000,
    F32_THREE_QUARTERS = 0x3f400000,
    F32_UNIT = 0x3f800000,
    F32_SIXTY_FOUR = 0x42800000,
    F32_TWO = 0x40000000,
    F32_HUGE = 0x4e000000
};

/* A key to set in place of the model's own. */
typedef struct {
    const char *key;
    GgufValueType type;
    uint32_t bits;
    const char *text;
    const char *expected; /* in the message; NULL if the model opens */
} Change;

static void add_change(GgufWriter *writer, const void *context)
{
    const Change *change = context;
    if (change->type == GGUF_VALUE_STRING)
        gguf_put_string(writer, change->key, str_from_c(change->text));
    else if (change->type == GGUF_VALUE_ARRAY)
        gguf_put_numbers(writer, change->key, GGUF_VALUE_U32, (uint32_t[]){ 6, change->bits }, 2);
    else
        gguf_put_scalar(writer, change->key, change->type, change->bits);
}

/* Returns the context if the model opens, which it must if `expected` is NULL. */
static size_t try_open(const Generated *model, InstanceOptions options, const char *expected)
{
    Gguf *gguf = generated_open(model);
    Instance *instance = NULL;
    Error err = { "it opened" };
    options.threads = 2;
    bool opened = instance_open(gguf, &options, &instance, &err);
    CHECK_MSG(expected ? !opened && strstr(err.text, expected) : opened, "expected '%s', but %s",
              expected ? expected : "no error", err.text);
    size_t context = opened ? instance_info(instance)->context : 0;
    instance_close(instance);
    gguf_close(gguf);
    return context;
}

/* Of the architecture that the key names. */
static Generated changed(const Change *change)
{
    char name[32] = "qwen2";
    if (strncmp(change->key, "general.", 8) != 0)
        snprintf(name, sizeof name, "%.*s", (int)strcspn(change->key, "."), change->key);
    Generated model = *generated_model(name);
    model.omit = change->key;
    model.add_keys = add_change;
    model.context = change;
    return model;
}

#define U32(key, value, expected)                                                                  \
    {                                                                                              \
        "qwen2." key, GGUF_VALUE_U32, value, NULL, expected                                        \
    }
#define F32(key, bits, expected)                                                                   \
    {                                                                                              \
        "qwen2." key, GGUF_VALUE_F32, (uint32_t)(bits), NULL, expected                             \
    }
#define TEXT(key, text, expected)                                                                  \
    {                                                                                              \
        key, GGUF_VALUE_STRING, 0, text, expected                                                  \
    }

TEST(model_settings_are_honoured_or_refused)
{
    static const Change changes[] = {
        TEXT("general.architecture", "mamba",
             "'mamba' is not supported; these are: llama, qwen2, qwen2moe, qwen3"),
        TEXT("qwen2.block_count", "2", "qwen2.block_count"),
        U32("block_count", 0, "qwen2.block_count"),
        U32("block_count", 4000000000, "qwen2.block_count"),
        U32("block_count", MAX_LAYERS + 1, "qwen2.block_count is 1025"),
        U32("block_count", MAX_LAYERS, "'blk.2.attn_norm.weight' is missing"),
        U32("block_count", 3, "'blk.2.attn_norm.weight' is missing"),
        U32("block_count", 1, "'blk.1.attn_norm.weight' has no place"),
        U32("context_length", 0, "qwen2.context_length"),
        U32("embedding_length", 192,
            "'token_embd.weight' is 96 x 275, but the metadata implies 192 x 275"),
        U32("embedding_length", 97, "a width of 97 does not divide into 6 heads"),
        U32("feed_forward_length", 512, "'blk.0.ffn_gate.weight' is 96 x 256"),
        U32("attention.head_count", 0, "qwen2.attention.head_count"),
        U32("attention.head_count_kv", 4, "head_count_kv is 4, which does not divide the 6 heads"),
        U32("attention.key_length", 15, "heads of 15 channels"),
        U32("attention.key_length", 1024, "heads of 1024 channels"),
        U32("attention.value_length", 32, "value_length is 32 but keys have 16"),
        U32("rope.dimension_count", 7, "channels turn in pairs"),
        U32("rope.dimension_count", 18, "qwen2.rope.dimension_count"),
        U32("rope.dimension_count", 8, NULL),
        U32("expert_count", 8, "sets qwen2.expert_count"),
        U32("expert_count", 0, NULL),
        U32("pooling_type", 3, "sets qwen2.pooling_type"),
        { "qwen2.attention.causal", GGUF_VALUE_BOOL, false, NULL, "sets qwen2.attention.causal" },
        { "qwen2.block_count", GGUF_VALUE_I16, 2, NULL, NULL },
        { "qwen2.attention.head_count", GGUF_VALUE_ARRAY, 6, NULL, NULL },
        { "qwen2.attention.head_count", GGUF_VALUE_ARRAY, 2, NULL,
          "'blk.1.attn_q.weight' is 96 x 96" },
        F32("final_logit_softcapping", F32_TWO, "sets qwen2.final_logit_softcapping"),
        F32("attention.layer_norm_rms_epsilon", F32_NAN, "at least 0 and under 1"),
        F32("attention.layer_norm_rms_epsilon", F32_MINUS_ONE, "at least 0 and under 1"),
        F32("rope.freq_base", 0, "qwen2.rope.freq_base must be"),
        F32("rope.scaling.factor", F32_MINUS_ONE, "qwen2.rope.scaling.factor must be"),
        F32("rope.scale_linear", F32_NAN, "qwen2.rope.scale_linear must be"),
        TEXT("qwen2.rope.scaling.type", "dynamic", "'dynamic' is not supported"),
        TEXT("qwen2.rope.scaling.type", "yarn", NULL),
        F32("residual_scale", F32_MINUS_ONE, "sets qwen2.residual_scale"),
        F32("rope.scaling.attn_factor", 0, "sets qwen2.rope.scaling.attn_factor"),
        TEXT("qwen2.rope.scaling.type", "none", NULL),
    };
    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        Generated model = changed(&changes[i]);
        try_open(&model, (InstanceOptions){ 0 }, changes[i].expected);
    }
}

TEST(model_settings_of_experts_windows_and_scales_are_honoured_or_refused)
{
    static const struct {
        const char *key;
        GgufValueType type;
        uint32_t bits;
        const char *expected;
    } settings[] = {
        { "granitemoe.expert_count", GGUF_VALUE_U32, 0, "'blk.0.ffn_gate.weight' is missing" },
        { "granitemoe.expert_count", GGUF_VALUE_U32, 11, "'blk.0.ffn_gate_inp.weight' is 96 x 12" },
        { "granitemoe.expert_count", GGUF_VALUE_U32, 1025, "expert_count is 1025" },
        { "granitemoe.expert_used_count", GGUF_VALUE_U32, 0, "expert_used_count is 0" },
        { "granitemoe.expert_used_count", GGUF_VALUE_U32, 13, "expert_used_count is 13" },
        { "granitemoe.expert_gating_func", GGUF_VALUE_U32, 2, "sets granitemoe.expert_gating" },
        { "granitemoe.expert_weights_scale", GGUF_VALUE_F32, F32_TWO, "sets granitemoe.expert_w" },
        { "granitemoe.logit_scale", GGUF_VALUE_F32, F32_NAN, "logit_scale must be from" },
        { "granitemoe.embedding_scale", GGUF_VALUE_F32, F32_HUGE, "embedding_scale must be from" },
        { "granitemoe.attention.scale", GGUF_VALUE_F32, F32_UNIT, "scaled by more than ln 2" },
        { "granitemoe.rope.scaling.finetuned", GGUF_VALUE_BOOL, false, "sets granitemoe.rope" },
        { "gemma3.attention.sliding_window_pattern", GGUF_VALUE_U32, 0, "pattern is 0" },
        { "gemma3.attention.sliding_window", GGUF_VALUE_U32, UINT32_MAX, NULL },
        { "gemma3.rope.freq_base_swa", GGUF_VALUE_F32, F32_NAN, "freq_base_swa must be from" },
        { "gpt-oss.expert_count", GGUF_VALUE_U32, 0, "expert_count is 0" },
        { "gpt-oss.rope.freq_base_swa", GGUF_VALUE_F32, F32_TWO, "sets gpt-oss.rope.freq_base_s" },
        { "gpt-oss.rope.scaling.yarn_truncate", GGUF_VALUE_BOOL, true, NULL },
        { "phi3.attention.sliding_window_pattern", GGUF_VALUE_U32, 2, "sets phi3.attention.slid" },
        { "phi3.rope.freq_base_swa", GGUF_VALUE_F32, F32_TWO, "sets phi3.rope.freq_base_swa" },
        { "phi3.rope.scaling.factor", GGUF_VALUE_F32, F32_THREE_QUARTERS, "1 or more for YaRN" },
        { "phi3.rope.scaling.original_context_length", GGUF_VALUE_U32, 0, "length is 0" },
        { "phi3.rope.scaling.yarn_beta_fast", GGUF_VALUE_F32, 0, "yarn_beta_fast must be from" },
        { "phi3.rope.scaling.yarn_beta_slow", GGUF_VALUE_F32, F32_SIXTY_FOUR, "is above" },
    };
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        Change change = { settings[i].key, settings[i].type, .bits = settings[i].bits };
        Generated model = changed(&change);
        try_open(&model, (InstanceOptions){ 0 }, settings[i].expected);
    }
}

TEST(model_long_rope_needs_its_factors_and_excludes_yarn)
{
    Generated named = changed(&(Change)TEXT("qwen2.rope.scaling.type", "longrope", NULL));
    try_open(&named, (InstanceOptions){ 0 }, "'rope_factors_long.weight' is missing");
    Generated both = *generated_model("phi3");
    both.extra.name = "rope_factors_long.weight";
    both.extra.columns = 12;
    both.extra.rows = 1;
    try_open(&both, (InstanceOptions){ 0 }, "is LongRoPE's");
}

TEST(model_tensors_are_used_or_refused)
{
    static const struct {
        const char *name;
        uint64_t columns, rows;
        uint32_t fill;
        const char *expected;
    } tensors[] = {
        { "blk.0.attn_sinks.weight", 6, 1, 0, "'blk.0.attn_sinks.weight' has no place in a qwen2" },
        { "blk.1.ffn_up.weight", 96, 256, F32_NAN, "'blk.1.ffn_up.weight' holds a NaN" },
        { "blk.1.ffn_norm.weight", 96, 1, F32_NAN, "'blk.1.ffn_norm.weight' holds a NaN" },
        { "blk.1.ffn_norm.weight", 96, 1, F32_HUGE, "holds a value of 2^20 or more" },
        { "blk.1.ffn_norm.weight", 96, 2, 0, "is 96 x 2, but the metadata implies 96 x 1" },
        { "blk.0.attn_k.bias", 32, 1, F32_HUGE, "holds a value of 2^26 or more" },
        { "output.weight", 96, 10, 0, "'output.weight' is 96 x 10" },
        { "rope_freqs.weight", 8, 1, 0, "must hold factors" },
        { "blk.0.ffn_down.bias", 96, 1, F32_TWO, NULL },
    };
    for (size_t i = 0; i < COUNT_OF(tensors); i++) {
        Generated model = *generated_model("qwen2");
        model.omit = model.extra.name = tensors[i].name;
        model.extra.columns = tensors[i].columns;
        model.extra.rows = tensors[i].rows;
        model.extra.fill = tensors[i].fill;
        try_open(&model, (InstanceOptions){ 0 }, tensors[i].expected);
    }
    Generated model = *generated_model("qwen3");
    model.omit = "blk.1.attn_k_norm.weight";
    try_open(&model, (InstanceOptions){ 0 }, "'blk.1.attn_k_norm.weight' is missing");
}

TEST(model_recurrent_layers_are_run_as_written_or_refused)
{
    static const struct {
        const char *key;
        uint32_t value;
        const char *expected;
    } settings[] = {
        { "qwen35.full_attention_interval", 1, "'blk.0.attn_qkv.weight' is 96 x 384" },
        { "qwen35.full_attention_interval", 3, "'blk.1.attn_qkv.weight' is missing" },
        { "qwen35.attention.recurrent_layers", 1, "must be an array of 2 booleans" },
        { "qwen35.ssm.state_size", 48, "recurrent heads of 48 by 64 channels" },
        { "qwen35.ssm.state_size", 288, "qwen35.ssm.state_size is 288" },
        { "qwen35.ssm.group_count", 3, "does not suit 3 key heads" },
        { "qwen35.ssm.conv_kernel", 1, "qwen35.ssm.conv_kernel is 1" },
        { "qwen35.ssm.conv_kernel", 5, "'blk.0.ssm_conv1d.weight' is 4 x 384" },
        { "qwen35.nextn_predict_layers", 2, "qwen35.nextn_predict_layers is 2" },
        { "qwen35.nextn_predict_layers", 1, NULL },
    };
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        Change change = { settings[i].key, GGUF_VALUE_U32, .bits = settings[i].value };
        Generated model = *generated_model("qwen35");
        model.omit = change.key;
        model.add_keys = add_change;
        model.context = &change;
        try_open(&model, (InstanceOptions){ 0 }, settings[i].expected);
    }
    Generated model = *generated_model("qwen35");
    model.omit = "blk.0.ssm_dt.bias";
    try_open(&model, (InstanceOptions){ 0 }, "'blk.0.ssm_dt.bias' is missing");
    model.omit = model.extra.name = "blk.0.ssm_a";
    model.extra.columns = 4;
    model.extra.rows = 1;
    model.extra.fill = F32_TWO;
    try_open(&model, (InstanceOptions){ 0 }, "'blk.0.ssm_a' must hold values from 0 down");
}

TEST(model_context_and_memory_are_checked_before_loading)
{
    const Generated *gpt2 = generated_model("gpt2");
    CHECK_EQ(try_open(gpt2, (InstanceOptions){ 0 }, NULL), GENERATED_CONTEXT);
    try_open(gpt2, (InstanceOptions){ .context = 1025 }, "more than the 1024 positions");
    try_open(gpt2, (InstanceOptions){ .memory = MIB }, "but 1 MiB are allowed");

    Generated longer = changed(&(Change)U32("context_length", 131072, NULL));
    CHECK_EQ(try_open(&longer, (InstanceOptions){ 0 }, NULL), 8192);
    CHECK_EQ(try_open(&longer, (InstanceOptions){ .memory = 5 * MIB }, NULL), 4096);
    try_open(&longer, (InstanceOptions){ .context = 8192, .memory = 5 * MIB },
             "cache for 8192 tokens");
    try_open(&longer, (InstanceOptions){ .context = 2000000 }, "over the limit of 1048576");

    Generated windowed = changed(&(Change)U32("attention.sliding_window", 100, NULL));
    CHECK_EQ(try_open(&windowed, (InstanceOptions){ 0 }, NULL), 100);
    try_open(&windowed, (InstanceOptions){ .context = 101 }, "sliding window of 100");
}
