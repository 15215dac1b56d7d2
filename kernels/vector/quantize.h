/* The scalar quantization, and then what the vector products derive from its codes. */
#ifndef KERNELS_VECTOR_QUANTIZE_H
#define KERNELS_VECTOR_QUANTIZE_H

#include "kernels/scalar/quantize.h"
#include "kernels/vector/lanes.h"

static inline void derive_sums(OperandGroup *group, size_t blocks)
{
    uint32_t cross_total = 0;
    group->has_high_sums = group->has_high_fronts = false;
    for (size_t block = 0; block < blocks; block++) {
        Lanes sum = { 0 }, cross = { 0 };
        for (size_t i = 0; i < BLOCK_COLUMNS; i += 2 * (size_t)LANES) {
            Lanes codes = load(&group->code[block * BLOCK_COLUMNS + i]);
            sum = add_pair_dot(sum, codes, splat(0x00010001));
            cross = add_pair_dot(cross, codes, odd_lanes(codes));
        }
        uint32_t total = sum_of_lanes(sum);
        group->sum[block] = (int32_t)total;
        group->sum_low[block] = (int16_t)total;
        group->sum_high[block] = high_part((int32_t)total);
        group->has_high_sums |= group->sum_high[block] != 0;
        int32_t front = half_sum(group, 2 * block);
        group->front_low[block] = (int16_t)front;
        group->has_high_fronts |= high_part(front) != 0;
        if (CROSS_PRODUCTS) {
            group->cross[block] = (int32_t)-sum_of_lanes(cross);
            cross_total += (uint32_t)group->cross[block];
        }
    }
    group->cross_total = (int32_t)cross_total;
}

static inline void split_into_bytes(const int16_t *restrict codes, size_t count,
                                    OperandBytes *restrict bytes)
{
    for (size_t i = 0; i < count; i++) {
        bytes->low[i] = (int8_t)codes[i];
        bytes->high[i] = (int8_t)((int16_t)(codes[i] + 128) >> 8);
    }
}

static inline void vector_quantize(const Value *x, const Operand *operand, size_t token)
{
    scalar_quantize(x, operand, token);
    for (size_t g = 0; g < column_groups(operand->columns); g++) {
        size_t index = operand_index(operand, g, token);
        size_t blocks = blocks_in_group(operand->columns, g);
        OperandGroup *group = &operand->groups[index];
        derive_sums(group, blocks);
        if (operand->tokens <= FEW_TOKENS) {
            split_into_bytes(group->code, blocks * BLOCK_COLUMNS, &operand->bytes[index]);
            byte_dot_prepare(group, blocks, &operand->bytes[index]);
        }
    }
}

/* The byte planes of a token that vector_quantize has made, for a set that wants them in batches.
 */
static inline void split_token(const Operand *operand, size_t token)
{
    for (size_t g = 0; g < column_groups(operand->columns); g++) {
        size_t index = operand_index(operand, g, token);
        split_into_bytes(operand->groups[index].code,
                         blocks_in_group(operand->columns, g) * BLOCK_COLUMNS,
                         &operand->bytes[index]);
    }
}

#endif
