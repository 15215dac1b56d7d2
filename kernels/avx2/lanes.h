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

/* Each int16 is the two products of a's unsigned bytes with b's signed ones. */
SPECIALIZED Words byte_pair_dot(Lanes a, Lanes b)
{
    return (Words)_mm256_maddubs_epi16((__m256i)a, (__m256i)b);
}

SPECIALIZED Lanes pair_dot(Lanes a, Lanes b)
{
    return (Lanes)_mm256_madd_epi16((__m256i)a, (__m256i)b);
}

/* The sum is in assembly. Left free, GCC does all of a chain's multiplies first and spills them,
 * and it copies each sum from register to register. */
SPECIALIZED Lanes add_pair_dot(Lanes sum, Lanes a, Lanes b)
{
    __asm__("vpaddd %1, %0, %0" : "+x"(sum) : "x"(pair_dot(a, b)));
    return sum;
}

#endif
