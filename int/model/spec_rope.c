/* The keys of rotary positions, and of the ways to stretch them. */
#include "int/model/spec_reader.h"
#include "rt/fixed/ieee.h"
#include "rt/fixed/precise.h"
#include "rt/str.h"

enum { F32_FOUR = 0x40800000, F32_THIRTY_TWO = 0x42000000, F32_TEN_THOUSAND = 0x461c4000 };

#define VALUE_ONE (INT64_C(1) << VALUE_FRACTION_BITS)

bool log2_of_f32(uint32_t bits, int least, int most, int64_t *log2_out_q56)
{
    /* Positive patterns order as their values do, and a negative one is larger than any. */
    if (bits < ieee_encode(IEEE_F32, 1, least) || bits > ieee_encode(IEEE_F32, 1, most))
        return false;
    Dyadic value = ieee_decode(IEEE_F32, bits);
    *log2_out_q56 = log2_q56((uint64_t)value.mantissa) + value.exponent * (INT64_C(1) << 56);
    return true;
}

static bool read_log2(Reader *r, const char *suffix, uint32_t bits, int most, int64_t *log2_out_q56)
{
    return gguf_get_f32(r->gguf, key(r, suffix), GGUF_OPTIONAL, &bits, r->err) &&
           (log2_of_f32(bits, 0, most, log2_out_q56) ||
            fail(r->err, "%s must be from 1 to 2^%d", r->key, most));
}

typedef enum { PAIR_EXACT, PAIR_BELOW, PAIR_ABOVE } PairRounding;

/* The pair that makes 2^log2_turns turns in the original context, in Q32. */
static uint64_t pair_with_turns_q32(const ModelSpec *spec, size_t context, int64_t log2_turns_q56,
                                    PairRounding rounding)
{
    int64_t log2_period = log2_q56(context) - log2_turns_q56 - LOG2_TWO_PI_Q56;
    Uint128 target = (Uint128)(uint64_t)MAX(log2_period, 0) * (spec->rotated / 2);
    uint64_t step = (uint64_t)spec->rope.log2_base_q56;
    size_t pair = 0;
    bool up = rounding == PAIR_ABOVE;
    while (pair + 1 < spec->rotated && (Uint128)step * (pair + !up) < target + !up)
        pair++;
    if (rounding == PAIR_EXACT && pair + 1 < spec->rotated)
        return divide_wide(target << 32, step);
    return (uint64_t)pair << 32;
}

/* Of a mode's F32, which is in range; or of the fallback, if it was not chosen. */
static int64_t log2_of_mode(uint32_t bits, uint32_t fallback)
{
    int64_t log2_q56 = 0;
    ASSERT(log2_of_f32(bits ? bits : fallback, 0, 40, &log2_q56));
    return log2_q56;
}

static bool read_original_context(Reader *r, size_t *context)
{
    *context = r->spec->modes.rope_orig_ctx;
    if (*context)
        return true;
    *context = r->spec->trained_context;
    return read_size(r, "rope.scaling.original_context_length", GGUF_OPTIONAL, 1, UINT32_MAX,
                     context);
}

static void plan_yarn(ModelSpec *spec, size_t context, int64_t log2_fast, int64_t log2_slow,
                      bool whole)
{
    RopeSpec *rope = &spec->rope;
    uint64_t shortest = whole ? UINT64_C(1) << 32 : 1;
    rope->ramp_start_q32 =
        pair_with_turns_q32(spec, context, log2_fast, whole ? PAIR_BELOW : PAIR_EXACT);
    rope->ramp_end_q32 =
        MAX(pair_with_turns_q32(spec, context, log2_slow, whole ? PAIR_ABOVE : PAIR_EXACT),
            rope->ramp_start_q32 + shortest);
    /* 1 + ln(scale) / 10 */
    uint64_t ln_q56 = multiply_shift((uint64_t)rope->log2_scale_q56, LN2_Q64, 64);
    rope->gain = VALUE_ONE + round_shift((int64_t)(ln_q56 / 10), 56 - VALUE_FRACTION_BITS);
}

static bool read_yarn(Reader *r)
{
    ModelSpec *spec = r->spec;
    size_t context;
    int64_t log2_fast, log2_slow;
    if (spec->rope.log2_scale_q56 < 0)
        return fail(r->err, "%s must be 1 or more for YaRN", r->key);
    if (!read_original_context(r, &context) ||
        !read_log2(r, "rope.scaling.yarn_beta_fast", F32_THIRTY_TWO, 20, &log2_fast) ||
        !read_log2(r, "rope.scaling.yarn_beta_slow", F32_ONE, 20, &log2_slow))
        return false;
    if (log2_slow > log2_fast)
        return fail(r->err, "%s is above yarn_beta_fast", r->key);
    bool whole = !spec->architecture->exact_ramp;
    if (!gguf_get_bool(r->gguf, key(r, "rope.scaling.yarn_truncate"), GGUF_OPTIONAL, &whole,
                       r->err))
        return false;
    plan_yarn(spec, context, log2_fast, log2_slow, whole);
    return true;
}

static bool choose_yarn(Reader *r, size_t context)
{
    ModelSpec *spec = r->spec;
    int64_t log2_fast = log2_of_mode(spec->modes.yarn_beta_fast, F32_THIRTY_TWO);
    int64_t log2_slow = log2_of_mode(spec->modes.yarn_beta_slow, F32_ONE);
    if (log2_slow > log2_fast)
        return fail(r->err, "--yarn-beta-slow is above --yarn-beta-fast");
    plan_yarn(spec, context, log2_fast, log2_slow, !spec->architecture->exact_ramp);
    return true;
}

static uint64_t turns_q32(uint32_t bits, uint32_t fallback)
{
    return (uint64_t)ieee_to_fixed(IEEE_F32, bits ? bits : fallback, 32, INT64_MAX);
}

static bool choose_llama3(Reader *r, size_t context)
{
    RopeSpec *rope = &r->spec->rope;
    rope->few_turns_q32 = turns_q32(r->spec->modes.rope_low_freq_factor, F32_ONE);
    rope->many_turns_q32 = turns_q32(r->spec->modes.rope_high_freq_factor, F32_FOUR);
    if (rope->few_turns_q32 >= rope->many_turns_q32)
        return fail(r->err, "--rope-low-freq-factor must be under --rope-high-freq-factor");
    rope->blend_context = context;
    return true;
}

/* A rule that a mode chooses, in place of all that the file says of scaling. */
static bool choose_scaling(Reader *r)
{
    const ModelModes *modes = &r->spec->modes;
    r->spec->rope.log2_scale_q56 = log2_of_mode(modes->rope_scale, F32_ONE);
    size_t context;
    if (modes->rope_scaling == ROPE_NONE)
        return true;
    if (!read_original_context(r, &context))
        return false;
    uint64_t scale_q32 = (uint64_t)ieee_to_fixed(IEEE_F32, modes->rope_scale, 32, INT64_MAX);
    r->spec->stretched_context = multiply_shift(context, scale_q32, 32); /* under 2^52 */
    return modes->rope_scaling == ROPE_YARN     ? choose_yarn(r, context)
           : modes->rope_scaling == ROPE_LLAMA3 ? choose_llama3(r, context)
                                                : true;
}

static bool has_long_rope(const Reader *r)
{
    return gguf_find_tensor(r->gguf, LONG_FACTORS);
}

static bool read_scaling(Reader *r)
{
    Str type = STR("linear");
    if (!gguf_get_string(r->gguf, key(r, "rope.scaling.type"), GGUF_OPTIONAL, &type, r->err))
        return false;
    if (str_equal_c(type, "longrope") && !has_long_rope(r))
        return fail(r->err, "%s is 'longrope', but tensor '" LONG_FACTORS "' is missing", r->key);
    if (str_equal_c(type, "yarn") && has_long_rope(r))
        return fail(r->err, "%s is 'yarn', but tensor '" LONG_FACTORS "' is LongRoPE's", r->key);
    if (str_equal_c(type, "none") || str_equal_c(type, "longrope"))
        return true;
    if (!str_equal_c(type, "linear") && !str_equal_c(type, "yarn"))
        return fail(r->err, "%s '%.*s' is not supported; these are: none, linear, yarn, longrope",
                    r->key, (int)MIN(type.len, 32), (const char *)type.ptr);
    uint32_t factor = 0;
    if (!gguf_has(r->gguf, key(r, "rope.scaling.factor")))
        key(r, "rope.scale_linear"); /* its older name */
    if (!gguf_get_f32(r->gguf, r->key, GGUF_OPTIONAL, &factor, r->err))
        return false;
    /* Files write a factor of 0 for "none". */
    if (factor && !log2_of_f32(factor, -1, 20, &r->spec->rope.log2_scale_q56))
        return fail(r->err, "%s must be from 0.5 to 2^20", r->key);
    return str_equal_c(type, "linear") || read_yarn(r);
}

/* Past the original context Transformers turns every position, the earlier ones too, by other
 * factors. An answer's bits would then depend on how long it gets, so a mode chooses instead. */
static bool read_long_rope(Reader *r)
{
    ModelSpec *spec = r->spec;
    uint32_t gain = F32_ONE;
    if (!gguf_get_f32(r->gguf, key(r, "rope.scaling.attn_factor"), GGUF_OPTIONAL, &gain, r->err))
        return false;
    if (!has_long_rope(r))
        return gain == F32_ONE || refuse_key(r);
    if (!log2_of_f32(gain, -1, 1, &(int64_t){ 0 }))
        return fail(r->err, "%s must be from 0.5 to 2", r->key);
    spec->rope.gain = ieee_to_fixed(IEEE_F32, gain, VALUE_FRACTION_BITS, VALUE_LIMIT);
    size_t original = 0;
    if (!read_size(r, "rope.scaling.original_context_length", GGUF_REQUIRED, 1, UINT32_MAX,
                   &original))
        return false;
    if (spec->modes.rope_scaling != ROPE_LONG &&
        (!spec->longest_context || original < spec->longest_context)) {
        spec->longest_remedy = "needs --rope-scaling longrope";
        spec->longest_context = original;
        spec->longest_reason = "short LongRoPE context";
    }
    return true;
}

static bool read_local_base(Reader *r)
{
    ModelSpec *spec = r->spec;
    if (!read_log2(r, "rope.freq_base_swa", F32_TEN_THOUSAND, 40, &spec->local_rope.log2_base_q56))
        return false;
    return spec->architecture->window == WINDOW_LOCAL_LAYERS || !gguf_has(r->gguf, r->key) ||
           spec->local_rope.log2_base_q56 == spec->rope.log2_base_q56 || refuse_key(r);
}

bool spec_read_rope(Reader *r)
{
    ModelSpec *spec = r->spec;
    const ModelModes *modes = &spec->modes;
    if (modes->rope_scaling == ROPE_LONG && !has_long_rope(r))
        return fail(r->err, "the model has no LongRoPE factors for --rope-scaling longrope");
    if (spec->architecture->positions == POSITIONS_LEARNED)
        return (!modes->rope_scaling && !modes->rope_freq_base) ||
               fail(r->err, "%s needs rotary positions, and this model's are learned",
                    modes->rope_scaling ? "--rope-scaling" : "--rope-freq-base");
    spec->rotated = spec->head_size;
    if (!read_size(r, "rope.dimension_count", GGUF_OPTIONAL, 0, (int64_t)spec->head_size,
                   &spec->rotated))
        return false;
    if (spec->rotated % 2)
        return fail(r->err, "%s is %zu, but channels turn in pairs", r->key, spec->rotated);
    /* Granite's files use this key to turn the rotation off. */
    bool turns = true;
    if (spec->architecture->scales == SCALES_FROM_KEYS &&
        !gguf_get_bool(r->gguf, key(r, "rope.scaling.finetuned"), GGUF_OPTIONAL, &turns, r->err))
        return false;
    if (!turns)
        return refuse_key(r);
    if (!read_log2(r, "rope.freq_base", F32_TEN_THOUSAND, 40, &spec->rope.log2_base_q56) ||
        !read_local_base(r))
        return false;
    if (modes->rope_freq_base)
        spec->rope.log2_base_q56 = log2_of_mode(modes->rope_freq_base, 0);
    if (!(modes_replace_scaling(modes) ? choose_scaling(r) : read_scaling(r) && read_long_rope(r)))
        return false;
    if (modes->rope_attn_factor)
        spec->rope.gain =
            ieee_to_fixed(IEEE_F32, modes->rope_attn_factor, VALUE_FRACTION_BITS, VALUE_LIMIT);
    return true;
}
