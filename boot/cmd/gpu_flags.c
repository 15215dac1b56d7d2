#include "boot/cmd/gpu_flags.h"

#include "boot/cmd/memory_flags.h"
#include "kernels/nvidia/start.h"
#include "rt/format.h"
#include "rt/nvidia/switches.h"
#include "rt/str.h"

/* Of --gpu-memory, this much at least goes to the queue, the kernels' code and their self-test. */
#define OWN_VIDEO_BYTES (16 * MIB)

const Flag flag_gpu_layers = {
    .names = "-ngl, --gpu-layers, --n-gpu-layers",
    .value_name = "N|all",
    .help = "run the last N layers and the output head on an NVIDIA GPU, with the same bits",
};

const Flag flag_gpu_memory = {
    .names = "--gpu-memory",
    .value_name = "SIZE",
    .help = "the most video memory to take, such as 20G (default: all that is free)",
};

const Flag flag_gpu_card = {
    .names = "-mg, --main-gpu",
    .kind = FLAG_INTEGER,
    .value_name = "N",
    .max = 31,
    .help = "which card to use, from 0, in the order of the driver's list",
};

const Flag flag_gpu_switches = {
    .names = "--gpu-switches",
    .value_name = "LIST",
    .help = "other ways to drive the card, as found by 'engine gpu-check'",
};

static bool read_layers(const Args *args, size_t *layers, Error *err)
{
    static const Flag *const dependent[] = { &flag_gpu_memory, &flag_gpu_card, &flag_gpu_switches };
    Str text = args_str(args, &flag_gpu_layers);
    uint64_t count = 0;
    if (str_equal_c(text, "all") || str_equal_c(text, "-1"))
        count = GPU_ALL_LAYERS;
    else if (args_given(args, &flag_gpu_layers) && !str_parse_u64(text, &count))
        return fail(err, "--gpu-layers needs a number or 'all', not '%.*s'", STR_ARG(text));
    *layers = count;
    for (size_t i = 0; i < COUNT_OF(dependent); i++)
        if (args_given(args, dependent[i]) && !args_given(args, &flag_gpu_layers))
            return fail(err, "%s needs --gpu-layers", dependent[i]->names);
    return true;
}

bool gpu_flags_read(const Args *args, bool only_plans, Arena *mem, GpuRequest *out, Error *err)
{
    *out = (GpuRequest){ .pinned_bytes = GPU_PINNED_BYTES };
    GpuOptions options = { .index = (size_t)args_integer(args, &flag_gpu_card),
                           .pinned_bytes = GPU_PINNED_BYTES };
    if (!read_layers(args, &out->layers, err) ||
        !read_size_flag(args, &flag_gpu_memory, &options.memory_limit, err))
        return false;
    if (args_given(args, &flag_gpu_switches) &&
        !gpu_switches_parse(args_str(args, &flag_gpu_switches), &options.switches, err))
        return fail(err, "--gpu-switches: %s", err->text);
    if (!out->layers)
        return true;
    if (options.memory_limit && options.memory_limit <= OWN_VIDEO_BYTES)
        return fail(err, "--gpu-memory must be over the %zu MiB that driving the GPU takes",
                    OWN_VIDEO_BYTES / MIB);
    out->memory = options.memory_limit ? options.memory_limit - OWN_VIDEO_BYTES : UINT64_MAX;
    if (only_plans && options.memory_limit)
        return true;
    if (!gpu_start(&options, mem, &out->kernels, err))
        return fail(err, "--gpu-layers: %s%s", err->text,
                    only_plans ? "; with --gpu-memory, a plan needs no GPU" : "");
    uint64_t available = gpu_available(out->kernels->gpu);
    out->memory = MIN(out->memory, available);
    return true;
}

void gpu_grant(const GpuRequest *request, SandboxGrants *grants)
{
    if (request->kernels)
        grants->device_count = gpu_files(request->kernels->gpu, &grants->devices);
}

StagesText gpu_stages_text(const InstanceInfo *info)
{
    const GpuPlan *plan = &info->gpu;
    size_t left = plan->expert_layers + plan->recurrent_layers;
    char reason[80] = "";
    if (left)
        format_text(reason, sizeof reason, "; %zu %s stay on the CPU", left,
                    !plan->recurrent_layers ? "with experts"
                    : !plan->expert_layers  ? "that are recurrent"
                                            : "that are recurrent or have experts");
    StagesText out;
    format_text(out.text, sizeof out.text, "%zu of %zu layers%s%s", plan->layers, info->layers,
                plan->has_head ? " and the output head" : "", reason);
    return out;
}

void gpu_describe(const InstanceInfo *info)
{
    if (info->gpu.name)
        print_err("gpu %s, %llu MiB: %s\n", info->gpu.name,
                  (unsigned long long)(gpu_plan_bytes(&info->gpu) / MIB),
                  gpu_stages_text(info).text);
    if (info->gpu.batch_lowered)
        print_err("note: a batch is %zu tokens, the most that a step can carry to the GPU\n",
                  info->batch);
}
