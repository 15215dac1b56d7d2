/* A strip of a matrix times every token of an operand: exact sums, rounded once. */
#ifndef KERNELS_SCALAR_PRODUCT_H
#define KERNELS_SCALAR_PRODUCT_H

#include "kernels/kernels.h"

/* Under 2^54: see kernels/matrix.h. */
static inline int64_t group_dot(const RowGroup *row, const OperandGroup *x, size_t blocks)
{
    int64_t total = 0;
    for (size_t block = 0; block < blocks; block++) {
        int32_t dot = 0;
        for (size_t i = block * BLOCK_COLUMNS; i < (block + 1) * BLOCK_COLUMNS; i++)
            dot += row->weight[i] * x->code[i];
        total += (int64_t)dot * row->scale[block];
        for (size_t half = 2 * block; half < 2 * block + 2; half++) {
            if (row->min[half])
                total += (int64_t)half_sum(x, half) * row->min[half];
        }
    }
    return total * (1 << x->shift);
}

/* Turns one token's exact sums into values. */
static inline void round_strip(const Matrix *matrix, size_t strip, int lowest_step,
                               StripValues *sums)
{
    const int32_t *row_shifts = matrix->row_shifts + strip * STRIP_ROWS;
    for (size_t i = 0; i < STRIP_ROWS; i++)
        sums->row[i] = rescale(sums->row[i], row_shifts[i] - lowest_step, VALUE_LIMIT);
}

static inline void scalar_product(const Matrix *matrix, size_t strip, const Operand *operand,
                                  StripValues *out)
{
    memset(out, 0, operand->tokens * sizeof *out);
    for (size_t plane = 0; plane < matrix->planes; plane++) {
        for (size_t group = 0; group < column_groups(matrix->columns); group++) {
            size_t blocks = blocks_in_group(matrix->columns, group);
            const OperandGroup *x = &operand->groups[operand_index(operand, group, 0)];
            for (size_t i = 0; i < STRIP_ROWS; i++) {
                RowGroup row;
                matrix_read_group(matrix, strip * STRIP_ROWS + i, plane, group, &row);
                for (size_t token = 0; token < operand->tokens; token++)
                    out[token].row[i] += group_dot(&row, &x[token], blocks);
            }
        }
    }
    for (size_t token = 0; token < operand->tokens; token++)
        round_strip(matrix, strip, operand->lowest_steps[token], &out[token]);
}

#endif
