/* The state of the gated delta rule: a matrix for each head, with a row for each key channel and a
 * column for each value channel. Columns do not affect one another, so it is kept in blocks. */
#ifndef KERNELS_DELTA_H
#define KERNELS_DELTA_H

#include "kernels/value.h"

enum { MAX_DELTA_KEY_SIZE = 256, DELTA_ONE = 1 << VALUE_FRACTION_BITS };

/* An entry is code * 2^step in Q28. All zeros is the empty state. */
typedef struct {
    int32_t step;
    int32_t bits; /* the least n with every code from -2^n to 2^n - 1 */
    /* Within +-(2^30 + 2^3). */
    _Alignas(CACHE_LINE) int32_t codes[][BLOCK_COLUMNS];
} DeltaBlock;

static inline size_t delta_block_bytes(size_t key_size)
{
    return sizeof(DeltaBlock) + key_size * BLOCK_COLUMNS * sizeof(int32_t);
}

/* What a token gives to all of a head's blocks. All are Q28. */
typedef struct {
    size_t key_size;
    /* Each channel is within +-1, and the length is at most 1.01. */
    const int32_t *query, *key;
    int32_t decay, rate; /* from 0 to 1 */
} DeltaToken;

#endif
