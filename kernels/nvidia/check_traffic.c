/* The stages of copies, of long queues, and of speed. */
#include "kernels/nvidia/check_probe.h"

/* ---- Copies ---- */

bool probe_small_copy(Probe *probe, Error *err)
{
    enum { BYTES = 4096, ODD_PART = 1001 };
    probe_fill(probe, probe->in, BYTES / 4);
    memcpy(probe->expected, probe->in, BYTES);
    gpu_copy(probe->gpu, probe->video_in, probe->host_in, BYTES);
    gpu_barrier(probe->gpu);
    gpu_copy(probe->gpu, probe->video_out, probe->video_in, ODD_PART);
    gpu_copy(probe->gpu, probe->video_out + ODD_PART, probe->video_in + ODD_PART, BYTES - ODD_PART);
    return probe_fetch(probe, probe->video_out, BYTES / 4, err);
}

bool probe_large_copy(Probe *probe, Error *err)
{
    size_t bytes = probe->small ? 3 * MIB : 64 * MIB;
    uint32_t *sent = arena_array(&probe->mem, bytes, 1), *back = arena_array(&probe->mem, bytes, 1);
    ASSERT(sent && back);
    probe_fill(probe, sent, bytes / 4);
    GpuMemory video;
    if (!gpu_allocate(probe->gpu, bytes, &video, err))
        return false;
    uint64_t start = os_monotonic_ns();
    if (!gpu_upload(probe->gpu, video.address, sent, bytes, err))
        return false;
    error_set(probe->note, "uploads at %llu MB/s",
              (unsigned long long)(1000 * bytes / MAX(os_monotonic_ns() - start, 1)));
    return gpu_download(probe->gpu, back, video.address, bytes, err) &&
           probe_compare(back, sent, bytes / 4, err);
}

/* ---- Order ---- */

/* Words go round three buffers, so each is overwritten soon after it was read. probe->expected
 * follows them. */
typedef struct {
    const GpuKernel *kernel;
    uint32_t words, moves;
    uint32_t *next;
} Chain;

static GpuAddress chain_buffer(const Probe *probe, const Chain *chain, uint32_t move)
{
    return probe->video_in + sizeof(uint32_t) * chain->words * (move % 3);
}

static void chain_copy(Probe *probe, Chain *chain)
{
    gpu_barrier(probe->gpu);
    gpu_copy(probe->gpu, chain_buffer(probe, chain, chain->moves + 1),
             chain_buffer(probe, chain, chain->moves), sizeof(uint32_t) * chain->words);
    chain->moves++;
}

static void chain_launch(Probe *probe, Chain *chain)
{
    ProbeParameters p = { .in = chain_buffer(probe, chain, chain->moves),
                          .out = chain_buffer(probe, chain, chain->moves + 1),
                          .count = chain->words,
                          .value = probe_draw(probe) };
    chain->moves++;
    gpu_barrier(probe->gpu);
    gpu_launch(probe->gpu, chain->kernel, (GpuGrid){ { chain->words / 32, 1, 1 }, 32 }, &p,
               sizeof p);
    for (uint32_t i = 0; i < p.count; i++)
        chain->next[i] = probe_mix(probe->expected[(i + p.value) % p.count] + p.value);
    memcpy(probe->expected, chain->next, sizeof(uint32_t) * p.count);
}

/* One long submission, which at full size outgrows the queue, and then enough short ones to go
 * round the ring. */
bool probe_chain(Probe *probe, Error *err)
{
    enum { SHORT_SUBMISSIONS = 1100 };
    size_t launches = probe->small ? 1200 : 10000;
    Chain chain = { .words = probe->small ? 64 : 8192 };
    chain.next = ARENA_ARRAY(&probe->mem, uint32_t, chain.words);
    ASSERT(chain.next);
    probe_fill(probe, probe->expected, chain.words);
    if (!probe_kernel(probe, "k_probe_step", &chain.kernel, err) ||
        !gpu_upload(probe->gpu, probe->video_in, probe->expected, sizeof(uint32_t) * chain.words,
                    err))
        return false;
    for (size_t n = 1; n <= launches; n++) {
        for (size_t copies = n % 5 == 0 ? 1 + n % 2 : 0; copies > 0; copies--)
            chain_copy(probe, &chain);
        chain_launch(probe, &chain);
        if (n + SHORT_SUBMISSIONS >= launches &&
            !probe_fetch(probe, chain_buffer(probe, &chain, chain.moves), chain.words, err))
            return fail(err, "after launch %zu: %s", n, err->text);
    }
    error_set(probe->note, "%zu launches and %zu copies", launches, chain.moves - launches);
    return true;
}

/* ---- Speed ---- */

typedef struct {
    uint64_t queueing_ns, running_ns;
} Timing;

/* The least of several tries, at launching the kernel `count` times with barriers between. */
static bool time_launches(Probe *probe, const GpuKernel *kernel, GpuGrid grid, ProbeParameters p,
                          size_t count, Timing *best, Error *err)
{
    *best = (Timing){ UINT64_MAX, UINT64_MAX };
    for (size_t tries = probe->small ? 1 : 10; tries > 0; tries--) {
        uint64_t start = os_monotonic_ns();
        for (size_t i = 0; i < count; i++) {
            gpu_launch(probe->gpu, kernel, grid, &p, sizeof p);
            gpu_barrier(probe->gpu);
        }
        uint64_t queued = os_monotonic_ns();
        if (!gpu_finish(probe->gpu, err))
            return false;
        uint64_t running_ns = os_monotonic_ns() - queued + 1;
        best->queueing_ns = MIN(best->queueing_ns, queued - start);
        best->running_ns = MIN(best->running_ns, running_ns);
    }
    return true;
}

bool probe_latency(Probe *probe, Error *err)
{
    enum { STEP_LAUNCHES = 450 };
    const GpuKernel *kernel;
    GpuGrid grid = { { 1, 1, 1 }, 1 };
    ProbeParameters p = { .out = probe->video_out, .value = probe_draw(probe) };
    Timing one, step;
    if (!probe_kernel(probe, "k_probe_store", &kernel, err) ||
        !time_launches(probe, kernel, grid, p, 1, &one, err) ||
        !time_launches(probe, kernel, grid, p, STEP_LAUNCHES, &step, err))
        return false;
    error_set(probe->note, "a lone launch takes %llu ns; each of %d takes %llu, and %llu to queue",
              (unsigned long long)one.running_ns, STEP_LAUNCHES,
              (unsigned long long)(step.running_ns / STEP_LAUNCHES),
              (unsigned long long)(step.queueing_ns / STEP_LAUNCHES));
    probe->expected[0] = p.value;
    return probe_fetch(probe, probe->video_out, 1, err);
}

enum {
    READ_WARPS = PROBE_THREADS / 32,
    PATTERN_SUMS = PROBE_BYTES / PROBE_READ_BYTES * READ_WARPS
};

/* Repeats probe->in over the memory, and works out the sums that k_probe_read will give. */
static bool spread_pattern(Probe *probe, GpuAddress address, uint64_t bytes, size_t sums,
                           Error *err)
{
    probe_fill(probe, probe->in, PROBE_WORDS);
    memset(probe->expected, 0, sizeof(uint32_t) * PATTERN_SUMS);
    for (size_t i = 0; i < PROBE_WORDS; i++) {
        size_t block = 4 * i / PROBE_READ_BYTES, thread = i / 4 % PROBE_THREADS;
        probe->expected[block * READ_WARPS + thread / 32] += probe->in[i];
    }
    for (size_t i = PATTERN_SUMS; i < sums; i++)
        probe->expected[i] = probe->expected[i - PATTERN_SUMS];
    gpu_copy(probe->gpu, address, probe->host_in, PROBE_BYTES);
    for (uint64_t filled = PROBE_BYTES; filled < bytes; filled *= 2) {
        gpu_barrier(probe->gpu);
        gpu_copy(probe->gpu, address + filled, address, filled);
    }
    return gpu_finish(probe->gpu, err);
}

/* As decoding does, it reads far more than the card's cache holds, and writes almost nothing. */
bool probe_bandwidth(Probe *probe, Error *err)
{
    const GpuKernel *kernel;
    if (!probe_kernel(probe, "k_probe_read", &kernel, err))
        return false;
    uint64_t bytes = probe->small ? GPU_PAGE : 4 * GIB, available = gpu_available(probe->gpu);
    while (bytes > GPU_PAGE && bytes > available)
        bytes /= 2;
    GpuGrid grid = { { (uint32_t)(bytes / PROBE_READ_BYTES), 1, 1 }, PROBE_THREADS };
    size_t passes = probe->small ? 1 : 8, sums = (size_t)grid.blocks[0] * READ_WARPS;
    ASSERT(sums <= PROBE_WORDS);
    GpuMemory video;
    Timing timing;
    if (!gpu_allocate(probe->gpu, bytes, &video, err) ||
        !spread_pattern(probe, video.address, bytes, sums, err) ||
        !time_launches(probe, kernel, grid,
                       (ProbeParameters){ .in = video.address, .out = probe->video_out }, passes,
                       &timing, err))
        return false;
    error_set(probe->note, "%llu MB/s, reading %llu MiB",
              (unsigned long long)(1000 * passes * bytes / timing.running_ns),
              (unsigned long long)(bytes / MIB));
    return probe_fetch(probe, probe->video_out, sums, err);
}
