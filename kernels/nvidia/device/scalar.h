/* The CPU's own scalar arithmetic, compiled for the GPU. Two things are done another way there:
 * tables would need relocations, and the GPU divides in floating point. */
#ifndef KERNELS_NVIDIA_DEVICE_SCALAR_H
#define KERNELS_NVIDIA_DEVICE_SCALAR_H

#include "kernels/nvidia/device/warp.h"

#pragma clang attribute push(__attribute__((always_inline)), apply_to = function)

#include "rt/fixed/round.h"

/* In assembly, or the compiler would make a table of a tree of these. */
static inline int32_t choose(uint32_t bit, int32_t if_clear, int32_t if_set)
{
    int32_t chosen;
    __asm__("{ .reg .pred set; setp.ne.u32 set, %1, 0; selp.b32 %0, %3, %2, set; }"
            : "=r"(chosen)
            : "r"(bit), "r"(if_clear), "r"(if_set));
    return chosen;
}

static inline int32_t of_four(const int32_t *choices, uint32_t index)
{
    return choose(index & 2, choose(index & 1, choices[0], choices[1]),
                  choose(index & 1, choices[2], choices[3]));
}

#define OF_PIECE(coefficients, piece)                                                              \
    choose((piece)&4, of_four(coefficients, piece), of_four((coefficients) + 4, piece))

/* As rt/fixed/precise.h says, a bit at a time. The quotient fills `low` as the dividend leaves it.
 */
static inline uint64_t divide_wide(Uint128 dividend, uint64_t divisor)
{
    uint64_t rest = (uint64_t)(dividend >> 64), low = (uint64_t)dividend;
#pragma unroll 4
    for (int i = 0; i < 64; i++) {
        bool carried = rest >> 63;
        rest = rest << 1 | low >> 63;
        bool fits = carried || rest >= divisor;
        rest -= fits ? divisor : 0;
        low = low << 1 | fits;
    }
    return low;
}

#include "kernels/nvidia/stored.h"
#include "kernels/scalar/attention.h"
#include "kernels/scalar/head.h"
#include "kernels/scalar/norm.h"
#include "rt/fixed/logistic.h"

#pragma clang attribute pop

_Static_assert((int)WARP == (int)WARP_LANES, "the host sizes blocks in warps");

DEVICE GLOBAL Value *row_at(GpuRows rows, uint32_t row)
{
    return AT(Value, rows.values) + row * rows.stride;
}

DEVICE uint32_t chosen_row(GpuAddress chosen, uint32_t index)
{
    return chosen ? AT(const uint32_t, chosen)[index] : index;
}

/* Of a number within +-TWO_BYTE_LIMIT: byte 0 is its signed low byte, and byte 1 its high one. */
DEVICE uint32_t two_bytes(int32_t x)
{
    return (uint32_t)(x + 0x80) ^ 0x80;
}

/* As dot_pair takes them. */
DEVICE uint32_t split_pair(int32_t first, int32_t second)
{
    return pick_bytes(two_bytes(first), two_bytes(second), 0x5140);
}

/* Modulo 2^32: the whole fits where a plane's part need not. */
DEVICE int32_t join_planes(int32_t low, int32_t high)
{
    return (int32_t)((uint32_t)low + ((uint32_t)high << 8));
}

#endif
