/* A key's bias may be far larger than the rest of it, and it turns with the position. So each key
 * is stored without its tile's anchor, which is that bias as it stands in the middle of the tile.
 * What the anchor adds to a query's scores is computed apart, once a tile, with 14 more bits. */
#ifndef KERNELS_SCALAR_ANCHOR_H
#define KERNELS_SCALAR_ANCHOR_H

#include "kernels/scalar/head.h"

enum { ANCHOR_FINE_BITS = 14 };

/* Of one pair, at the tile that has this cosine and sine. Bound: the anchor's norm is under 2^58.6,
 * but a pair's is under 2^54.6. */
static inline ChannelPair anchor_offset(int64_t first, int64_t second, int step, int64_t cosine,
                                        int64_t sine)
{
    return (ChannelPair){ rescale(first * cosine - second * sine, 30 - step, 2 * VALUE_LIMIT),
                          rescale(first * sine + second * cosine, 30 - step, 2 * VALUE_LIMIT) };
}

/* What multiplies a tile's cosine, and its sine, in the dot of a pair of the query with the anchor.
 * Bound: the query's norm becomes 32,601 * 2^14, and the anchor's is 32,612, so the lengths of all
 * the pairs' moments sum to under 2^30. */
static inline ChannelPair anchor_moments(ChannelPair query, int query_step, ChannelPair anchor)
{
    int64_t a = rescale(query.first, query_step - ANCHOR_FINE_BITS, INT32_MAX);
    int64_t b = rescale(query.second, query_step - ANCHOR_FINE_BITS, INT32_MAX);
    return (ChannelPair){ round_shift(a * anchor.first + b * anchor.second, ANCHOR_FINE_BITS),
                          round_shift(b * anchor.first - a * anchor.second, ANCHOR_FINE_BITS) };
}

/* `dot` is of the moments with a row of tile_turns, and under 2^60. The step is above the anchor's,
 * so the result is within 2^29, as an aligned score then is. */
static inline int32_t anchor_score(int64_t dot, int anchor_step, int largest_step)
{
    return (int32_t)rescale(dot, 30 + largest_step - anchor_step, INT32_MAX);
}

/* The HeadTransform's offset for the keys of the tile that has these turns. */
static inline void anchor_offsets(const Anchor *anchor, size_t size, const int32_t *turns,
                                  Value *out)
{
    for (size_t i = 0, pairs = size / 2; i < pairs; i++) {
        ChannelPair offset = anchor_offset(anchor->codes[i], anchor->codes[pairs + i], anchor->step,
                                           turns[i], turns[pairs + i]);
        out[i] = offset.first;
        out[pairs + i] = offset.second;
    }
}

/* Writes a Query's moments. Its anchor_step is the result, less its own step. */
static inline int anchor_query(const Anchor *anchor, const HeadTransform *transform, const Value *x,
                               int32_t *moments)
{
    size_t pairs = transform->size / 2;
    Value head[MAX_HEAD_SIZE];
    rotate_head(transform, x, head);
    int step = norm_step(head, 2 * pairs);
    for (size_t i = 0; i < pairs; i++) {
        ChannelPair moment =
            anchor_moments((ChannelPair){ head[i], head[pairs + i] }, step,
                           (ChannelPair){ anchor->codes[i], anchor->codes[pairs + i] });
        moments[i] = (int32_t)moment.first;
        moments[pairs + i] = (int32_t)moment.second;
    }
    return step + anchor->step;
}

#endif
