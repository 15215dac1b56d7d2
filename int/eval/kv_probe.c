#include "int/eval/kv_probe.h"

#include "int/audit/digest.h"
#include "int/cache/kv_cache.h"
#include "rt/fixed/precise.h"
#include "rt/platform.h"
#include "rt/progress.h"

enum {
    DECODE_STEPS = 32, /* the last so many tokens are run one at a time, and timed */
    SPAN_ROWS = 1024,
    BLOCK_BYTES = 4096,
};

bool kv_probe_create(KvProbe *probe, Tokens text, size_t vocab, size_t most_positions, Error *err)
{
    *probe =
        (KvProbe){ .text.count = text.count, .vocab = vocab, .most_positions = most_positions };
    if (vocab > VOCAB_MAX)
        return fail(err, "the model has %zu tokens; scoring takes %d", vocab, VOCAB_MAX);
    size_t numbers = (most_positions + KV_PROBE_SLICE_ROWS) * vocab + text.count;
    Arena *mem = &probe->mem;
    if (!arena_create(mem, numbers * sizeof(int32_t) + most_positions * sizeof(int64_t) + MIB, err))
        return false;
    probe->text.ids = ARENA_ARRAY(mem, int32_t, text.count);
    probe->exp = ARENA_NEW(mem, ExpTable);
    probe->reference = ARENA_ARRAY(mem, int32_t, most_positions * vocab);
    probe->slice = ARENA_ARRAY(mem, int32_t, KV_PROBE_SLICE_ROWS * vocab);
    probe->divergences = ARENA_ARRAY(mem, int64_t, most_positions);
    probe->rows = ARENA_ARRAY(mem, Row, SPAN_ROWS);
    ASSERT(probe->text.ids && probe->exp && probe->reference && probe->slice &&
           probe->divergences && probe->rows);
    copy_bytes(probe->text.ids, text.ids, text.count * sizeof *text.ids);
    exp_table_init(probe->exp);
    return true;
}

/* Bound: 2^22 weights within 2^40, each times a difference of logarithms within 2^57. */
int64_t logits_divergence(const ExpTable *exp, const int32_t *p, const int32_t *q, size_t vocab,
                          bool *same_top)
{
    LogSoftmax of_p = log_softmax(exp, p, vocab), of_q = log_softmax(exp, q, vocab);
    Int128 sum = 0;
    uint64_t total = 0;
    for (size_t id = 0; id < vocab; id++) {
        uint64_t gap = (uint64_t)((int64_t)of_p.top_logit - p[id]);
        int64_t weight = round_shift((int64_t)exp_of_gap(exp, gap), EXP_BITS - STATISTIC_BITS);
        sum += (Int128)weight * (log_softmax_at(&of_p, p[id]) - log_softmax_at(&of_q, q[id]));
        total += (uint64_t)weight;
    }
    *same_top = of_p.top_id == of_q.top_id;
    return sum > 0 ? (int64_t)divide_wide((Uint128)sum, total) : 0;
}

/* ---- What the cache really holds ---- */

/* Its memory starts as zeros and costs nothing until written, so a block that is not zero is one
 * that the process pays for. */
static uint64_t written_bytes(const uint8_t *bytes, size_t size)
{
    static const uint8_t zeros[BLOCK_BYTES];
    uint64_t written = 0;
    for (size_t at = 0; at < size; at += BLOCK_BYTES) {
        size_t len = MIN(size - at, (size_t)BLOCK_BYTES);
        written += memcmp(bytes + at, zeros, len) ? len : 0;
    }
    return written;
}

static uint64_t realized_bytes(const KvCache *cache, const KvSequence *sequence)
{
    const KvShape *shape = &cache->shape;
    uint64_t total = written_bytes(cache->storage, shape->pages * shape->page_bytes) +
                     written_bytes(sequence->state, shape->state_bytes) +
                     written_bytes(sequence->journal, shape->journal_bytes);
    for (size_t i = 0; i < cache->windows.shape.count; i++)
        total += written_bytes(cache->windows.slots[i].bytes, cache->windows.shape.bytes);
    return total;
}

/* ---- The run ---- */

typedef struct {
    KvProbe *probe;
    Instance *instance;
    KvSequence *sequence;
    bool is_reference;
    size_t length, compared;
    KvReading *reading;
} Walk;

/* Evenly spread over the second half, and ending at the last position. */
static size_t compared_position(const Walk *walk, size_t index)
{
    size_t count = walk->reading->positions;
    return walk->length - 1 - (count - 1 - index) * (walk->length / 2) / count;
}

static void compare_row(Walk *walk, const int32_t *logits)
{
    KvProbe *probe = walk->probe;
    int32_t *reference = probe->reference + walk->compared * probe->vocab;
    if (walk->is_reference)
        memcpy(reference, logits, probe->vocab * sizeof *logits);
    bool same_top;
    probe->divergences[walk->compared++] =
        logits_divergence(probe->exp, reference, logits, probe->vocab, &same_top);
    walk->reading->same_top += same_top;
    digest_step(walk->reading->digest, logits, probe->vocab, instance_pool(walk->instance));
}

/* Runs one token if it is decoding, and otherwise as many before `end` as there is room for. */
static void run_span(Walk *walk, size_t end, bool decoding)
{
    KvProbe *probe = walk->probe;
    size_t count = 0, wanted = 0;
    for (size_t at = walk->sequence->length;
         at < end && count < SPAN_ROWS && wanted < KV_PROBE_SLICE_ROWS; at++) {
        bool compared = at == compared_position(walk, walk->compared + wanted);
        int32_t *logits = compared || decoding ? probe->slice + wanted * probe->vocab : NULL;
        wanted += compared;
        probe->rows[count++] =
            (Row){ walk->sequence, (uint32_t)at, probe->text.ids[at], .logits = logits };
    }
    uint64_t start = os_monotonic_ns();
    instance_forward(walk->instance, probe->rows, count);
    walk->reading->decode_ns += decoding ? os_monotonic_ns() - start : 0;
    for (size_t i = 0; i < wanted; i++)
        compare_row(walk, probe->slice + i * probe->vocab);
}

bool kv_probe_run(KvProbe *probe, Instance *instance, bool is_reference, KvReading *out, Error *err)
{
    size_t length = instance_info(instance)->context;
    ASSERT(length >= 2 && length <= probe->text.count);
    *out = (KvReading){ .positions = MIN(probe->most_positions, length / 2),
                        .decoded = MIN((size_t)DECODE_STEPS, length) };
    Walk walk = { probe, instance, instance_sequence(instance, 0), is_reference, length, 0, out };
    Progress bar = progress_start("text", "tokens");
    while (walk.sequence->length < length && !instance_failure(instance)) {
        size_t at = walk.sequence->length, prefill = length - out->decoded;
        progress_update(&bar, at, length);
        run_span(&walk, MAX(prefill, at + 1), at >= prefill);
    }
    progress_clear(&bar);
    if (instance_failure(instance))
        return fail(err, "%s", instance_failure(instance)->text);
    out->kl = statistics_of(probe->divergences, out->positions);
    out->realized_bytes = realized_bytes(instance_cache(instance), walk.sequence);
    instance_truncate(instance, walk.sequence, 0);
    return true;
}
