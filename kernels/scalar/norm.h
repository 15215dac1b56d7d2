/* RMSNorm and LayerNorm.
 *
 * With a gain of one, the output's mean square is within 2^-21 of v / (v + epsilon), where v is
 * that of the input (less its rounded mean, for LayerNorm). Once narrowed, v + epsilon >= 2^42, so:
 *     narrowing moves the root of v by at most 1/2, and the ratio by under 0.33 * 2^-21;
 *     the total is within 2^-28 of itself, and the inverse root's square within 2^-28;
 *     rounding to Q22 moves a root mean square of at most 1 by 2^-23, and its square by 2^-22. */
#ifndef KERNELS_SCALAR_NORM_H
#define KERNELS_SCALAR_NORM_H

#include "kernels/kernels.h"
#include "rt/fixed/precise.h"

static inline Value rounded_mean(const Value *x, size_t count)
{
    /* Halves that sum apart, lifted above zero, so that no lane overflows. */
    uint64_t high = 0, low = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t lifted = (uint64_t)(x[i] + VALUE_LIMIT);
        high += lifted >> 32;
        low += lifted & UINT32_MAX;
    }
    return (Value)divide_wide(((Uint128)high << 32) + low + count / 2, count) - VALUE_LIMIT;
}

static inline void scalar_norm(const Norm *norm, const Value *x, Value *out)
{
    size_t width = norm->width;
    Value mean = norm->centred ? rounded_mean(x, width) : 0;
    for (size_t i = 0; i < width; i++)
        out[i] = x[i] - mean;

    /* Bring the larger of the row and the root of epsilon to 30 bits. Each square and epsilon's
     * share are then at most 2^46, so the total is from 2^44 to 2^63, unless all is zero. */
    int row_bits = widest_bits(out, width), epsilon_bits = (bit_length(norm->epsilon_q56) + 1) / 2;
    int shift = MAX(row_bits, epsilon_bits) - 30;
    int left = MAX(-shift, 0), right = MAX(shift, 0);
    uint64_t total =
        width * (uint64_t)rescale((int64_t)norm->epsilon_q56, 2 * shift + 14, INT64_MAX);
    for (size_t i = 0; i < width; i++) {
        int32_t narrow = (int32_t)round_shift((int64_t)((uint64_t)out[i] << left), right);
        total += ((uint64_t)((int64_t)narrow * narrow) + (1 << 13)) >> 14;
        out[i] = narrow;
    }
    total = MAX(total, 1);

    /* The quotient lies between 2^58 and 2^61, so the root has 30 or 31 bits. */
    int half = (60 - bit_length(width) + bit_length(total)) / 2;
    int32_t inverse = (int32_t)square_root(divide_wide((Uint128)width << 2 * half, total));
    int unit_shift = half + 7 - NORM_FRACTION_BITS;
    int gain_shift = NORM_FRACTION_BITS + norm->gain_fraction_bits - VALUE_FRACTION_BITS;
    const int32_t *gain = norm->gain;
    for (size_t i = 0; i < width; i++) {
        /* At most sqrt(width) <= 2^8, so 2^30 in Q22 but for rounding. */
        int32_t unit = (int32_t)round_shift((int64_t)(int32_t)out[i] * inverse, unit_shift);
        out[i] = saturate(round_shift((int64_t)unit * gain[i], gain_shift), VALUE_LIMIT);
    }
    for (size_t i = 0; norm->bias && i < width; i++)
        out[i] = saturate(out[i] + norm->bias[i], VALUE_LIMIT);
}

#endif
