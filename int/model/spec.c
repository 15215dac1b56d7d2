#include "int/model/spec.h"

#include "rt/fixed/ieee.h"
#include "rt/fixed/precise.h"
#include "rt/format.h"
#include "rt/str.h"

static const Architecture architectures[] = {
    { "llama", POSITIONS_ROTATE_ADJACENT, ACTIVATION_SILU, .gated = true },
    { "qwen2", POSITIONS_ROTATE_HALVES, ACTIVATION_SILU, .gated = true },
    { "qwen3", POSITIONS_ROTATE_HALVES, ACTIVATION_SILU, .gated = true, .head_norms = true },
    { "gpt2", POSITIONS_LEARNED, ACTIVATION_GELU, .layer_norm = true },
};

enum { F32_ONE = 0x3f800000, F32_TEN_THOUSAND = 0x461c4000 };

/* Settings that change the answers and that we do not implement, with the value that means "off".
 */
static const struct {
    const char *suffix;
    GgufValueType type;
    uint32_t off;
} unsupported_settings[] = {
    { "expert_count", GGUF_VALUE_U32, 0 },
    { "pooling_type", GGUF_VALUE_U32, 0 },
    { "attention.causal", GGUF_VALUE_BOOL, true },
    { "use_parallel_residual", GGUF_VALUE_BOOL, false },
    { "attention.max_alibi_bias", GGUF_VALUE_F32, 0 },
    { "attention.clamp_kqv", GGUF_VALUE_F32, 0 },
    { "attention.scale", GGUF_VALUE_F32, 0 },
    { "attn_logit_softcapping", GGUF_VALUE_F32, 0 },
    { "final_logit_softcapping", GGUF_VALUE_F32, 0 },
    { "logit_scale", GGUF_VALUE_F32, F32_ONE },
    { "embedding_scale", GGUF_VALUE_F32, F32_ONE },
    { "residual_scale", GGUF_VALUE_F32, F32_ONE },
    { "rope.scaling.attn_factor", GGUF_VALUE_F32, F32_ONE },
};

typedef struct {
    const Gguf *gguf;
    ModelSpec *spec;
    Error *err;
    char key[96];
} Reader;

/* Valid until the next call. */
static const char *key(Reader *r, const char *suffix)
{
    format_text(r->key, sizeof r->key, "%s.%s", r->spec->architecture->name, suffix);
    return r->key;
}

static bool read_size(Reader *r, const char *suffix, GgufNeed need, int64_t least, int64_t most,
                      size_t *size)
{
    int64_t value = (int64_t)*size;
    if (!gguf_get_int(r->gguf, key(r, suffix), need, least, most, &value, r->err))
        return false;
    *size = (size_t)value;
    return true;
}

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
            return fail(r->err, "the model sets %s, which is not supported", name);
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
        spec->layers[i] = (LayerSpec){ (size_t)heads[i], (size_t)kv_heads[i], (size_t)hidden[i] };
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

bool log2_of_f32(uint32_t bits, int least, int most, int64_t *log2_out_q56)
{
    /* Positive patterns order as their values do, and a negative one is larger than any. */
    if (bits < ieee_encode(IEEE_F32, 1, least) || bits > ieee_encode(IEEE_F32, 1, most))
        return false;
    Dyadic value = ieee_decode(IEEE_F32, bits);
    *log2_out_q56 = log2_q56((uint64_t)value.mantissa) + value.exponent * (INT64_C(1) << 56);
    return true;
}

static bool read_rope_scale(Reader *r)
{
    Str type = STR("linear");
    if (!gguf_get_string(r->gguf, key(r, "rope.scaling.type"), GGUF_OPTIONAL, &type, r->err))
        return false;
    if (str_equal_c(type, "none"))
        return true;
    if (!str_equal_c(type, "linear"))
        return fail(r->err, "%s '%.*s' is not supported; these are: none, linear", r->key,
                    (int)MIN(type.len, 32), (const char *)type.ptr);
    uint32_t factor = 0;
    if (!gguf_has(r->gguf, key(r, "rope.scaling.factor")))
        key(r, "rope.scale_linear"); /* its older name */
    if (!gguf_get_f32(r->gguf, r->key, GGUF_OPTIONAL, &factor, r->err))
        return false;
    /* Files write a factor of 0 for "none". */
    if (factor && !log2_of_f32(factor, -1, 20, &r->spec->log2_rope_scale_q56))
        return fail(r->err, "%s must be from 0.5 to 2^20", r->key);
    return true;
}

static bool read_rope(Reader *r)
{
    ModelSpec *spec = r->spec;
    if (spec->architecture->positions == POSITIONS_LEARNED)
        return true;
    spec->rotated = spec->head_size;
    if (!read_size(r, "rope.dimension_count", GGUF_OPTIONAL, 0, (int64_t)spec->head_size,
                   &spec->rotated))
        return false;
    if (spec->rotated % 2)
        return fail(r->err, "%s is %zu, but channels turn in pairs", r->key, spec->rotated);
    uint32_t base = F32_TEN_THOUSAND;
    if (!gguf_get_f32(r->gguf, key(r, "rope.freq_base"), GGUF_OPTIONAL, &base, r->err))
        return false;
    if (!log2_of_f32(base, 0, 40, &spec->log2_rope_base_q56))
        return fail(r->err, "%s must be from 1 to 2^40", r->key);
    return read_rope_scale(r);
}

bool spec_read(const Gguf *gguf, ModelSpec *spec, Error *err)
{
    memset(spec, 0, sizeof *spec);
    Reader r = { .gguf = gguf, .spec = spec, .err = err };
    return read_architecture(&r) && check_settings(&r) &&
           read_size(&r, "embedding_length", GGUF_REQUIRED, 1, MAX_COLUMNS, &spec->width) &&
           read_size(&r, "context_length", GGUF_REQUIRED, 1, UINT32_MAX, &spec->trained_context) &&
           read_size(&r, "attention.sliding_window", GGUF_OPTIONAL, 0, UINT32_MAX, &spec->window) &&
           read_layers(&r) && read_head_size(&r) && read_epsilon(&r) && read_rope(&r);
}
