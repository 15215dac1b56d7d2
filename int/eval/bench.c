#include "int/eval/bench.h"

#include "int/decode/sampler.h"
#include "rt/fixed/precise.h"
#include "rt/platform.h"

typedef struct {
    Instance *instance;
    const BenchPlan *plan;
    int32_t *logits; /* a row for each sequence */
    Row *rows;
} Bench;

/* Gives every sequence `count` more tokens in one call, with logits for the last of each. */
static void advance(const Bench *bench, size_t count)
{
    size_t vocab = instance_info(bench->instance)->vocabulary;
    Row *row = bench->rows;
    for (size_t s = 0; s < bench->plan->sequences; s++) {
        KvSequence *sequence = instance_sequence(bench->instance, s);
        size_t start = instance_length(sequence);
        for (size_t at = start; at < start + count; at++)
            *row++ =
                (Row){ sequence, (uint32_t)at, (int32_t)(sampler_random(s, 0, at) % vocab), NULL };
        row[-1].logits = bench->logits + s * vocab;
    }
    instance_forward(bench->instance, bench->rows, (size_t)(row - bench->rows));
}

/* Runs count tokens from the plan's depth, `step` at a time. Returns the nanoseconds taken. */
static uint64_t timed_run(const Bench *bench, size_t count, size_t step, Profile *profile)
{
    Instance *instance = bench->instance;
    for (size_t s = 0; s < bench->plan->sequences; s++)
        instance_truncate(instance, instance_sequence(instance, s), bench->plan->depth);
    uint64_t began = os_monotonic_ns();
    instance_profile(instance, profile);
    for (size_t done = 0; done < count; done += step)
        advance(bench, step);
    instance_profile(instance, NULL);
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
    if (plan->warm_up)
        timed_run(bench, step, step, NULL);
    result->profile = (Profile){ 0 };
    for (size_t i = 0; i < plan->repetitions; i++) {
        uint64_t elapsed = timed_run(bench, count, step, plan->profile ? &result->profile : NULL);
        Uint128 tokens = (Uint128)count * plan->sequences;
        result->rates[i] = (int64_t)divide_wide(tokens * NS_PER_SECOND << RATE_BITS, elapsed);
    }
    result->statistics = statistics_of(result->rates, plan->repetitions);
}

bool bench_measure(Instance *instance, const BenchPlan *plan, Arena *mem, BenchResult *prefill,
                   BenchResult *decode, Error *err)
{
    size_t tokens = bench_context(plan) * plan->sequences;
    Bench bench = { .instance = instance, .plan = plan };
    bench.logits = ARENA_ARRAY(mem, int32_t, instance_info(instance)->vocabulary * plan->sequences);
    bench.rows = ARENA_ARRAY(mem, Row, tokens);
    prefill->rates = ARENA_ARRAY(mem, int64_t, plan->repetitions);
    decode->rates = ARENA_ARRAY(mem, int64_t, plan->repetitions);
    if (!bench.logits || !bench.rows || !prefill->rates || !decode->rates)
        return fail(err, "no room for a run of %zu tokens", tokens);

    if (plan->depth)
        advance(&bench, plan->depth);
    run_test(&bench, plan->prefill, plan->prefill, prefill);
    run_test(&bench, plan->decode, 1, decode);
    return true;
}
