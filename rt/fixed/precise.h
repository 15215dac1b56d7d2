/* Functions good to about 56 bits, for tables made at load and for statistics. They cost tens of
 * nanoseconds; the forward pass uses rt/fixed/exp2.h. */
#ifndef RT_FIXED_PRECISE_H
#define RT_FIXED_PRECISE_H

#include "rt/fixed/round.h"

#define LN2_Q64   UINT64_C(0xb17217f7d1cf79ac)
#define LOG2E_Q62 UINT64_C(0x5c551d94ae0bf85e)

/* floor(a * b / 2^shift), for a shift under 128. The caller shows that it fits. */
static inline uint64_t multiply_shift(uint64_t a, uint64_t b, int shift)
{
    return (uint64_t)((Uint128)a * b >> shift);
}

/* floor(dividend / divisor), which must fit 64 bits. */
uint64_t divide_wide(Uint128 dividend, uint64_t divisor);

/* floor(sqrt(x)). */
static inline uint32_t square_root(uint64_t x)
{
    uint64_t root = 0;
    for (uint64_t bit = UINT64_C(1) << 62; bit; bit >>= 2) {
        uint64_t taken = 0 - (uint64_t)(x >= root + bit);
        x -= (root + bit) & taken;
        root = (root >> 1) + (bit & taken);
    }
    return (uint32_t)root;
}

/* 2^-x in Q62, for x in Q56. Within 2^-58, and exact for whole x up to 62. */
uint64_t exp2_neg_q62(uint64_t x_q56);

/* log2(x) in Q56, for x >= 1. Within 2^-55, and exact for powers of two. */
int64_t log2_q56(uint64_t x);

/* 1 / sqrt(x) in Q62, for x >= 1. */
static inline uint64_t inverse_root_q62(uint64_t x)
{
    return exp2_neg_q62((uint64_t)log2_q56(x) / 2);
}

typedef struct {
    int32_t cosine, sine;
} Rotation;

/* Of an angle in 2^-64 turns, in Q30. Within 2^-30. */
Rotation rotation_q30(uint64_t phase);

#endif
