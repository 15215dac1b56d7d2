#include "int/model/budget.h"
#include "int/model/offload/state.h"
#include "rt/format.h"

static void choose_stages(const Model *model, size_t wanted, GpuPlan *plan)
{
    plan->has_head = !model->spec.pooling;
    plan->layers = plan->recurrent_layers = plan->expert_layers = 0;
    for (size_t i = model->spec.layer_count; i-- > 0;) {
        const Layer *layer = &model->layers[i];
        plan->recurrent_layers += layer->spec.recurrent;
        plan->expert_layers += !layer->spec.recurrent && layer->experts;
        plan->has_layer[i] = !layer->spec.recurrent && !layer->experts && plan->layers < wanted;
        plan->layers += plan->has_layer[i];
    }
}

static bool fit_batch(const Model *model, InstanceInfo *info, Error *err)
{
    for (; !scratch_fits_pinned(model, info); info->batch--) {
        if (info->batch == 1)
            return fail(err, "a context of %zu tokens is more than a step can carry to the GPU",
                        info->context);
        info->gpu.batch_lowered = true;
    }
    return true;
}

bool offload_choose(const Model *model, const InstanceOptions *options, InstanceInfo *info,
                    Error *err)
{
    if (!options->gpu.layers)
        return true;
    choose_stages(model, options->gpu.layers, &info->gpu);
    info->gpu.name = options->gpu.kernels ? gpu_info(options->gpu.kernels->gpu)->name : NULL;
    info->gpu.allowed_bytes = options->gpu.memory / GPU_PAGE * GPU_PAGE;
    info->gpu.pinned_bytes = options->gpu.pinned_bytes;
    if (model->vocabulary > (size_t)GPU_MOST_STRIPS * STRIP_ROWS)
        return fail(err, "a vocabulary of %zu tokens is too large for the GPU", model->vocabulary);
    /* The context is still 0, and may lower the batch a little more. */
    return !gpu_plan_has_work(&info->gpu) || fit_batch(model, info, err);
}

static Mirror mirror_for(const Model *model, const InstanceInfo *info)
{
    return mirror_plan(model, &info->gpu, budget_cache_shape(model, info));
}

uint64_t offload_host_bytes(const Model *model, const InstanceInfo *info)
{
    if (!gpu_plan_has_work(&info->gpu))
        return 0;
    Mirror mirror = mirror_for(model, info);
    return info->gpu.pinned_bytes + sizeof(Offload) +
           scratch_plan(model, info, 0).rows * sizeof(Row) + 2 * (uint64_t)ARENA_BLOCK_OVERHEAD +
           mirror_host_bytes(&mirror) + copies_plan(model, &info->gpu).host_bytes;
}

/* Returns whether it fits. */
static bool size_video(const Model *model, InstanceInfo *info)
{
    GpuPlan *plan = &info->gpu;
    Mirror mirror = mirror_for(model, info);
    plan->weight_bytes = copies_plan(model, plan).video_bytes;
    plan->cache_bytes = mirror_video_bytes(&mirror);
    plan->scratch_bytes = scratch_plan(model, info, 0).bytes;
    return gpu_plan_bytes(plan) <= plan->allowed_bytes;
}

static bool refuse_size(const Model *model, InstanceInfo *info, Error *err)
{
    InstanceInfo fewer = *info;
    size_t layers = info->gpu.layers;
    while (layers > 0) {
        choose_stages(model, --layers, &fewer.gpu);
        if (size_video(model, &fewer))
            break;
    }
    const GpuPlan *plan = &info->gpu;
    info->too_large = true;
    char advice[32] = "";
    if (layers)
        format_text(advice, sizeof advice, "; %zu would fit", layers);
    return fail(err,
                "%zu layers%s need %llu MiB of video memory (weights %llu, cache for %zu tokens "
                "%llu, scratch %llu), but %llu MiB are left for them%s",
                plan->layers, plan->has_head ? " and the output head" : "",
                whole_mib(gpu_plan_bytes(plan)), whole_mib(plan->weight_bytes), info->cache_tokens,
                whole_mib(plan->cache_bytes), whole_mib(plan->scratch_bytes),
                (unsigned long long)(plan->allowed_bytes / MIB), advice);
}

bool offload_fit(const Model *model, const InstanceOptions *options, InstanceInfo *info, Error *err)
{
    if (!gpu_plan_has_work(&info->gpu))
        return true;
    if (!fit_batch(model, info, err))
        return false;
    bool may_shrink = options->cache_tokens == CACHE_BY_MEMORY && !info->pooling;
    while (!size_video(model, info)) {
        if (!may_shrink || info->cache_tokens < info->context + TILE_KEYS)
            return refuse_size(model, info, err);
        info->cache_tokens -= TILE_KEYS;
        info->cache_bytes = kv_cache_bytes(budget_cache_shape(model, info));
    }
    return true;
}
