#include "int/decode/softmax.h"

#include "rt/fixed/precise.h"

_Static_assert(LOGIT_FRACTION_BITS == 16, "the tables step by one unit of a logit");

#define FINE_RATIO_Q63   UINT64_C(0x7fff80003fffeaab) /* e^(-1/65536) */
#define COARSE_RATIO_Q63 UINT64_C(0x7e03faaffbbe924a) /* e^(-1/64) */

/* Each step adds under 2^-62 of error and shrinks the error before it, hence exp_of_gap's bound. */
static void fill_powers(uint64_t *powers, size_t count, uint64_t ratio)
{
    powers[0] = UINT64_C(1) << 63;
    for (size_t i = 1; i < count; i++)
        powers[i] = multiply_shift(powers[i - 1], ratio, 63);
}

void exp_table_init(ExpTable *table)
{
    fill_powers(table->coarse, EXP_COARSE_STEPS, COARSE_RATIO_Q63);
    fill_powers(table->fine, EXP_FINE_STEPS, FINE_RATIO_Q63);
}

LogSoftmax log_softmax(const ExpTable *table, const int32_t *logits, size_t count)
{
    LogSoftmax row = { .top_logit = logits[0] };
    for (size_t id = 1; id < count; id++)
        if (logits[id] > row.top_logit)
            row = (LogSoftmax){ .top_id = (int32_t)id, .top_logit = logits[id] };
    Uint128 total = 0;
    for (size_t id = 0; id < count; id++)
        total += exp_of_gap(table, (uint64_t)((int64_t)row.top_logit - logits[id]));
    /* Bound: the total is from 1 to VOCAB_MAX, so with 40 fraction bits it is at most 2^62. */
    int64_t log2_total = log2_q56((uint64_t)(total >> (EXP_BITS - 40))) - (INT64_C(40) << 56);
    row.log_total =
        (int64_t)multiply_shift((uint64_t)log2_total, LN2_Q64, 56 + 64 - LOG_TOTAL_BITS);
    return row;
}
