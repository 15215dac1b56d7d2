/* Codes times the operand's two byte planes, by sdot. Sums are modulo 2^32. */
#ifndef KERNELS_NEON_BYTE_DOT_H
#define KERNELS_NEON_BYTE_DOT_H

#include "kernels/neon/lanes.h"

enum { BYTE_DOT_MAX_BITS = 8 };

typedef struct {
    int32x4_t low, high;
} ByteDot;

/* code - zero, a signed byte in every layout. */
SPECIALIZED int8x16_t centred_codes(Layout layout, Lanes codes)
{
    return (int8x16_t)((uint8x16_t)codes - layout.zero);
}

SPECIALIZED size_t byte_dot_span(Layout layout)
{
    return layout.sub_columns ? layout.sub_columns : BLOCK_COLUMNS;
}

SPECIALIZED ByteDot byte_dot_start(Layout layout, const OperandBytes *x, size_t span)
{
    (void)layout, (void)x, (void)span;
    return (ByteDot){ { 0 }, { 0 } };
}

SPECIALIZED void byte_dot_add(Layout layout, ByteDot *dot, Lanes codes, Lanes low, Lanes high)
{
    dot->low = vdotq_s32(dot->low, centred_codes(layout, codes), (int8x16_t)low);
    dot->high = vdotq_s32(dot->high, centred_codes(layout, codes), (int8x16_t)high);
}

SPECIALIZED Lanes byte_dot_finish(Layout layout, Lanes sum, ByteDot dot, Lanes sub_scales)
{
    Lanes total = ((Lanes)dot.high << 8) + (Lanes)dot.low;
    if (layout.sub_columns)
        total *= shift_signed(sub_scales << 24, 24);
    return sum + total;
}

static inline void byte_dot_prepare(const OperandGroup *group, size_t blocks, OperandBytes *x)
{
    (void)group, (void)blocks, (void)x;
}

#endif
