/* Rotary settings. Transformers 4 writes rope_theta beside an optional rope_scaling object;
 * Transformers 5 puts everything in rope_parameters. */
#include "gguf/hf/config.h"
#include "rt/decimal.h"
#include "rt/fixed/ieee.h"
#include "rt/fixed/precise.h"
#include "rt/str.h"

#define ONE_Q32            (INT64_C(1) << 32)
#define INVERSE_TWO_PI_Q64 UINT64_C(0x28be60db9391054a)

enum {
    F32_QUARTER = 0x3e800000,
    F32_ONE = 0x3f800000,
    F32_10000 = 0x461c4000,
    F32_65536 = 0x47800000
};

/* Positive binary32 patterns order as their values do. */
static bool read_factor(const Json *json, const char *key, uint32_t least_f32, int64_t *q32,
                        Error *err)
{
    uint32_t bits = 0;
    if (!hf_positive_f32(json, key, GGUF_REQUIRED, &bits, err))
        return false;
    *q32 = ieee_to_fixed(IEEE_F32, bits, 32, INT64_MAX);
    return (bits >= least_f32 && bits <= F32_65536) || fail(err, "%s is out of range", key);
}

/* Llama 3 divides a frequency by `factor` if it turns fewer than `low` times in the original
 * context, keeps it above `high` turns, and blends the two frequencies in between.
 * Bound: the three factors are at most 2^48 in Q32, and the turns are below 2^61. */
static bool read_llama3(const Json *scaling, int64_t head_size, HfRope *out, Error *err)
{
    int64_t factor, low, high, context = 0;
    if (!read_factor(scaling, "factor", F32_ONE, &factor, err) ||
        !read_factor(scaling, "low_freq_factor", 0, &low, err) ||
        !read_factor(scaling, "high_freq_factor", 0, &high, err) ||
        !hf_int(scaling, "original_max_position_embeddings", GGUF_REQUIRED, 1, INT32_MAX, &context,
                err))
        return false;
    if (high < low)
        return fail(err, "high_freq_factor is below low_freq_factor");
    Dyadic base = ieee_decode(IEEE_F32, out->base_f32);
    uint64_t log2_base_q56 =
        (uint64_t)log2_q56((uint64_t)base.mantissa) + ((uint64_t)base.exponent << 56);
    out->has_divisors = true;
    for (int64_t pair = 0; pair < head_size / 2; pair++) {
        uint64_t frequency_q62 =
            exp2_neg_q62(log2_base_q56 / (uint64_t)head_size * 2 * (uint64_t)pair);
        uint64_t per_position_q62 = multiply_shift(frequency_q62, INVERSE_TWO_PI_Q64, 64);
        int64_t turns = (int64_t)multiply_shift(per_position_q62, (uint64_t)context, 30);
        uint64_t kept = turns >= high ? ONE_Q32
                        : turns <= low
                            ? 0
                            : divide_wide((Uint128)(turns - low) << 32, (uint64_t)(high - low));
        uint64_t blend = ONE_Q32 - kept + multiply_shift(kept, (uint64_t)factor, 32);
        out->divisors_f32[pair] =
            ieee_encode(IEEE_F32, (int64_t)divide_wide((Uint128)factor << 32, blend), -32);
    }
    return true;
}

static bool read_yarn(const Json *scaling, HfRope *out, Error *err)
{
    static const char *const variants[] = { "attention_factor", "mscale", "mscale_all_dim" };
    for (size_t i = 0; i < COUNT_OF(variants); i++)
        if (json_present(json_get(scaling, variants[i])))
            return fail(err, "%s is not supported", variants[i]);
    bool truncates = true;
    if (!hf_bool(scaling, "truncate", &truncates, err))
        return false;
    out->exact_ramp = !truncates;
    out->names_ramp |= json_present(json_get(scaling, "truncate"));
    return hf_positive_f32(scaling, "factor", GGUF_REQUIRED, &out->factor_f32, err) &&
           hf_positive_f32(scaling, "beta_fast", GGUF_OPTIONAL, &out->beta_fast_f32, err) &&
           hf_positive_f32(scaling, "beta_slow", GGUF_OPTIONAL, &out->beta_slow_f32, err) &&
           hf_int(scaling, "original_max_position_embeddings", GGUF_REQUIRED, 1, INT32_MAX,
                  &out->yarn_context, err);
}

static bool read_divisors(const Json *scaling, const char *key, int64_t pairs, uint32_t *out,
                          Error *err)
{
    const Json *list = json_get(scaling, key);
    bool ok = json_is(list, JSON_ARRAY) && list->count == (uint64_t)pairs;
    for (size_t i = 0; ok && i < list->count; i++)
        ok = json_is(&list->items[i], JSON_NUMBER) &&
             decimal_to_f32(json_text(&list->items[i]), &out[i]) == DECIMAL_OK &&
             (int32_t)out[i] > 0;
    return ok || fail(err, "%s must be a list of %lld positive numbers", key, (long long)pairs);
}

/* The gain is sqrt(1 + log(stretch) / log(the original context)), unless it is given. */
static bool read_long_rope(const Json *scaling, HfConfig *config, Error *err)
{
    HfRope *out = &config->rope;
    int64_t log2_original = log2_q56((uint64_t)out->original_context), factor_q32 = 0;
    int64_t log2_stretch = log2_q56((uint64_t)config->context) - log2_original;
    if (json_present(json_get(scaling, "factor"))) {
        if (!read_factor(scaling, "factor", F32_ONE, &factor_q32, err))
            return false;
        log2_stretch = log2_q56((uint64_t)factor_q32) - (INT64_C(32) << 56);
    }
    /* Bound: the ratio is under 31. The added half stands for the bits that the root dropped. */
    uint64_t ratio_q58 =
        divide_wide((Uint128)(uint64_t)MAX(log2_stretch, 0) << 58, (uint64_t)log2_original);
    out->long_gain_f32 =
        ieee_encode(IEEE_F32, 2 * (int64_t)square_root((UINT64_C(1) << 58) + ratio_q58) + 1, -30);
    out->has_divisors = true;
    return hf_positive_f32(scaling, "attention_factor", GGUF_OPTIONAL, &out->long_gain_f32, err) &&
           read_divisors(scaling, "short_factor", out->rotated / 2, out->divisors_f32, err) &&
           read_divisors(scaling, "long_factor", out->rotated / 2, out->long_divisors_f32, err);
}

static bool read_sections(const Json *list, HfRope *out, Error *err)
{
    static const int32_t usual[] = { 11, 11, 10, 0 };
    for (size_t i = 0; i < COUNT_OF(usual); i++) {
        int64_t size = list ? 0 : usual[i];
        if (json_at(list, i) &&
            (!json_to_i64(json_at(list, i), &size) || size < 0 || size > HF_MAX_HEAD_SIZE))
            return fail(err, "mrope_section must be a list of sizes");
        out->sections[i] = (int32_t)size;
    }
    return true;
}

static bool read_common(const Json *json, uint32_t *base_f32, uint32_t *share_f32, Error *err)
{
    return hf_positive_f32(json, "rope_theta", GGUF_OPTIONAL, base_f32, err) &&
           hf_positive_f32(json, "partial_rotary_factor", GGUF_OPTIONAL, share_f32, err) &&
           (*base_f32 >= F32_ONE || fail(err, "rope_theta is below 1"));
}

static bool set_rotated(HfConfig *config, uint32_t share_f32, Error *err)
{
    bool may_be_partial = config->architecture == HF_PHI3 || config->architecture == HF_QWEN35;
    if (share_f32 > F32_ONE || (share_f32 != F32_ONE && !may_be_partial))
        return fail(err, "a partial_rotary_factor other than 1 is not supported");
    /* The nudge undoes the rounding of a share such as 0.7 to binary32. */
    int64_t rotated =
        (ieee_to_fixed(IEEE_F32, share_f32, 32, ONE_Q32) + 256) * config->head_size >> 32;
    config->rope.rotated = rotated;
    return (rotated && rotated % 2 == 0) ||
           fail(err, "partial_rotary_factor leaves %lld channels, which are not pairs",
                (long long)rotated);
}

static const Json *type_of(const Json *scaling)
{
    const Json *type = json_get(scaling, "rope_type");
    return json_present(type) ? type : json_get(scaling, "type");
}

static bool read_scaling(const Json *scaling, HfConfig *config, Error *err)
{
    /* To Transformers, Phi-3's older names mean the same. */
    static const char *const long_ropes[] = { "longrope", "su", "yarn", NULL };
    HfRope *out = &config->rope;
    const Json *type = type_of(scaling);
    bool is_phi = config->architecture == HF_PHI3;
    if (!json_is(scaling, JSON_OBJECT))
        return fail(err, "it is %s, not an object", json_type_name(scaling));
    if (is_phi && hf_is_one_of(type, long_ropes))
        return read_long_rope(scaling, config, err);
    for (const JsonMember *m = scaling->members; m < scaling->members + scaling->count; m++)
        if (json_is(&m->value, JSON_OBJECT) ||
            (json_is(&m->value, JSON_ARRAY) &&
             !(config->architecture == HF_QWEN35 && str_equal_c(m->key, "mrope_section"))))
            return fail(err, "%.*s is not supported", STR_ARG(m->key));
    if (!json_present(type))
        return !json_present(json_get(scaling, "factor")) || fail(err, "factor has no rope_type");
    if (!is_phi && json_equals(type, "linear"))
        return hf_positive_f32(scaling, "factor", GGUF_REQUIRED, &out->factor_f32, err);
    if (json_equals(type, "yarn"))
        return read_yarn(scaling, out, err);
    if (!is_phi && json_equals(type, "llama3"))
        return read_llama3(scaling, out->rotated, out, err);
    return json_equals(type, "default") ||
           fail(err, "type %.*s is not supported, only %s", STR_ARG(json_text(type)),
                is_phi ? "default and longrope" : "default, linear, llama3 and yarn");
}

/* Gemma's local layers turn by a base of their own, and are never stretched. */
static bool read_local(const Json *json, const Json *local, HfRope *out, Error *err)
{
    uint32_t share = F32_ONE;
    const Json *type = type_of(local);
    return hf_positive_f32(json, "rope_local_base_freq", GGUF_OPTIONAL, &out->local_base_f32,
                           err) &&
           read_common(local, &out->local_base_f32, &share, err) &&
           ((share == F32_ONE && (!json_present(type) || json_equals(type, "default"))) ||
            fail(err, "rope_parameters: sliding_attention may set only rope_theta"));
}

bool hf_read_rope(const Json *json, HfConfig *config, Error *err)
{
    HfRope *out = &config->rope;
    const Json *older = json_get(json, "rope_scaling"), *newer = json_get(json, "rope_parameters");
    if (config->architecture == HF_GEMMA3) {
        if (!read_local(json, json_get(newer, "sliding_attention"), out, err))
            return false;
        if (json_get(newer, "full_attention") || json_get(newer, "sliding_attention"))
            newer = json_get(newer, "full_attention");
    }
    const Json *scaling = json_present(older) ? older : newer;
    uint32_t share = config->architecture == HF_QWEN35 ? F32_QUARTER : F32_ONE;
    out->base_f32 = out->base_f32 ? out->base_f32 : F32_10000;
    out->names_ramp = config->architecture == HF_GPT_OSS; /* whose files have the other default */
    if (!read_common(json, &out->base_f32, &share, err) ||
        !read_common(newer, &out->base_f32, &share, err) ||
        !read_common(older, &out->base_f32, &share, err) || !set_rotated(config, share, err) ||
        !read_sections(json_get(scaling, "mrope_section"), out, err))
        return false;
    if (!json_present(scaling))
        return config->architecture != HF_GPT_OSS || fail(err, "rope_scaling is missing");
    return read_scaling(scaling, config, err) ||
           fail(err, "%s: %s", scaling == older ? "rope_scaling" : "rope_parameters", err->text);
}
