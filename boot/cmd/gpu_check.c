/* engine gpu-check: picks stages and settings for kernels/nvidia/check.h. */
#include "boot/cmd/command.h"
#include "int/audit/gpu_stages.h"
#include "rt/format.h"
#include "rt/str.h"

enum { MAX_STAGES = 32 };

static const Flag stage_name = { .names = "--stage",
                                 .value_name = "NAME",
                                 .repeats = true,
                                 .help = "run only this stage; may be repeated" };
static const Flag model = { .names = "-m, --model",
                            .value_name = "FILE",
                            .help = "whose last layer to try (default: a generated one)" };
static const Flag switches = { .names = "--gpu-switches",
                               .value_name = "LIST",
                               .fallback = "none",
                               .help = "other ways to drive the GPU, with commas between" };
static const Flag search = { .names = "--search",
                             .kind = FLAG_SWITCH,
                             .help = "when a stage fails, look for a switch that mends it" };
static const Flag card = { .names = "-mg, --main-gpu",
                           .kind = FLAG_INTEGER,
                           .value_name = "N",
                           .max = 31,
                           .fallback = "0",
                           .help = "which card" };
static const Flag deadline = { .names = "--deadline",
                               .kind = FLAG_INTEGER,
                               .value_name = "MS",
                               .min = 1,
                               .max = INT32_MAX,
                               .fallback = "2000",
                               .help = "the longest wait for the GPU" };
static const Flag stage_limit = { .names = "--stage-limit",
                                  .kind = FLAG_INTEGER,
                                  .value_name = "SECONDS",
                                  .min = 1,
                                  .max = INT32_MAX,
                                  .fallback = "60",
                                  .help = "the longest that a stage may take" };
static const Flag small = { .names = "--small",
                            .kind = FLAG_SWITCH,
                            .help = "use small sizes and few repeats" };
static const Flag trace = { .names = "--trace",
                            .kind = FLAG_SWITCH,
                            .help = "log every ioctl, and the first submissions, on stderr" };
static const Flag list = { .names = "--list",
                           .kind = FLAG_SWITCH,
                           .help = "name the stages and the switches" };

static const Flag *const flags[] = { &stage_name,  &model, &switches, &search, &card, &deadline,
                                     &stage_limit, &small, &trace,    &list,   NULL };

static size_t all_stages(CheckStage stages[MAX_STAGES])
{
    const CheckStage *first;
    size_t count = check_stages(&first);
    ASSERT(count + ENGINE_STAGE_COUNT <= MAX_STAGES);
    memcpy(stages, first, count * sizeof *stages);
    memcpy(stages + count, engine_stages, sizeof engine_stages);
    return count + ENGINE_STAGE_COUNT;
}

static void print_list(const CheckStage *stages, size_t count)
{
    print_out("Stages:\n");
    for (size_t i = 0; i < count; i++)
        print_out("  %-14s%s\n", stages[i].name, stages[i].about);
    print_out("Switches:\n");
    for (size_t i = 0; i < GPU_SWITCH_COUNT; i++)
        print_out("  %s\n", gpu_switch_names[i]);
}

/* Keeps those that were named, in their usual order. */
static bool pick_stages(const Args *args, CheckStage *stages, size_t *count, Error *err)
{
    uint32_t picked = args_given(args, &stage_name) ? 0 : UINT32_MAX;
    for (size_t n = 0; n < args_count(args, &stage_name); n++) {
        const char *name = args_nth(args, &stage_name, n);
        size_t i = 0;
        while (i < *count && !str_equal_c(str_from_c(name), stages[i].name))
            i++;
        if (i == *count)
            return fail(err, "no stage is called '%s': --list names them", name);
        picked |= 1u << i;
    }
    size_t kept = 0;
    for (size_t i = 0; i < *count; i++)
        if (picked >> i & 1)
            stages[kept++] = stages[i];
    *count = kept;
    return true;
}

static bool run(const Args *args, Arena *mem, Error *err)
{
    (void)mem;
    CheckSettings settings = {
        .gpu = { .index = (size_t)args_integer(args, &card),
                 .deadline_ns = (uint64_t)args_integer(args, &deadline) * NS_PER_MS,
                 .trace = args_given(args, &trace) },
        .stage_limit_ns = (uint64_t)args_integer(args, &stage_limit) * NS_PER_SECOND,
        .model = args_text(args, &model),
        .small = args_given(args, &small),
        .search = args_given(args, &search),
    };
    CheckStage stages[MAX_STAGES];
    size_t count = all_stages(stages);
    if (!gpu_switches_parse(args_str(args, &switches), &settings.gpu.switches, err) ||
        !pick_stages(args, stages, &count, err))
        return false;
    if (args_given(args, &list)) {
        print_list(stages, count);
        return true;
    }
    size_t failed = check_run(&settings, stages, count);
    char text[GPU_SWITCHES_TEXT_SIZE];
    gpu_switches_format(settings.gpu.switches, text);
    print_out("switches: %s\n", text);
    return !failed || fail(err, "%zu of %zu stages failed", failed, count);
}

const Command command_gpu_check = {
    .name = "gpu-check",
    .summary = "try an NVIDIA GPU, one step at a time",
    .details = "Each stage runs in a process of its own and prints one line. The exit status is 1\n"
               "if any failed, even if --search then mended it.\n",
    .flags = flags,
    .run = run,
};
