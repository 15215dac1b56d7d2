/* Speed by llama-bench's method: the forward pass alone, on random tokens, after a warm-up. */
#ifndef INT_EVAL_BENCH_H
#define INT_EVAL_BENCH_H

#include "int/eval/statistics.h"
#include "int/model/instance.h"
#include "rt/arena.h"

enum { RATE_BITS = 10 }; /* fraction bits of tokens per second */

/* Each test starts with `depth` tokens in the cache. One of no tokens is not run. */
typedef struct {
    size_t prefill, decode, depth;
    size_t repetitions;
} BenchPlan;

/* Positions that the plan needs. */
static inline size_t bench_context(const BenchPlan *plan)
{
    return plan->depth + MAX(plan->prefill, plan->decode);
}

typedef struct {
    int64_t *rates; /* of each repetition; NULL if the test was not run */
    Statistics statistics;
} BenchResult;

/* Uses sequence 0 of the instance. Fails only if mem is too small. */
MUST_USE bool bench_measure(Instance *instance, const BenchPlan *plan, Arena *mem,
                            BenchResult *prefill, BenchResult *decode, Error *err);

#endif
