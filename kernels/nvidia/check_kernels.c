/* The stages of one launch each. The CPU works out every result without the GPU's layouts. */
#include "kernels/nvidia/check_probe.h"

enum { LANES = 32 };

/* Without a copy, so that a failure is the launch's. */
bool probe_store(Probe *probe, Error *err)
{
    const GpuKernel *kernel;
    if (!probe_kernel(probe, "k_probe_store", &kernel, err))
        return false;
    ProbeParameters p = { .out = probe->host_out, .value = probe_draw(probe) };
    probe->expected[0] = p.value;
    gpu_launch(probe->gpu, kernel, (GpuGrid){ { 1, 1, 1 }, 1 }, &p, sizeof p);
    return probe_finish(probe, 1, err);
}

bool probe_grid(Probe *probe, Error *err)
{
    const GpuKernel *kernel;
    if (!probe_kernel(probe, "k_probe_grid", &kernel, err))
        return false;
    GpuGrid grid = probe->small ? (GpuGrid){ { 5, 3, 2 }, 96 } : (GpuGrid){ { 17, 5, 3 }, 1024 };
    uint32_t count = grid.blocks[0] * grid.blocks[1] * grid.blocks[2] * grid.threads;
    LongProbeParameters p = { .out = probe->video_out };
    p.first = probe_draw(probe);
    p.last = probe_draw(probe);
    for (uint32_t i = 0; i < count; i++)
        probe->expected[i] = probe_mix(i + p.first) + p.last;
    gpu_launch(probe->gpu, kernel, grid, &p, sizeof p);
    return probe_fetch(probe, probe->video_out, count, err);
}

/* With more blocks than the card holds at once, so that neighbours share a multiprocessor. */
static bool probe_shared(Probe *probe, const char *name, uint32_t words, Error *err)
{
    const GpuKernel *kernel;
    if (!probe_kernel(probe, name, &kernel, err))
        return false;
    uint32_t blocks = probe->small ? 3 : PROBE_WORDS / PROBE_THREADS;
    ProbeParameters p = { .out = probe->video_out, .value = probe_draw(probe) };
    for (uint32_t i = 0; i < blocks * PROBE_THREADS; i++)
        probe->expected[i] = probe_exchanged(words, i, p.value);
    gpu_launch(probe->gpu, kernel, (GpuGrid){ { blocks, 1, 1 }, PROBE_THREADS }, &p, sizeof p);
    return probe_fetch(probe, probe->video_out, (size_t)blocks * PROBE_THREADS, err);
}

bool probe_small_shared(Probe *probe, Error *err)
{
    return probe_shared(probe, "k_probe_small_shared", PROBE_SMALL_WORDS, err);
}

bool probe_large_shared(Probe *probe, Error *err)
{
    return probe_shared(probe, "k_probe_large_shared", PROBE_LARGE_WORDS, err);
}

/* Queues one block, on fresh input that stays in probe->in. */
static bool launch_on_input(Probe *probe, const char *name, uint32_t threads, ProbeParameters p,
                            Error *err)
{
    enum { INPUT_WORDS = 4 * PROBE_THREADS };
    const GpuKernel *kernel;
    if (!probe_kernel(probe, name, &kernel, err))
        return false;
    probe_fill(probe, probe->in, INPUT_WORDS);
    p.in = probe->video_in;
    p.out = probe->video_out;
    gpu_copy(probe->gpu, probe->video_in, probe->host_in, sizeof(uint32_t) * INPUT_WORDS);
    gpu_barrier(probe->gpu);
    gpu_launch(probe->gpu, kernel, (GpuGrid){ { 1, 1, 1 }, threads }, &p, sizeof p);
    return true;
}

bool probe_atomic(Probe *probe, Error *err)
{
    ProbeParameters p = { .count = 1000003 }; /* the sum stays within 2^8 * 2^31 * 2^20 */
    if (!launch_on_input(probe, "k_probe_atomic", PROBE_THREADS, p, err))
        return false;
    int64_t sum = 0;
    for (size_t i = 0; i < PROBE_THREADS; i++)
        sum += (int64_t)(int32_t)probe->in[i] * p.count;
    memcpy(probe->expected, &sum, sizeof sum);
    return probe_fetch(probe, probe->video_out, 2, err);
}

bool probe_shuffle(Probe *probe, Error *err)
{
    if (!launch_on_input(probe, "k_probe_shuffle", PROBE_THREADS, (ProbeParameters){ 0 }, err))
        return false;
    for (size_t i = 0; i < PROBE_THREADS; i++) {
        uint32_t mixed = probe->in[i / LANES * LANES + probe->in[i] % LANES];
        for (size_t mask = 1; mask < LANES; mask *= 2)
            mixed = 3 * mixed + probe->in[i ^ mask];
        probe->expected[i] = mixed;
    }
    return probe_fetch(probe, probe->video_out, PROBE_THREADS, err);
}

bool probe_dot(Probe *probe, Error *err)
{
    if (!launch_on_input(probe, "k_probe_dot", PROBE_THREADS, (ProbeParameters){ 0 }, err))
        return false;
    for (size_t i = 0; i < PROBE_THREADS; i++) {
        const uint32_t *words = probe->in + 4 * i;
        const int8_t *bytes = (const int8_t *)words;
        int32_t sum = (int32_t)words[0] / 2;
        for (size_t k = 0; k < 4; k++)
            sum += bytes[words[2] >> 4 * k & 7] * bytes[12 + k];
        int32_t first = (int16_t)words[1], second = (int16_t)(words[1] >> 16);
        sum += first * (bytes[8] + 3 * bytes[10]) + second * (bytes[9] + 3 * bytes[11]);
        probe->expected[i] = (uint32_t)sum;
    }
    return probe_fetch(probe, probe->video_out, PROBE_THREADS, err);
}

bool probe_tile(Probe *probe, Error *err)
{
    enum { ROWS = 16, COLUMNS = 8, SUMS = ROWS * COLUMNS, STRIDE = 32 };
    for (uint32_t depth = 16; depth <= STRIDE; depth += 16) {
        ProbeParameters p = { .count = depth, .value = probe_draw(probe) >> 2 };
        if (!launch_on_input(probe, "k_probe_tile", LANES, p, err))
            return false;
        const int8_t *bytes = (const int8_t *)probe->in;
        for (size_t i = 0; i < SUMS; i++) {
            int32_t sum = (int32_t)p.value;
            for (size_t k = 0; k < depth; k++)
                sum += bytes[i / COLUMNS * STRIDE + k] * bytes[(ROWS + i % COLUMNS) * STRIDE + k];
            probe->expected[i] = (uint32_t)sum;
        }
        if (!probe_fetch(probe, probe->video_out, SUMS, err))
            return fail(err, "%u deep: %s", depth, err->text);
    }
    return true;
}
