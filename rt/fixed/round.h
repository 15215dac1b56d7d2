/* The one rounding rule, to nearest with ties upward, and the bit counts that go with it.
 * Qn means an integer that stands for itself divided by 2^n. */
#ifndef RT_FIXED_ROUND_H
#define RT_FIXED_ROUND_H

#include "rt/base.h"

__extension__ typedef unsigned __int128 Uint128;
__extension__ typedef __int128 Int128;

/* The least n with x < 2^n. */
static inline int bit_length(uint64_t x)
{
    return x ? 64 - __builtin_clzll(x) : 0;
}

static inline uint64_t magnitude(int64_t x)
{
    return x < 0 ? 0 - (uint64_t)x : (uint64_t)x;
}

/* x / 2^shift, for a shift of 0 to 62. The caller shows that x + 2^(shift - 1) fits. */
static inline int64_t round_shift(int64_t x, int shift)
{
    return (x + (INT64_C(1) << shift >> 1)) >> shift;
}

/* x limited to -limit..limit. */
static inline int64_t saturate(int64_t x, int64_t limit)
{
    return x > limit ? limit : x < -limit ? -limit : x;
}

/* x / 2^shift for any x and any shift, negative too, limited to -limit..limit. */
static inline int64_t rescale(int64_t x, int shift, int64_t limit)
{
    if (shift > 63)
        return 0;
    if (shift > 0)
        return saturate((x >> shift) + (x >> (shift - 1) & 1), limit);
    if (x == 0)
        return 0;
    if (shift < -62 || magnitude(x) > (uint64_t)(limit >> -shift))
        return x < 0 ? -limit : limit;
    return x * (INT64_C(1) << -shift);
}

/* The least step >= 0 with size <= limit * 2^step, for a limit of at least 1. */
static inline int least_step(uint64_t size, uint64_t limit)
{
    int step = bit_length(size) - bit_length(limit);
    if (step < 0)
        return 0;
    return step + (size > limit << step);
}

#endif
