/* engine plan: what a model would take, from its metadata and small tensors alone. */
#include "boot/cmd/open_model.h"
#include "boot/cmd/scheduler_flags.h"
#include "rt/decimal.h"
#include "rt/json_put.h"
#include "rt/platform.h"

static const Flag as_json = { .names = "--json",
                              .kind = FLAG_SWITCH,
                              .help = "print one JSON object" };

static const Flag *const flags[] = { MODEL_FLAGS, SCHEDULER_FLAGS, &as_json, NULL };

static uint64_t needed_bytes(const InstanceInfo *info)
{
    return instance_bytes(info) + info->spare_bytes;
}

/* Those that are in memory at any time. */
static uint64_t held_expert_bytes(const InstanceInfo *info)
{
    return info->expert_cache_bytes ? info->expert_cache_bytes : info->expert_bytes;
}

static DecimalText mib(uint64_t bytes)
{
    return decimal_from_fixed((int64_t)MIN(bytes, (uint64_t)INT64_MAX), 20, 1);
}

static void print_row(const char *name, uint64_t bytes, const char *note)
{
    print_out("%-20s%12s%s%s\n", name, mib(bytes).text, *note ? "  " : "", note);
}

static void print_memory(const InstanceInfo *info, bool by_flag)
{
    char note[96];
    print_out("%-20s%12s\n", "memory on the cpu", "MiB");
    print_row("  weights", info->weight_bytes - held_expert_bytes(info),
              info->expert_bytes ? "without the experts" : "");
    format_text(note, sizeof note, "of %s; the rest stream from the file",
                mib(info->expert_bytes).text);
    if (info->expert_bytes)
        print_row("  experts", held_expert_bytes(info), info->expert_cache_bytes ? note : "all");
    format_text(note, sizeof note, "for %zu tokens", info->cache_tokens);
    print_row("  KV cache", info->cache_bytes, note);
    print_row("  scratch", info->scratch_bytes, "");
    if (info->spare_bytes)
        print_row("  spare", info->spare_bytes, "for the program and its requests");
    print_row("  total", needed_bytes(info), "");
    if (info->allowed_bytes != UINT64_MAX)
        print_row("  allowed", info->allowed_bytes,
                  by_flag ? "by --memory" : "by the machine or its cgroup");
}

static void print_gpu(const InstanceInfo *info)
{
    const GpuPlan *gpu = &info->gpu;
    print_out("\n%-20s%12s  %s\n", "memory on the gpu", "MiB", gpu_stages_text(info).text);
    print_row("  weights", gpu->weight_bytes, "");
    print_row("  KV cache", gpu->cache_bytes, "");
    print_row("  scratch", gpu->scratch_bytes, "");
    if (gpu->draft_bytes)
        print_row("  draft model", gpu->draft_bytes, "");
    print_row("  total", gpu_plan_bytes(gpu), "in whole pages");
    print_row("  allowed", gpu->allowed_bytes, "for models");
}

static void print_table(const char *path, const InstanceInfo *info, bool by_flag)
{
    print_out("%s: %s, %zu layers\ncontext %zu%s, parallel %zu, batch %zu, threads %zu\n\n", path,
              info->architecture, info->layers, info->context,
              info->short_of_memory ? " (shortened to fit)" : "", info->sequences, info->batch,
              info->threads);
    print_memory(info, by_flag);
    if (gpu_plan_has_work(&info->gpu))
        print_gpu(info);
    print_out("\none token reads\n");
    print_row("  weights", info->token_weight_bytes - info->token_expert_bytes, "");
    if (info->expert_bytes)
        print_row("  experts", info->token_expert_bytes, "");
    print_row("  KV cache", info->token_cache_bytes, "at the end of the context");
    print_out("\n%s\n", info->too_large            ? "does not fit"
                        : info->expert_cache_bytes ? "fits, with experts that stream"
                                                   : "fits");
}

static void begin_device(JsonWriter *w, const InstanceInfo *info, bool is_gpu)
{
    json_begin_object(w);
    put_text(w, "name", is_gpu ? "gpu" : "cpu");
    open_array(w, "layers");
    for (size_t i = 0; i < info->layers; i++)
        if (info->gpu.has_layer[i] == is_gpu)
            json_write_u64(w, i);
    json_end_array(w);
}

static void write_gpu(JsonWriter *w, const InstanceInfo *info)
{
    const GpuPlan *gpu = &info->gpu;
    begin_device(w, info, true);
    put_bool(w, "output_head", gpu->has_head);
    put_count(w, "expert_layers_left", gpu->expert_layers);
    put_count(w, "recurrent_layers_left", gpu->recurrent_layers);
    put_count(w, "weight_bytes", gpu->weight_bytes);
    put_count(w, "cache_bytes", gpu->cache_bytes);
    put_count(w, "scratch_bytes", gpu->scratch_bytes);
    put_count(w, "draft_bytes", gpu->draft_bytes);
    put_count(w, "total_bytes", gpu_plan_bytes(gpu));
    put_count(w, "allowed_bytes", gpu->allowed_bytes);
    json_end_object(w);
}

static void write_cpu(JsonWriter *w, const InstanceInfo *info)
{
    begin_device(w, info, false);
    put_count(w, "weight_bytes", info->weight_bytes - held_expert_bytes(info));
    put_count(w, "expert_bytes", held_expert_bytes(info));
    put_count(w, "cache_bytes", info->cache_bytes);
    put_count(w, "scratch_bytes", info->scratch_bytes);
    put_count(w, "spare_bytes", info->spare_bytes);
    put_count(w, "total_bytes", needed_bytes(info));
    json_write_key(w, "allowed_bytes");
    if (info->allowed_bytes == UINT64_MAX)
        json_write_null(w);
    else
        json_write_u64(w, info->allowed_bytes);
    json_end_object(w);
}

static void print_json(const char *path, const InstanceInfo *info, Arena *mem)
{
    Buffer text = buffer_make(mem, SIZE_MAX);
    JsonWriter *w = &(JsonWriter){ .out = &text };
    json_begin_object(w);
    put_text(w, "model", path);
    put_text(w, "architecture", info->architecture);
    put_bool(w, "fits", !info->too_large);
    put_bool(w, "streams", info->expert_cache_bytes);
    put_count(w, "context", info->context);
    put_bool(w, "context_shortened", info->short_of_memory);
    put_count(w, "cache_tokens", info->cache_tokens);
    put_count(w, "parallel", info->sequences);
    put_count(w, "batch", info->batch);
    put_count(w, "threads", info->threads);
    put_count(w, "all_expert_bytes", info->expert_bytes);
    open_array(w, "devices");
    write_cpu(w, info);
    if (gpu_plan_has_work(&info->gpu))
        write_gpu(w, info);
    json_end_array(w);
    open_object(w, "token");
    put_count(w, "weight_bytes", info->token_weight_bytes - info->token_expert_bytes);
    put_count(w, "expert_bytes", info->token_expert_bytes);
    put_count(w, "cache_bytes", info->token_cache_bytes);
    json_end_object(w);
    json_end_object(w);
    ASSERT(!text.overflow);
    print_out("%.*s\n", STR_ARG(buffer_str(&text)));
}

static bool run(const Args *args, Arena *mem, Error *err)
{
    ModelFlags model;
    InstanceInfo info;
    if (!model_flags_read_but_path(args, true, mem, &model, err) ||
        !model_flags_path(args, mem, &model.path, err) ||
        !scheduler_flags_read(args, &model, err) ||
        !speculation_flags_read(args, &(TextModel){ 0 }, err))
        return false;
    bool fits = plan_model(args, &model, &info, err);
    if (!fits && !info.too_large)
        return false;
    if (args_given(args, &as_json))
        print_json(model.path, &info, mem);
    else
        print_table(model.path, &info, model.memory);
    return fits;
}

const Command command_plan = {
    .name = "plan",
    .summary = "show the memory that a model would take, without loading it",
    .details = "The plan is that of `serve` with the same flags; `run` takes no more. The exit\n"
               "status is 1 if the model does not fit.\n",
    .flags = flags,
    .run = run,
};
