#include "int/model/instance.h"

#include "int/cache/kv_cache.h"
#include "int/model/forward.h"
#include "int/model/load.h"
#include "int/model/profile.h"
#include "kernels/self_test.h"
#include "rt/platform.h"

enum {
    DEFAULT_BATCH = 128,
    DEFAULT_CONTEXT = 8192,
    /* A default context is halved until the model fits, but no further than this. */
    LEAST_DEFAULT_CONTEXT = 512,
    MAX_SEQUENCES = 4096,
    SMALL_TENSOR_BYTES = 256 << 20, /* address space for the plan */
};

struct Instance {
    Arena small, matrices, scratch; /* the instance itself is in `small` */
    const Gguf *gguf;
    InstanceInfo info;
    Model *model;
    Pool *pool;
    KvCache cache;
    Pass pass;
};

static bool check_context(const ModelSpec *spec, size_t context, Error *err)
{
    if (context > MAX_POSITIONS)
        return fail(err, "a context of %zu tokens is over the limit of %d", context, MAX_POSITIONS);
    if (spec->architecture->positions == POSITIONS_LEARNED && context > spec->trained_context)
        return fail(err,
                    "a context of %zu tokens is more than the %zu positions that the model has",
                    context, spec->trained_context);
    if (spec->window && context > spec->window)
        return fail(err,
                    "a context of %zu tokens is longer than the model's sliding window of %zu, "
                    "which is not supported",
                    context, spec->window);
    return true;
}

static PassLimits pass_limits(const InstanceInfo *info)
{
    return (PassLimits){ info->batch, info->context, info->threads };
}

static uint64_t plan_bytes(Instance *instance)
{
    InstanceInfo *info = &instance->info;
    info->weight_bytes = instance->model->matrix_bytes + instance->small.used;
    info->cache_bytes = kv_cache_bytes(instance->model->page_bytes, info->context, info->sequences);
    info->scratch_bytes = pass_bytes(instance->model, pass_limits(info));
    return info->weight_bytes + info->cache_bytes + info->scratch_bytes;
}

static unsigned long long whole_mib(uint64_t bytes)
{
    return (bytes + MIB - 1) / MIB;
}

static bool plan_memory(Instance *instance, const InstanceOptions *options, Error *err)
{
    const ModelSpec *spec = &instance->model->spec;
    InstanceInfo *info = &instance->info;
    size_t longest =
        spec->window ? MIN(spec->window, spec->trained_context) : spec->trained_context;
    info->context = options->context ? options->context : MIN(longest, (size_t)DEFAULT_CONTEXT);
    if (!check_context(spec, info->context, err))
        return false;
    uint64_t allowed = options->memory ? options->memory : os_memory_limit();
    while (!options->context && info->context / 2 >= LEAST_DEFAULT_CONTEXT &&
           plan_bytes(instance) > allowed)
        info->context /= 2;
    uint64_t needed = plan_bytes(instance);
    if (needed > allowed)
        return fail(err,
                    "the model needs %llu MiB (weights %llu, cache for %zu tokens %llu, scratch "
                    "%llu), but %llu MiB are allowed",
                    whole_mib(needed), whole_mib(info->weight_bytes), info->context,
                    whole_mib(info->cache_bytes), whole_mib(info->scratch_bytes),
                    (unsigned long long)(allowed / MIB));
    return true;
}

static bool load_matrices(Instance *instance, Error *err)
{
    size_t bytes = instance->model->matrix_bytes;
    if (!arena_create(&instance->matrices, bytes + ARENA_BLOCK_OVERHEAD, err))
        return false;
    uint8_t *memory = arena_array(&instance->matrices, bytes, 1);
    ASSERT(memory);
    os_prefer_huge_pages(memory, bytes);
    return model_load(instance->model, instance->gguf, instance->pool, memory, err);
}

static bool start(Instance *instance, const InstanceOptions *options, Error *err)
{
    const Kernels *kernels;
    if (!kernels_select(options->kernels, &kernels, err) ||
        (kernels != &kernels_scalar && !kernels_self_test(kernels, err)) ||
        !model_plan(instance->gguf, &instance->small, &instance->model, err))
        return false;
    const Model *model = instance->model;
    InstanceInfo *info = &instance->info;
    *info = (InstanceInfo){
        .architecture = model->spec.architecture->name,
        .kernels = kernels->name,
        .vocabulary = model->vocabulary,
        .trained_context = model->spec.trained_context,
        .batch = options->batch ? options->batch : MAX(options->sequences, (size_t)DEFAULT_BATCH),
        .threads = options->threads,
        .sequences = MAX(options->sequences, 1),
        .parameters = model->parameters,
    };
    ASSERT(info->sequences <= MAX_SEQUENCES && info->batch <= MAX_POSITIONS);
    if (!plan_memory(instance, options, err))
        return false;
    instance->pool = pool_create(info->threads);
    if (!instance->pool)
        return fail(err, "the system would not start %zu threads", info->threads);
    if (!kv_cache_create(&instance->cache, model->page_bytes, info->context, info->sequences,
                         err) ||
        !arena_create(&instance->scratch, info->scratch_bytes, err))
        return false;
    pass_create(&instance->pass, model, kernels, instance->pool, pass_limits(info),
                &instance->scratch);
    return load_matrices(instance, err);
}

bool instance_open(const Gguf *gguf, const InstanceOptions *options, Instance **out, Error *err)
{
    Arena small;
    if (!arena_create(&small, SMALL_TENSOR_BYTES, err))
        return false;
    Instance *instance = ARENA_NEW(&small, Instance);
    ASSERT(instance);
    instance->small = small;
    instance->gguf = gguf;
    if (!start(instance, options, err)) {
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
    pool_destroy(instance->pool);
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

void instance_forward(Instance *instance, const Row *rows, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        ASSERT(rows[i].position == rows[i].sequence->length);
        ASSERT((size_t)rows[i].token < instance->info.vocabulary);
        kv_append(&instance->cache, rows[i].sequence);
    }
    for (size_t done = 0; done < count; done += instance->info.batch)
        forward(&instance->pass, rows + done, MIN(count - done, instance->info.batch));
}
