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

SPECIALIZED Wide at_most(Wide x, int64_t limit)
{
    Wide over = x > limit;
    return (x & ~over) | (over & limit);
}

SPECIALIZED Wide capped_sizes(const Value *x, int64_t cap_q26)
{
    return at_most((Wide)((magnitudes((Wide)load(x)) + 2) >> 2), cap_q26);
}

SPECIALIZED Lanes exponent_q19(Activation activation, Lanes size)
{
    if (activation == ACTIVATION_SILU)
        return scaled_product(size, splat(LOG2E_Q30), 37);
    if (activation == ACTIVATION_CLAMPED_SWISH)
        return scaled_product(size, splat(SWISH_RATE_Q29), 36);
    Lanes cubic = scaled_product(scaled_product(size, size, 28), splat(GELU_CUBIC_Q26), 24);
    return scaled_product(size, cubic + GELU_LINEAR_Q26, 33);
}

SPECIALIZED void take_off_tail(Value *x, Lanes size, Lanes tail)
{
    Wide before = (Wide)load(x);
    store(x, (Lanes)((before & ~(before < 0)) - scaled_even(size, tail, 28)));
}

/* Each stage is a loop of its own: one long chain of dependent steps would leave the units idle. */
SPECIALIZED void activate_block(Activation activation, Value *x)
{
    enum { VECTORS = BLOCK_COLUMNS / LANES };
    int64_t cap = activation == ACTIVATION_GELU ? GELU_CAP_Q26 : SILU_CAP_Q26;
    Lanes size[VECTORS], power[VECTORS], inverse[VECTORS];
    for (size_t i = 0; activation == ACTIVATION_CLAMPED_SWISH && i < BLOCK_COLUMNS; i += WIDE_LANES)
        store(x + i, (Lanes)at_most((Wide)load(x + i), SWIGLU_LIMIT_Q28));
    UNROLLED
    for (size_t v = 0; v < VECTORS; v++) {
        const Value *even = x + v * LANES;
        size[v] = interleave(capped_sizes(even, cap), capped_sizes(even + WIDE_LANES, cap));
        power[v] = exponent_q19(activation, size[v]);
    }
    UNROLLED
    for (size_t v = 0; v < VECTORS; v++)
        power[v] = exp2_neg_lanes(power[v]);
    UNROLLED
    for (size_t v = 0; v < VECTORS; v++) {
        Lanes index = (power[v] + (1 << 10)) >> 11, last = splat((1 << CUBIC_INPUT_BITS) - 1);
        inverse[v] = cubic_lanes(&reciprocal_cubic, min_unsigned(index, last));
    }
    UNROLLED
    for (size_t v = 0; v < VECTORS; v++) {
        take_off_tail(x + v * LANES, size[v], (Lanes)scaled_even(power[v], inverse[v], 30));
        take_off_tail(x + v * LANES + WIDE_LANES, odd_lanes(size[v]),
                      (Lanes)scaled_even(odd_lanes(power[v]), odd_lanes(inverse[v]), 30));
    }
}

SPECIALIZED Wide swiglu_factors(Wide x)
{
    return (1 << VALUE_FRACTION_BITS) - at_most(-at_most(x, SWIGLU_LIMIT_Q28), SWIGLU_LIMIT_Q28);
}

SPECIALIZED void gelu_erf_block(Value *x)
{
    enum { VECTORS = BLOCK_COLUMNS / LANES };
    Lanes size[VECTORS], tail[VECTORS];
    UNROLLED
    for (size_t v = 0; v < VECTORS; v++) {
        const Value *even = x + v * LANES;
        size[v] = interleave(capped_sizes(even, GELU_CAP_Q26),
                             capped_sizes(even + WIDE_LANES, GELU_CAP_Q26));
        Lanes index =
            min_unsigned((3 * size[v] + (1 << 10)) >> 11, splat((1 << CUBIC_INPUT_BITS) - 1));
        tail[v] = scaled_product(scaled_product(size[v], size[v], 28), splat(LOG2E_Q30), 36) +
                  ((cubic_lanes(&gauss_cubic, index) + (1 << 7)) >> 8);
    }
    UNROLLED
    for (size_t v = 0; v < VECTORS; v++)
        tail[v] = exp2_neg_lanes(tail[v]);
    UNROLLED
    for (size_t v = 0; v < VECTORS; v++) {
        take_off_tail(x + v * LANES, size[v], tail[v]);
        take_off_tail(x + v * LANES + WIDE_LANES, odd_lanes(size[v]), odd_lanes(tail[v]));
    }
}

static inline void vector_activate(Activation activation, Value *x, size_t count)
{
    size_t whole = count / BLOCK_COLUMNS * BLOCK_COLUMNS;
    for (size_t i = 0; activation == ACTIVATION_SILU && i < whole; i += BLOCK_COLUMNS)
        activate_block(ACTIVATION_SILU, x + i);
    for (size_t i = 0; activation == ACTIVATION_GELU && i < whole; i += BLOCK_COLUMNS)
        activate_block(ACTIVATION_GELU, x + i);
    for (size_t i = 0; activation == ACTIVATION_CLAMPED_SWISH && i < whole; i += BLOCK_COLUMNS)
        activate_block(ACTIVATION_CLAMPED_SWISH, x + i);
    for (size_t i = 0; activation == ACTIVATION_SWIGLU_FACTOR && i < whole; i += WIDE_LANES)
        store(x + i, (Lanes)swiglu_factors((Wide)load(x + i)));
    for (size_t i = 0; activation == ACTIVATION_GELU_ERF && i < whole; i += BLOCK_COLUMNS)
        gelu_erf_block(x + i);
    scalar_activate(activation, x + whole, count - whole);
}

#endif
