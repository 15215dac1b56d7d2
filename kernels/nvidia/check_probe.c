#include "kernels/nvidia/check_probe.h"

#include "rt/str.h"

#define PROBE_ARENA (256 * MIB)

static bool prepare(Probe *probe, const CheckSettings *settings, Error *err)
{
    GpuOptions options = settings->gpu;
    options.pinned_bytes = settings->small ? GPU_PAGE : 8 * GPU_PAGE;
    GpuMemory video;
    if (!arena_create(&probe->mem, PROBE_ARENA, err) || !gpu_open(&options, &probe->gpu, err) ||
        !gpu_allocate(probe->gpu, 2 * (size_t)PROBE_BYTES, &video, err))
        return false;
    GpuPinned pinned = gpu_pinned(probe->gpu);
    probe->in = (uint32_t *)(void *)pinned.bytes;
    probe->out = probe->in + PROBE_WORDS;
    probe->expected = ARENA_ARRAY(&probe->mem, uint32_t, PROBE_WORDS);
    ASSERT(probe->expected);
    probe->host_in = pinned.address;
    probe->host_out = pinned.address + PROBE_BYTES;
    probe->video_in = video.address;
    probe->video_out = video.address + PROBE_BYTES;
    return true;
}

bool probe_run(const CheckSettings *settings, bool (*run)(Probe *probe, Error *err),
               CheckNote *note, Error *err)
{
    Probe probe = { .small = settings->small, .switches = settings->gpu.switches, .note = note };
    /* Video memory may still hold the last process's results. */
    os_entropy(&probe.draws, sizeof probe.draws);
    bool passed = prepare(&probe, settings, err) && run(&probe, err);
    gpu_close(probe.gpu);
    arena_destroy(&probe.mem);
    return passed;
}

uint32_t probe_draw(Probe *probe)
{
    return probe_mix(++probe->draws);
}

void probe_fill(Probe *probe, uint32_t *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        words[i] = probe_draw(probe);
}

static bool load_probes(Probe *probe, Error *err)
{
    GpuImage *image = &probe->image;
    if (!gpu_image_read(image, err))
        return false;
    const GpuInfo *info = gpu_info(probe->gpu);
    if (!str_equal_c(str_from_c(info->architecture), image->architecture))
        return fail(err, "this build has no kernels for %s", info->architecture);
    size_t kept = 0, rewritten;
    for (size_t i = 0; i < image->count; i++)
        if (str_starts_with(str_from_c(image->programs[i].name), STR("k_probe_")))
            image->programs[kept++] = image->programs[i];
    image->count = kept;
    return (!(probe->switches & GPU_INTEGER_MOVES) ||
            gpu_image_rewrite_half_moves(image, &probe->mem, &rewritten, err)) &&
           gpu_load(probe->gpu, image->programs, image->count, probe->kernels, err);
}

bool probe_kernel(Probe *probe, const char *name, const GpuKernel **kernel, Error *err)
{
    if (!probe->image.count && !load_probes(probe, err))
        return false;
    size_t i = 0;
    while (i < probe->image.count && !str_equal_c(str_from_c(name), probe->image.programs[i].name))
        i++;
    ASSERT(i < probe->image.count);
    *kernel = &probe->kernels[i];
    return true;
}

bool probe_compare(const uint32_t *found, const uint32_t *expected, size_t words, Error *err)
{
    size_t wrong = 0, first = 0;
    for (size_t i = 0; i < words; i++)
        if (found[i] != expected[i] && wrong++ == 0)
            first = i;
    return !wrong || fail(err, "%zu of %zu words are wrong: word %zu is %08x, not %08x%s", wrong,
                          words, first, found[first], expected[first],
                          found[first] == ~expected[first] ? " (it was never written)" : "");
}

bool probe_finish(Probe *probe, size_t words, Error *err)
{
    /* This also puts the lines in the CPU's cache, where a write that it missed would show. */
    for (size_t i = 0; i < words; i++)
        probe->out[i] = ~probe->expected[i];
    return gpu_finish(probe->gpu, err) && probe_compare(probe->out, probe->expected, words, err);
}

bool probe_fetch(Probe *probe, GpuAddress from, size_t words, Error *err)
{
    gpu_barrier(probe->gpu);
    gpu_copy(probe->gpu, probe->host_out, from, 4 * words);
    return probe_finish(probe, words, err);
}
