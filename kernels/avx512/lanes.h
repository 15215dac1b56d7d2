/* The vector vocabulary on AVX-512 with VNNI. */
#ifndef KERNELS_AVX512_LANES_H
#define KERNELS_AVX512_LANES_H

#include "kernels/avx512/common_lanes.h"

enum { TILE_TOKENS = 8, CROSS_PRODUCTS = false };

/* sum + the four products of a's unsigned bytes with b's signed ones. */
SPECIALIZED Lanes add_quad_dot(Lanes sum, Lanes a, Lanes b)
{
    return (Lanes)_mm512_dpbusd_epi32((__m512i)sum, (__m512i)a, (__m512i)b);
}

SPECIALIZED Lanes add_pair_dot(Lanes sum, Lanes a, Lanes b)
{
    return (Lanes)_mm512_dpwssd_epi32((__m512i)sum, (__m512i)a, (__m512i)b);
}

SPECIALIZED Lanes pair_dot(Lanes a, Lanes b)
{
    return add_pair_dot(splat(0), a, b);
}

#endif
