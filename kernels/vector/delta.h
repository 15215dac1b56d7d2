/* kernels/scalar/delta.h, two vectors of columns at a time. */
#ifndef KERNELS_VECTOR_DELTA_H
#define KERNELS_VECTOR_DELTA_H

#include "kernels/scalar/delta.h"
#include "kernels/vector/lanes.h"

enum { DELTA_VECTORS = 2, DELTA_COLUMNS = DELTA_VECTORS * LANES };

SPECIALIZED void store_in_order(int64_t *to, const WideSums *sums)
{
    UNROLLED
    for (size_t v = 0; v < DELTA_VECTORS; v++) {
        UNROLLED
        for (size_t i = 0; i < WIDE_LANES; i++) {
            to[v * LANES + 2 * i] = sums[v].even[i];
            to[v * LANES + 2 * i + 1] = sums[v].odd[i];
        }
    }
}

/* `factor` is the same in every lane. */
SPECIALIZED void add_multiples(WideSums *sums, Lanes even, Lanes odd, Lanes factor)
{
    sums->even += multiply_even(even, factor);
    sums->odd += multiply_even(odd, factor);
}

SPECIALIZED void recall_columns(const DeltaBlock *block, const DeltaToken *token, size_t column,
                                int64_t *dots)
{
    WideSums sums[DELTA_VECTORS] = { 0 };
    for (size_t i = 0; i < token->key_size; i++) {
        Lanes key = load_splat(&token->key[i]);
        UNROLLED
        for (size_t v = 0; v < DELTA_VECTORS; v++) {
            Lanes codes = load(&block->codes[i][column + v * LANES]);
            add_multiples(&sums[v], codes, odd_lanes(codes), key);
        }
    }
    store_in_order(dots + column, sums);
}

/* Returns a lane for each column, whose bit n is set if a code's bits n and n - 1 differ. */
SPECIALIZED Lanes update_columns(DeltaBlock *block, const DeltaToken *token,
                                 const DeltaUpdate *update, size_t column, int64_t *dots)
{
    WideSums sums[DELTA_VECTORS] = { 0 };
    Lanes keep = splat((uint32_t)update->keep), changes[DELTA_VECTORS], edges = splat(0);
    UNROLLED
    for (size_t v = 0; v < DELTA_VECTORS; v++)
        changes[v] = load(&update->change[column + v * LANES]);
    const int32_t *keys = token->key, *queries = token->query;
    for (size_t i = 0, size = token->key_size; i < size; i++) {
        Lanes key = load_splat(&keys[i]), query = load_splat(&queries[i]);
        UNROLLED
        for (size_t v = 0; v < DELTA_VECTORS; v++) {
            int32_t *place = &block->codes[i][column + v * LANES];
            Lanes old = load(place);
            Lanes even = narrow_lanes(multiply_even(old, keep) + multiply_even(changes[v], key),
                                      VALUE_FRACTION_BITS);
            Lanes odd = narrow_lanes(multiply_even(odd_lanes(old), keep) +
                                         multiply_even(odd_lanes(changes[v]), key),
                                     VALUE_FRACTION_BITS);
            add_multiples(&sums[v], even, odd, query);
            Lanes codes = (Lanes)(((UnsignedWide)even & UINT32_MAX) | (UnsignedWide)odd << 32);
            store(place, codes);
            edges |= codes ^ (codes + codes);
        }
    }
    store_in_order(dots + column, sums);
    return edges;
}

static inline void vector_delta_step(DeltaBlock *block, const DeltaToken *token, const Value *value,
                                     Value *out)
{
    int64_t dots[BLOCK_COLUMNS];
    for (size_t column = 0; column < BLOCK_COLUMNS; column += DELTA_COLUMNS)
        recall_columns(block, token, column, dots);
    DeltaUpdate update;
    delta_prepare(block, token, dots, value, &update);
    Lanes edges = splat(0);
    for (size_t column = 0; column < BLOCK_COLUMNS; column += DELTA_COLUMNS)
        edges |= update_columns(block, token, &update, column, dots);
    block->bits = bit_length((uint64_t)largest_lane(edges >> 1));
    delta_finish(block, dots, out);
}

#endif
