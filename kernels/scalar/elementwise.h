/* Sums, products and activations of values, one by one. */
#ifndef KERNELS_SCALAR_ELEMENTWISE_H
#define KERNELS_SCALAR_ELEMENTWISE_H

#include "kernels/kernels.h"
#include "rt/fixed/activation.h"

static inline void scalar_add(Value *x, const Value *y, size_t count)
{
    for (size_t i = 0; i < count; i++)
        x[i] = saturate(x[i] + y[i], VALUE_LIMIT);
}

static inline Value activate_value(Activation activation, Value x)
{
    switch (activation) {
    case ACTIVATION_SILU:
        return silu_q28(x);
    case ACTIVATION_GELU:
        return gelu_q28(x);
    case ACTIVATION_GELU_ERF:
        return gelu_erf_q28(x);
    case ACTIVATION_CLAMPED_SWISH:
        return clamped_swish_q28(x);
    default:
        return swiglu_factor_q28(x);
    }
}

static inline void scalar_activate(Activation activation, Value *x, size_t count)
{
    for (size_t i = 0; i < count; i++)
        x[i] = activate_value(activation, x[i]);
}

static inline int64_t narrowed_product(Value x, int x_shift, Value y, int y_shift)
{
    return (int64_t)(int32_t)round_shift(x, x_shift) * (int32_t)round_shift(y, y_shift);
}

static inline void multiply_values(Value *x, const Value *y, size_t count)
{
    int x_shift = narrowing_shift(x, count, 30), y_shift = narrowing_shift(y, count, 30);
    int shift = VALUE_FRACTION_BITS - x_shift - y_shift;
    for (size_t i = 0; i < count; i++)
        x[i] = narrowed_product(x[i], x_shift, y[i], y_shift);
    /* Products are within 2^60, so a shift of 6 or more needs no limit. */
    for (size_t i = 0; shift >= 6 && i < count; i++)
        x[i] = round_shift(x[i], shift);
    for (size_t i = 0; shift < 6 && i < count; i++)
        x[i] = rescale(x[i], shift, VALUE_LIMIT);
}

static inline void scalar_multiply(Value *x, const Value *y, size_t count)
{
    for (size_t first = 0; first < count; first += BLOCK_COLUMNS)
        multiply_values(x + first, y + first, MIN(count - first, (size_t)BLOCK_COLUMNS));
}

#endif
