/* Codes times the operand's two byte planes, by vpmaddubsw at either width. Include a lanes.h that
 * has byte_pair_dot first.
 *
 * A lane has two int16 sums per plane, each over half of a span's columns. One instruction adds two
 * products, at most 2 * 63 * 128, so it never saturates, and a span is as long as keeps the total
 * within int16. Codes with a zero point start from zero * (the plane's sum) and subtract: the
 * negated total reaches -32,768, where the total itself would reach 32,768. */
#ifndef KERNELS_AVX2_BYTE_DOT_H
#define KERNELS_AVX2_BYTE_DOT_H

#include <immintrin.h>

#include "kernels/vector/lanes.h"

enum { BYTE_DOT_MAX_BITS = 6 };

typedef struct {
    Words low, high;
} ByteDot;

/* Bound: span / 2 * (the largest |code - zero|) * 128 <= 32,768. Six-bit codes have
 * sub-scales for 16 columns. */
SPECIALIZED size_t byte_dot_span(Layout layout)
{
    return layout.sub_columns == 16 || (layout.bits == 5 && !layout.zero) ? 16 : 32;
}

SPECIALIZED ByteDot byte_dot_start(Layout layout, const OperandBytes *x, size_t span)
{
    const int32_t *sums = byte_dot_span(layout) == 16 ? x->half_sums[span] : x->block_sums[span];
    if (!layout.zero)
        return (ByteDot){ { 0 }, { 0 } };
    int shift = level_bits(layout) - 1;
    return (ByteDot){ (Words)load_splat(&sums[0]) << shift, (Words)load_splat(&sums[1]) << shift };
}

SPECIALIZED Words add_plane(Layout layout, Words sum, Lanes codes, Lanes plane)
{
    Words dot = byte_pair_dot(codes, plane);
    sum = layout.zero ? sum - dot : sum + dot;
    /* This fixes the order. Left free, GCC does all the multiplies first and spills them. */
    __asm__ volatile("" : "+v"(sum));
    return sum;
}

SPECIALIZED void byte_dot_add(Layout layout, ByteDot *dot, Lanes codes, Lanes low, Lanes high)
{
    dot->low = add_plane(layout, dot->low, codes, low);
    dot->high = add_plane(layout, dot->high, codes, high);
}

/* sum + dot * (the low byte of each lane of sub_scales, if the layout has them). */
SPECIALIZED Lanes byte_dot_finish(Layout layout, Lanes sum, ByteDot dot, Lanes sub_scales)
{
    Lanes high_factor = splat(layout.zero ? 0xff00ff00 : 0x01000100); /* -256 or 256, twice */
    if (layout.sub_columns)
        high_factor = pick_bytes(sub_scales, byte_pattern(NO_BYTE, 0, NO_BYTE, 0));
    Lanes total = pair_dot((Lanes)dot.low, (Lanes)((SignedWords)high_factor >> 8)) +
                  pair_dot((Lanes)dot.high, high_factor);
    return layout.sub_columns && layout.zero ? sum - total : sum + total;
}

/* Each entry is the two int16 sums that a dot with codes of 1 would leave in a lane. */
static inline void byte_dot_prepare(const OperandGroup *group, size_t blocks, OperandBytes *x)
{
    (void)group;
    for (size_t plane = 0; plane < 2; plane++) {
        for (size_t block = 0; block < blocks; block++) {
            __m256i bytes = _mm256_loadu_si256(
                (const void *)((plane ? x->high : x->low) + block * BLOCK_COLUMNS));
            __m256i sums = _mm256_maddubs_epi16(_mm256_set1_epi8(1), bytes);
            sums = _mm256_add_epi16(sums, _mm256_shuffle_epi32(sums, 0x4e));
            sums = _mm256_add_epi16(sums, _mm256_shuffle_epi32(sums, 0xb1));
            __m128i first = _mm256_castsi256_si128(sums),
                    second = _mm256_extracti128_si256(sums, 1);
            x->half_sums[2 * block][plane] = _mm_cvtsi128_si32(first);
            x->half_sums[2 * block + 1][plane] = _mm_cvtsi128_si32(second);
            x->block_sums[block][plane] = _mm_cvtsi128_si32(_mm_add_epi16(first, second));
        }
    }
}

#endif
