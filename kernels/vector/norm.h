/* kernels/scalar/norm.h, for widths of whole vectors and gains that cannot reach the limit. */
#ifndef KERNELS_VECTOR_NORM_H
#define KERNELS_VECTOR_NORM_H

#include "kernels/scalar/norm.h"
#include "kernels/vector/lanes.h"

/* A unit times a gain is under 2^61, and these leave it under 2^54. */
enum { UNSATURATED_GAIN_FRACTION_BITS = 7 + VALUE_FRACTION_BITS - NORM_FRACTION_BITS };

SPECIALIZED Lanes load_into_even(const int32_t *from)
{
    UnsignedWide wide;
    UNROLLED
    for (size_t i = 0; i < WIDE_LANES; i++)
        wide[i] = (uint32_t)from[i];
    return (Lanes)wide;
}

static inline void vector_norm(const Norm *norm, const Value *x, Value *out)
{
    size_t width = norm->width;
    if (width % WIDE_LANES || norm->gain_fraction_bits < UNSATURATED_GAIN_FRACTION_BITS) {
        scalar_norm(norm, x, out);
        return;
    }
    Value mean = norm->centred ? rounded_mean(x, width) : 0;
    UnsignedWide all = { 0 }, squares = { 0 };
    for (size_t i = 0; i < width; i += WIDE_LANES)
        all |= magnitudes((Wide)load(x + i) - mean);

    int shift = norm_shift(norm, widest_lane(all));
    int left = MAX(-shift, 0), right = MAX(shift, 0);
    for (size_t i = 0; i < width; i += WIDE_LANES) {
        Lanes narrow =
            narrow_lanes((Wide)((UnsignedWide)((Wide)load(x + i) - mean) << left), right);
        squares += (UnsignedWide)narrow_lanes(multiply_even(narrow, narrow), SQUARE_SHIFT);
        store(out + i, narrow);
    }

    NormScale scale = norm_scale(norm, shift, sum_of_wide_lanes(squares));
    const int32_t *gain = norm->gain;
    for (size_t i = 0; i < width; i += WIDE_LANES) {
        Wide product = multiply_even(load(out + i), splat((uint32_t)scale.inverse));
        product = multiply_even((Lanes)round_shift_lanes(product, scale.unit_shift),
                                load_into_even(gain + i));
        store(out + i, (Lanes)round_shift_lanes(product, scale.gain_shift));
    }
    if (norm->bias)
        scalar_add(out, norm->bias, width);
}

#endif
