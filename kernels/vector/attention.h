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

/* One pass's way through the tiles. */
typedef struct {
    const KvTile *tile, *next;
    const int16_t *codes; /* the tile's keys, or its values */
    Ahead ahead;
} Walk;

static inline size_t codes_at(size_t padded, KvType type, TilePart part)
{
    return type == KV_I16 ? sizeof(KvTile) + part * kv_code_bytes(padded, KV_I16)
                          : small_codes_at(padded, type, part);
}

/* Steps to tile t. The next lies in another page, where no hardware prefetcher looks; after the
 * last come the first tile's values. */
SPECIALIZED void walk_to(Walk *walk, const Attention *attention, KvType type, TilePart part,
                         size_t padded, size_t t, size_t tiles, int16_t *expanded)
{
    bool last = t + 1 == tiles;
    walk->tile = walk->next;
    walk->next = attention_tile(attention, !last ? t + 1 : part == TILE_PART_KEYS ? 0 : t);
    const uint8_t *next = (const uint8_t *)walk->next;
    __builtin_prefetch(part == TILE_PART_KEYS ? walk->next->key_steps : walk->next->value_steps);
    walk->ahead = ahead_of(next + codes_at(padded, type, last ? TILE_PART_VALUES : part),
                           kv_code_bytes(padded, type));
    if (type == KV_I16) {
        walk->codes = walk->tile->codes + part * padded * TILE_KEYS;
        return;
    }
    prefetch_bytes(next + small_scale_at(padded, part, 0, 0), padded / BLOCK_COLUMNS * TILE_KEYS);
    expand_tile(walk->tile, padded, type, part, expanded);
    walk->codes = expanded;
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

static inline void score_tile(const Attention *attention, Queries *all, size_t t, size_t pairs,
                              Walk *walk)
{
    for (size_t first = 0, count; first < attention->count; first += count) {
        count = run_length(attention->count - first);
        size_t keys = most_keys(&attention->queries[first], count, t);
        HeadDots dots;
        head_dots(count, &all->codes[first], walk->codes, TILE_KEYS, pairs, keys, &walk->ahead,
                  dots);
        for (size_t q = 0; q < count; q++) {
            QueryState *state = &all->states[first + q];
            align_scores(state, walk->tile, t, dots[q],
                         tile_score(attention, state->query, &state->softmax, t));
        }
    }
}

static inline void sum_tile(const Attention *attention, Queries *all, size_t t, size_t padded,
                            Walk *walk)
{
    for (size_t q = 0; q < attention->count; q++)
        fold_powers(&all->states[q], walk->tile, t);
    for (size_t q = 0; q < attention->count; q++)
        round_weights(&all->states[q], all->codes[q]);
    for (size_t first = 0, count; first < attention->count; first += count) {
        count = run_length(attention->count - first);
        size_t keys = most_keys(&attention->queries[first], count, t);
        for (size_t channel = 0; keys && channel < padded; channel += DOTS_AT_ONCE) {
            size_t channels = MIN(padded - channel, (size_t)DOTS_AT_ONCE);
            HeadDots dots;
            head_dots(count, &all->codes[first], walk->codes + 2 * channel, padded, (keys + 1) / 2,
                      channels, &walk->ahead, dots);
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
    size_t tiles = (visible + TILE_KEYS - 1) / TILE_KEYS, pairs = scored_channels(attention) / 2;
    KvType type = attention->type;
    Walk walk = { .next = attention_tile(attention, 0) };
    for (size_t t = 0; t < tiles; t++) {
        for (size_t q = 0; codes_change_at(attention, t) && q < attention->count; q++)
            query_codes(attention, &attention->queries[q], t, all.codes[q]);
        walk_to(&walk, attention, type, TILE_PART_KEYS, padded, t, tiles, all.expanded);
        score_tile(attention, &all, t, pairs, &walk);
    }
    for (size_t q = 0; q < attention->count; q++)
        all.states[q].top = splat((uint32_t)largest_lane(all.states[q].top));
    for (size_t t = 0; t < tiles; t++) {
        walk_to(&walk, attention, type, TILE_PART_VALUES, padded, t, tiles, all.expanded);
        sum_tile(attention, &all, t, padded, &walk);
    }
    for (size_t q = 0; q < attention->count; q++) {
        Softmax *softmax = &all.states[q].softmax;
        softmax->denominator = wide_total(all.states[q].denominator);
        softmax_divide(softmax, &attention->queries[q], (int32_t)all.states[q].top[0], all.sums[q],
                       attention->head_size);
    }
}

#endif
