#include "int/decode/sampling.h"

#include "rt/format.h"
#include "rt/platform.h"
#include "rt/str.h"

typedef struct {
    const char *name, *fallback;
    size_t offset; /* of its int64_t in Sampling */
    bool whole;
    const char *min, *max;
} SettingRule;

#define FIELD(name, fallback) #name, fallback, offsetof(Sampling, name)

/* The sampler's overflow bounds rest on these ranges. The seed has a reader of its own. */
static const SettingRule rules[SETTING_COUNT] = {
    [SETTING_TEMPERATURE] = { FIELD(temperature, DEFAULT_TEMPERATURE), false, "0", "100" },
    [SETTING_TOP_K] = { FIELD(top_k, DEFAULT_TOP_K), true, "-1", "2147483647" },
    [SETTING_TOP_P] = { FIELD(top_p, DEFAULT_TOP_P), false, "0", "1" },
    [SETTING_MIN_P] = { FIELD(min_p, DEFAULT_MIN_P), false, "0", "1" },
    [SETTING_TYPICAL_P] = { FIELD(typical_p, DEFAULT_TYPICAL_P), false, "0", "1" },
    [SETTING_XTC_PROBABILITY] = { FIELD(xtc_probability, DEFAULT_XTC_PROBABILITY), false, "0",
                                  "1" },
    [SETTING_XTC_THRESHOLD] = { FIELD(xtc_threshold, DEFAULT_XTC_THRESHOLD), false, "0", "1" },
    [SETTING_REPEAT_PENALTY] = { FIELD(repeat_penalty, DEFAULT_REPEAT_PENALTY), false, "0.01",
                                 "100" },
    [SETTING_FREQUENCY_PENALTY] = { FIELD(frequency_penalty, DEFAULT_FREQUENCY_PENALTY), false,
                                    "-100", "100" },
    [SETTING_PRESENCE_PENALTY] = { FIELD(presence_penalty, DEFAULT_PRESENCE_PENALTY), false, "-100",
                                   "100" },
    [SETTING_REPEAT_LAST_N] = { FIELD(repeat_last_n, DEFAULT_REPEAT_LAST_N), true, "-1",
                                "2147483647" },
    [SETTING_SEED] = { FIELD(seed, DEFAULT_SEED), true, NULL, NULL },
};

static const SettingRule bias_rule = { .min = "-10000", .max = "10000" };

/* Enough of a value to recognise it, and little enough to leave room for the reason. */
static Str shortened(Str text)
{
    return str_slice(text, 0, MIN(text.len, (size_t)40));
}

static bool parse_number(const SettingRule *rule, Str text, int64_t *out)
{
    return DECIMAL_OK ==
           (rule->whole ? decimal_to_i64(text, out) : decimal_to_fixed(text, SETTING_BITS, out));
}

static bool parse_in_range(const SettingRule *rule, const char *label, Str text, int64_t *out,
                           Error *err)
{
    int64_t min = 0;
    int64_t max = 0;
    int64_t value = 0;
    ASSERT(parse_number(rule, str_from_c(rule->min), &min));
    ASSERT(parse_number(rule, str_from_c(rule->max), &max));
    if (!parse_number(rule, text, &value) || value < min || value > max ||
        (min == 0 && decimal_sign(text) < 0))
        return fail(err, "%s must be a %snumber from %s to %s, not '%.*s'", label,
                    rule->whole ? "whole " : "", rule->min, rule->max, STR_ARG(shortened(text)));
    *out = value;
    return true;
}

static bool set_seed(Sampling *sampling, const char *label, Str text, Error *err)
{
    uint64_t seed = 0;
    int64_t signed_seed = 0;
    if (decimal_to_i64(text, &signed_seed) == DECIMAL_OK)
        seed = (uint64_t)signed_seed;
    else if (decimal_to_u64(text, &seed) != DECIMAL_OK)
        return fail(err, "%s must be a whole number that fits 64 bits, not '%.*s'", label,
                    STR_ARG(shortened(text)));
    sampling->fresh_seed = signed_seed == -1;
    sampling->seed = seed;
    return true;
}

bool sampling_set(Sampling *sampling, Setting setting, const char *label, Str text, Error *err)
{
    if (setting == SETTING_SEED)
        return set_seed(sampling, label, text, err);
    int64_t value = 0;
    if (!parse_in_range(&rules[setting], label, text, &value, err))
        return false;
    /* Some clients write -1 for no top-k. */
    if (setting == SETTING_TOP_K && value < 0)
        value = 0;
    memcpy((uint8_t *)sampling + rules[setting].offset, &value, sizeof value);
    return true;
}

Sampling sampling_defaults(void)
{
    Sampling sampling = { 0 };
    Error err;
    for (Setting i = 0; i < SETTING_COUNT; i++)
        ASSERT(sampling_set(&sampling, i, rules[i].name, str_from_c(rules[i].fallback), &err));
    return sampling;
}

const char *setting_name(Setting setting)
{
    return rules[setting].name;
}

/* Ten decimals always do: 10^-10 is under 2^-SETTING_BITS. */
DecimalText sampling_text(const Sampling *sampling, Setting setting)
{
    DecimalText text;
    if (setting == SETTING_SEED) {
        text.len =
            format_text(text.text, sizeof text.text, "%llu", (unsigned long long)sampling->seed);
        return text;
    }
    int64_t value;
    memcpy(&value, (const uint8_t *)sampling + rules[setting].offset, sizeof value);
    return rules[setting].whole ? decimal_from_fixed(value, 0, 0)
                                : decimal_from_fixed_shortest(value, SETTING_BITS);
}

DecimalText logit_bias_text(LogitBias entry)
{
    return entry.bias == BIAS_BAN ? (DecimalText){ "-inf", 4 }
                                  : decimal_from_fixed_shortest(entry.bias, SETTING_BITS);
}

void sampling_fix_seed(Sampling *sampling)
{
    if (!sampling->fresh_seed)
        return;
    os_entropy(&sampling->seed, sizeof sampling->seed);
    sampling->seed >>= 64 - 53;
    sampling->fresh_seed = false;
}

bool logit_bias_parse(const char *label, Str token, Str bias, LogitBias *out, Error *err)
{
    uint64_t id = 0;
    if (!str_parse_u64(token, &id) || id > INT32_MAX)
        return fail(err, "%s: '%.*s' is not a token id", label, STR_ARG(shortened(token)));
    out->token = (int32_t)id;
    out->bias = BIAS_BAN;
    return str_equal_c(bias, "-inf") || str_equal_c(bias, "false") ||
           parse_in_range(&bias_rule, label, bias, &out->bias, err);
}
