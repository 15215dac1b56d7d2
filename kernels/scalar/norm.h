/* RMSNorm and LayerNorm.
 *
 * With a gain of one, the output's mean square is within 2^-21 of v / (v + epsilon), where v is
 * that of the input (less its rounded mean, for LayerNorm). Once narrowed, v + epsilon >= 2^42, so:
 *     narrowing moves the root of v by at most 1/2, and the ratio by under 0.33 * 2^-21;
 *     the total is within 2^-28 of itself, and the inverse root's square within 2^-28;
 *     rounding to Q22 moves a root mean square of at most 1 by 2^-23, and its square by 2^-22. */
#ifndef KERNELS_SCALAR_NORM_H
#define KERNELS_SCALAR_NORM_H

#include "kernels/scalar/elementwise.h"
#include "rt/fixed/precise.h"

/* Halves that sum apart, lifted above zero, so that no lane overflows. */
typedef struct {
    uint64_t high, low;
} LiftedSum;

static inline LiftedSum lifted_add(LiftedSum sum, Value x)
{
    uint64_t lifted = (uint64_t)(x + VALUE_LIMIT);
    return (LiftedSum){ sum.high + (lifted >> 32), sum.low + (lifted & UINT32_MAX) };
}

static inline Value lifted_mean(LiftedSum sum, size_t count)
{
    return (Value)divide_wide(((Uint128)sum.high << 32) + sum.low + count / 2, count) - VALUE_LIMIT;
}

static inline Value rounded_mean(const Value *x, size_t count)
{
    LiftedSum sum = { 0 };
    for (size_t i = 0; i < count; i++)
        sum = lifted_add(sum, x[i]);
    return lifted_mean(sum, count);
}

/* Brings the larger of the row and the root of epsilon to 30 bits. Each square and epsilon's share
 * are then at most 2^46, so the total is from 2^44 to 2^63, unless all is zero. */
static inline int norm_shift(const Norm *norm, int row_bits)
{
    int epsilon_bits = (bit_length(norm->epsilon_q56) + 1) / 2;
    return MAX(row_bits, epsilon_bits) - 30;
}

enum { SQUARE_SHIFT = 14 };

static inline int32_t norm_narrow(Value x, int shift)
{
    return (int32_t)round_shift((int64_t)((uint64_t)x << MAX(-shift, 0)), MAX(shift, 0));
}

static inline uint64_t norm_square(int32_t narrow)
{
    return (uint64_t)round_shift((int64_t)narrow * narrow, SQUARE_SHIFT);
}

/* From a narrowed value to the output. */
typedef struct {
    int32_t inverse;
    int unit_shift, gain_shift;
} NormScale;

static inline NormScale norm_scale(const Norm *norm, int shift, uint64_t squares)
{
    size_t width = norm->width;
    uint64_t epsilon =
        (uint64_t)rescale((int64_t)norm->epsilon_q56, 2 * shift + SQUARE_SHIFT, INT64_MAX);
    uint64_t total = MAX(squares + width * epsilon, 1);
    /* The quotient lies between 2^58 and 2^61, so the root has 30 or 31 bits. */
    int half = (60 - bit_length(width) + bit_length(total)) / 2;
    return (NormScale){
        .inverse = (int32_t)square_root(divide_wide((Uint128)width << 2 * half, total)),
        .unit_shift = half + SQUARE_SHIFT / 2 - NORM_FRACTION_BITS,
        .gain_shift = NORM_FRACTION_BITS + norm->gain_fraction_bits - VALUE_FRACTION_BITS,
    };
}

static inline Value norm_output(NormScale scale, int32_t narrow, int32_t gain)
{
    /* At most sqrt(width) <= 2^8, so 2^30 in Q22 but for rounding. */
    int32_t unit = (int32_t)round_shift((int64_t)narrow * scale.inverse, scale.unit_shift);
    return saturate(round_shift((int64_t)unit * gain, scale.gain_shift), VALUE_LIMIT);
}

static inline void scalar_norm(const Norm *norm, const Value *x, Value *out)
{
    size_t width = norm->width;
    Value mean = norm->centred ? rounded_mean(x, width) : 0;
    for (size_t i = 0; i < width; i++)
        out[i] = x[i] - mean;

    int shift = norm_shift(norm, widest_bits(out, width));
    uint64_t squares = 0;
    for (size_t i = 0; i < width; i++) {
        int32_t narrow = norm_narrow(out[i], shift);
        squares += norm_square(narrow);
        out[i] = narrow;
    }

    NormScale scale = norm_scale(norm, shift, squares);
    const int32_t *gain = norm->gain;
    for (size_t i = 0; i < width; i++)
        out[i] = norm_output(scale, (int32_t)out[i], gain[i]);
    if (norm->bias)
        scalar_add(out, norm->bias, width);
}

#endif
