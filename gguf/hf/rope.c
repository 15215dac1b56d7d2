/* Rotary settings. Transformers 4 writes rope_theta beside an optional rope_scaling object;
 * Transformers 5 puts everything in rope_parameters. */
#include "gguf/hf/config.h"
#include "rt/fixed/ieee.h"
#include "rt/fixed/precise.h"

#define ONE_Q32            (INT64_C(1) << 32)
#define INVERSE_TWO_PI_Q64 UINT64_C(0x28be60db9391054a)

enum { F32_ONE = 0x3f800000, F32_10000 = 0x461c4000, F32_65536 = 0x47800000 };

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

static bool read_common(const Json *json, HfRope *out, Error *err)
{
    uint32_t rotated = F32_ONE;
    if (!hf_positive_f32(json, "rope_theta", GGUF_OPTIONAL, &out->base_f32, err) ||
        !hf_positive_f32(json, "partial_rotary_factor", GGUF_OPTIONAL, &rotated, err))
        return false;
    if (rotated != F32_ONE)
        return fail(err, "a partial_rotary_factor other than 1 is not supported");
    return out->base_f32 >= F32_ONE || fail(err, "rope_theta is below 1");
}

static bool read_scaling(const Json *scaling, int64_t head_size, HfRope *out, Error *err)
{
    if (!json_is(scaling, JSON_OBJECT))
        return fail(err, "it is %s, not an object", json_type_name(scaling));
    for (size_t i = 0; i < scaling->count; i++)
        if (json_is(&scaling->members[i].value, JSON_OBJECT) ||
            json_is(&scaling->members[i].value, JSON_ARRAY))
            return fail(err, "%.*s is not supported", STR_ARG(scaling->members[i].key));
    const Json *type = json_get(scaling, "rope_type");
    if (!json_present(type))
        type = json_get(scaling, "type");
    if (json_equals(type, "linear"))
        return hf_positive_f32(scaling, "factor", GGUF_REQUIRED, &out->linear_factor_f32, err);
    if (json_equals(type, "llama3"))
        return read_llama3(scaling, head_size, out, err);
    if (!json_present(type))
        return !json_present(json_get(scaling, "factor")) || fail(err, "factor has no rope_type");
    return json_equals(type, "default") ||
           fail(err, "type %.*s is not supported, only default, linear and llama3",
                STR_ARG(json_text(type)));
}

bool hf_read_rope(const Json *json, int64_t head_size, HfRope *out, Error *err)
{
    const Json *older = json_get(json, "rope_scaling"), *newer = json_get(json, "rope_parameters");
    const Json *scaling = json_present(older) ? older : newer;
    out->base_f32 = F32_10000;
    if (!read_common(json, out, err) || !read_common(newer, out, err) ||
        !read_common(older, out, err))
        return false;
    return !json_present(scaling) || read_scaling(scaling, head_size, out, err) ||
           fail(err, "%s: %s", scaling == older ? "rope_scaling" : "rope_parameters", err->text);
}
