/* The vector vocabulary on AVX2. */
#ifndef KERNELS_AVX2_LANES_H
#define KERNELS_AVX2_LANES_H

#include "kernels/avx2/common_lanes.h"

enum {
    TILE_TOKENS = 4,
    /* With no fused multiply-add, Winograd's inner product takes as many instructions as the plain
     * one, but half as many of them multiply. */
    CROSS_PRODUCTS = true,
};

/* The empty asm fixes the order of a chain of sums. Left free, GCC does all the multiplies first
 * and spills them. */
SPECIALIZED Lanes in_order(Lanes sum)
{
    __asm__("" : "+x"(sum));
    return sum;
}

SPECIALIZED Lanes add_pair_dot(Lanes sum, Lanes a, Lanes b)
{
    return in_order(sum + (Lanes)_mm256_madd_epi16((__m256i)a, (__m256i)b));
}

#endif
