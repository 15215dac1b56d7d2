#include "int/decode/sampler.h"

#include "rt/fixed/precise.h"

/* Bound: a weight is at most 2^40, so VOCAB_MAX of them add up to at most 2^62. */
enum { WEIGHT_BITS = 40 };

struct Sampler {
    size_t vocab;
    const uint8_t *roles;
    int32_t *scores;
    uint32_t *repeats; /* all zero between steps */
    Candidate *candidates;
    ExpTable exp;
};

size_t sampler_size(size_t vocab)
{
    return sizeof(Sampler) + vocab * (sizeof(int32_t) + sizeof(uint32_t) + sizeof(Candidate)) +
           (size_t)4 * ARENA_BLOCK_OVERHEAD;
}

Sampler *sampler_create(const uint8_t *roles, size_t vocab, Arena *mem)
{
    ASSERT(vocab >= 1 && vocab <= VOCAB_MAX);
    Sampler *sampler = ARENA_NEW(mem, Sampler);
    if (!sampler)
        return NULL;
    sampler->vocab = vocab;
    sampler->roles = roles;
    sampler->scores = ARENA_ARRAY(mem, int32_t, vocab);
    sampler->repeats = ARENA_ARRAY(mem, uint32_t, vocab);
    sampler->candidates = ARENA_ARRAY(mem, Candidate, vocab);
    exp_table_init(&sampler->exp);
    return sampler->scores && sampler->repeats && sampler->candidates ? sampler : NULL;
}

/* ---- Scores ---- */

static int32_t saturate_score(int64_t score)
{
    return (int32_t)saturate(score, INT32_MAX);
}

static int64_t setting_as_score(int64_t setting)
{
    return round_shift(setting, SETTING_BITS - LOGIT_FRACTION_BITS);
}

static void load_scores(Sampler *sampler, const int32_t *logits, TokenRole first_banned)
{
    int32_t *scores = sampler->scores;
    const uint8_t *roles = sampler->roles;
    for (size_t id = 0, vocab = sampler->vocab; id < vocab; id++)
        scores[id] = roles[id] >= first_banned ? SCORE_BANNED : MAX(logits[id], -INT32_MAX);
}

static void apply_biases(Sampler *sampler, const SamplerRules *rules)
{
    for (size_t i = 0; i < rules->bias_count; i++) {
        LogitBias entry = rules->biases[i];
        int32_t *score = &sampler->scores[entry.token];
        if (entry.bias == BIAS_BAN)
            *score = SCORE_BANNED;
        else if (*score != SCORE_BANNED)
            *score = saturate_score(*score + setting_as_score(entry.bias));
    }
}

/* Bound: |score| < 2^31, the repeat penalty is from 0.01 to 100, and the frequency penalty as a
 * score is within 2^23; with fewer than 2^32 repeats every term is within 2^55. */
static int32_t penalize(const Sampling *sampling, int32_t score, uint32_t repeats)
{
    uint64_t penalty = (uint64_t)sampling->repeat_penalty;
    int64_t scaled = score > 0 ? (int64_t)(((uint64_t)score << SETTING_BITS) / penalty)
                               : -(int64_t)((Uint128)(uint64_t)-score * penalty >> SETTING_BITS);
    return saturate_score(scaled - repeats * setting_as_score(sampling->frequency_penalty) -
                          setting_as_score(sampling->presence_penalty));
}

static void apply_penalties(Sampler *sampler, const Sampling *sampling, const int32_t *history,
                            size_t position)
{
    size_t window = position;
    if (sampling->repeat_last_n >= 0)
        window = MIN(window, (size_t)sampling->repeat_last_n);
    for (size_t i = position - window; i < position; i++)
        sampler->repeats[history[i]]++;
    for (size_t i = position - window; i < position; i++) {
        uint32_t *repeats = &sampler->repeats[history[i]];
        int32_t *score = &sampler->scores[history[i]];
        if (*repeats && *score != SCORE_BANNED)
            *score = penalize(sampling, *score, *repeats);
        *repeats = 0;
    }
}

/* ---- Candidates ---- */

/* x / divisor exactly, without a division for each candidate. reciprocal is UINT64_MAX / divisor,
 * at most 1 under 2^64 / divisor, so the estimate is at most 1 too small. */
static uint64_t divide(uint64_t x, uint64_t divisor, uint64_t reciprocal)
{
    uint64_t estimate = multiply_shift(x, reciprocal, 64);
    return estimate + (x - estimate * divisor >= divisor);
}

/* Sets each weight to e^((score - best) / temperature), and returns their sum.
 * Bound: a gap is under 2^32, so shifting it by 32 fits 64 bits. */
static uint64_t weigh(Sampler *sampler, size_t count, int64_t temperature)
{
    Candidate *items = sampler->candidates;
    int64_t best = SCORE_BANNED;
    for (size_t i = 0; i < count; i++)
        best = MAX(best, items[i].score);
    uint64_t reciprocal = UINT64_MAX / (uint64_t)temperature;
    uint64_t total = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t gap = (uint64_t)(best - items[i].score);
        gap = divide(gap << SETTING_BITS, (uint64_t)temperature, reciprocal);
        items[i].weight = exp_of_gap(&sampler->exp, gap) >> (EXP_BITS - WEIGHT_BITS);
        total += items[i].weight;
    }
    return total;
}

static size_t keep_top_p(Candidate *items, size_t count, uint64_t total, int64_t top_p)
{
    Uint128 share = (Uint128)total * (uint64_t)top_p;
    uint64_t target = (uint64_t)((share + (uint64_t)SETTING_ONE - 1) >> SETTING_BITS);
    return candidates_keep_best(items, count, MAX(target, 1));
}

static size_t keep_min_p(Candidate *items, size_t count, int64_t min_p)
{
    uint64_t least = (uint64_t)min_p << (WEIGHT_BITS - SETTING_BITS);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (items[i].weight >= least)
            items[kept++] = items[i];
    return kept;
}

/* Rounds the running sum rather than each weight, so that the errors cannot add up.
 * Bound: the shifted sums are under 2^32, so scaling them stays under 2^63. */
static void normalize(Candidate *items, size_t count, uint64_t total)
{
    int shift = bit_length(total) - 32;
    ASSERT(shift > 0); /* the best candidate alone weighs 2^WEIGHT_BITS */
    uint64_t divisor = total >> shift;
    uint64_t reciprocal = UINT64_MAX / divisor;
    uint64_t sum = 0;
    uint64_t previous = 0;
    for (size_t i = 0; i < count; i++) {
        sum += items[i].weight;
        uint64_t edge =
            divide((sum >> shift << PROBABILITY_BITS) + divisor / 2, divisor, reciprocal);
        items[i].weight = edge - previous;
        previous = edge;
    }
}

Distribution sampler_distribution(Sampler *sampler, const SamplerRules *rules,
                                  const int32_t *logits, const int32_t *history, size_t position)
{
    const Sampling *sampling = &rules->sampling;
    load_scores(sampler, logits, rules->ignore_eos ? ROLE_END : ROLE_PADDING);
    apply_biases(sampler, rules);
    apply_penalties(sampler, sampling, history, position);

    bool greedy = sampling->temperature == 0;
    size_t limit = greedy ? 1 : sampling->top_k ? (size_t)sampling->top_k : sampler->vocab;
    Candidate *items = sampler->candidates;
    size_t count = candidates_gather(sampler->scores, sampler->vocab, limit, items);
    ASSERT(count > 0);
    if (sampling->top_p < SETTING_ONE || sampling->min_p > 0) {
        uint64_t total = weigh(sampler, count, SETTING_ONE);
        if (sampling->top_p < SETTING_ONE)
            count = keep_top_p(items, count, total, sampling->top_p);
        count = keep_min_p(items, count, sampling->min_p);
    }
    normalize(items, count, weigh(sampler, count, greedy ? SETTING_ONE : sampling->temperature));
    return (Distribution){ items, count };
}

bool distribution_is_exact(Distribution distribution)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < distribution.count; i++)
        sum += distribution.items[i].weight;
    return sum == PROBABILITY_SCALE;
}

/* ---- The draw ---- */

uint32_t sampler_random(uint64_t seed, uint32_t choice, uint64_t position)
{
    const uint64_t counter[] = { seed, choice, position };
    uint8_t bytes[sizeof counter];
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (uint8_t)(counter[i / 8] >> i % 8 * 8);
    uint8_t hash[SHA256_BYTES];
    sha256(bytes, sizeof bytes, hash);
    uint32_t word = 0;
    for (size_t i = 0; i < sizeof word; i++)
        word = word << 8 | hash[i];
    return word >> (32 - PROBABILITY_BITS);
}

int32_t sampler_choose(Sampler *sampler, const SamplerRules *rules, const int32_t *logits,
                       const int32_t *history, size_t position)
{
    Distribution distribution = sampler_distribution(sampler, rules, logits, history, position);
    ASSERT(distribution_is_exact(distribution));
    uint64_t rest = sampler_random(rules->sampling.seed, rules->choice, position);
    const Candidate *item = distribution.items;
    for (; rest >= item->weight; item++)
        rest -= item->weight;
    return item->id;
}

/* ---- Log-probabilities ---- */

static int64_t logprob_of(const LogSoftmax *row, int32_t logit)
{
    return round_shift(log_softmax_at(row, logit), LOG_TOTAL_BITS - LOGPROB_BITS);
}

size_t sampler_score(Sampler *sampler, const int32_t *logits, TokenScore *chosen, TokenScore *top,
                     size_t top_count)
{
    LogSoftmax row = log_softmax(&sampler->exp, logits, sampler->vocab);
    chosen->logprob = logprob_of(&row, logits[chosen->id]);
    if (top_count == 0)
        return 0;
    load_scores(sampler, logits, ROLE_PADDING);
    size_t count =
        candidates_gather(sampler->scores, sampler->vocab, top_count, sampler->candidates);
    /* An insertion sort of a few items. It is stable, so ties stay in id order. */
    for (size_t i = 0; i < count; i++) {
        int32_t id = sampler->candidates[i].id;
        size_t at = i;
        for (; at > 0 && logits[top[at - 1].id] < logits[id]; at--)
            top[at] = top[at - 1];
        top[at] = (TokenScore){ id, logprob_of(&row, logits[id]) };
    }
    return count;
}
