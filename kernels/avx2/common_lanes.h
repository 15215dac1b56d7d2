/* The vector vocabulary at 256 bits, but for the dot products, in which AVX2 and AVX-VNNI differ.
 */
#ifndef KERNELS_AVX2_COMMON_LANES_H
#define KERNELS_AVX2_COMMON_LANES_H

#include <immintrin.h>

#define VECTOR_BYTES 32
#include "kernels/vector/lanes.h"

SPECIALIZED Wide multiply_even(Lanes a, Lanes b)
{
    return (Wide)_mm256_mul_epi32((__m256i)a, (__m256i)b);
}

SPECIALIZED Lanes pick_bytes(Lanes v, uint32_t pattern)
{
    Lanes first_byte = (Lanes){ 0, 4, 8, 12, 0, 4, 8, 12 } * 0x01010101u;
    return (Lanes)_mm256_shuffle_epi8((__m256i)v, (__m256i)(first_byte + pattern));
}

SPECIALIZED Lanes look_up(const int32_t table[8], Lanes index)
{
    return (Lanes)_mm256_permutevar8x32_epi32((__m256i)load(table), (__m256i)index);
}

SPECIALIZED Lanes look_up_bytes(const uint8_t table[16], Lanes indexes)
{
    __m256i entries = _mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)table));
    return (Lanes)_mm256_shuffle_epi8(entries, (__m256i)indexes);
}

SPECIALIZED Lanes load_int16(const void *from)
{
    return (Lanes)_mm256_cvtepi16_epi32(_mm_loadu_si128(from));
}

SPECIALIZED Lanes load_uint8(const void *from)
{
    return (Lanes)_mm256_cvtepu8_epi32(_mm_loadl_epi64(from));
}

SPECIALIZED __m128i low_half(Lanes v)
{
    return _mm256_castsi256_si128((__m256i)v);
}

SPECIALIZED __m128i high_half(Lanes v)
{
    return _mm256_extracti128_si256((__m256i)v, 1);
}

SPECIALIZED void store_int16(int16_t *to, Lanes v)
{
    _mm_storeu_si128((void *)to, _mm_packs_epi32(low_half(v), high_half(v)));
}

SPECIALIZED Lanes min_unsigned(Lanes a, Lanes b)
{
    return (Lanes)_mm256_min_epu32((__m256i)a, (__m256i)b);
}

SPECIALIZED Lanes max_signed(Lanes a, Lanes b)
{
    return (Lanes)_mm256_max_epi32((__m256i)a, (__m256i)b);
}

SPECIALIZED int32_t largest_lane(Lanes v)
{
    __m128i x = _mm_max_epi32(low_half(v), high_half(v));
    x = _mm_max_epi32(x, _mm_shuffle_epi32(x, 0x4e));
    return _mm_cvtsi128_si32(_mm_max_epi32(x, _mm_shuffle_epi32(x, 0xb1)));
}

SPECIALIZED uint32_t sum_of_lanes(Lanes v)
{
    __m128i x = _mm_add_epi32(low_half(v), high_half(v));
    x = _mm_add_epi32(x, _mm_shuffle_epi32(x, 0x4e));
    return (uint32_t)_mm_cvtsi128_si32(_mm_add_epi32(x, _mm_shuffle_epi32(x, 0xb1)));
}

SPECIALIZED uint64_t sum_of_wide_lanes(UnsignedWide v)
{
    __m128i x = _mm_add_epi64(low_half((Lanes)v), high_half((Lanes)v));
    return (uint64_t)_mm_cvtsi128_si64(_mm_add_epi64(x, _mm_shuffle_epi32(x, 0x4e)));
}

#endif
