#include "int/decode/sampling.h"

#include "rt/str.h"
#include "tests/harness.h"

static Sampling with(Setting setting, const char *text)
{
    Sampling sampling = sampling_defaults();
    Error err;
    CHECK_OK(sampling_set(&sampling, setting, "x", str_from_c(text), &err), err);
    return sampling;
}

TEST(sampling_defaults_are_the_documented_ones)
{
    Sampling sampling = sampling_defaults();
    CHECK_EQ(sampling.temperature, 3435973837); /* 0.8 * 2^32 */
    CHECK_EQ(sampling.top_k, 40);
    CHECK_EQ(sampling.top_p, 4080218931);
    CHECK_EQ(sampling.min_p, 214748365);
    CHECK_EQ(sampling.repeat_penalty, SETTING_ONE);
    CHECK_EQ(sampling.frequency_penalty, 0);
    CHECK_EQ(sampling.presence_penalty, 0);
    CHECK_EQ(sampling.repeat_last_n, 64);
    CHECK_EQ(sampling.seed, 0);
    CHECK(!sampling.fresh_seed);
}

TEST(sampling_reads_every_form_of_number)
{
    CHECK_EQ(with(SETTING_TEMPERATURE, "0").temperature, 0);
    CHECK_EQ(with(SETTING_TEMPERATURE, "5e-1").temperature, SETTING_ONE / 2);
    CHECK_EQ(with(SETTING_TOP_K, "7.0").top_k, 7);
    CHECK_EQ(with(SETTING_TOP_K, "-1").top_k, 0);
    CHECK_EQ(with(SETTING_TOP_P, "1e-30").top_p, 0);
    CHECK_EQ(with(SETTING_MIN_P, ".25").min_p, SETTING_ONE / 4);
    CHECK_EQ(with(SETTING_FREQUENCY_PENALTY, "-2").frequency_penalty, -2 * SETTING_ONE);
    CHECK_EQ(with(SETTING_PRESENCE_PENALTY, "100").presence_penalty, 100 * SETTING_ONE);
    CHECK_EQ(with(SETTING_REPEAT_LAST_N, "-1").repeat_last_n, -1);
}

TEST(sampling_refuses_by_name_and_changes_nothing)
{
    static const struct {
        Setting setting;
        const char *text;
    } cases[] = {
        { SETTING_TEMPERATURE, "-0.1" },  { SETTING_TEMPERATURE, "-1e-40" },
        { SETTING_TEMPERATURE, "100.1" }, { SETTING_TEMPERATURE, "nan" },
        { SETTING_TEMPERATURE, "" },      { SETTING_TOP_K, "1.5" },
        { SETTING_TOP_K, "-2" },          { SETTING_TOP_P, "1.01" },
        { SETTING_MIN_P, "1e999" },       { SETTING_REPEAT_PENALTY, "0" },
        { SETTING_REPEAT_LAST_N, "-2" },  { SETTING_FREQUENCY_PENALTY, "-101" },
        { SETTING_SEED, "0.5" },          { SETTING_SEED, "18446744073709551616" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Sampling sampling = sampling_defaults();
        Sampling before = sampling;
        const char *name = setting_name(cases[i].setting);
        Error err;
        CHECK(!sampling_set(&sampling, cases[i].setting, name, str_from_c(cases[i].text), &err));
        CHECK_CONTAINS(err.text, name);
        CHECK_CONTAINS(err.text, cases[i].text);
        CHECK_BYTES(&sampling, &before, offsetof(Sampling, fresh_seed) + 1);
    }
}

TEST(sampling_seed_is_fresh_only_for_minus_one)
{
    Sampling largest = with(SETTING_SEED, "18446744073709551615");
    sampling_fix_seed(&largest);
    CHECK_EQ(largest.seed, UINT64_MAX);
    CHECK_EQ(with(SETTING_SEED, "-2").seed, UINT64_MAX - 1);

    Sampling first = with(SETTING_SEED, "-1");
    Sampling second = first;
    sampling_fix_seed(&first);
    sampling_fix_seed(&second);
    CHECK(first.seed != second.seed && first.seed >> 53 == 0 && !first.fresh_seed);
}

TEST(sampling_reads_logit_biases)
{
    LogitBias entry;
    Error err;
    CHECK_OK(logit_bias_parse("logit_bias", STR("12"), STR("-1.5"), &entry, &err), err);
    CHECK(entry.token == 12 && entry.bias == -3 * SETTING_ONE / 2);
    CHECK_OK(logit_bias_parse("logit_bias", STR("0"), STR("false"), &entry, &err), err);
    CHECK_EQ(entry.bias, BIAS_BAN);
    CHECK(!logit_bias_parse("logit_bias", STR("-1"), STR("1"), &entry, &err));
    CHECK_CONTAINS(err.text, "'-1' is not a token id");
    CHECK(!logit_bias_parse("logit_bias", STR("1"), STR("1e9"), &entry, &err));
    CHECK_CONTAINS(err.text, "from -10000 to 10000");
}
