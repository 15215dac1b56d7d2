/* Codes times the operand's two byte planes, by vpdpbusd or sdot. Sums are modulo 2^32.
 * Include a lanes.h that has add_quad_dot first. */
#ifndef KERNELS_VECTOR_QUAD_BYTE_DOT_H
#define KERNELS_VECTOR_QUAD_BYTE_DOT_H

#include "kernels/vector/lanes.h"

enum { BYTE_DOT_MAX_BITS = 8 };

/* 7 where add_quad_dot reads the codes as signed. Wider ones then lose their zero point first. */
#ifndef QUAD_DOT_CODE_BITS
#define QUAD_DOT_CODE_BITS 8
#endif

typedef struct {
    Lanes low, high;
} ByteDot;

SPECIALIZED size_t byte_dot_span(Layout layout)
{
    return layout.sub_columns ? layout.sub_columns : BLOCK_COLUMNS;
}

SPECIALIZED ByteDot byte_dot_start(Layout layout, const OperandBytes *x, size_t span)
{
    const int32_t *sum = byte_dot_span(layout) == 16 ? x->half_sums[span] : x->block_sums[span];
    uint32_t zero = level_bits(layout) > QUAD_DOT_CODE_BITS ? 0 : layout.zero;
    return (ByteDot){ load_splat(sum) * zero, { 0 } };
}

SPECIALIZED void byte_dot_add(Layout layout, ByteDot *dot, Lanes codes, Lanes low, Lanes high)
{
    if (level_bits(layout) > QUAD_DOT_CODE_BITS)
        codes ^= 0x80808080u;
    dot->low = add_quad_dot(dot->low, codes, low);
    dot->high = add_quad_dot(dot->high, codes, high);
}

/* sum + dot * (the low byte of each lane of sub_scales, if the layout has them). */
SPECIALIZED Lanes byte_dot_finish(Layout layout, Lanes sum, ByteDot dot, Lanes sub_scales)
{
    Lanes total = (dot.high << 8) + dot.low;
    if (layout.sub_columns)
        total *= signed_low_byte(sub_scales);
    return sum + total;
}

/* Each entry's first number is the negated sum of the span's codes. */
static inline void byte_dot_prepare(const OperandGroup *group, size_t blocks, OperandBytes *x)
{
    for (size_t block = 0; block < blocks; block++) {
        int32_t first_half = half_sum(group, 2 * block);
        x->half_sums[2 * block][0] = -first_half;
        x->half_sums[2 * block + 1][0] = first_half - group->sum[block];
        x->block_sums[block][0] = -group->sum[block];
    }
}

#endif
