/* The intrinsics that kernels/avx512/ uses, in plain C from Intel's descriptions, so that any CPU
 * can run that set's source. This stands in for <immintrin.h>, under both compilers' guard names.
 */
// NOLINTBEGIN(bugprone-reserved-identifier)
#ifndef _IMMINTRIN_H_INCLUDED
#define _IMMINTRIN_H_INCLUDED
#define __IMMINTRIN_H

#include <stdint.h>
#include <string.h>

/* These vectors never cross a boundary between compilation units. */
#pragma GCC diagnostic ignored "-Wpsabi"

typedef uint32_t __m128i __attribute__((vector_size(16)));
typedef uint32_t __m256i __attribute__((vector_size(32)));
typedef uint32_t __m512i __attribute__((vector_size(64)));
typedef uint64_t TwoWide __attribute__((vector_size(16)));
typedef uint64_t FourWide __attribute__((vector_size(32)));

typedef union {
    __m512i whole;
    __m256i half[2];
    __m128i quarter[4];
    int64_t i64[8];
    int32_t i32[16];
    int16_t i16[32];
    int8_t i8[64];
    uint8_t u8[64];
} Register;

/* Kept apart and unchecked, since they only touch their own registers. */
#define MODEL static __attribute__((noinline, no_sanitize("address", "undefined")))

/* Sets each of the result's `count` elements, of one field, from the arguments a and b. */
#define EACH_ELEMENT(field, count, value)                                                          \
    Register a = { x }, b = { y }, r;                                                              \
    for (int i = 0; i < (count); i++)                                                              \
        r.field[i] = (value);                                                                      \
    return r.whole

MODEL __m512i model_quad_dots(__m512i x, __m512i y)
{
    EACH_ELEMENT(i32, 16,
                 a.u8[4 * i] * b.i8[4 * i] + a.u8[4 * i + 1] * b.i8[4 * i + 1] +
                     a.u8[4 * i + 2] * b.i8[4 * i + 2] + a.u8[4 * i + 3] * b.i8[4 * i + 3]);
}

MODEL __m512i _mm512_dpbusd_epi32(__m512i sum, __m512i x, __m512i y)
{
    return sum + model_quad_dots(x, y);
}

MODEL __m512i model_pair_dots(__m512i x, __m512i y)
{
    EACH_ELEMENT(
        i32, 16,
        (int32_t)((int64_t)a.i16[2 * i] * b.i16[2 * i] + a.i16[2 * i + 1] * b.i16[2 * i + 1]));
}

MODEL __m512i _mm512_dpwssd_epi32(__m512i sum, __m512i x, __m512i y)
{
    return sum + model_pair_dots(x, y);
}

MODEL __m512i _mm512_mul_epi32(__m512i x, __m512i y)
{
    EACH_ELEMENT(i64, 8, (int64_t)a.i32[2 * i] * b.i32[2 * i]);
}

MODEL __m512i _mm512_shuffle_epi8(__m512i x, __m512i y)
{
    EACH_ELEMENT(u8, 64, b.u8[i] & 0x80 ? 0 : a.u8[i / 16 * 16 + b.u8[i] % 16]);
}

MODEL __m512i _mm512_permutexvar_epi32(__m512i x, __m512i y)
{
    EACH_ELEMENT(i32, 16, b.i32[a.i32[i] & 15]);
}

MODEL __m512i _mm512_min_epu32(__m512i x, __m512i y)
{
    EACH_ELEMENT(i32, 16, (uint32_t)a.i32[i] < (uint32_t)b.i32[i] ? a.i32[i] : b.i32[i]);
}

MODEL __m512i _mm512_max_epi32(__m512i x, __m512i y)
{
    EACH_ELEMENT(i32, 16, a.i32[i] > b.i32[i] ? a.i32[i] : b.i32[i]);
}

MODEL int32_t _mm512_reduce_max_epi32(__m512i x)
{
    int32_t largest = INT32_MIN;
    for (int i = 0; i < 16; i++)
        largest = (int32_t)x[i] > largest ? (int32_t)x[i] : largest;
    return largest;
}

MODEL __m512i _mm512_cvtepi16_epi32(__m256i x)
{
    Register a = { .half = { x } }, r;
    for (int i = 0; i < 16; i++)
        r.i32[i] = a.i16[i];
    return r.whole;
}

MODEL __m512i _mm512_cvtepu8_epi32(__m128i x)
{
    Register a = { .quarter = { x } }, r;
    for (int i = 0; i < 16; i++)
        r.i32[i] = a.u8[i];
    return r.whole;
}

MODEL __m256i _mm512_cvtepi32_epi16(__m512i x)
{
    Register r;
    for (int i = 0; i < 16; i++)
        r.i16[i] = (int16_t)x[i];
    return r.half[0];
}

MODEL __m512i _mm512_broadcast_i32x4(__m128i x)
{
    return (Register){ .quarter = { x, x, x, x } }.whole;
}

/* The upper half is undefined, so it is poisoned here. */
MODEL __m512i _mm512_castsi256_si512(__m256i x)
{
    return (Register){ .half = { x, x ^ 0xa5a5a5a5u } }.whole;
}

static inline __m128i _mm_loadu_si128(const void *from)
{
    __m128i x;
    memcpy(&x, from, sizeof x);
    return x;
}

static inline __m256i _mm256_loadu_si256(const void *from)
{
    __m256i x;
    memcpy(&x, from, sizeof x);
    return x;
}

static inline void _mm256_storeu_si256(void *to, __m256i x)
{
    memcpy(to, &x, sizeof x);
}

#define _mm512_extracti64x4_epi64(x, i) ((Register){ x }.half[i])
#define _mm512_castsi512_si256(x)       _mm512_extracti64x4_epi64(x, 0)
#define _mm256_extracti128_si256(x, i)  ((Register){ .half = { x } }.quarter[i])
#define _mm256_castsi256_si128(x)       _mm256_extracti128_si256(x, 0)
#define _mm256_add_epi32(x, y)          ((x) + (y))
#define _mm256_add_epi64(x, y)          ((__m256i)((FourWide)(x) + (FourWide)(y)))
#define _mm_add_epi64(x, y)             ((__m128i)((TwoWide)(x) + (TwoWide)(y)))
#define _mm_add_epi32(x, y)             ((x) + (y))
#define _mm_shuffle_epi32(x, order)                                                                \
    ((__m128i){ (x)[(order) % 4], (x)[(order) / 4 % 4], (x)[(order) / 16 % 4], (x)[(order) / 64] })
#define _mm_cvtsi128_si64(x) ((int64_t)((TwoWide)(x))[0])
#define _mm_cvtsi128_si32(x) ((int32_t)(x)[0])

#endif
// NOLINTEND(bugprone-reserved-identifier)
