/* kernels/scalar/attention.h with a key or a channel in each lane. Tiles are the outer loop, so all
 * the queries read a tile while it is in the first-level cache. */
#ifndef KERNELS_VECTOR_ATTENTION_H
#define KERNELS_VECTOR_ATTENTION_H

#include "kernels/scalar/attention.h"
#include "kernels/vector/exp2.h"

enum { QUERY_RUN = 4, DOT_VECTORS = 2, DOT_LANES = DOT_VECTORS * LANES };

typedef struct {
    Lanes top; /* each lane's largest score; later the largest of all, in every lane */
    _Alignas(CACHE_LINE) int16_t weights[TILE_KEYS];
    int64_t sums[MAX_HEAD_SIZE];
    const Query *query;
    int32_t *scores;
    Softmax softmax;
    uint32_t weight_unit; /* 2^(the tile's step - the lowest) */
} QueryState;

/* dots[q] = the sum over pairs of (that pair's line of lanes) . (the pair of vectors[q]). */
SPECIALIZED void pair_dots(size_t count, const int16_t *const vectors[], const int16_t *lines,
                           size_t line_lanes, size_t pairs, Lanes dots[][DOT_VECTORS])
{
    UNROLLED
    for (size_t q = 0; q < count; q++)
        dots[q][0] = dots[q][1] = splat(0);
#pragma GCC unroll 2
    for (size_t pair = 0; pair < pairs; pair++) {
        const int16_t *line = lines + 2 * pair * line_lanes;
        Lanes first = load(line), second = load(line + 2 * (size_t)LANES);
        UNROLLED
        for (size_t q = 0; q < count; q++) {
            Lanes two = load_splat(vectors[q] + 2 * pair);
            dots[q][0] = add_pair_dot(dots[q][0], first, two);
            dots[q][1] = add_pair_dot(dots[q][1], second, two);
        }
    }
}

/* All ones in the lanes, from `slot` on, that are among the first `keys`. */
SPECIALIZED Lanes visible_lanes(size_t slot, size_t keys)
{
    static const int32_t numbers[] = { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15 };
    return (Lanes)((SignedLanes)load(numbers) < (int32_t)keys - (int32_t)slot);
}

/* The shift of align_to_step. An unseen key may have a larger step, and then gets 31. */
SPECIALIZED Lanes alignments(const uint8_t *steps, int largest_step)
{
    return min_unsigned((uint32_t)largest_step - load_uint8(steps), splat(31));
}

SPECIALIZED void score_tile(size_t count, QueryState *states, const KvTile *tile, size_t t,
                            size_t head_size)
{
    const int16_t *vectors[QUERY_RUN];
    size_t keys[QUERY_RUN], most = 0;
    UNROLLED
    for (size_t q = 0; q < count; q++) {
        vectors[q] = states[q].query->codes;
        keys[q] = keys_in_tile(states[q].query, t);
        most = MAX(most, keys[q]);
    }
    for (size_t first = 0; first < most; first += DOT_LANES) {
        Lanes dots[QUERY_RUN][DOT_VECTORS];
        pair_dots(count, vectors, &tile->codes[key_index(first, 0)], TILE_KEYS, head_size / 2,
                  dots);
        UNROLLED
        for (size_t q = 0; q < count; q++) {
            UNROLLED
            for (size_t v = 0; v < DOT_VECTORS; v++) {
                size_t slot = first + v * LANES;
                Lanes shift = alignments(&tile->key_steps[slot], states[q].softmax.key_step);
                Lanes halves = (Lanes)((SignedLanes)(dots[q][v] << 1) >> (SignedLanes)shift);
                Lanes scores = shift_signed(halves + 1, 1);
                store(&states[q].scores[t * TILE_KEYS + slot], scores);
                if (keys[q] < TILE_KEYS) {
                    Lanes seen = visible_lanes(slot, keys[q]);
                    scores = (scores & seen) | (~seen & 0x80000000u);
                }
                states[q].top = max_signed(states[q].top, scores);
            }
        }
    }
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

/* A total of up to 64 numbers of at most 2^30, as two sums that each fit a lane. */
typedef struct {
    Lanes wrapped, high;
} LaneTotal;

SPECIALIZED void lane_total_add(LaneTotal *total, Lanes v)
{
    total->wrapped += v;
    total->high += v >> 16;
}

SPECIALIZED uint64_t lane_total(LaneTotal total)
{
    uint32_t high = sum_of_lanes(total.high);
    return ((uint64_t)high << 16) + (sum_of_lanes(total.wrapped) - (high << 16));
}

static inline void weigh_lanes(QueryState *state, const KvTile *tile, size_t t)
{
    size_t keys = keys_in_tile(state->query, t), vectors = (keys + LANES - 1) / LANES;
    Softmax *softmax = &state->softmax;
    Lanes folded[TILE_KEYS / LANES], largest = { 0 };
    LaneTotal denominator = { 0 }, sum = { 0 };
    for (size_t v = 0; v < vectors; v++) {
        Lanes below = state->top - load(&state->scores[t * TILE_KEYS + v * LANES]);
        Lanes power = exp2_neg_lanes(scores_to_q19(below, softmax->score_shift));
        if (keys < TILE_KEYS)
            power &= visible_lanes(v * LANES, keys);
        Lanes shift = alignments(&tile->value_steps[v * LANES], softmax->value_step);
        folded[v] = ((power << 1 >> shift) + 1) >> 1;
        largest = max_signed(largest, folded[v]);
        lane_total_add(&denominator, power);
        lane_total_add(&sum, folded[v]);
    }
    softmax->denominator += lane_total(denominator);
    int step = tile_step(softmax, (uint64_t)largest_lane(largest), lane_total(sum));
    state->weight_unit = UINT32_C(1) << (step - softmax->lowest_tile_step);
    for (size_t v = 0; v < TILE_KEYS / LANES; v++)
        store_int16(&state->weights[v * LANES],
                    v < vectors ? (folded[v] + (UINT32_C(1) << step >> 1)) >> step : splat(0));
}

SPECIALIZED void sum_tile(size_t count, QueryState *states, const KvTile *tile, size_t t,
                          size_t head_size)
{
    const int16_t *vectors[QUERY_RUN];
    size_t padded = padded_head_size(head_size), most = 0;
    for (size_t q = 0; q < count; q++) {
        weigh_lanes(&states[q], tile, t);
        vectors[q] = states[q].weights;
        most = MAX(most, keys_in_tile(states[q].query, t));
    }
    for (size_t first = 0; first < padded; first += DOT_LANES) {
        Lanes dots[QUERY_RUN][DOT_VECTORS];
        pair_dots(count, vectors, &tile->codes[value_index(padded, 0, first)], padded,
                  (most + 1) / 2, dots);
        UNROLLED
        for (size_t q = 0; q < count; q++) {
            UNROLLED
            for (size_t v = 0; v < DOT_VECTORS; v++) {
                WideSums sums = load_sums(states[q].sums, first + v * LANES);
                add_products(&sums, dots[q][v], splat(states[q].weight_unit));
                store_sums(states[q].sums, first + v * LANES, sums);
            }
        }
    }
}

typedef enum { PASS_SCORES, PASS_VALUES } Pass;

SPECIALIZED void pass_run(Pass pass, size_t count, QueryState *states, const KvTile *tile, size_t t,
                          size_t head_size)
{
    if (pass == PASS_SCORES)
        score_tile(count, states, tile, t, head_size);
    else
        sum_tile(count, states, tile, t, head_size);
}

/* A tile's keys or values lie in another page than the last tile's, where no hardware prefetcher
 * looks. */
SPECIALIZED void prefetch_tile(Pass pass, const KvTile *tile, size_t head_size)
{
    size_t half = padded_head_size(head_size) * TILE_KEYS;
    __builtin_prefetch(pass == PASS_SCORES ? tile->key_steps : tile->value_steps);
    for (size_t i = 0; i < half; i += CACHE_LINE / sizeof(int16_t))
        __builtin_prefetch(&tile->codes[(pass == PASS_SCORES ? 0 : half) + i], 0, 2);
}

SPECIALIZED void pass_tiles(Pass pass, const Attention *attention, QueryState *states,
                            size_t visible)
{
    size_t size = attention->head_size;
    for (size_t t = 0; t * TILE_KEYS < visible; t++) {
        const KvTile *tile = attention_tile(attention, t);
        if ((t + 1) * TILE_KEYS < visible)
            prefetch_tile(pass, attention_tile(attention, t + 1), size);
        size_t q = 0;
        for (; q + QUERY_RUN <= attention->count; q += QUERY_RUN)
            pass_run(pass, QUERY_RUN, states + q, tile, t, size);
        size_t rest = attention->count - q;
        if (rest == 3)
            pass_run(pass, 3, states + q, tile, t, size);
        else if (rest == 2)
            pass_run(pass, 2, states + q, tile, t, size);
        else if (rest == 1)
            pass_run(pass, 1, states + q, tile, t, size);
    }
}

static inline void vector_attend(const Attention *attention)
{
    QueryState states[MAX_QUERIES];
    size_t visible = 0;
    for (size_t q = 0; q < attention->count; q++) {
        QueryState *state = &states[q];
        state->query = &attention->queries[q];
        state->scores = attention->scores + q * attention->score_stride;
        state->top = splat(0x80000000u);
        state->softmax = softmax_begin(attention, state->query);
        memset(state->sums, 0, padded_head_size(attention->head_size) * sizeof *state->sums);
        visible = MAX(visible, state->query->visible);
    }
    pass_tiles(PASS_SCORES, attention, states, visible);
    for (size_t q = 0; q < attention->count; q++)
        states[q].top = splat((uint32_t)largest_lane(states[q].top));
    pass_tiles(PASS_VALUES, attention, states, visible);
    for (size_t q = 0; q < attention->count; q++)
        softmax_divide(&states[q].softmax, states[q].sums, attention->head_size,
                       states[q].query->out);
}

#endif
