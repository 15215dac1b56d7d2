/* One query's way from its dots with a tile's keys to its weights for the tile's values. */
#ifndef KERNELS_VECTOR_SOFTMAX_H
#define KERNELS_VECTOR_SOFTMAX_H

#include "kernels/scalar/attention.h"
#include "kernels/vector/exp2.h"

enum { TILE_VECTORS = TILE_KEYS / LANES };

/* A total of unsigned lanes, with no step across them until it is read. */
typedef struct {
    UnsignedWide both, odd; /* both = even + 2^32 odd, modulo 2^64 */
} WideTotal;

SPECIALIZED void wide_total_add(WideTotal *total, Lanes v)
{
    total->both += (UnsignedWide)v;
    total->odd += (UnsignedWide)odd_lanes(v);
}

SPECIALIZED uint64_t wide_total(WideTotal total)
{
    return sum_of_wide_lanes(total.both - (total.odd << 32) + total.odd);
}

typedef struct {
    Lanes top; /* each lane's largest score; later the largest of all, in every lane */
    Lanes folded[TILE_VECTORS];
    WideTotal denominator;
    const Query *query;
    int32_t *scores;
    Softmax softmax;
    int tile_step;
    uint32_t weight_unit; /* 2^(the tile's step - the lowest) */
} QueryState;

/* The queries share one walk over the tiles that all of them see whole. */
static inline void begin_queries(const Attention *attention, QueryState *states)
{
    size_t shared = MAX_POSITIONS;
    for (size_t q = 0; q < attention->count; q++)
        shared = MIN(shared, attention->queries[q].visible / TILE_KEYS);
    LargestSteps steps = { 0 }, seen = { 0 };
    for (size_t t = 0; t < shared; t++)
        steps = largest_steps(steps, attention_tile(attention, t), TILE_KEYS);
    for (size_t q = 0; q < attention->count; q++) {
        QueryState *state = &states[q];
        state->query = &attention->queries[q];
        state->scores = attention->scores + q * attention->score_stride;
        state->top = splat(0x80000000u);
        state->denominator.both = state->denominator.odd = (UnsignedWide){ 0 };
        if (!q || state->query->visible != state[-1].query->visible)
            seen = steps_seen(attention, state->query, shared, steps);
        state->softmax = softmax_of(state->query, seen);
    }
}

SPECIALIZED size_t vectors_for(size_t keys)
{
    return MIN((keys + LANES - 1) / LANES, (size_t)TILE_VECTORS);
}

/* All ones in the lanes, from `slot` on, from `first` up to `keys`. */
SPECIALIZED Lanes visible_lanes(size_t slot, size_t first, size_t keys)
{
    static const int32_t numbers[] = { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15 };
    SignedLanes slots = (SignedLanes)load(numbers) + (int32_t)slot;
    return (Lanes)((slots >= (int32_t)first) & (slots < (int32_t)keys));
}

/* The shift of align_to_step. An unseen key may have a larger step, and then gets 31. */
SPECIALIZED Lanes alignments(const uint8_t *steps, uint32_t largest_step)
{
    return min_unsigned(largest_step - load_uint8(steps), splat(31));
}

SPECIALIZED void align_keys(size_t first, size_t keys, QueryState *state, const KvTile *tile,
                            size_t t, const Lanes *dots, int32_t shared)
{
    size_t vectors = vectors_for(keys);
    Lanes top = state->top;
    int32_t *out = &state->scores[t * TILE_KEYS];
    uint32_t key_step = state->softmax.steps.key;
    UNROLLED
    for (size_t v = 0; v < vectors; v++) {
        Lanes shift = alignments(&tile->key_steps[v * LANES], key_step), dot = dots[v];
        Lanes doubled = (Lanes)((SignedLanes)(dot + dot) >> (SignedLanes)shift);
        Lanes scores = shift_signed(doubled + (2 * (uint32_t)shared + 1), 1);
        store(out + v * LANES, scores);
        if (first || keys < TILE_KEYS) {
            Lanes seen = visible_lanes(v * LANES, first, keys);
            scores = (scores & seen) | (~seen & 0x80000000u);
        }
        top = max_signed(top, scores);
    }
    state->top = top;
}

/* `shared` is the tile_score. */
static inline void align_scores(QueryState *state, const KvTile *tile, size_t t, const Lanes *dots,
                                int32_t shared)
{
    size_t first = passed_in_tile(state->query, t), keys = keys_in_tile(state->query, t);
    if (!first && keys == TILE_KEYS)
        align_keys(0, TILE_KEYS, state, tile, t, dots, shared);
    else
        align_keys(first, keys, state, tile, t, dots, shared);
}

/* rescale(x, shift, EXP2_ZERO_FROM) for x under 2^31, except that it may pass the limit. */
SPECIALIZED Lanes scores_to_q19(Lanes x, int shift)
{
    if (shift > 31)
        return splat(0);
    if (shift >= 0)
        return (x + (UINT32_C(1) << shift >> 1)) >> shift;
    int left = MIN(-shift, 24);
    return min_unsigned(x, splat(UINT32_C(1) << (24 - left))) << left;
}

/* Each stage is a loop of its own: one long chain of dependent steps would leave the units idle. */
SPECIALIZED void fold_keys(size_t first, size_t keys, QueryState *state, const KvTile *tile,
                           size_t t)
{
    Softmax *softmax = &state->softmax;
    const int32_t *scores = &state->scores[t * TILE_KEYS];
    size_t vectors = vectors_for(keys);
    int score_shift = softmax->score_shift;
    uint32_t value_step = softmax->steps.value;
    Lanes top = state->top, largest = { 0 }, powers[TILE_VECTORS];
    WideTotal denominator = state->denominator, sum = { 0 };
    for (size_t v = 0; v < vectors; v++)
        powers[v] = scores_to_q19(top - load(scores + v * LANES), score_shift);
    UNROLLED
    for (size_t v = 0; v < vectors; v++)
        powers[v] = exp2_neg_lanes(powers[v]);
    Lanes two_powers = { 0 }, two_folded = { 0 }; /* each is at most 2^30 */
    UNROLLED
    for (size_t v = 0; v < vectors; v++) {
        Lanes power = powers[v];
        if (first || keys < TILE_KEYS)
            power &= visible_lanes(v * LANES, first, keys);
        Lanes shift = alignments(&tile->value_steps[v * LANES], value_step);
        Lanes folded = (((power + power) >> shift) + 1) >> 1;
        state->folded[v] = folded;
        largest = max_signed(largest, folded);
        two_powers += power;
        two_folded += folded;
        if (v % 2 || v + 1 == vectors) {
            wide_total_add(&denominator, two_powers);
            wide_total_add(&sum, two_folded);
            two_powers = two_folded = splat(0);
        }
    }
    for (size_t v = vectors; v < TILE_VECTORS; v++)
        state->folded[v] = splat(0);
    state->denominator = denominator;
    state->tile_step = tile_step(softmax, (uint64_t)largest_lane(largest), wide_total(sum));
}

static inline void fold_powers(QueryState *state, const KvTile *tile, size_t t)
{
    size_t first = passed_in_tile(state->query, t), keys = keys_in_tile(state->query, t);
    if (!first && keys == TILE_KEYS)
        fold_keys(0, TILE_KEYS, state, tile, t);
    else
        fold_keys(first, keys, state, tile, t);
}

static inline void round_weights(QueryState *state, int16_t weights[TILE_KEYS])
{
    int step = state->tile_step;
    state->weight_unit = UINT32_C(1) << (step - state->softmax.lowest_tile_step);
    UNROLLED
    for (size_t v = 0; v < TILE_VECTORS; v++)
        store_int16(&weights[v * LANES], (state->folded[v] + (UINT32_C(1) << step >> 1)) >> step);
}

#endif
