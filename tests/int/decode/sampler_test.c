#include "int/decode/sampler.h"

#include <math.h>
#include <stdlib.h>

#include "tests/harness.h"

#define LOGIT(x) ((int32_t)((x)*65536))

static Sampler *plain_sampler(size_t vocab)
{
    Sampler *sampler = sampler_create(test_alloc(vocab), vocab, test_arena());
    CHECK(sampler);
    return sampler;
}

static SamplerRules unfiltered(void)
{
    return (SamplerRules){ .sampling = { .temperature = SETTING_ONE,
                                         .typical_p = SETTING_ONE,
                                         .top_p = SETTING_ONE,
                                         .repeat_penalty = SETTING_ONE } };
}

static double real(int64_t setting)
{
    return ldexp((double)setting, -SETTING_BITS);
}

typedef struct {
    int32_t id;
    double score;
} Ranked;

static int by_rank(const void *left, const void *right)
{
    const Ranked *a = left;
    const Ranked *b = right;
    return a->score != b->score ? (a->score < b->score ? 1 : -1) : a->id - b->id;
}

static double sum_exp(const Ranked *ranked, size_t count, double temperature)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += exp((ranked[i].score - ranked[0].score) / temperature);
    return sum;
}

/* The textbook way: doubles and a full sort. Returns a probability for each id. */
static double *reference(const Sampling *sampling, const int32_t *logits, size_t vocab)
{
    Ranked *ranked = test_alloc(vocab * sizeof *ranked);
    for (size_t id = 0; id < vocab; id++)
        ranked[id] = (Ranked){ (int32_t)id, logits[id] / 65536.0 };
    qsort(ranked, vocab, sizeof *ranked, by_rank);
    size_t count = sampling->top_k ? MIN((size_t)sampling->top_k, vocab) : vocab;
    if (sampling->top_p < SETTING_ONE) {
        double needed = real(sampling->top_p) * sum_exp(ranked, count, 1);
        size_t kept = 0;
        while (kept < count && (kept == 0 || needed > 0))
            needed -= exp(ranked[kept++].score - ranked[0].score);
        count = kept;
    }
    while (exp(ranked[count - 1].score - ranked[0].score) < real(sampling->min_p))
        count--;
    double temperature = real(sampling->temperature);
    double total = sum_exp(ranked, count, temperature);
    double *probabilities = test_alloc(vocab * sizeof *probabilities);
    for (size_t i = 0; i < count; i++)
        probabilities[ranked[i].id] =
            exp((ranked[i].score - ranked[0].score) / temperature) / total;
    return probabilities;
}

/* A coarse grain makes many ties. */
static int32_t *random_logits(size_t vocab)
{
    int32_t *logits = test_alloc(vocab * sizeof *logits);
    int64_t spread = LOGIT(test_random_range(1, 12));
    int64_t grain = test_random() % 2 ? 1 : 30000;
    for (size_t id = 0; id < vocab; id++) {
        int64_t logit = test_random_range(-spread, spread) + test_random_range(-spread, spread);
        logits[id] = (int32_t)(logit / grain * grain);
    }
    return logits;
}

static Sampling random_sampling(void)
{
    Sampling sampling = unfiltered().sampling;
    sampling.temperature = test_random_range(SETTING_ONE / 20, 2 * SETTING_ONE);
    if (test_random() % 2)
        sampling.top_k = test_random_range(1, 400);
    if (test_random() % 2)
        sampling.top_p = test_random_range(0, SETTING_ONE - 1);
    if (test_random() % 2)
        sampling.min_p = test_random_range(0, SETTING_ONE / 10);
    return sampling;
}

TEST(sampler_matches_double_precision_and_sums_exactly)
{
    for (int round = 0; round < 400; round++) {
        size_t vocab = round < 6 ? 151936 : (size_t)test_random_range(1, 3000);
        const int32_t *logits = random_logits(vocab);
        SamplerRules rules = { .sampling = random_sampling() };
        Distribution got = sampler_distribution(plain_sampler(vocab), &rules, logits, NULL, 0);
        const double *expected = reference(&rules.sampling, logits, vocab);
        uint64_t sum = 0;
        double covered = 0;
        for (size_t i = 0; i < got.count; i++) {
            double want = expected[got.items[i].id];
            double have = ldexp((double)got.items[i].weight, -PROBABILITY_BITS);
            /* A tempered gap is rounded to 2^-16, and each edge to 2^-31. */
            CHECK_MSG(fabs(have - want) <= want * 1.6e-5 + 1e-9, "%g, not %g", have, want);
            CHECK(i == 0 || got.items[i - 1].id < got.items[i].id);
            sum += got.items[i].weight;
            covered += want;
        }
        CHECK_EQ(sum, PROBABILITY_SCALE);
        CHECK(covered > 1 - 1e-9);
    }
}

TEST(sampler_exactness_check_catches_an_off_by_one)
{
    const int32_t logits[7] = { 0 }; /* sevenths, which rounded one by one would not add up */
    SamplerRules rules = unfiltered();
    Distribution got = sampler_distribution(plain_sampler(7), &rules, logits, NULL, 0);
    CHECK(distribution_is_exact(got));
    Candidate planted[7];
    for (int off = -1; off <= 1; off += 2) {
        memcpy(planted, got.items, sizeof planted);
        planted[3].weight += (uint64_t)off;
        CHECK(!distribution_is_exact((Distribution){ planted, 7 }));
    }
}

TEST(sampler_draws_at_the_right_rates_along_every_counter)
{
    enum { VOCAB = 12, DRAWS = 12000 };
    int32_t logits[VOCAB];
    for (int id = 0; id < VOCAB; id++)
        logits[id] = LOGIT(id * 7 % VOCAB * 0.25);
    Sampler *sampler = plain_sampler(VOCAB);
    const int32_t *history = test_alloc(DRAWS * sizeof *history);
    for (int counter = 0; counter < 3; counter++) {
        SamplerRules rules = unfiltered();
        double counts[VOCAB] = { 0 };
        for (uint32_t i = 0; i < DRAWS; i++) {
            rules.sampling.seed = counter == 0 ? i : 0;
            rules.choice = counter == 1 ? i : 0;
            counts[sampler_choose(sampler, &rules, logits, history, counter == 2 ? i : 0)]++;
        }
        const double *expected = reference(&rules.sampling, logits, VOCAB);
        double chi_squared = 0;
        for (int id = 0; id < VOCAB; id++)
            chi_squared += pow(counts[id] - expected[id] * DRAWS, 2) / (expected[id] * DRAWS);
        /* The 0.1% and 99.9% points for 11 degrees of freedom. */
        CHECK_MSG(chi_squared > 1.83 && chi_squared < 31.3, "chi-squared is %g", chi_squared);
    }
}

/* The expected values were computed with Python's hashlib. */
TEST(sampler_random_follows_its_definition)
{
    CHECK_EQ(sampler_random(0, 0, 0), 1321748327);
    CHECK_EQ(sampler_random(UINT64_MAX, 3, 1000), 1182958889);
}

TEST(sampler_breaks_ties_towards_the_lowest_id)
{
    enum { VOCAB = 2000 };
    int32_t logits[VOCAB] = { 0 };
    for (int id = 5; id < VOCAB; id++)
        logits[id] = 1;
    Sampler *sampler = plain_sampler(VOCAB);
    SamplerRules only_one[] = { unfiltered(), unfiltered(), unfiltered() };
    only_one[0].sampling.temperature = 0;
    only_one[1].sampling.top_k = 1;
    only_one[2].sampling.top_p = 0;
    for (size_t i = 0; i < COUNT_OF(only_one); i++) {
        Distribution got = sampler_distribution(sampler, &only_one[i], logits, NULL, 0);
        CHECK(got.count == 1 && got.items[0].id == 5);
    }
    SamplerRules rules = unfiltered();
    rules.sampling.top_k = INT32_MAX;
    CHECK_EQ(sampler_distribution(sampler, &rules, logits, NULL, 0).count, VOCAB);
}

TEST(sampler_never_offers_padding_or_banned_tokens)
{
    const uint8_t roles[] = { ROLE_PADDING, ROLE_END, ROLE_ORDINARY, ROLE_ORDINARY };
    const int32_t logits[] = { INT32_MAX, LOGIT(9), LOGIT(8), INT32_MIN };
    const LogitBias biases[] = { { 0, 100 * SETTING_ONE }, { 2, BIAS_BAN }, { 2, SETTING_ONE } };
    Sampler *sampler = sampler_create(roles, 4, test_arena());
    SamplerRules rules = unfiltered();
    rules.biases = biases;
    rules.bias_count = 3;
    CHECK_EQ(sampler_choose(sampler, &rules, logits, NULL, 0), 1);
    rules.ignore_eos = true;
    Distribution got = sampler_distribution(sampler, &rules, logits, NULL, 0);
    CHECK(got.count == 1 && got.items[0].id == 3);
}

TEST(sampler_applies_biases_then_penalties_over_the_window)
{
    const int32_t logits[] = { LOGIT(4), LOGIT(-1), LOGIT(3), LOGIT(5) };
    const int32_t history[] = { 2, 0, 1, 0 };
    const LogitBias biases[] = { { 0, SETTING_ONE }, { 0, SETTING_ONE } };
    SamplerRules rules = unfiltered();
    rules.biases = biases;
    rules.bias_count = 2;
    rules.sampling.repeat_penalty = 2 * SETTING_ONE;
    rules.sampling.frequency_penalty = SETTING_ONE / 2;
    rules.sampling.presence_penalty = SETTING_ONE / 4;
    static const struct {
        int64_t window;
        double scores[4];
    } cases[] = {
        { 3, { 1.75, -2.75, 3, 5 } },
        { -1, { 1.75, -2.75, 0.75, 5 } },
        { 1, { 2.25, -1, 3, 5 } },
        { 0, { 6, -1, 3, 5 } },
    };
    Sampler *sampler = plain_sampler(4);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        rules.sampling.repeat_last_n = cases[i].window;
        Distribution got = sampler_distribution(sampler, &rules, logits, history, 4);
        for (size_t id = 0; id < 4; id++)
            CHECK_EQ(got.items[id].score, LOGIT(cases[i].scores[id]));
    }
}

TEST(sampler_survives_the_extremes)
{
    const int32_t logits[] = { INT32_MAX, INT32_MIN, INT32_MAX, 0, -1 };
    const int32_t history[] = { 0, 1, 1, 3, 4 };
    Sampler *sampler = plain_sampler(5);
    for (int corner = 0; corner < 128; corner++) {
        SamplerRules rules = { .sampling = {
                                   .temperature = corner & 1 ? 1 : 100 * SETTING_ONE,
                                   .typical_p = corner & 64 ? SETTING_ONE - 1 : SETTING_ONE,
                                   .top_p = corner & 2 ? SETTING_ONE - 1 : SETTING_ONE,
                                   .min_p = corner & 4 ? SETTING_ONE : 0,
                                   .repeat_penalty = corner & 8 ? 42949673 : 100 * SETTING_ONE,
                                   .frequency_penalty = (corner & 16 ? -100 : 100) * SETTING_ONE,
                                   .presence_penalty = (corner & 32 ? -100 : 100) * SETTING_ONE,
                                   .repeat_last_n = -1 } };
        int32_t token = sampler_choose(sampler, &rules, logits, history, 5);
        CHECK(token == 0 || token == 2 || (token == 1 && corner & 8));
    }
}

TEST(sampler_logprobs_match_double_precision)
{
    for (int round = 0; round < 60; round++) {
        size_t vocab = round < 2 ? 151936 : (size_t)test_random_range(1, 500);
        const int32_t *logits = random_logits(vocab);
        SamplerRules rules = unfiltered();
        const double *expected = reference(&rules.sampling, logits, vocab);
        Sampler *sampler = plain_sampler(vocab);
        TokenScore chosen = { .id = (int32_t)(test_random() % vocab) };
        TokenScore top[LOGPROBS_MAX];
        size_t count = sampler_score(sampler, logits, &chosen, top, LOGPROBS_MAX);
        CHECK_EQ(count, MIN(vocab, (size_t)LOGPROBS_MAX));
        CHECK(fabs(ldexp((double)chosen.logprob, -LOGPROB_BITS) - log(expected[chosen.id])) < 1e-9);
        for (size_t i = 0; i < count; i++) {
            size_t rank = 0;
            for (int32_t id = 0; id < (int32_t)vocab; id++)
                rank += logits[id] > logits[top[i].id] ||
                        (logits[id] == logits[top[i].id] && id < top[i].id);
            CHECK_EQ(rank, i);
            double logprob = ldexp((double)top[i].logprob, -LOGPROB_BITS);
            CHECK(logprob <= 0 && fabs(logprob - log(expected[top[i].id])) < 1e-9);
        }
    }
}

TEST(softmax_exponentials_are_close_and_never_rise)
{
    ExpTable *table = test_alloc(sizeof *table);
    exp_table_init(table);
    uint64_t previous = exp_of_gap(table, 0);
    CHECK_EQ(previous, UINT64_C(1) << EXP_BITS);
    double worst = 0;
    bool rises = false;
    for (uint64_t gap = 0; gap < 50 << LOGIT_FRACTION_BITS; gap++) {
        uint64_t value = exp_of_gap(table, gap);
        worst = fmax(worst, fabs((double)value * 0x1p-62 - exp((double)gap * -0x1p-16)));
        rises |= value > previous;
        previous = value;
    }
    CHECK(!rises);
    CHECK_MSG(worst <= 0x1p-52, "the worst error is %g", worst);
}
