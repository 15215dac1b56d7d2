/* One token of the gated delta rule, on one block:
 *     change = rate * (value - decay * key . state)
 *     state  = decay * state + key x change
 *     out    = query . state
 * A column's length is at most 2^30 * 16, so by Cauchy-Schwarz any part of a dot is within
 * 1.02 * 2^62. */
#ifndef KERNELS_SCALAR_DELTA_H
#define KERNELS_SCALAR_DELTA_H

#include "kernels/kernels.h"

/* A new code is (code * keep + key * change) / 2^28. */
typedef struct {
    _Alignas(CACHE_LINE) int32_t change[BLOCK_COLUMNS];
    int32_t keep;
} DeltaUpdate;

/* Gives the block the step at which both terms of a new code are within 2^29, but for rounding.
 * Counting codes as 27 bits or more leaves `keep` at most 2^30. No change passes 2^55, so 2^20
 * positions cannot take the step past 50. */
static inline void delta_prepare(DeltaBlock *block, const DeltaToken *token, const int64_t *dots,
                                 const Value *value, DeltaUpdate *update)
{
    Value error[BLOCK_COLUMNS];
    for (size_t j = 0; j < BLOCK_COLUMNS; j++)
        error[j] = round_shift(dots[j], VALUE_FRACTION_BITS) * token->decay;
    int shift = VALUE_FRACTION_BITS - block->step;
    for (size_t j = 0; shift > 8 && j < BLOCK_COLUMNS; j++) /* so it needs no limit */
        error[j] = value[j] - round_shift(error[j], shift);
    for (size_t j = 0; shift <= 8 && j < BLOCK_COLUMNS; j++)
        error[j] = value[j] - rescale(error[j], shift, VALUE_LIMIT);
    int narrowed = narrowing_shift(error, BLOCK_COLUMNS, 30);
    for (size_t j = 0; j < BLOCK_COLUMNS; j++)
        error[j] = round_shift((int64_t)(int32_t)round_shift(error[j], narrowed) * token->rate,
                               VALUE_FRACTION_BITS);

    int kept_bits = MAX(block->bits, 27) + block->step + bit_length((uint64_t)token->decay) -
                    VALUE_FRACTION_BITS;
    int change_bits = widest_bits(error, BLOCK_COLUMNS) + narrowed;
    int step = MAX(MAX(kept_bits, change_bits), 29) - 29;
    int left = MAX(narrowed - step, 0), right = MAX(step - narrowed, 0);
    for (size_t j = 0; j < BLOCK_COLUMNS; j++)
        update->change[j] = (int32_t)round_shift((int64_t)((uint64_t)error[j] << left), right);
    update->keep = (int32_t)rescale(token->decay, step - block->step, INT32_MAX);
    block->step = step;
}

static inline void delta_finish(const DeltaBlock *block, const int64_t *dots, Value *out)
{
    int shift = VALUE_FRACTION_BITS - block->step;
    for (size_t j = 0; shift > 8 && j < BLOCK_COLUMNS; j++)
        out[j] = round_shift(dots[j], shift);
    for (size_t j = 0; shift <= 8 && j < BLOCK_COLUMNS; j++)
        out[j] = rescale(dots[j], shift, VALUE_LIMIT);
}

static inline void scalar_delta_step(DeltaBlock *block, const DeltaToken *token, const Value *value,
                                     Value *out)
{
    int64_t recalled[BLOCK_COLUMNS] = { 0 }, read[BLOCK_COLUMNS] = { 0 };
    for (size_t i = 0; i < token->key_size; i++)
        for (size_t j = 0; j < BLOCK_COLUMNS; j++)
            recalled[j] += (int64_t)block->codes[i][j] * token->key[i];
    DeltaUpdate update;
    delta_prepare(block, token, recalled, value, &update);
    uint32_t all = 0;
    for (size_t i = 0; i < token->key_size; i++) {
        for (size_t j = 0; j < BLOCK_COLUMNS; j++) {
            int32_t code = (int32_t)round_shift((int64_t)block->codes[i][j] * update.keep +
                                                    (int64_t)token->key[i] * update.change[j],
                                                VALUE_FRACTION_BITS);
            block->codes[i][j] = code;
            all |= (uint32_t)(code < 0 ? ~code : code);
            read[j] += (int64_t)code * token->query[i];
        }
    }
    block->bits = bit_length(all);
    delta_finish(block, read, out);
}

#endif
