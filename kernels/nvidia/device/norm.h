/* A norm in two steps: a block measures the row, and then any thread can norm any value of it. */
#ifndef KERNELS_NVIDIA_DEVICE_NORM_H
#define KERNELS_NVIDIA_DEVICE_NORM_H

#include "kernels/nvidia/device/reduce.h"

typedef struct {
    GpuNorm norm;
    GLOBAL const Value *x;
    Value mean;
    int shift;
    NormScale scale;
} NormedRow;

DEVICE Value block_mean(GLOBAL const Value *x, uint32_t width)
{
    LiftedSum sum = { 0, 0 };
    for (uint32_t i = thread_index(); i < width; i += thread_count())
        sum = lifted_add(sum, x[i]);
    return lifted_mean((LiftedSum){ over_block(SUM, sum.high), over_block(SUM, sum.low) }, width);
}

/* The division and the root are long, so other warps leave the first all of its turns. */
DEVICE NormScale shared_norm_scale(const Norm *norm, int shift, uint64_t squares)
{
    SHARED int32_t fields[3];
    if (thread_index() == 0) {
        NormScale scale = norm_scale(norm, shift, squares);
        fields[0] = scale.inverse;
        fields[1] = scale.unit_shift;
        fields[2] = scale.gain_shift;
    }
    block_barrier();
    return (NormScale){ fields[0], fields[1], fields[2] };
}

DEVICE NormedRow measure_row(GpuNorm norm, GLOBAL const Value *x, uint32_t width)
{
    NormedRow row = { norm, x, 0, 0, { 0, 0, 0 } };
    if (!norm.gain)
        return row;
    if (norm.centred)
        row.mean = block_mean(x, width);
    uint64_t magnitudes = 0, squares = 0;
    for (uint32_t i = thread_index(); i < width; i += thread_count())
        magnitudes |= magnitude(x[i] - row.mean);
    Norm plain = { width, false, norm.epsilon_q56, NULL, norm.gain_fraction_bits, NULL };
    row.shift = norm_shift(&plain, block_bits(magnitudes));
    for (uint32_t i = thread_index(); i < width; i += thread_count())
        squares += norm_square(norm_narrow(x[i] - row.mean, row.shift));
    row.scale = shared_norm_scale(&plain, row.shift, over_block(SUM, squares));
    return row;
}

DEVICE Value normed_value(const NormedRow *row, uint32_t i)
{
    Value x = row->x[i];
    if (!row->norm.gain)
        return x;
    x = norm_output(row->scale, norm_narrow(x - row->mean, row->shift),
                    AT(const int32_t, row->norm.gain)[i]);
    return row->norm.bias ? saturate(x + AT(const Value, row->norm.bias)[i], VALUE_LIMIT) : x;
}

#endif
