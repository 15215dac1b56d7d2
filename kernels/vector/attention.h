/* kernels/scalar/attention.h with a key or a channel in each lane. Tiles are the outer loop, so all
 * the queries read a tile while it is in the first-level cache. */
#ifndef KERNELS_VECTOR_ATTENTION_H
#define KERNELS_VECTOR_ATTENTION_H

#include "kernels/vector/head_dots.h"
#include "kernels/vector/softmax.h"

/* What the passes keep for each query. A run of queries reads one array at constant offsets. */
typedef struct {
    HeadCodes codes[MAX_QUERIES]; /* the query, and later its weights for one tile */
    int64_t sums[MAX_QUERIES][MAX_HEAD_SIZE + WIDE_LANES];
    QueryState states[MAX_QUERIES];
} Queries;

typedef enum { PASS_SCORES, PASS_VALUES } Pass;

/* A tile's keys or values lie in another page than the last tile's, where no hardware prefetcher
 * looks. Returns the bytes that are read next after tile t's. */
static inline const uint8_t *bytes_after(const Attention *attention, Pass pass, size_t t,
                                         size_t visible)
{
    size_t padded = padded_head_size(attention->head_size);
    if ((t + 1) * TILE_KEYS >= visible)
        return (const uint8_t *)&attention_tile(attention, pass == PASS_SCORES ? 0 : t)
            ->codes[value_index(padded, 0, 0)];
    const KvTile *next = attention_tile(attention, t + 1);
    __builtin_prefetch(pass == PASS_SCORES ? next->key_steps : next->value_steps);
    return (const uint8_t *)&next->codes[pass == PASS_SCORES ? 0 : value_index(padded, 0, 0)];
}

static inline size_t most_keys(const Query *queries, size_t count, size_t t)
{
    size_t most = 0;
    for (size_t q = 0; q < count; q++)
        most = MAX(most, keys_in_tile(&queries[q], t));
    return most;
}

/* Leaves no query to run alone. */
static inline size_t run_length(size_t queries)
{
    return queries <= QUERY_RUN ? queries : MIN(queries - 2, (size_t)QUERY_RUN);
}

static inline void score_tile(const Attention *attention, Queries *all, size_t t, Ahead ahead)
{
    const KvTile *tile = attention_tile(attention, t);
    for (size_t first = 0, count; first < attention->count; first += count) {
        count = run_length(attention->count - first);
        size_t keys = most_keys(&attention->queries[first], count, t);
        HeadDots dots;
        head_dots(count, &all->codes[first], tile->codes, TILE_KEYS, attention->head_size / 2, keys,
                  &ahead, dots);
        for (size_t q = 0; q < count; q++)
            align_scores(&all->states[first + q], tile, t, dots[q]);
    }
}

static inline void sum_tile(const Attention *attention, Queries *all, size_t t, Ahead ahead)
{
    const KvTile *tile = attention_tile(attention, t);
    size_t padded = padded_head_size(attention->head_size);
    for (size_t q = 0; q < attention->count; q++)
        fold_powers(&all->states[q], tile, t);
    for (size_t q = 0; q < attention->count; q++)
        round_weights(&all->states[q], all->codes[q]);
    for (size_t first = 0, count; first < attention->count; first += count) {
        count = run_length(attention->count - first);
        size_t keys = most_keys(&attention->queries[first], count, t);
        for (size_t channel = 0; keys && channel < padded; channel += DOTS_AT_ONCE) {
            size_t channels = MIN(padded - channel, (size_t)DOTS_AT_ONCE);
            HeadDots dots;
            head_dots(count, &all->codes[first], &tile->codes[value_index(padded, 0, channel)],
                      padded, (keys + 1) / 2, channels, &ahead, dots);
            for (size_t q = 0; q < count; q++)
                add_channel_dots(&all->sums[first + q][channel], dots[q], channels,
                                 all->states[first + q].weight_unit);
        }
    }
}

static inline void vector_attend(const Attention *attention)
{
    size_t padded = padded_head_size(attention->head_size), visible = 0;
    size_t tile_bytes = padded * TILE_KEYS * sizeof(int16_t);
    Queries all;
    begin_queries(attention, all.states);
    for (size_t q = 0; q < attention->count; q++) {
        for (size_t i = 0; i < padded; i += BLOCK_COLUMNS) {
            __builtin_memcpy(&all.codes[q][i], &attention->queries[q].codes[i],
                             BLOCK_COLUMNS * sizeof(int16_t));
            UNROLLED
            for (size_t j = 0; j < BLOCK_COLUMNS; j += WIDE_LANES)
                store(&all.sums[q][i + j], splat(0));
        }
        visible = MAX(visible, attention->queries[q].visible);
    }
    for (size_t t = 0; t * TILE_KEYS < visible; t++)
        score_tile(attention, &all, t,
                   ahead_of(bytes_after(attention, PASS_SCORES, t, visible), tile_bytes));
    for (size_t q = 0; q < attention->count; q++)
        all.states[q].top = splat((uint32_t)largest_lane(all.states[q].top));
    for (size_t t = 0; t * TILE_KEYS < visible; t++)
        sum_tile(attention, &all, t,
                 ahead_of(bytes_after(attention, PASS_VALUES, t, visible), tile_bytes));
    for (size_t q = 0; q < attention->count; q++) {
        Softmax *softmax = &all.states[q].softmax;
        softmax->denominator = wide_total(all.states[q].denominator);
        softmax_divide(softmax, &attention->queries[q], (int32_t)all.states[q].top[0], all.sums[q],
                       attention->head_size);
    }
}

#endif
