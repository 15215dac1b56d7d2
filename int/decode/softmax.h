/* Exponentials and log-probabilities over a row of logits. Far more exact than attention needs,
 * because a KL divergence of 1e-8 has to show. */
#ifndef INT_DECODE_SOFTMAX_H
#define INT_DECODE_SOFTMAX_H

#include "int/model/instance.h"
#include "rt/fixed/round.h"

enum {
    EXP_BITS = 62,         /* fraction bits of an exponential */
    LOG_TOTAL_BITS = 40,   /* of a row's normaliser */
    EXP_FINE_STEPS = 1024, /* of 2^-16 each */
    EXP_COARSE_STEPS = 48 * 64,
    VOCAB_MAX = 1 << 22,
};

/* A logit is a multiple of 2^-16, so its exponential is the product of two table entries. */
typedef struct {
    uint64_t coarse[EXP_COARSE_STEPS], fine[EXP_FINE_STEPS]; /* 63 fraction bits */
} ExpTable;

void exp_table_init(ExpTable *table);

/* e^-(gap / 2^LOGIT_FRACTION_BITS), within 2^-52. Exactly one at a gap of 0; it never rises with
 * the gap. */
static inline uint64_t exp_of_gap(const ExpTable *table, uint64_t gap)
{
    if (gap >= (uint64_t)EXP_COARSE_STEPS * EXP_FINE_STEPS)
        return 0;
    Uint128 coarse = table->coarse[gap / EXP_FINE_STEPS];
    return (uint64_t)(coarse * table->fine[gap % EXP_FINE_STEPS] >> 64);
}

typedef struct {
    int32_t top_id; /* the lowest id with the highest logit */
    int32_t top_logit;
    int64_t log_total; /* ln of the sum of e^(logit - top_logit), within 2^-32 */
} LogSoftmax;

/* count is 1 to VOCAB_MAX. */
LogSoftmax log_softmax(const ExpTable *table, const int32_t *logits, size_t count);

/* The log-probability of one of the row's logits, with LOG_TOTAL_BITS fraction bits.
 * Bound: a gap is under 2^32 and log_total under 16, so the result is above -2^57. */
static inline int64_t log_softmax_at(const LogSoftmax *row, int32_t logit)
{
    int64_t gap = (int64_t)row->top_logit - logit;
    return -(gap << (LOG_TOTAL_BITS - LOGIT_FRACTION_BITS)) - row->log_total;
}

#endif
