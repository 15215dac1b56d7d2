/* Values to the 16-bit operand of a product. */
#ifndef KERNELS_SCALAR_QUANTIZE_H
#define KERNELS_SCALAR_QUANTIZE_H

#include "kernels/kernels.h"

/* The least step at which every size is at most `limit` and their sum at most `sum_limit`. */
static inline int bounded_step(uint64_t largest, uint64_t sum, uint64_t limit, uint64_t sum_limit)
{
    int for_largest = least_step(largest, limit), for_sum = least_step(sum, sum_limit);
    return MAX(for_largest, for_sum);
}

/* Bound: 256 magnitudes of at most 2^54. */
static inline int group_step(const Value *x, size_t count)
{
    int64_t largest = 0, sum = 0;
    for (size_t i = 0; i < count; i++) {
        int64_t size = x[i] < 0 ? -x[i] : x[i];
        largest = MAX(largest, size);
        sum += size;
    }
    return bounded_step((uint64_t)largest, (uint64_t)sum, OPERAND_LIMIT, OPERAND_SUM_LIMIT);
}

/* Rounds values that the step, at most 48, keeps within int16. The bits that an arithmetic shift
 * would fill in are then cut off, and AVX2 has only the logical one. */
static inline void round_to_codes(const Value *x, size_t count, int step, int16_t *codes)
{
    uint64_t half = UINT64_C(1) << step >> 1;
    for (size_t i = 0; i < count; i++)
        codes[i] = (int16_t)(((uint64_t)x[i] + half) >> step);
    for (size_t i = count; i % BLOCK_COLUMNS; i++)
        codes[i] = 0;
}

static inline void scalar_quantize(const Value *x, const Operand *operand, size_t token)
{
    size_t columns = operand->columns, groups = column_groups(columns);
    int top = OPERAND_STEP_RANGE;
    for (size_t g = 0; g < groups; g++) {
        size_t first = g * GROUP_COLUMNS;
        int step = group_step(x + first, MIN(columns - first, (size_t)GROUP_COLUMNS));
        operand->groups[operand_index(operand, g, token)].shift = step;
        top = MAX(top, step);
    }
    int lowest = top - OPERAND_STEP_RANGE;
    operand->lowest_steps[token] = lowest;
    for (size_t g = 0; g < groups; g++) {
        size_t first = g * GROUP_COLUMNS;
        OperandGroup *group = &operand->groups[operand_index(operand, g, token)];
        group->shift = MAX(group->shift - lowest, 0);
        round_to_codes(x + first, MIN(columns - first, (size_t)GROUP_COLUMNS),
                       lowest + group->shift, group->code);
    }
}

#endif
