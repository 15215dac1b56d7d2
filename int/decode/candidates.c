#include "int/decode/candidates.h"

enum { DIGIT_BITS = 8, DIGIT_VALUES = 1 << DIGIT_BITS, GATHER_SLACK = 256 };

/* Ascends as the score descends. */
static uint32_t rank_key(const Candidate *item)
{
    return (uint32_t)((int64_t)INT32_MAX - item->score);
}

/* A radix selection: finds the key at which the running weight reaches *target, one digit a pass,
 * and leaves in *target what the candidates with that very key must still supply. */
static uint32_t find_last_key(const Candidate *items, size_t count, uint64_t *target)
{
    uint32_t key = 0;
    for (int shift = 32 - DIGIT_BITS; shift >= 0; shift -= DIGIT_BITS) {
        uint64_t weights[DIGIT_VALUES] = { 0 };
        for (size_t i = 0; i < count; i++) {
            uint32_t digit = (rank_key(&items[i]) ^ key) >> shift;
            if (digit < DIGIT_VALUES)
                weights[digit] += items[i].weight;
        }
        uint32_t digit = 0;
        for (; digit < DIGIT_VALUES && weights[digit] < *target; digit++)
            *target -= weights[digit];
        ASSERT(digit < DIGIT_VALUES);
        key |= digit << shift;
    }
    return key;
}

size_t candidates_keep_best(Candidate *items, size_t count, uint64_t target)
{
    uint32_t last_key = find_last_key(items, count, &target);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t key = rank_key(&items[i]);
        if (key > last_key || (key == last_key && target == 0))
            continue;
        if (key == last_key)
            target -= MIN(target, items[i].weight);
        items[kept++] = items[i];
    }
    return kept;
}

size_t candidates_gather(const int32_t *scores, size_t count, size_t limit, Candidate *out)
{
    /* Thinning the list whenever it doubles gives a bar that nearly every later token fails. One
     * that only ties with the bar has a higher id, so it ranks below all that were kept. */
    int32_t bar = SCORE_BANNED;
    size_t listed = 0;
    for (size_t id = 0; id < count; id++) {
        if (scores[id] <= bar)
            continue;
        out[listed++] = (Candidate){ (int32_t)id, scores[id], 1 };
        if (listed == 2 * limit + GATHER_SLACK) {
            listed = candidates_keep_best(out, listed, limit);
            bar = INT32_MAX;
            for (size_t i = 0; i < listed; i++)
                bar = MIN(bar, out[i].score);
        }
    }
    return listed > limit ? candidates_keep_best(out, listed, limit) : listed;
}
