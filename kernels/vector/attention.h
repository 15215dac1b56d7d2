/* kernels/scalar/attention.h with a key or a channel in each lane. Tiles are the outer loop, so all
 * the queries read a tile while it is in the first-level cache. */
#ifndef KERNELS_VECTOR_ATTENTION_H
#define KERNELS_VECTOR_ATTENTION_H

#include "kernels/vector/head_dots.h"
#include "kernels/vector/small_tile.h"
#include "kernels/vector/softmax.h"

/* What the passes keep for each query. A run of queries reads one array at constant offsets. */
typedef struct {
    HeadCodes codes[MAX_QUERIES]; /* the query, and later its weights for one tile */
    int64_t sums[MAX_QUERIES][MAX_HEAD_SIZE + WIDE_LANES];
    QueryState states[MAX_QUERIES];
    _Alignas(CACHE_LINE) int16_t expanded[MAX_HEAD_SIZE * TILE_KEYS]; /* from a small tile */
} Queries;

static inline const void *stored_codes(const Attention *attention, TilePart part, size_t t)
{
    size_t padded = padded_head_size(attention->head_size);
    const KvTile *tile = attention_tile(attention, t);
    if (attention->type == KV_I16)
        return &tile->codes[part == TILE_PART_KEYS ? 0 : value_index(padded, 0, 0)];
    return (const uint8_t *)tile + small_codes_at(padded, attention->type, part);
}

static inline const int16_t *tile_codes(const Attention *attention, TilePart part, size_t t,
                                        int16_t *expanded)
{
    if (attention->type == KV_I16)
        return stored_codes(attention, part, t);
    expand_tile(attention_tile(attention, t), padded_head_size(attention->head_size),
                attention->type, part, expanded);
    return expanded;
}

/* A tile's keys or values lie in another page than the last tile's, where no hardware prefetcher
 * looks. Returns the bytes that are read next after tile t's. */
static inline Ahead bytes_after(const Attention *attention, TilePart part, size_t t, size_t visible)
{
    size_t padded = padded_head_size(attention->head_size);
    size_t size = kv_code_bytes(padded, attention->type);
    if ((t + 1) * TILE_KEYS >= visible)
        return ahead_of(stored_codes(attention, TILE_PART_VALUES, part == TILE_PART_KEYS ? 0 : t),
                        size);
    const KvTile *next = attention_tile(attention, t + 1);
    __builtin_prefetch(part == TILE_PART_KEYS ? next->key_steps : next->value_steps);
    if (attention->type != KV_I16)
        prefetch_bytes((const uint8_t *)next + small_scale_at(padded, part, 0, 0),
                       padded / BLOCK_COLUMNS * TILE_KEYS);
    return ahead_of(stored_codes(attention, part, t + 1), size);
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
    const int16_t *codes = tile_codes(attention, TILE_PART_KEYS, t, all->expanded);
    for (size_t q = 0; codes_change_at(attention, t) && q < attention->count; q++)
        query_codes(attention, &attention->queries[q], t, all->codes[q]);
    for (size_t first = 0, count; first < attention->count; first += count) {
        count = run_length(attention->count - first);
        size_t keys = most_keys(&attention->queries[first], count, t);
        HeadDots dots;
        head_dots(count, &all->codes[first], codes, TILE_KEYS, scored_channels(attention) / 2, keys,
                  &ahead, dots);
        for (size_t q = 0; q < count; q++) {
            QueryState *state = &all->states[first + q];
            align_scores(state, tile, t, dots[q],
                         tile_score(attention, state->query, &state->softmax, t));
        }
    }
}

static inline void sum_tile(const Attention *attention, Queries *all, size_t t, Ahead ahead)
{
    const KvTile *tile = attention_tile(attention, t);
    const int16_t *codes = tile_codes(attention, TILE_PART_VALUES, t, all->expanded);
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
            head_dots(count, &all->codes[first], codes + 2 * channel, padded, (keys + 1) / 2,
                      channels, &ahead, dots);
            for (size_t q = 0; q < count; q++)
                add_channel_dots(&all->sums[first + q][channel], dots[q], channels,
                                 all->states[first + q].weight_unit);
        }
    }
}

static inline void vector_attend(const Attention *attention)
{
    size_t padded = padded_head_size(attention->head_size), visible = 0;
    Queries all;
    begin_queries(attention, all.states);
    for (size_t q = 0; q < attention->count; q++) {
        for (size_t i = 0; i < padded; i += BLOCK_COLUMNS) {
            UNROLLED
            for (size_t j = 0; j < BLOCK_COLUMNS; j += WIDE_LANES)
                store(&all.sums[q][i + j], splat(0));
        }
        visible = MAX(visible, attention->queries[q].visible);
    }
    for (size_t t = 0; t * TILE_KEYS < visible; t++)
        score_tile(attention, &all, t, bytes_after(attention, TILE_PART_KEYS, t, visible));
    for (size_t q = 0; q < attention->count; q++)
        all.states[q].top = splat((uint32_t)largest_lane(all.states[q].top));
    for (size_t t = 0; t * TILE_KEYS < visible; t++)
        sum_tile(attention, &all, t, bytes_after(attention, TILE_PART_VALUES, t, visible));
    for (size_t q = 0; q < attention->count; q++) {
        Softmax *softmax = &all.states[q].softmax;
        softmax->denominator = wide_total(all.states[q].denominator);
        softmax_divide(softmax, &attention->queries[q], (int32_t)all.states[q].top[0], all.sums[q],
                       attention->head_size);
    }
}

#endif
