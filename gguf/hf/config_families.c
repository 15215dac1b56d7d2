/* The settings that only Gemma 3, Phi-3, gpt-oss or Qwen3.5 has. */
#include "gguf/hf/config.h"
#include "rt/str.h"

enum {
    F32_1E_5 = 0x3727c5ac,
    F32_1_702 = 0x3fd9db23,
    F32_SEVEN = 0x40e00000,
    F32_10000 = 0x461c4000,
    F32_150000 = 0x48127c00,
    F32_MILLION = 0x49742400,
    GEMMA_PATTERN = 6,
    GPT_OSS_PATTERN = 2,
    LAYERS_OF_GEMMA_27B = 62,
    MAX_TAPS = 64,
};

/* Gemma's published files leave out all that equals these. */
void hf_family_defaults(HfConfig *c)
{
    if (c->architecture == HF_GEMMA3) {
        c->vocabulary = 262208;
        c->context = 131072;
        c->heads = 8;
        c->kv_heads = 4;
        c->head_size = 256;
        c->window = 4096;
        c->rope.base_f32 = F32_MILLION;
        c->rope.local_base_f32 = F32_10000;
        c->tied_output = true;
    } else if (c->architecture == HF_GPT_OSS) {
        c->kv_heads = 8;
        c->head_size = 64;
        c->window = 128;
        c->rope.base_f32 = F32_150000;
        c->epsilon_f32 = F32_1E_5;
        c->output_bias = true;
    } else if (c->architecture == HF_PHI3) {
        c->epsilon_f32 = F32_1E_5;
    } else if (c->architecture == HF_QWEN35) {
        c->kv_heads = 4;
        c->head_size = 256;
    }
}

/* Marks the layers that are of that type and not "full_attention". Without a list, all but every
 * period-th are. */
static bool read_layer_types(const Json *json, const HfConfig *c, const char *type, int64_t period,
                             bool *marks, Error *err)
{
    const Json *types = json_get(json, "layer_types");
    if (json_present(types) && json_count(types) != (size_t)c->layers)
        return fail(err, "layer_types has %zu entries for %lld layers", json_count(types),
                    (long long)c->layers);
    for (int64_t i = 0; i < c->layers; i++) {
        const Json *listed = json_at(types, (size_t)i);
        marks[i] = listed ? json_equals(listed, type) : (i + 1) % period != 0;
        if (listed && !marks[i] && !json_equals(listed, "full_attention"))
            return fail(err, "layer_types: %.*s is not supported", STR_ARG(json_text(listed)));
    }
    return true;
}

static bool read_window_pattern(const Json *json, HfConfig *c, int64_t usual, Error *err)
{
    bool windowed[MAX_LAYERS];
    int64_t period = usual, leading = 0;
    if (!hf_int(json, "sliding_window", GGUF_OPTIONAL, 1, INT32_MAX, &c->window, err) ||
        (c->architecture == HF_GEMMA3 &&
         !hf_int(json, "sliding_window_pattern", GGUF_OPTIONAL, 1, INT32_MAX, &period, err)) ||
        !read_layer_types(json, c, "sliding_attention", period, windowed, err))
        return false;
    while (leading < c->layers && windowed[leading])
        leading++;
    period = leading == c->layers ? MAX(usual, leading + 1) : leading + 1;
    for (int64_t i = 0; i < c->layers; i++)
        if (windowed[i] != ((i + 1) % period != 0))
            return fail(err, "layer_types: full_attention must come at even intervals");
    c->window_pattern = period == usual ? 0 : period;
    return true;
}

static bool expect_f32(const Json *json, const char *key, uint32_t expected, Error *err)
{
    uint32_t bits = expected;
    return hf_positive_f32(json, key, GGUF_OPTIONAL, &bits, err) &&
           (bits == expected ||
            fail(err, "%s = %.*s is not supported", key, STR_ARG(json_text(json_get(json, key)))));
}

static bool read_gemma(const Json *json, HfConfig *c, Error *err)
{
    /* GGUF has no key for it, and its readers know the largest model by its depth. */
    int64_t scalar = 256,
            implied = c->layers == LAYERS_OF_GEMMA_27B ? c->width / c->heads : c->head_size;
    if (!hf_int(json, "query_pre_attn_scalar", GGUF_OPTIONAL, 1, INT32_MAX, &scalar, err))
        return false;
    if (scalar != implied)
        return fail(err,
                    "query_pre_attn_scalar is %lld, but a gemma3 file of this shape implies %lld",
                    (long long)scalar, (long long)implied);
    return expect_f32(json, "attn_logit_softcapping", 0, err) &&
           expect_f32(json, "final_logit_softcapping", 0, err) &&
           hf_expect(json, "use_bidirectional_attention", false, err) &&
           read_window_pattern(json, c, GEMMA_PATTERN, err);
}

static bool read_linear(const Json *json, HfConfig *c, Error *err)
{
    HfLinear *out = &c->linear;
    out->interval = 4;
    return hf_int(json, "full_attention_interval", GGUF_OPTIONAL, 1, INT32_MAX, &out->interval,
                  err) &&
           read_layer_types(json, c, "linear_attention", out->interval, out->layers, err) &&
           hf_int(json, "linear_conv_kernel_dim", GGUF_REQUIRED, 1, MAX_TAPS, &out->taps, err) &&
           hf_int(json, "linear_key_head_dim", GGUF_REQUIRED, 1, HF_MAX_HEAD_SIZE, &out->key_size,
                  err) &&
           hf_int(json, "linear_value_head_dim", GGUF_REQUIRED, 1, HF_MAX_HEAD_SIZE,
                  &out->value_size, err) &&
           hf_int(json, "linear_num_key_heads", GGUF_REQUIRED, 1, HF_MAX_HEADS, &out->key_heads,
                  err) &&
           hf_int(json, "linear_num_value_heads", GGUF_REQUIRED, 1, HF_MAX_HEADS, &out->value_heads,
                  err) &&
           hf_expect(json, "attn_output_gate", true, err) &&
           (out->value_heads % out->key_heads == 0 ||
            fail(err, "linear_num_value_heads is not a multiple of linear_num_key_heads"));
}

bool hf_read_family(const Json *json, HfConfig *c, Error *err)
{
    switch (c->architecture) {
    case HF_GEMMA3:
        return read_gemma(json, c, err);
    case HF_PHI3:
        c->rope.original_context = 4096;
        return hf_int(json, "sliding_window", GGUF_OPTIONAL, 1, INT32_MAX, &c->window, err) &&
               hf_int(json, "original_max_position_embeddings", GGUF_OPTIONAL, 2, INT32_MAX,
                      &c->rope.original_context, err);
    case HF_GPT_OSS:
        return expect_f32(json, "swiglu_limit", F32_SEVEN, err) &&
               expect_f32(json, "swiglu_alpha", F32_1_702, err) &&
               read_window_pattern(json, c, GPT_OSS_PATTERN, err);
    case HF_QWEN35:
        return read_linear(json, c, err);
    default:
        return true;
    }
}

static void put_linear(GgufWriter *writer, const HfConfig *c)
{
    const HfLinear *linear = &c->linear;
    gguf_put_u32(writer, "qwen35.ssm.conv_kernel", (uint32_t)linear->taps);
    gguf_put_u32(writer, "qwen35.ssm.state_size", (uint32_t)linear->key_size);
    gguf_put_u32(writer, "qwen35.ssm.group_count", (uint32_t)linear->key_heads);
    gguf_put_u32(writer, "qwen35.ssm.time_step_rank", (uint32_t)linear->value_heads);
    gguf_put_u32(writer, "qwen35.ssm.inner_size",
                 (uint32_t)(linear->value_heads * linear->value_size));
    gguf_put_u32(writer, "qwen35.full_attention_interval", (uint32_t)linear->interval);
    gguf_put_numbers(writer, "qwen35.attention.recurrent_layers", GGUF_VALUE_BOOL, linear->layers,
                     (size_t)c->layers);
    gguf_put_numbers(writer, "qwen35.rope.dimension_sections", GGUF_VALUE_I32, c->rope.sections,
                     COUNT_OF(c->rope.sections));
}

void hf_put_family(GgufWriter *writer, const HfConfig *c)
{
    const HfRope *rope = &c->rope;
    if (c->window_pattern)
        hf_put_setting(writer, c, "attention.sliding_window_pattern", GGUF_VALUE_U32,
                       c->window_pattern);
    if (rope->local_base_f32)
        hf_put_setting(writer, c, "rope.freq_base_swa", GGUF_VALUE_F32, rope->local_base_f32);
    if (rope->long_gain_f32)
        hf_put_setting(writer, c, "rope.scaling.attn_factor", GGUF_VALUE_F32, rope->long_gain_f32);
    if (c->architecture == HF_QWEN35)
        put_linear(writer, c);
    if (c->architecture != HF_PHI3)
        return;
    hf_put_setting(writer, c, "rope.scaling.original_context_length", GGUF_VALUE_U32,
                   rope->original_context);
    if (!c->window) /* by which llama.cpp knows Phi-4 */
        hf_put_setting(writer, c, "attention.sliding_window", GGUF_VALUE_U32, 0);
}
