/* The vector vocabulary on AVX-512 without VNNI. */
#ifndef KERNELS_AVX512BW_LANES_H
#define KERNELS_AVX512BW_LANES_H

#include "kernels/avx512/common_lanes.h"

/* Many of these processors multiply on one of their two ports, and add on both. */
enum { TILE_TOKENS = 8, CROSS_PRODUCTS = true };

/* Each int16 is the two products of a's unsigned bytes with b's signed ones. */
SPECIALIZED Words byte_pair_dot(Lanes a, Lanes b)
{
    return (Words)_mm512_maddubs_epi16((__m512i)a, (__m512i)b);
}

SPECIALIZED Lanes pair_dot(Lanes a, Lanes b)
{
    return (Lanes)_mm512_madd_epi16((__m512i)a, (__m512i)b);
}

/* In assembly for the reason that kernels/avx2/lanes.h gives. */
SPECIALIZED Lanes add_pair_dot(Lanes sum, Lanes a, Lanes b)
{
    __asm__("vpaddd %1, %0, %0" : "+v"(sum) : "v"(pair_dot(a, b)));
    return sum;
}

#endif
