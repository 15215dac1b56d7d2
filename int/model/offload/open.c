#include "int/model/offload/state.h"

static bool upload(Offload *offload, const InstanceInfo *info, const Pass *pass,
                   const KvCache *cache, Error *err)
{
    const Model *model = offload->model;
    const GpuPlan *plan = &offload->plan;
    gpu_lock(offload->gpu);
    bool allocated = gpu_allocate(offload->gpu, gpu_plan_bytes(plan), &offload->memory, err);
    gpu_unlock(offload->gpu);
    if (!allocated)
        return false;
    GpuAddress weights = offload->memory.address, pages = weights + plan->weight_bytes;
    offload->mirror = mirror_plan(model, plan, cache->shape);
    mirror_attach(&offload->mirror, cache, pages, &offload->mem);
    offload->scratch = scratch_plan(model, info, pages + plan->cache_bytes);
    offload->step.rows = ARENA_ARRAY(&offload->mem, Row, offload->scratch.rows);
    ASSERT(offload->step.rows);
    return copies_upload(model, plan, offload->gpu, weights, &offload->mem, &offload->copies,
                         err) &&
           upload_in_turn(offload->gpu, offload->scratch.tile_turns, pass->tile_turns,
                          offload->scratch.tile_turn_bytes, err);
}

bool offload_open(Pass *pass, InstanceInfo *info, const GpuKernels *kernels, const KvCache *cache,
                  Error *err)
{
    if (!gpu_plan_has_work(&info->gpu))
        return true;
    Arena mem;
    if (!arena_create(&mem, offload_host_bytes(pass->model, info) - info->gpu.pinned_bytes, err))
        return false;
    Offload *offload = pass->offload = ARENA_NEW(&mem, Offload);
    ASSERT(offload && kernels);
    *offload = (Offload){ pass->model, kernels, kernels->gpu, info->gpu, .mem = mem };
    bool uploaded = upload(offload, info, pass, cache, err);
    gpu_lock(offload->gpu);
    const Error *failure = gpu_failure(offload->gpu);
    gpu_unlock(offload->gpu);
    if (failure) {
        offload_retire(offload, failure);
        info->gpu = (GpuPlan){ 0 };
    }
    return uploaded || failure;
}

void offload_close(Offload *offload)
{
    if (!offload)
        return;
    gpu_lock(offload->gpu);
    gpu_free(offload->gpu, &offload->memory);
    gpu_unlock(offload->gpu);
    Arena mem = offload->mem;
    arena_destroy(&mem);
}
