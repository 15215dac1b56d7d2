/* rt/fixed/activation.h on two vectors of values, which take the even and the odd lanes. */
#ifndef KERNELS_VECTOR_ACTIVATE_H
#define KERNELS_VECTOR_ACTIVATE_H

#include "kernels/scalar/elementwise.h"
#include "kernels/vector/exp2.h"

/* Both hold numbers from 0 to INT32_MAX. */
SPECIALIZED Lanes interleave(Wide even, Wide odd)
{
    return (Lanes)((UnsignedWide)even | (UnsignedWide)odd << 32);
}

/* The even lanes' a * b / 2^shift, for factors that are not negative. */
SPECIALIZED Wide scaled_even(Lanes a, Lanes b, int shift)
{
    return (Wide)(((UnsignedWide)multiply_even(a, b) + (UINT64_C(1) << (shift - 1))) >> shift);
}

SPECIALIZED Lanes scaled_product(Lanes a, Lanes b, int shift)
{
    return interleave(scaled_even(a, b, shift), scaled_even(odd_lanes(a), odd_lanes(b), shift));
}

SPECIALIZED Wide capped_sizes(Wide x, int64_t cap_q26)
{
    Wide negative = x < 0;
    Wide size = (Wide)((UnsignedWide)((x ^ negative) - negative + 2) >> 2);
    Wide over = size > cap_q26;
    return (size & ~over) | (over & cap_q26);
}

SPECIALIZED void activate_lanes(Activation activation, Value *x)
{
    Wide even = (Wide)load(x), odd = (Wide)load(x + WIDE_LANES);
    int64_t cap = activation == ACTIVATION_SILU ? SILU_CAP_Q26 : GELU_CAP_Q26;
    Lanes size = interleave(capped_sizes(even, cap), capped_sizes(odd, cap)), t_q19;
    if (activation == ACTIVATION_SILU) {
        t_q19 = scaled_product(size, splat(LOG2E_Q30), 37);
    } else {
        Lanes cubic = scaled_product(scaled_product(size, size, 28), splat(GELU_CUBIC_Q26), 24);
        t_q19 = scaled_product(size, cubic + GELU_LINEAR_Q26, 33);
    }
    Lanes power = exp2_neg_lanes(t_q19);
    Lanes index = min_unsigned((power + (1 << 10)) >> 11, splat((1 << CUBIC_INPUT_BITS) - 1));
    Lanes tail = scaled_product(power, cubic_lanes(&reciprocal_cubic, index), 30);
    store(x, (Lanes)((even & ~(even < 0)) - scaled_even(size, tail, 28)));
    store(x + WIDE_LANES,
          (Lanes)((odd & ~(odd < 0)) - scaled_even(odd_lanes(size), odd_lanes(tail), 28)));
}

static inline void vector_activate(Activation activation, Value *x, size_t count)
{
    size_t whole = count / LANES * LANES;
    for (size_t i = 0; activation == ACTIVATION_SILU && i < whole; i += LANES)
        activate_lanes(ACTIVATION_SILU, x + i);
    for (size_t i = 0; activation == ACTIVATION_GELU && i < whole; i += LANES)
        activate_lanes(ACTIVATION_GELU, x + i);
    scalar_activate(activation, x + whole, count - whole);
}

#endif
