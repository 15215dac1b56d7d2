/* Speed by the method of llama-bench and llama-batched-bench: the forward pass alone, on random
 * tokens. */
#ifndef INT_EVAL_BENCH_H
#define INT_EVAL_BENCH_H

#include "int/eval/statistics.h"
#include "int/model/profile.h"
#include "rt/arena.h"

enum { RATE_BITS = 10 }; /* fraction bits of tokens per second */

/* Counts are of each sequence's tokens. Each test starts with `depth` of them in the cache. One of
 * no tokens is not run. */
typedef struct {
    size_t prefill, decode, depth;
    size_t sequences, repetitions;
    bool warm_up, profile;
} BenchPlan;

/* Positions that the plan needs. */
static inline size_t bench_context(const BenchPlan *plan)
{
    return plan->depth + MAX(plan->prefill, plan->decode);
}

typedef struct {
    int64_t *rates; /* of each repetition, over all sequences; NULL if the test was not run */
    Statistics statistics;
    Profile profile; /* of all repetitions, if the plan asks */
} BenchResult;

/* The instance has the plan's sequences. Fails only if mem is too small. */
MUST_USE bool bench_measure(Instance *instance, const BenchPlan *plan, Arena *mem,
                            BenchResult *prefill, BenchResult *decode, Error *err);

#endif
