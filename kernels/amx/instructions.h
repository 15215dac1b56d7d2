/* The AMX instructions. A tile is named by a constant from 0 to 7.
 *
 * These are not the compilers' intrinsics, because GCC's do not say which memory they read: it
 * then drops or delays the stores that fill a configuration or a tile. */
#ifndef KERNELS_AMX_INSTRUCTIONS_H
#define KERNELS_AMX_INSTRUCTIONS_H

#include "rt/base.h"

/* Both also clear every tile. */
#define TILES_CONFIGURE(config) __asm__ volatile("ldtilecfg (%0)" : : "r"(config) : "memory")
#define TILES_RELEASE()         __asm__ volatile("tilerelease")

#define TILE_ZERO(tile) __asm__ volatile("tilezero %%tmm%c0" : : "i"(tile))

/* Rows lie `stride` bytes apart. */
#define TILE_LOAD(tile, from, stride)                                                              \
    __asm__ volatile("tileloadd (%1,%2,1), %%tmm%c0"                                               \
                     :                                                                             \
                     : "i"(tile), "r"(from), "r"((size_t)(stride))                                 \
                     : "memory")
#define TILE_STORE(tile, to, stride)                                                               \
    __asm__ volatile("tilestored %%tmm%c0, (%1,%2,1)"                                              \
                     :                                                                             \
                     : "i"(tile), "r"(to), "r"((size_t)(stride))                                   \
                     : "memory")

/* sums[m][n] += a[m][4 k + i] * b[k][4 n + i] over every k and i, modulo 2^32. The bytes of a are
 * signed, and those of b are as the name says. */
#define TILE_DOT_SIGNED(sums, a, b)                                                                \
    __asm__ volatile("tdpbssd %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(sums), "i"(a), "i"(b))
#define TILE_DOT_UNSIGNED(sums, a, b)                                                              \
    __asm__ volatile("tdpbsud %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(sums), "i"(a), "i"(b))

#endif
