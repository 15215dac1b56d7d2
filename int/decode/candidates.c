#include "int/decode/candidates.h"

enum { DIGIT_BITS = 8, DIGIT_VALUES = 1 << DIGIT_BITS, GATHER_SLACK = 32, GROUP = 8 };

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

typedef struct {
    Candidate *items;
    size_t count, limit;
    /* Thinning the list whenever it doubles gives a bar that nearly every later token fails. One
     * that only ties with the bar has a higher id, so it ranks below all that were kept. */
    int32_t bar;
    Matcher *matcher;
} Gathering;

static void offer(Gathering *list, int32_t id, int32_t score)
{
    score = MAX(score, -INT32_MAX);
    if (score <= list->bar || (list->matcher && !matcher_allows(list->matcher, id)))
        return;
    list->items[list->count++] = (Candidate){ id, score, 1 };
    if (list->count < 2 * list->limit + GATHER_SLACK)
        return;
    list->count = candidates_keep_best(list->items, list->count, list->limit);
    list->bar = INT32_MAX;
    for (size_t i = 0; i < list->count; i++)
        list->bar = MIN(list->bar, list->items[i].score);
}

/* Most of a step's time is spent here. Spelled out, it is a compare and a branch for each score. */
static bool none_above(const int32_t scores[GROUP], int32_t bar)
{
    return scores[0] <= bar && scores[1] <= bar && scores[2] <= bar && scores[3] <= bar &&
           scores[4] <= bar && scores[5] <= bar && scores[6] <= bar && scores[7] <= bar;
}

size_t candidates_gather(const Scores *row, size_t limit, Candidate *out)
{
    Gathering list = { out, 0, limit, INT32_MIN, row->matcher };
    for (size_t block = 0; block * SCORE_BLOCK < row->count; block++) {
        size_t id = block * SCORE_BLOCK;
        const int32_t *scores = row->is_changed[block] ? row->changed : row->logits;
        for (uint64_t open = row->open[block]; open; open >>= GROUP, id += GROUP) {
            uint32_t group = (uint8_t)open;
            if (group == UINT8_MAX && list.bar > INT32_MIN && none_above(&scores[id], list.bar))
                continue;
            for (; group; group &= group - 1) {
                size_t at = id + (size_t)__builtin_ctz(group);
                offer(&list, (int32_t)at, scores[at]);
            }
        }
    }
    return list.count > limit ? candidates_keep_best(out, list.count, limit) : list.count;
}
