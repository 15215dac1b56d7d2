#include "int/model/spec.h"

#include "int/model/spec_reader.h"
#include "rt/fixed/ieee.h"
#include "rt/fixed/precise.h"
#include "rt/format.h"
#include "rt/str.h"

#define LLAMA_LIKE POSITIONS_ROTATE_ADJACENT, ACTIVATION_SILU, .gated = true
#define QWEN_LIKE  POSITIONS_ROTATE_HALVES, ACTIVATION_SILU, .gated = true

static const Architecture architectures[] = {
    { "llama", LLAMA_LIKE, .routing = ROUTING_AMONG_CHOSEN, .window = WINDOW_EVERY_LAYER },
    { "qwen2", QWEN_LIKE },
    { "qwen2moe", QWEN_LIKE, .routing = ROUTING_AMONG_ALL },
    { "qwen3", QWEN_LIKE, .head_norms = true, .may_pool = true },
    { "qwen3moe", QWEN_LIKE, .head_norms = true, .routing = ROUTING_AMONG_CHOSEN },
    { "qwen35", QWEN_LIKE, .head_norms = true, .hybrid = true,
      .feed_forward_norm = "post_attention_norm" },
    { "granite", LLAMA_LIKE, .scales = SCALES_FROM_KEYS },
    { "granitemoe", LLAMA_LIKE, .scales = SCALES_FROM_KEYS, .routing = ROUTING_AMONG_CHOSEN },
    { "gemma3", POSITIONS_ROTATE_HALVES, ACTIVATION_GELU, .gated = true, .head_norms = true,
      .post_norms = true, .scales = SCALES_FROM_WIDTH, .window = WINDOW_LOCAL_LAYERS },
    { "phi3", QWEN_LIKE, .fused_gate = true, .window = WINDOW_EVERY_LAYER },
    { "gpt-oss", POSITIONS_ROTATE_HALVES, ACTIVATION_CLAMPED_SWISH, .gated = true, .sinks = true,
      .only_experts = true, .exact_ramp = true, .feed_forward_norm = "post_attention_norm",
      .routing = ROUTING_AMONG_CHOSEN, .window = WINDOW_ALTERNATE_LAYERS },
    { "gpt2", POSITIONS_LEARNED, ACTIVATION_GELU, .layer_norm = true },
    { "bert", POSITIONS_LEARNED, ACTIVATION_GELU_ERF, .layer_norm = true, .bidirectional = true,
      .may_pool = true },
};

enum { DEFAULT_WINDOW_PATTERN = 6, LAYERS_OF_GEMMA_27B = 62 };

/* Settings that change the answers and that we do not implement, with the value that means "off".
 */
static const struct {
    const char *suffix;
    GgufValueType type;
    uint32_t off;
} unsupported_settings[] = {
    { "expert_gating_func", GGUF_VALUE_U32, 1 },
    { "expert_group_count", GGUF_VALUE_U32, 0 },
    { "expert_weights_scale", GGUF_VALUE_F32, F32_ONE },
    { "use_parallel_residual", GGUF_VALUE_BOOL, false },
    { "attention.max_alibi_bias", GGUF_VALUE_F32, 0 },
    { "attention.clamp_kqv", GGUF_VALUE_F32, 0 },
    { "attn_logit_softcapping", GGUF_VALUE_F32, 0 },
    { "final_logit_softcapping", GGUF_VALUE_F32, 0 },
    { "rope.scaling.yarn_attn_factor", GGUF_VALUE_F32, 0 },
    { "rope.scaling.yarn_ext_factor", GGUF_VALUE_F32, 0 },
    { "rope.scaling.yarn_log_multiplier", GGUF_VALUE_F32, 0 },
};

static bool read_architecture(Reader *r)
{
    Str name = { 0 };
    if (!gguf_get_string(r->gguf, "general.architecture", GGUF_REQUIRED, &name, r->err))
        return false;
    char known[128] = "";
    size_t used = 0;
    for (size_t i = 0; i < COUNT_OF(architectures); i++) {
        if (str_equal_c(name, architectures[i].name)) {
            r->spec->architecture = &architectures[i];
            return true;
        }
        used += format_text(known + used, sizeof known - used, "%s%s", i ? ", " : "",
                            architectures[i].name);
    }
    name.len = MIN(name.len, 64);
    return fail(r->err, "architecture '%.*s' is not supported; these are: %s", STR_ARG(name),
                known);
}

static bool check_settings(Reader *r)
{
    for (size_t i = 0; i < COUNT_OF(unsupported_settings); i++) {
        const char *name = key(r, unsupported_settings[i].suffix);
        uint32_t off = unsupported_settings[i].off, bits = off;
        int64_t number = off;
        bool flag = off, read;
        if (unsupported_settings[i].type == GGUF_VALUE_F32)
            read = gguf_get_f32(r->gguf, name, GGUF_OPTIONAL, &bits, r->err);
        else if (unsupported_settings[i].type == GGUF_VALUE_BOOL)
            read = gguf_get_bool(r->gguf, name, GGUF_OPTIONAL, &flag, r->err);
        else
            read =
                gguf_get_int(r->gguf, name, GGUF_OPTIONAL, INT64_MIN, INT64_MAX, &number, r->err);
        if (!read)
            return false;
        if (bits != off || number != off || flag != (off != 0))
            return refuse_key(r);
    }
    return true;
}

static bool read_layers(Reader *r)
{
    ModelSpec *spec = r->spec;
    int64_t heads[MAX_LAYERS], kv_heads[MAX_LAYERS], hidden[MAX_LAYERS];
    if (!read_size(r, "block_count", GGUF_REQUIRED, 1, MAX_LAYERS, &spec->layer_count) ||
        !gguf_get_layer_ints(r->gguf, key(r, "feed_forward_length"), GGUF_REQUIRED, 1, MAX_COLUMNS,
                             spec->layer_count, hidden, r->err) ||
        !gguf_get_layer_ints(r->gguf, key(r, "attention.head_count"), GGUF_REQUIRED, 1, MAX_HEADS,
                             spec->layer_count, heads, r->err))
        return false;
    memcpy(kv_heads, heads, spec->layer_count * sizeof *heads);
    if (!gguf_get_layer_ints(r->gguf, key(r, "attention.head_count_kv"), GGUF_OPTIONAL, 1,
                             MAX_HEADS, spec->layer_count, kv_heads, r->err))
        return false;
    for (size_t i = 0; i < spec->layer_count; i++) {
        if (heads[i] % kv_heads[i])
            return fail(r->err, "%s is %lld, which does not divide the %lld heads", r->key,
                        (long long)kv_heads[i], (long long)heads[i]);
        spec->layers[i] =
            (LayerSpec){ (size_t)heads[i], (size_t)kv_heads[i], .hidden = (size_t)hidden[i] };
    }
    return true;
}

static bool read_head_size(Reader *r)
{
    ModelSpec *spec = r->spec;
    size_t heads = spec->layers[0].heads;
    spec->head_size = spec->width % heads ? 0 : spec->width / heads;
    if (!read_size(r, "attention.key_length", GGUF_OPTIONAL, 1, MAX_COLUMNS, &spec->head_size))
        return false;
    if (spec->head_size == 0)
        return fail(r->err, "a width of %zu does not divide into %zu heads, and %s is absent",
                    spec->width, heads, r->key);
    if (spec->head_size % 2 || spec->head_size > MAX_HEAD_SIZE)
        return fail(r->err,
                    "heads of %zu channels are not supported: the size must be even and at most %d",
                    spec->head_size, MAX_HEAD_SIZE);
    size_t value_size = spec->head_size;
    if (!read_size(r, "attention.value_length", GGUF_OPTIONAL, 1, MAX_COLUMNS, &value_size))
        return false;
    if (value_size != spec->head_size)
        return fail(r->err, "%s is %zu but keys have %zu channels, which is not supported", r->key,
                    value_size, spec->head_size);
    return true;
}

static bool read_epsilon(Reader *r)
{
    uint32_t bits = 0;
    const char *name =
        key(r, r->spec->architecture->layer_norm ? "attention.layer_norm_epsilon"
                                                 : "attention.layer_norm_rms_epsilon");
    if (!gguf_get_f32(r->gguf, name, GGUF_REQUIRED, &bits, r->err))
        return false;
    if (bits >= F32_ONE)
        return fail(r->err, "%s must be at least 0 and under 1", name);
    r->spec->epsilon_q56 = (uint64_t)ieee_to_fixed(IEEE_F32, bits, 56, INT64_MAX);
    return true;
}

static bool read_experts(Reader *r)
{
    ModelSpec *spec = r->spec;
    bool needed = spec->architecture->only_experts;
    if (!read_size(r, "expert_count", needed ? GGUF_REQUIRED : GGUF_OPTIONAL, needed, MAX_EXPERTS,
                   &spec->experts))
        return false;
    if (!spec->experts)
        return true;
    if (spec->architecture->routing == ROUTING_NONE)
        return refuse_key(r);
    spec->weights_among_chosen = spec->architecture->routing == ROUTING_AMONG_CHOSEN;
    return read_size(r, "expert_used_count", GGUF_REQUIRED, 1,
                     (int64_t)MIN(spec->experts, (size_t)MAX_CHOSEN_EXPERTS),
                     &spec->chosen_experts) &&
           gguf_get_bool(r->gguf, key(r, "expert_weights_norm"), GGUF_OPTIONAL,
                         &spec->weights_among_chosen, r->err);
}

static bool read_windows(Reader *r)
{
    ModelSpec *spec = r->spec;
    WindowRule rule = spec->architecture->window;
    bool patterned = rule == WINDOW_LOCAL_LAYERS || rule == WINDOW_ALTERNATE_LAYERS;
    size_t window = 0, pattern = rule == WINDOW_LOCAL_LAYERS ? DEFAULT_WINDOW_PATTERN : 2;
    if (!read_size(r, "attention.sliding_window", GGUF_OPTIONAL, 0, UINT32_MAX, &window) ||
        (patterned &&
         !read_size(r, "attention.sliding_window_pattern", GGUF_OPTIONAL, 1, MAX_LAYERS, &pattern)))
        return false;
    if (window && rule == WINDOW_UNKNOWN_LAYERS) {
        spec->longest_context = window;
        spec->longest_reason = "sliding window";
        spec->longest_remedy = "is not supported";
        return true;
    }
    if (window && !patterned && gguf_has(r->gguf, key(r, "attention.sliding_window_pattern")))
        return refuse_key(r);
    for (size_t i = 0; window && i < spec->layer_count; i++) {
        bool windowed = !patterned || (i + 1) % pattern;
        spec->layers[i].local = windowed && rule == WINDOW_LOCAL_LAYERS;
        spec->layers[i].window = windowed ? window : 0;
    }
    return true;
}

/* Leaves *bits 0 where the file has no scale, or a scale that does nothing. */
static bool read_scale(Reader *r, const char *suffix, uint32_t neutral, int most_bits,
                       uint32_t *bits)
{
    *bits = 0;
    if (!gguf_get_f32(r->gguf, key(r, suffix), GGUF_OPTIONAL, bits, r->err))
        return false;
    *bits = *bits == neutral ? 0 : *bits;
    if (*bits && r->spec->architecture->scales != SCALES_FROM_KEYS)
        return refuse_key(r);
    return !*bits || log2_of_f32(*bits, -10, most_bits, &(int64_t){ 0 }) ||
           fail(r->err, "%s must be from 2^-10 to 2^%d", r->key, most_bits);
}

static Value value_of(uint32_t bits)
{
    return ieee_to_fixed(IEEE_F32, bits, VALUE_FRACTION_BITS, VALUE_LIMIT);
}

static bool read_scales(Reader *r)
{
    ModelSpec *spec = r->spec;
    uint32_t embedding, residual, logit, score;
    if (!read_scale(r, "embedding_scale", F32_ONE, 10, &embedding) ||
        !read_scale(r, "residual_scale", F32_ONE, 10, &residual) ||
        !read_scale(r, "logit_scale", F32_ONE, 10, &logit) ||
        !read_scale(r, "attention.scale", 0, 0, &score))
        return false;
    spec->embedding_scale = value_of(embedding);
    spec->residual_scale = value_of(residual);
    if (logit) /* a divisor */
        spec->logit_scale = ((INT64_C(1) << 57) / value_of(logit) + 1) / 2;
    spec->score_scale_q62 = (uint64_t)ieee_to_fixed(IEEE_F32, score, 62, INT64_MAX);
    if (spec->architecture->scales != SCALES_FROM_WIDTH)
        return true;
    spec->embedding_scale = (Value)square_root((uint64_t)spec->width << 46) << 5;
    /* No key says so: llama.cpp too knows this model by its depth. */
    if (spec->layer_count == LAYERS_OF_GEMMA_27B)
        spec->score_scale_q62 = inverse_root_q62(MAX(spec->width / spec->layers[0].heads, 1));
    return true;
}

/* A layer keeps a window of its own that is no longer, or that has its own rotation. */
static bool plan_rolling(Reader *r)
{
    ModelSpec *spec = r->spec;
    size_t window = spec->modes.rolling_window;
    if (!window)
        return true;
    if (spec->pooling)
        return fail(r->err, "--rolling-window is not for an encoder, which sees its whole text");
    if (spec->architecture->positions == POSITIONS_LEARNED)
        return fail(r->err,
                    "--rolling-window needs rotary positions, and this model's are learned");
    bool any = false;
    for (LayerSpec *layer = spec->layers; layer < spec->layers + spec->layer_count; layer++) {
        layer->rolls =
            !layer->recurrent && !layer->local && (!layer->window || layer->window > window);
        if (layer->rolls)
            layer->window = window - spec->modes.sink_tokens - (TILE_KEYS - 1);
        any |= layer->rolls;
    }
    return any || fail(r->err,
                       "--rolling-window would change nothing: no layer of this model sees more "
                       "than %zu tokens, and -c alone gives it a longer context",
                       window);
}

static void count_columns(ModelSpec *spec)
{
    const DeltaSpec *delta = &spec->delta;
    for (LayerSpec *layer = spec->layers; layer < spec->layers + spec->layer_count; layer++) {
        if (layer->recurrent) {
            layer->mixed = delta->value_heads * delta->value_size;
            layer->projected =
                2 * (layer->mixed + delta->key_heads * delta->key_size + delta->value_heads);
        } else {
            layer->mixed = layer->heads * spec->head_size;
            layer->projected = (spec->architecture->hybrid ? 2 : 1) * layer->mixed +
                               2 * layer->kv_heads * spec->head_size;
        }
    }
}

bool spec_read(const Gguf *gguf, ModelModes modes, ModelSpec *spec, Error *err)
{
    memset(spec, 0, sizeof *spec);
    spec->modes = modes;
    Reader r = { .gguf = gguf, .spec = spec, .err = err };
    bool ok =
        modes_check(&modes, err) && read_architecture(&r) && check_settings(&r) &&
        spec_read_pooling(&r) &&
        read_size(&r, "embedding_length", GGUF_REQUIRED, 1, MAX_COLUMNS, &spec->width) &&
        read_size(&r, "context_length", GGUF_REQUIRED, 1, UINT32_MAX, &spec->trained_context) &&
        read_layers(&r) && read_head_size(&r) && read_epsilon(&r) && read_experts(&r) &&
        read_windows(&r) && read_scales(&r) && spec_read_rope(&r) && spec_read_delta(&r) &&
        plan_rolling(&r);
    if (ok)
        count_columns(spec);
    return ok;
}
