#include "int/eval/bench.h"

#include "int/decode/feed.h"
#include "int/decode/sampler.h"
#include "rt/fixed/precise.h"
#include "rt/platform.h"

typedef struct {
    Instance *instance;
    const BenchPlan *plan;
    int32_t *tokens, *logits;
    Row *rows;
} Bench;

/* Runs count tokens from position `start`, `step` at a time, with logits for the last of each
 * step. Returns the nanoseconds taken. */
static uint64_t timed_run(const Bench *bench, size_t start, size_t count, size_t step)
{
    KvSequence *sequence = instance_sequence(bench->instance, 0);
    instance_truncate(bench->instance, sequence, start);
    uint64_t began = os_monotonic_ns();
    for (size_t at = start; at < start + count; at += step)
        feed_tokens(bench->instance, sequence, bench->tokens + at, step, bench->logits, 1,
                    bench->rows);
    uint64_t elapsed = os_monotonic_ns() - began;
    return MAX(elapsed, 1);
}

static void run_test(const Bench *bench, size_t count, size_t step, BenchResult *result)
{
    if (count == 0) {
        *result = (BenchResult){ 0 };
        return;
    }
    const BenchPlan *plan = bench->plan;
    timed_run(bench, plan->depth, step, step);
    for (size_t i = 0; i < plan->repetitions; i++) {
        uint64_t elapsed = timed_run(bench, plan->depth, count, step);
        result->rates[i] =
            (int64_t)divide_wide((Uint128)count * NS_PER_SECOND << RATE_BITS, elapsed);
    }
    result->statistics = statistics_of(result->rates, plan->repetitions);
}

bool bench_measure(Instance *instance, const BenchPlan *plan, Arena *mem, BenchResult *prefill,
                   BenchResult *decode, Error *err)
{
    size_t context = bench_context(plan);
    size_t vocab = instance_info(instance)->vocabulary;
    Bench bench = { .instance = instance, .plan = plan };
    bench.tokens = ARENA_ARRAY(mem, int32_t, context);
    bench.logits = ARENA_ARRAY(mem, int32_t, vocab);
    bench.rows = ARENA_ARRAY(mem, Row, context);
    prefill->rates = ARENA_ARRAY(mem, int64_t, plan->repetitions);
    decode->rates = ARENA_ARRAY(mem, int64_t, plan->repetitions);
    if (!bench.tokens || !bench.logits || !bench.rows || !prefill->rates || !decode->rates)
        return fail(err, "no room for a run of %zu tokens", context);
    for (size_t i = 0; i < context; i++)
        bench.tokens[i] = (int32_t)(sampler_random(0, 0, i) % vocab);

    timed_run(&bench, 0, plan->depth, plan->depth);
    run_test(&bench, plan->prefill, plan->prefill, prefill);
    run_test(&bench, plan->decode, 1, decode);
    return true;
}
