#include "int/decode/sampler.h"

#include "rt/fixed/precise.h"

/* Bound: a weight is at most 2^40, so VOCAB_MAX of them add up to at most 2^62. */
enum { WEIGHT_BITS = 40 };

/* Up to this top-k, a matcher that allows much is asked only about the tokens that would rank. */
enum { FEW_CANDIDATES = 512 };

struct Sampler {
    size_t vocab, blocks;
    uint64_t *ordinary, *ends; /* a bit for each token with that role */
    Scores row;
    uint32_t *repeats; /* all zero between steps */
    Candidate *candidates;
    ExpTable exp;
};

static size_t blocks_of(size_t vocab)
{
    return round_up(vocab, SCORE_BLOCK) / SCORE_BLOCK;
}

static uint64_t bit_of(size_t id)
{
    return UINT64_C(1) << id % SCORE_BLOCK;
}

size_t sampler_size(size_t vocab)
{
    return sizeof(Sampler) + vocab * (sizeof(int32_t) + sizeof(uint32_t) + sizeof(Candidate)) +
           blocks_of(vocab) * (3 * sizeof(uint64_t) + sizeof(bool)) +
           (size_t)8 * ARENA_BLOCK_OVERHEAD;
}

Sampler *sampler_create(const uint8_t *roles, size_t vocab, Arena *mem)
{
    ASSERT(vocab >= 1 && vocab <= VOCAB_MAX);
    Sampler *sampler = ARENA_NEW(mem, Sampler);
    if (!sampler)
        return NULL;
    Scores *row = &sampler->row;
    sampler->vocab = row->count = vocab;
    sampler->blocks = blocks_of(vocab);
    sampler->ordinary = ARENA_ARRAY(mem, uint64_t, sampler->blocks);
    sampler->ends = ARENA_ARRAY(mem, uint64_t, sampler->blocks);
    row->open = ARENA_ARRAY(mem, uint64_t, sampler->blocks);
    row->is_changed = ARENA_ARRAY(mem, bool, sampler->blocks);
    row->changed = ARENA_ARRAY(mem, int32_t, vocab);
    sampler->repeats = ARENA_ARRAY(mem, uint32_t, vocab);
    sampler->candidates = ARENA_ARRAY(mem, Candidate, vocab);
    if (!sampler->ordinary || !sampler->ends || !row->open || !row->is_changed || !row->changed ||
        !sampler->repeats || !sampler->candidates)
        return NULL;
    for (size_t id = 0; id < vocab; id++)
        if (roles[id] != ROLE_PADDING)
            (roles[id] == ROLE_END ? sampler->ends : sampler->ordinary)[id / SCORE_BLOCK] |=
                bit_of(id);
    exp_table_init(&sampler->exp);
    return sampler;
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

static void load_scores(Sampler *sampler, const int32_t *logits, bool may_end)
{
    Scores *row = &sampler->row;
    row->logits = logits;
    row->matcher = NULL;
    memset(row->is_changed, 0, sampler->blocks * sizeof(bool));
    for (size_t block = 0; block < sampler->blocks; block++)
        row->open[block] = sampler->ordinary[block] | (may_end ? sampler->ends[block] : 0);
}

static int32_t *score_to_change(Scores *row, int32_t token)
{
    size_t block = (size_t)token / SCORE_BLOCK;
    size_t end = MIN((block + 1) * SCORE_BLOCK, row->count);
    if (!row->is_changed[block])
        for (size_t id = block * SCORE_BLOCK; id < end; id++)
            row->changed[id] = MAX(row->logits[id], -INT32_MAX);
    row->is_changed[block] = true;
    return &row->changed[token];
}

static void apply_grammar(Sampler *sampler, Matcher *matcher, size_t limit)
{
    const uint64_t *mask = matcher_mask(matcher, limit <= FEW_CANDIDATES);
    sampler->row.matcher = mask ? NULL : matcher;
    for (size_t block = 0; mask && block < sampler->blocks; block++)
        sampler->row.open[block] &= mask[block];
}

static void apply_biases(Scores *row, const SamplerRules *rules)
{
    for (size_t i = 0; i < rules->bias_count; i++) {
        LogitBias entry = rules->biases[i];
        if (entry.bias == BIAS_BAN) {
            row->open[entry.token / SCORE_BLOCK] &= ~bit_of((size_t)entry.token);
        } else {
            int32_t *score = score_to_change(row, entry.token);
            *score = saturate_score(*score + setting_as_score(entry.bias));
        }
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
    if (sampling->repeat_penalty == SETTING_ONE && sampling->frequency_penalty == 0 &&
        sampling->presence_penalty == 0)
        return;
    size_t window = position;
    if (sampling->repeat_last_n >= 0)
        window = MIN(window, (size_t)sampling->repeat_last_n);
    for (size_t i = position - window; i < position; i++)
        sampler->repeats[history[i]]++;
    for (size_t i = position - window; i < position; i++) {
        uint32_t *repeats = &sampler->repeats[history[i]];
        int32_t *score = score_to_change(&sampler->row, history[i]);
        if (*repeats)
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

static int32_t best_score(const Candidate *items, size_t count)
{
    int32_t best = INT32_MIN;
    for (size_t i = 0; i < count; i++)
        best = MAX(best, items[i].score);
    return best;
}

/* Sets each weight to e^((score - best) / temperature), and returns their sum.
 * Bound: a gap is under 2^32, so shifting it by 32 fits 64 bits. */
static uint64_t weigh(Sampler *sampler, size_t count, int64_t temperature)
{
    Candidate *items = sampler->candidates;
    int64_t best = best_score(items, count);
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

/* A token's surprise less the entropy is its gap less the mean gap, so no logarithm is needed.
 * Bound: a weight is 0 from a gap of 2^22 on, so the weighted sum is under 2^84. */
static size_t keep_typical(Sampler *sampler, size_t count, int64_t typical_p)
{
    Candidate *items = sampler->candidates;
    uint64_t total = weigh(sampler, count, SETTING_ONE);
    int64_t best = best_score(items, count);
    Uint128 gaps = 0;
    for (size_t i = 0; i < count; i++)
        gaps += (Uint128)items[i].weight * (uint64_t)(best - items[i].score);
    int64_t mean = best - (int64_t)divide_wide(gaps, total);
    int32_t *scores = sampler->row.changed;
    for (size_t i = 0; i < count; i++) {
        scores[items[i].id] = items[i].score;
        items[i].score = (int32_t)(INT32_MAX - (int64_t)magnitude(items[i].score - mean));
    }
    count = candidates_keep_best(items, count,
                                 multiply_shift(total, (uint64_t)typical_p, SETTING_BITS) + 1);
    for (size_t i = 0; i < count; i++)
        items[i].score = scores[items[i].id];
    return count;
}

/* Rounded up. */
static uint64_t share_of(uint64_t total, int64_t share)
{
    return (uint64_t)(((Uint128)total * (uint64_t)share + (uint64_t)SETTING_ONE - 1) >>
                      SETTING_BITS);
}

static size_t keep_top_p(Candidate *items, size_t count, uint64_t total, int64_t top_p)
{
    uint64_t target = share_of(total, top_p);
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

/* XTC: of the candidates that reach the threshold, only the lowest-ranked stays. */
static size_t exclude_top_choices(Sampler *sampler, size_t count, int64_t threshold)
{
    Candidate *items = sampler->candidates;
    uint64_t least = share_of(weigh(sampler, count, SETTING_ONE), threshold);
    Candidate last = { .score = INT32_MAX };
    for (size_t i = 0; i < count; i++)
        if (items[i].weight >= least && items[i].score <= last.score)
            last = items[i];
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (items[i].weight < least || items[i].id == last.id)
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

enum { WORD_DRAW, WORD_XTC };

/* One of the big-endian words of the step's hash. */
static uint32_t random_word(uint64_t seed, uint32_t choice, uint64_t position, size_t which)
{
    const uint64_t counter[] = { seed, choice, position };
    uint8_t bytes[sizeof counter];
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (uint8_t)(counter[i / 8] >> i % 8 * 8);
    uint8_t hash[SHA256_BYTES];
    sha256(bytes, sizeof bytes, hash);
    uint32_t word = 0;
    for (size_t i = 0; i < sizeof word; i++)
        word = word << 8 | hash[which * sizeof word + i];
    return word;
}

/* The steps between top-k and the temperature. */
static size_t narrow(Sampler *sampler, const SamplerRules *rules, size_t count, size_t position)
{
    const Sampling *sampling = &rules->sampling;
    if (sampling->typical_p < SETTING_ONE)
        count = keep_typical(sampler, count, sampling->typical_p);
    if (sampling->top_p < SETTING_ONE || sampling->min_p > 0) {
        uint64_t total = weigh(sampler, count, SETTING_ONE);
        if (sampling->top_p < SETTING_ONE)
            count = keep_top_p(sampler->candidates, count, total, sampling->top_p);
        count = keep_min_p(sampler->candidates, count, sampling->min_p);
    }
    if (sampling->xtc_probability > 0 &&
        random_word(sampling->seed, rules->choice, position, WORD_XTC) < sampling->xtc_probability)
        count = exclude_top_choices(sampler, count, sampling->xtc_threshold);
    return count;
}

Distribution sampler_distribution(Sampler *sampler, const SamplerRules *rules,
                                  const int32_t *logits, const int32_t *history, size_t position)
{
    const Sampling *sampling = &rules->sampling;
    bool greedy = sampling->temperature == 0;
    size_t limit = greedy ? 1 : sampling->top_k ? (size_t)sampling->top_k : sampler->vocab;
    load_scores(sampler, logits, !rules->ignore_eos);
    if (rules->matcher)
        apply_grammar(sampler, rules->matcher, limit);
    apply_biases(&sampler->row, rules);
    apply_penalties(sampler, sampling, history, position);

    Candidate *items = sampler->candidates;
    size_t count = candidates_gather(&sampler->row, limit, items);
    if (rules->matcher && (count == 0 || matcher_gave_up(rules->matcher)))
        return (Distribution){ items, 0 };
    ASSERT(count > 0);
    if (count > 1)
        count = narrow(sampler, rules, count, position);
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
    return random_word(seed, choice, position, WORD_DRAW) >> (32 - PROBABILITY_BITS);
}

int32_t sampler_choose(Sampler *sampler, const SamplerRules *rules, const int32_t *logits,
                       const int32_t *history, size_t position)
{
    Distribution distribution = sampler_distribution(sampler, rules, logits, history, position);
    if (distribution.count == 0)
        return TOKEN_NONE;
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
    load_scores(sampler, logits, true);
    size_t count = candidates_gather(&sampler->row, top_count, sampler->candidates);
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
