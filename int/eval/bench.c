#include "int/eval/bench.h"

#include "int/decode/sampler.h"
#include "rt/fixed/precise.h"
#include "rt/platform.h"

typedef struct {
    Instance *instance;
    const BenchPlan *plan;
    int32_t *logits; /* a row for each sequence */
    Row *rows;
    /* For an encoder. */
    int32_t *ids;
    Passage *passages, **waiting;
    uint32_t *vector;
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
            *row++ = (Row){ sequence, (uint32_t)at, (int32_t)(sampler_random(s, 0, at) % vocab),
                            .logits = NULL };
        row[-1].logits = bench->logits + s * vocab;
    }
    instance_forward(bench->instance, bench->rows, (size_t)(row - bench->rows));
}

/* The same for an encoder: a text of `count` tokens for each sequence. */
static void encode_texts(const Bench *bench, size_t count)
{
    const InstanceInfo *info = instance_info(bench->instance);
    size_t texts = bench->plan->sequences;
    for (size_t s = 0; s < texts; s++) {
        int32_t *ids = bench->ids + s * count;
        for (size_t at = 0; at < count; at++)
            ids[at] = (int32_t)(sampler_random(s, 0, at) % info->vocabulary);
        bench->passages[s] =
            (Passage){ ids,
                       count,
                       count,
                       .output = bench->vector,
                       .output_count = info->pooling == POOLING_RANK ? 1 : info->width,
                       .normalize = info->pooling != POOLING_RANK };
        bench->waiting[s] = &bench->passages[s];
    }
    for (size_t done = 0; done < texts;)
        done += instance_encode(bench->instance, bench->waiting + done, texts - done);
}

/* Runs count tokens from the plan's depth, `step` at a time. Returns the nanoseconds taken. */
static uint64_t timed_run(const Bench *bench, size_t count, size_t step, Profile *profile)
{
    Instance *instance = bench->instance;
    bool encodes = instance_info(instance)->pooling;
    for (size_t s = 0; !encodes && s < bench->plan->sequences; s++)
        instance_truncate(instance, instance_sequence(instance, s), bench->plan->depth);
    /* Not every model can go back to the depth. */
    if (instance_length(instance_sequence(instance, 0)) < bench->plan->depth)
        advance(bench, bench->plan->depth);
    uint64_t began = os_monotonic_ns();
    instance_profile(instance, profile);
    for (size_t done = 0; done < count; done += step)
        (encodes ? encode_texts : advance)(bench, step);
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
    bench.ids = ARENA_ARRAY(mem, int32_t, tokens);
    bench.passages = ARENA_ARRAY(mem, Passage, plan->sequences);
    bench.waiting = ARENA_ARRAY(mem, Passage *, plan->sequences);
    bench.vector = ARENA_ARRAY(mem, uint32_t, instance_info(instance)->width);
    if (!bench.ids || !bench.passages || !bench.waiting || !bench.vector || !bench.logits ||
        !bench.rows || !prefill->rates || !decode->rates)
        return fail(err, "no room for a run of %zu tokens", tokens);

    if (plan->depth)
        advance(&bench, plan->depth);
    run_test(&bench, plan->prefill, plan->prefill, prefill);
    run_test(&bench, plan->decode, 1, decode);
    return !instance_failure(instance) || fail(err, "%s", instance_failure(instance)->text);
}
