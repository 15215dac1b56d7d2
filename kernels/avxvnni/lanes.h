/* The vector vocabulary on AVX2 with AVX-VNNI. */
#ifndef KERNELS_AVXVNNI_LANES_H
#define KERNELS_AVXVNNI_LANES_H

#include "kernels/avx2/common_lanes.h"

enum { TILE_TOKENS = 4, CROSS_PRODUCTS = false };

/* sum + the four products of a's unsigned bytes with b's signed ones. */
SPECIALIZED Lanes add_quad_dot(Lanes sum, Lanes a, Lanes b)
{
    return (Lanes)_mm256_dpbusd_avx_epi32((__m256i)sum, (__m256i)a, (__m256i)b);
}

SPECIALIZED Lanes add_pair_dot(Lanes sum, Lanes a, Lanes b)
{
    return (Lanes)_mm256_dpwssd_avx_epi32((__m256i)sum, (__m256i)a, (__m256i)b);
}

SPECIALIZED Lanes pair_dot(Lanes a, Lanes b)
{
    return add_pair_dot(splat(0), a, b);
}

#endif
