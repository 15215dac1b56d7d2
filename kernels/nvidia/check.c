#include "kernels/nvidia/check.h"

#include "kernels/nvidia/check_probe.h"
#include "rt/child.h"
#include "rt/format.h"

/* ---- The list ---- */

static bool check_open(const CheckSettings *settings, CheckNote *note, Error *err)
{
    Gpu *gpu;
    if (!gpu_open(&settings->gpu, &gpu, err))
        return false;
    const GpuInfo *info = gpu_info(gpu);
    error_set(note, "%s, %s, driver %s, %llu MiB available", info->name, info->architecture,
              info->driver, (unsigned long long)(gpu_available(gpu) / MIB));
    bool passed = gpu_finish(gpu, err);
    gpu_close(gpu);
    return passed;
}

static bool probe_small_stages(Probe *probe, Error *err)
{
    static bool (*const probes[])(Probe *, Error *) = {
        probe_small_copy, probe_store,   probe_grid, probe_small_shared, probe_large_shared,
        probe_atomic,     probe_shuffle, probe_dot,  probe_tile,
    };
    for (size_t round = 0; round < (probe->small ? 1 : 10); round++)
        for (size_t i = 0; i < COUNT_OF(probes); i++)
            if (!probes[i](probe, err))
                return false;
    return true;
}

/* Some faults depend on where a bring-up happened to put things. */
static bool check_repeat(const CheckSettings *settings, CheckNote *note, Error *err)
{
    size_t openings = settings->small ? 2 : 10;
    for (size_t i = 0; i < openings; i++)
        if (!probe_run(settings, probe_small_stages, note, err))
            return fail(err, "opening %zu of %zu: %s", i + 1, openings, err->text);
    error_set(note, "%zu rounds over %zu openings", settings->small ? openings : 10 * openings,
              openings);
    return true;
}

enum { COPY_FALLBACKS = GPU_NULL_COPY_PARAMETERS | GPU_COPY_CHANNEL | GPU_UNCACHED_HOST };

static const CheckStage stages_in_order[] = {
    { "open", "bring the GPU up, and hear from each engine", .run = check_open,
      .fallbacks = GPU_DEFAULT_UVM | GPU_BAR0_DOORBELL | COPY_FALLBACKS, .is_basic = true },
    { "copy", "copy 4 KiB to the card, within it, and back", .probe = probe_small_copy,
      .fallbacks = COPY_FALLBACKS, .is_basic = true },
    { "large-copy", "copy 64 MiB to the card and back", .probe = probe_large_copy,
      .fallbacks = COPY_FALLBACKS },
    { "store", "one thread stores one word", .probe = probe_store,
      .fallbacks = CHECK_LAUNCH_FALLBACKS, .is_basic = true },
    { "grid", "many blocks in three dimensions, with 512 bytes of parameters", .probe = probe_grid,
      .fallbacks = CHECK_LAUNCH_FALLBACKS | GPU_SMALL_SHARED_CONFIG },
    { "shared", "1 KiB of shared memory and a barrier", .probe = probe_small_shared,
      .fallbacks = CHECK_SHARED_FALLBACKS | GPU_EXTRA_SETUP },
    { "large-shared", "48 KiB of shared memory and a barrier", .probe = probe_large_shared,
      .fallbacks = CHECK_SHARED_FALLBACKS | GPU_EXTRA_SETUP },
    { "atomic", "64-bit atomic sums in shared memory", .probe = probe_atomic },
    { "shuffle", "shuffles within a warp", .probe = probe_shuffle },
    { "dp4a", "byte permutations and dot products", .probe = probe_dot },
    { "mma", "int8 tiles, 16 and 32 deep", .probe = probe_tile },
    { "chain", "10,000 dependent launches with copies between, wrapping the ring",
      .probe = probe_chain, .fallbacks = CHECK_ORDER_FALLBACKS },
    { "repeat", "the small stages 100 times", .run = check_repeat,
      .fallbacks = CHECK_ORDER_FALLBACKS },
    { "latency", "time a step's worth of launches and barriers", .probe = probe_latency },
    { "bandwidth", "time a kernel that only reads video memory", .probe = probe_bandwidth },
};

size_t check_stages(const CheckStage **stages)
{
    *stages = stages_in_order;
    return COUNT_OF(stages_in_order);
}

/* ---- Running ---- */

typedef struct {
    const CheckStage *stage;
    CheckSettings settings;
    bool passed;
    CheckNote note;
    Error err;
} Attempt;

static void run_in_child(void *result)
{
    Attempt *attempt = result;
    const CheckStage *stage = attempt->stage;
    attempt->passed =
        stage->run ? stage->run(&attempt->settings, &attempt->note, &attempt->err)
                   : probe_run(&attempt->settings, stage->probe, &attempt->note, &attempt->err);
}

static Attempt attempt_stage(const CheckSettings *settings, const CheckStage *stage,
                             uint32_t switches)
{
    Attempt attempt = { stage, *settings, .passed = false };
    attempt.settings.gpu.switches = switches;
    char text[GPU_SWITCHES_TEXT_SIZE];
    gpu_switches_format(switches, text);
    if (settings->gpu.trace)
        print_err("stage %s %s\n", stage->name, text);
    Error lost;
    if (!os_run_child(run_in_child, &attempt, sizeof attempt, settings->stage_limit_ns, &lost))
        attempt.err = lost;
    if (switches != settings->gpu.switches)
        print_err("%s with %s: %s\n", stage->name, text,
                  attempt.passed ? "passes" : attempt.err.text);
    return attempt;
}

/* Each fallback alone, and then all together. */
static bool search(CheckSettings *settings, const CheckStage *stage, Attempt *mended)
{
    uint32_t present = settings->gpu.switches, all = present, last = present;
    for (uint32_t left = stage->fallbacks & ~present; left && !mended->passed; left &= left - 1) {
        last = gpu_switches_with(present, left & -left);
        all = gpu_switches_with(all, left & -left);
        *mended = attempt_stage(settings, stage, last);
    }
    if (!mended->passed && all != last)
        *mended = attempt_stage(settings, stage, all);
    if (mended->passed)
        settings->gpu.switches = mended->settings.gpu.switches;
    return mended->passed;
}

size_t check_run(CheckSettings *settings, const CheckStage *stages, size_t count)
{
    size_t failed = 0;
    bool may_search = settings->search;
    for (const CheckStage *stage = stages; stage < stages + count; stage++) {
        Attempt first = attempt_stage(settings, stage, settings->gpu.switches), mended = { 0 };
        if (first.passed) {
            print_out("%-14sok%s%s\n", stage->name, *first.note.text ? "      " : "",
                      first.note.text);
            continue;
        }
        failed++;
        if (may_search && search(settings, stage, &mended)) {
            char text[GPU_SWITCHES_TEXT_SIZE];
            gpu_switches_format(settings->gpu.switches, text);
            print_out("%-14sMENDED  by %s, after: %s\n", stage->name, text, first.err.text);
        } else {
            print_out("%-14sFAILED  %s\n", stage->name, first.err.text);
            may_search &= !stage->is_basic;
        }
    }
    return failed;
}
