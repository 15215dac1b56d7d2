#include "int/eval/ceilings.h"

#include <stdatomic.h>

#include "rt/fixed/precise.h"
#include "rt/platform.h"

enum {
    /* About 2 MiB. Every count of streams divides its lines, and none leaves a power of two, at
     * which the streams would share their cache sets. */
    CHUNK_BYTES = 24 * 1365 * CACHE_LINE,
    MOST_CHUNKS = 512,
    LEAST_CHUNKS = 128,
    MULTIPLY_ROUNDS = 1 << 14,
    TRIAL_MS = 20,
    FINAL_TRIALS = 4,
};

static const size_t stream_counts[] = { 1, 2, 3, 4, 6, 8 };
static const size_t distances[] = { 0, 512, MAX_READ_AHEAD };

typedef struct {
    const Kernels *kernels;
    Pool *pool;
    uint32_t *buffer;
    size_t chunks;
    /* Runs on from trial to trial, so that a chunk is read again only after all the others. */
    _Atomic size_t next_chunk;
    ReadPattern pattern;
    uint64_t deadline;
    _Atomic uint64_t work;
} Probe;

static uint32_t *chunk_at(const Probe *probe, size_t index)
{
    return probe->buffer + index % probe->chunks * (CHUNK_BYTES / sizeof(uint32_t));
}

/* Pages never written are all one page, and a host may merge pages that are alike. */
static void fill_task(void *context, size_t index, size_t worker)
{
    (void)worker;
    uint32_t *chunk = chunk_at(context, index);
    for (size_t i = 0; i < CHUNK_BYTES / sizeof *chunk; i += KIB)
        chunk[i] = (uint32_t)(index * CHUNK_BYTES + i + 1);
}

static void read_task(void *context, size_t index, size_t worker)
{
    (void)index, (void)worker;
    Probe *probe = context;
    do {
        const uint32_t *chunk = chunk_at(probe, atomic_fetch_add(&probe->next_chunk, 1));
        probe->kernels->probe_reads(chunk, CHUNK_BYTES / sizeof *chunk, probe->pattern);
        atomic_fetch_add(&probe->work, CHUNK_BYTES);
    } while (os_monotonic_ns() < probe->deadline);
}

static void multiply_task(void *context, size_t index, size_t worker)
{
    (void)index, (void)worker;
    Probe *probe = context;
    do
        atomic_fetch_add(&probe->work, probe->kernels->probe_multiplies(MULTIPLY_ROUNDS));
    while (os_monotonic_ns() < probe->deadline);
}

/* Work per second. */
static uint64_t trial(Probe *probe, PoolTask *task)
{
    uint64_t began = os_monotonic_ns();
    probe->deadline = began + TRIAL_MS * NS_PER_MS;
    atomic_store(&probe->work, 0);
    pool_for(probe->pool, pool_threads(probe->pool), task, probe);
    uint64_t elapsed = os_monotonic_ns() - began;
    return divide_wide((Uint128)atomic_load(&probe->work) * NS_PER_SECOND, elapsed);
}

static void try_pattern(Probe *probe, ReadPattern pattern, Ceilings *best)
{
    probe->pattern = pattern;
    uint64_t rate = trial(probe, read_task);
    if (rate > best->bytes_per_second) {
        best->bytes_per_second = rate;
        best->pattern = pattern;
    }
}

static size_t chunks_with_room(uint64_t used, uint64_t limit)
{
    return MIN((limit - MIN(used, limit)) / 2 / CHUNK_BYTES, (uint64_t)MOST_CHUNKS);
}

static bool fail_for_room(Error *err)
{
    return fail(err, "measuring the read bandwidth needs %zu MiB beside the model",
                round_up((size_t)2 * LEAST_CHUNKS * CHUNK_BYTES, MIB) / MIB);
}

bool ceilings_check_room(uint64_t more_bytes, uint64_t allowed, Error *err)
{
    return chunks_with_room(os_peak_memory() + more_bytes, allowed) >= LEAST_CHUNKS ||
           fail_for_room(err);
}

bool ceilings_measure(const Kernels *kernels, Pool *pool, uint64_t allowed, Ceilings *out,
                      Error *err)
{
    Probe probe = { .kernels = kernels, .pool = pool };
    probe.chunks = MAX(chunks_with_room(os_peak_memory(), allowed), (size_t)LEAST_CHUNKS);
    size_t bytes = probe.chunks * CHUNK_BYTES;
    probe.buffer = os_reserve(bytes + MAX_READ_AHEAD);
    if (!probe.buffer)
        return fail_for_room(err);
    os_prefer_huge_pages(probe.buffer, bytes);
    pool_for(pool, probe.chunks, fill_task, &probe);

    *out = (Ceilings){ 1, 1, { 1, 0 }, bytes };
    for (size_t s = 0; s < COUNT_OF(stream_counts); s++)
        for (size_t d = 0; d < COUNT_OF(distances); d++)
            try_pattern(&probe, (ReadPattern){ stream_counts[s], distances[d] }, out);
    for (size_t i = 0; i < FINAL_TRIALS; i++) {
        try_pattern(&probe, out->pattern, out);
        uint64_t rate = trial(&probe, multiply_task);
        out->multiply_adds_per_second = MAX(out->multiply_adds_per_second, rate);
    }
    os_release(probe.buffer, bytes + MAX_READ_AHEAD);
    return true;
}

uint64_t ceilings_least_ns(const Ceilings *ceilings, uint64_t bytes, uint64_t multiply_adds)
{
    uint64_t reading = divide_wide((Uint128)bytes * NS_PER_SECOND, ceilings->bytes_per_second);
    uint64_t multiplying =
        divide_wide((Uint128)multiply_adds * NS_PER_SECOND, ceilings->multiply_adds_per_second);
    return MAX(reading, multiplying);
}
