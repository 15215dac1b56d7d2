/* The product of two rows of values, as kernels/scalar/elementwise.h defines it. */
#ifndef KERNELS_VECTOR_MULTIPLY_H
#define KERNELS_VECTOR_MULTIPLY_H

#include "kernels/scalar/elementwise.h"
#include "kernels/vector/lanes.h"

SPECIALIZED int block_narrowing_shift(const Value *x)
{
    UnsignedWide all = { 0 };
    UNROLLED
    for (size_t i = 0; i < BLOCK_COLUMNS; i += WIDE_LANES)
        all |= magnitudes((Wide)load(x + i));
    int widest = widest_lane(all);
    return MAX(widest - 30, 0);
}

static inline void vector_multiply(Value *x, const Value *y, size_t count)
{
    for (; count >= BLOCK_COLUMNS; count -= BLOCK_COLUMNS, x += BLOCK_COLUMNS, y += BLOCK_COLUMNS) {
        int x_shift = block_narrowing_shift(x), y_shift = block_narrowing_shift(y);
        int shift = VALUE_FRACTION_BITS - x_shift - y_shift;
        if (shift < 6) {
            scalar_multiply(x, y, BLOCK_COLUMNS);
            continue;
        }
        UNROLLED
        for (size_t i = 0; i < BLOCK_COLUMNS; i += WIDE_LANES) {
            Wide product = multiply_even(narrow_lanes((Wide)load(x + i), x_shift),
                                         narrow_lanes((Wide)load(y + i), y_shift));
            store(x + i, (Lanes)round_shift_lanes(product, shift));
        }
    }
    scalar_multiply(x, y, count);
}

#endif
