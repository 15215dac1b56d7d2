/* Sums and maxima over a warp or a block. Every thread takes part, and gets the result. */
#ifndef KERNELS_NVIDIA_DEVICE_REDUCE_H
#define KERNELS_NVIDIA_DEVICE_REDUCE_H

#include "kernels/nvidia/device/scalar.h"

typedef enum { SUM, LARGEST, LARGEST_WORD /* of numbers under 2^32 */ } Reduction;

DEVICE uint64_t over_warp(Reduction how, uint64_t x)
{
    UNROLLED
    for (int mask = WARP / 2; mask; mask /= 2) {
        uint64_t other = from_lane_xor((uint32_t)x, mask);
        if (how == LARGEST_WORD)
            x = (uint32_t)x;
        else
            other |= (uint64_t)from_lane_xor((uint32_t)(x >> 32), mask) << 32;
        x = how == SUM ? x + other : MAX(x, other);
    }
    return x;
}

/* Signed numbers in the order of unsigned ones, and back. */
DEVICE uint32_t lifted(int32_t x)
{
    return (uint32_t)x ^ 1u << 31;
}

DEVICE int32_t lowered(uint64_t lifted_x)
{
    return (int32_t)((uint32_t)lifted_x ^ 1u << 31);
}

/* Also a barrier. */
DEVICE uint64_t over_block(Reduction how, uint64_t x)
{
    SHARED uint64_t parts[MOST_WARPS];
    x = over_warp(how, x);
    block_barrier();
    if (warp_count() == 1)
        return x;
    if (lane_index() == 0)
        parts[warp_index()] = x;
    block_barrier();
    return over_warp(how, lane_index() < warp_count() ? parts[lane_index()] : 0);
}

/* As widest_bits, where each thread has the union of its own magnitudes. */
DEVICE int block_bits(uint64_t magnitudes)
{
    return (int)over_block(LARGEST_WORD, (uint64_t)bit_length(magnitudes));
}

DEVICE int shift_to_fit(int bits, int room)
{
    return MAX(bits - room, 0);
}

/* As Kernels.multiply, where the warp holds one block. Lanes past the row's end hold zeros. */
DEVICE Value multiply_in_warp(Value x, Value y)
{
    int x_shift =
        shift_to_fit((int)over_warp(LARGEST_WORD, (uint64_t)bit_length(magnitude(x))), 30);
    int y_shift =
        shift_to_fit((int)over_warp(LARGEST_WORD, (uint64_t)bit_length(magnitude(y))), 30);
    return rescale(narrowed_product(x, x_shift, y, y_shift),
                   VALUE_FRACTION_BITS - x_shift - y_shift, VALUE_LIMIT);
}

#endif
