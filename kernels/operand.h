/* Tokens' activations as the 16-bit operand of a product. */
#ifndef KERNELS_OPERAND_H
#define KERNELS_OPERAND_H

#include "kernels/matrix.h"

enum {
    /* A code plus a weight still fits int16, which lets AVX2 halve its multiplies. */
    OPERAND_LIMIT = INT16_MAX - WEIGHT_LIMIT,
    /* Of a group's magnitudes before rounding, so that its dot with any weights fits int32. */
    OPERAND_SUM_LIMIT = (1 << 19) - GROUP_COLUMNS,
    OPERAND_STEP_RANGE = 8,
    /* Up to this many tokens are multiplied one by one, straight from the packed codes. */
    FEW_TOKENS = 3,
};

/* value = code * 2^(shift + the token's lowest step), in Q28. */
typedef struct {
    _Alignas(CACHE_LINE) int16_t code[GROUP_COLUMNS];
    int32_t shift;
    /* The rest is derived from the codes, by and for the vector kernels. */
    int32_t sum[GROUP_BLOCKS]; /* of a block's codes */
    /* sum = low + 65536 * high. Most groups have no high part. */
    int16_t sum_low[GROUP_BLOCKS], sum_high[GROUP_BLOCKS];
    /* The same for each block's first half. There is no room for its high part, which is rare. */
    int16_t front_low[GROUP_BLOCKS];
    bool has_high_sums, has_high_fronts;
    /* Over each four codes, -(c0 * c2 + c1 * c3), modulo 2^32. */
    int32_t cross[GROUP_BLOCKS], cross_total;
} OperandGroup;

_Static_assert(sizeof(OperandGroup) == 10 * (size_t)CACHE_LINE,
               "every tile of tokens streams these");

/* Of the codes in one half of a block, counted from the group's start. */
static inline int32_t half_sum(const OperandGroup *group, size_t half)
{
    int32_t sum = 0;
    for (size_t i = 0; i < HALF_COLUMNS; i++)
        sum += group->code[half * HALF_COLUMNS + i];
    return sum;
}

static inline int16_t high_part(int32_t sum)
{
    return (int16_t)((sum + 0x8000) >> 16);
}

/* code = 256 * high + low. A vector set makes these where its product needs them. The sums, over
 * each 16 and each 32 columns, are in the form that the set starts a dot from. In an array, planes
 * lie evenly apart, as the rows of an AMX tile must. */
typedef struct {
    _Alignas(CACHE_LINE) int8_t low[GROUP_COLUMNS];
    int32_t half_sums[2 * GROUP_BLOCKS][2];
    int8_t high[GROUP_COLUMNS];
    int32_t block_sums[GROUP_BLOCKS][2];
    uint8_t padding[CACHE_LINE];
} OperandBytes;

/* Groups are the outer index, as a product walks them: see operand_index. */
typedef struct {
    size_t tokens, columns;
    OperandGroup *groups;  /* tokens x column_groups(columns) */
    OperandBytes *bytes;   /* likewise */
    int32_t *lowest_steps; /* one per token */
} Operand;

static inline size_t operand_index(const Operand *operand, size_t group, size_t token)
{
    return group * operand->tokens + token;
}

#endif
