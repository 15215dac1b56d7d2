#include "kernels/nvidia/self_test/trial.h"

#include "kernels/nvidia/self_test.h"

GpuAddress trial_room(GpuTrial *t, size_t size)
{
    GpuAddress address = t->next;
    t->next += round_up(size, CACHE_LINE);
    ASSERT(t->next <= t->end);
    return address;
}

GpuAddress trial_send(GpuTrial *t, const void *bytes, size_t size)
{
    GpuAddress address = trial_room(t, size);
    return bytes && gpu_upload(t->gpu->gpu, address, bytes, size, &(Error){ 0 }) ? address : 0;
}

void *trial_fetch(GpuTrial *t, GpuAddress from, size_t size)
{
    void *bytes = probe_take(&t->probe, size, 1);
    if (!gpu_download(t->gpu->gpu, bytes, from, size, &(Error){ 0 }))
        memset(bytes, 0, size);
    return bytes;
}

bool trial_matches(GpuTrial *t, GpuAddress actual, const void *expected, size_t size)
{
    return memcmp(trial_fetch(t, actual, size), expected, size) == 0;
}

Norm trial_norm(GpuTrial *t, size_t width, bool centred, GpuNorm *sent)
{
    int32_t *gain = probe_take(&t->probe, width, sizeof *gain);
    for (size_t i = 0; i < width; i++)
        gain[i] = probe_random(&t->probe) / 2;
    Norm norm = { width, centred, UINT64_C(1) << 40,
                  gain,  29,      centred ? probe_values(&t->probe, width) : NULL };
    *sent = (GpuNorm){ trial_send(t, gain, width * sizeof *gain),
                       trial_send(t, norm.bias, width * sizeof(Value)), norm.epsilon_q56,
                       norm.gain_fraction_bits, centred };
    return norm;
}

Operand trial_operand(GpuTrial *t, size_t tokens, size_t columns)
{
    size_t groups = tokens * column_groups(columns);
    return (Operand){ tokens, columns, probe_take(&t->probe, groups, sizeof(OperandGroup)), NULL,
                      probe_take(&t->probe, tokens, sizeof(int32_t)) };
}

static const struct {
    const char *(*run)(GpuTrial *t, size_t variant);
    size_t variants;
} trials[] = {
    { try_rows, ROW_TRIALS },
    { try_product, PRODUCT_TRIALS },
    { try_attention, ATTENTION_TRIALS },
};

static const char *first_difference(const GpuKernels *kernels, GpuMemory video, Arena *mem)
{
    const char *different = NULL;
    for (size_t i = 0; i < COUNT_OF(trials); i++) {
        for (size_t variant = 0; variant < trials[i].variants && !different; variant++) {
            GpuTrial t = { { &kernels_scalar, mem, variant },
                           kernels,
                           video.address,
                           video.address + video.bytes };
            different = trials[i].run(&t, variant);
            arena_rewind(mem, 0);
        }
    }
    return different;
}

bool gpu_self_test(const GpuKernels *kernels, Error *err)
{
    Arena mem = { 0 };
    GpuMemory video = { 0 };
    bool ok =
        arena_create(&mem, 4 * GPU_PAGE, err) && gpu_allocate(kernels->gpu, GPU_PAGE, &video, err);
    const char *different = ok ? first_difference(kernels, video, &mem) : NULL;
    gpu_free(kernels->gpu, &video);
    arena_destroy(&mem);
    const Error *failure = gpu_failure(kernels->gpu);
    if (failure)
        return fail(err, "the GPU failed during its self-test: %s", failure->text);
    return ok &&
           (!different || fail(err, "the %s fails its self-test: it differs from the CPU in %s",
                               gpu_info(kernels->gpu)->name, different));
}
