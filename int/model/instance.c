#include "int/model/instance.h"

#include "int/model/adapt.h"
#include "int/model/budget.h"
#include "int/model/encoder.h"
#include "int/model/expert_cache.h"
#include "int/model/forward.h"
#include "int/model/load.h"
#include "int/model/offload/offload.h"
#include "int/model/profile.h"
#include "kernels/self_test.h"
#include "rt/platform.h"

enum {
    DEFAULT_BATCH = 128,
    MAX_SEQUENCES = 4096,
    SMALL_TENSOR_BYTES = 1 << 30, /* address space for the plan */
};

struct Instance {
    Arena small, matrices, scratch; /* the instance itself is in `small` */
    const Gguf *gguf;
    InstanceInfo info;
    const Kernels *kernels;
    Model *model;
    Pool *pool, *own_pool;
    KvCache cache;
    Pass pass;
    PassageEncoder *encoder; /* NULL unless the model pools */
};

static bool load_matrices(Instance *instance, Error *err)
{
    uint64_t streamed = instance->info.expert_cache_bytes;
    if (streamed && !expert_cache_open(instance->model, instance->pool, streamed,
                                       &instance->pass.expert_cache, err))
        return false;
    size_t bytes = instance->model->matrix_bytes;
    if (!arena_create(&instance->matrices, bytes + ARENA_BLOCK_OVERHEAD, err))
        return false;
    uint8_t *memory = arena_array(&instance->matrices, bytes, 1);
    ASSERT(memory);
    os_prefer_huge_pages(memory, bytes);
    return model_load(instance->model, instance->gguf, instance->pool, memory, err);
}

static bool plan(Instance *instance, const InstanceOptions *options, Error *err)
{
    if (!kernels_select(options->kernels, &instance->kernels, err) ||
        !model_plan(instance->gguf, options->modes, &instance->small, &instance->model, err) ||
        (options->adapters &&
         !model_adapt(instance->model, instance->gguf, options->adapters, &instance->small, err)))
        return false;
    const Model *model = instance->model;
    InstanceInfo *info = &instance->info;
    *info = (InstanceInfo){
        .architecture = model->spec.architecture->name,
        .kernels = instance->kernels->name,
        .vocabulary = model->vocabulary,
        .layers = model->spec.layer_count,
        .experts = model->spec.experts,
        .rolling_window = model->spec.modes.rolling_window,
        .trained_context = model->spec.trained_context,
        .stretched_context = model->spec.stretched_context,
        .batch = options->batch ? options->batch : MAX(options->sequences, (size_t)DEFAULT_BATCH),
        .threads = options->pool ? pool_threads(options->pool) : options->threads,
        .sequences = model->spec.pooling ? PASSAGES_PER_PASS : MAX(options->sequences, 1),
        .pooling = model->spec.pooling,
        .width = model->spec.width,
        .bidirectional = model->spec.architecture->bidirectional,
        .parameters = model->parameters,
    };
    ASSERT(info->sequences <= MAX_SEQUENCES && info->batch <= MAX_POSITIONS);
    return offload_choose(model, options, info, err) &&
           budget_fit(model, instance->small.used, options, info, err) &&
           offload_fit(model, options, info, err);
}

static bool start(Instance *instance, const InstanceOptions *options, Error *err)
{
    const InstanceInfo *info = &instance->info;
    if (instance->kernels != &kernels_scalar && !kernels_self_test(instance->kernels, err))
        return false;
    instance->own_pool = options->pool ? NULL : pool_create(info->threads);
    instance->pool = options->pool ? options->pool : instance->own_pool;
    if (!instance->pool)
        return fail(err, "the system would not start %zu threads", info->threads);
    KvShape shape = budget_cache_shape(instance->model, info);
    shape.poison = options->poison;
    if (!kv_cache_create(&instance->cache, shape, err) ||
        !arena_create(&instance->scratch, info->scratch_bytes, err))
        return false;
    pass_create(&instance->pass, instance->model, instance->kernels, instance->pool,
                budget_pass_limits(info), &instance->scratch);
    if (info->pooling)
        instance->encoder = encoder_create(&instance->pass, &instance->cache,
                                           budget_pass_limits(info), &instance->scratch);
    bool ok = load_matrices(instance, err);
    for (size_t i = 0; ok && options->adapters && i < options->adapters->count; i++)
        ok = adapter_check_unchanged(&options->adapters->items[i], err);
    return ok && offload_open(&instance->pass, &instance->info, options->gpu.kernels,
                              &instance->cache, err);
}

/* NULL on failure. */
static Instance *create(const Gguf *gguf, Error *err)
{
    Arena small;
    if (!arena_create(&small, SMALL_TENSOR_BYTES, err))
        return NULL;
    Instance *instance = ARENA_NEW(&small, Instance);
    ASSERT(instance);
    instance->small = small;
    instance->gguf = gguf;
    return instance;
}

bool instance_plan(const Gguf *gguf, const InstanceOptions *options, InstanceInfo *out, Error *err)
{
    Instance *instance = create(gguf, err);
    bool ok = instance && plan(instance, options, err);
    *out = instance ? instance->info : (InstanceInfo){ 0 };
    instance_close(instance);
    return ok;
}

bool instance_open(const Gguf *gguf, const InstanceOptions *options, Instance **out, Error *err)
{
    Instance *instance = create(gguf, err);
    if (!instance || !plan(instance, options, err) || !start(instance, options, err)) {
        instance_close(instance);
        return false;
    }
    *out = instance;
    return true;
}

void instance_close(Instance *instance)
{
    if (!instance)
        return;
    offload_close(instance->pass.offload);
    pool_destroy(instance->own_pool);
    expert_cache_close(instance->pass.expert_cache);
    kv_cache_destroy(&instance->cache);
    arena_destroy(&instance->scratch);
    arena_destroy(&instance->matrices);
    Arena small = instance->small;
    arena_destroy(&small);
}

const InstanceInfo *instance_info(const Instance *instance)
{
    return &instance->info;
}

const Gguf *instance_gguf(const Instance *instance)
{
    return instance->gguf;
}

Pool *instance_pool(Instance *instance)
{
    return instance->pool;
}

void instance_profile(Instance *instance, Profile *profile)
{
    instance->pass.profile = profile;
    if (profile)
        profile->since = os_monotonic_ns();
}

void instance_observe(Instance *instance, const Observer *observer)
{
    instance->pass.observer = observer;
}

KvCache *instance_cache(Instance *instance)
{
    return &instance->cache;
}

KvSequence *instance_sequence(Instance *instance, size_t index)
{
    ASSERT(index < instance->info.sequences);
    return &instance->cache.sequences[index];
}

size_t instance_length(const KvSequence *sequence)
{
    return sequence->length;
}

void instance_truncate(Instance *instance, KvSequence *sequence, size_t length)
{
    kv_truncate(&instance->cache, sequence, length);
}

size_t instance_encode(Instance *instance, Passage *const *passages, size_t count)
{
    return encoder_run(instance->encoder, passages, count);
}

void instance_forward(Instance *instance, const Row *rows, size_t count)
{
    ASSERT(!instance->encoder);
    for (size_t taken; count; rows += taken, count -= taken) {
        taken =
            offload_rows_that_fit(instance->pass.offload, rows, MIN(count, instance->info.batch));
        for (size_t i = 0; i < taken; i++) {
            ASSERT(rows[i].position == rows[i].sequence->length);
            ASSERT((size_t)rows[i].token < instance->info.vocabulary);
            kv_append(&instance->cache, rows[i].sequence, rows[i].guess);
        }
        forward(&instance->pass, rows, taken);
        for (size_t i = 0; i < taken; i++)
            kv_passed(&instance->cache, rows[i].sequence);
    }
}

const Error *instance_failure(const Instance *instance)
{
    const ExpertCache *cache = instance->pass.expert_cache;
    return cache ? expert_cache_failure(cache) : NULL;
}

void instance_retry(Instance *instance)
{
    expert_cache_retry(instance->pass.expert_cache);
}

bool instance_gpu_failed(const Instance *instance)
{
    return offload_failed(instance->pass.offload);
}

ExpertTraffic instance_traffic(const Instance *instance)
{
    const ExpertCache *cache = instance->pass.expert_cache;
    return cache ? expert_cache_traffic(cache) : (ExpertTraffic){ 0 };
}
