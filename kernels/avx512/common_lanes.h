/* The vector vocabulary at 512 bits, but for the dot products, which depend on VNNI. */
#ifndef KERNELS_AVX512_COMMON_LANES_H
#define KERNELS_AVX512_COMMON_LANES_H

#include <immintrin.h>

#define VECTOR_BYTES 64
#include "kernels/vector/lanes.h"

SPECIALIZED Wide multiply_even(Lanes a, Lanes b)
{
    return (Wide)_mm512_mul_epi32((__m512i)a, (__m512i)b);
}

SPECIALIZED Lanes pick_bytes(Lanes v, uint32_t pattern)
{
    Lanes first_byte = (Lanes){ 0, 4, 8, 12, 0, 4, 8, 12, 0, 4, 8, 12, 0, 4, 8, 12 } * 0x01010101u;
    return (Lanes)_mm512_shuffle_epi8((__m512i)v, (__m512i)(first_byte + pattern));
}

SPECIALIZED Lanes look_up(const int32_t table[8], Lanes index)
{
    __m512i entries = _mm512_castsi256_si512(_mm256_loadu_si256((const void *)table));
    return (Lanes)_mm512_permutexvar_epi32((__m512i)index, entries);
}

SPECIALIZED Lanes look_up_bytes(const uint8_t table[16], Lanes indexes)
{
    __m512i entries = _mm512_broadcast_i32x4(_mm_loadu_si128((const void *)table));
    return (Lanes)_mm512_shuffle_epi8(entries, (__m512i)indexes);
}

SPECIALIZED Lanes load_int16(const void *from)
{
    return (Lanes)_mm512_cvtepi16_epi32(_mm256_loadu_si256(from));
}

SPECIALIZED Lanes load_uint8(const void *from)
{
    return (Lanes)_mm512_cvtepu8_epi32(_mm_loadu_si128(from));
}

SPECIALIZED void store_int16(int16_t *to, Lanes v)
{
    _mm256_storeu_si256((void *)to, _mm512_cvtepi32_epi16((__m512i)v));
}

SPECIALIZED Lanes min_unsigned(Lanes a, Lanes b)
{
    return (Lanes)_mm512_min_epu32((__m512i)a, (__m512i)b);
}

SPECIALIZED Lanes max_signed(Lanes a, Lanes b)
{
    return (Lanes)_mm512_max_epi32((__m512i)a, (__m512i)b);
}

SPECIALIZED int32_t largest_lane(Lanes v)
{
    return _mm512_reduce_max_epi32((__m512i)v);
}

/* Not _mm512_reduce_add_epi32, which GCC writes with signed sums that must not wrap. */
SPECIALIZED uint32_t sum_of_lanes(Lanes v)
{
    __m256i half = _mm256_add_epi32(_mm512_castsi512_si256((__m512i)v),
                                    _mm512_extracti64x4_epi64((__m512i)v, 1));
    __m128i x = _mm_add_epi32(_mm256_castsi256_si128(half), _mm256_extracti128_si256(half, 1));
    x = _mm_add_epi32(x, _mm_shuffle_epi32(x, 0x4e));
    return (uint32_t)_mm_cvtsi128_si32(_mm_add_epi32(x, _mm_shuffle_epi32(x, 0xb1)));
}

SPECIALIZED uint64_t sum_of_wide_lanes(UnsignedWide v)
{
    __m256i half = _mm256_add_epi64(_mm512_castsi512_si256((__m512i)v),
                                    _mm512_extracti64x4_epi64((__m512i)v, 1));
    __m128i x = _mm_add_epi64(_mm256_castsi256_si128(half), _mm256_extracti128_si256(half, 1));
    return (uint64_t)_mm_cvtsi128_si64(_mm_add_epi64(x, _mm_shuffle_epi32(x, 0x4e)));
}

#endif
