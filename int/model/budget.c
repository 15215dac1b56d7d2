#include "int/model/budget.h"

#include "int/model/encoder.h"
#include "int/model/expert_cache.h"
#include "int/model/offload/offload.h"
#include "kernels/pack.h"
#include "rt/platform.h"

enum {
    DEFAULT_CONTEXT = 8192,
    /* A default context is halved until the model fits, but no further than this. */
    LEAST_DEFAULT_CONTEXT = 512,
    /* Kept prompts fill whatever cache there is, so by default it leaves most memory to others. */
    DEFAULT_CACHE_CONTEXTS = 4,
    DEFAULT_CACHE_MEMORY_PARTS = 4,
    /* Streamed experts take all that they are given, so some is kept for the program and requests;
     * and more of the machine's own limit, for the kernel and the pages of the file. */
    SPARE_BYTES = 16 << 20,
    MACHINE_SPARE_PARTS = 8,
};

typedef struct {
    const Model *model;
    const InstanceOptions *options;
    InstanceInfo *info;
    uint64_t all_weights;
    ExpertSizes experts;
} Budget;

static bool check_context(const ModelSpec *spec, size_t context, Error *err)
{
    if (context > MAX_POSITIONS)
        return fail(err, "a context of %zu tokens is over the limit of %d", context, MAX_POSITIONS);
    if (spec->architecture->positions == POSITIONS_LEARNED && context > spec->trained_context)
        return fail(err,
                    "a context of %zu tokens is more than the %zu positions that the model has",
                    context, spec->trained_context);
    size_t window = spec->modes.rolling_window, span = window ? MIN(window, context) : context;
    if (spec->longest_context && span > spec->longest_context)
        return fail(err, "a %s of %zu tokens is longer than the model's %s of %zu, which %s",
                    span == window ? "window" : "context", span, spec->longest_reason,
                    spec->longest_context, spec->longest_remedy);
    return true;
}

PassLimits budget_pass_limits(const InstanceInfo *info)
{
    return (PassLimits){ info->batch, info->context, info->threads };
}

/* The spare page is for the copy that a sequence makes of a kept page before it writes there. */
KvShape budget_cache_shape(const Model *model, const InstanceInfo *info)
{
    return (KvShape){ .page_bytes = model->page_bytes,
                      .pages = kv_pages_for(info->cache_tokens) + 1,
                      .context = info->context,
                      .sequences = info->sequences,
                      .window_bytes = model->window_bytes,
                      .state_bytes = model->state_bytes,
                      .journal_bytes = model->journal_bytes,
                      .window = model->window,
                      .rolls = model->spec.modes.rolling_window,
                      .sink_pages = model->spec.modes.sink_tokens / TILE_KEYS,
                      .batch = info->batch };
}

static void size_context(const Model *model, const InstanceOptions *options, InstanceInfo *info)
{
    size_t one_context = round_up(info->context, TILE_KEYS);
    info->cache_tokens = options->cache_tokens == CACHE_FOR_ALL ? one_context * info->sequences
                         : options->cache_tokens == CACHE_BY_MEMORY
                             ? one_context
                             : round_up(options->cache_tokens, TILE_KEYS);
    /* An encoder keeps nothing: one long text, or a page for each short one, is all it needs. */
    if (info->pooling)
        info->cache_tokens = one_context + (size_t)PASSAGES_PER_PASS * TILE_KEYS;
    info->cache_bytes = kv_cache_bytes(budget_cache_shape(model, info));
    info->scratch_bytes = pass_bytes(model, budget_pass_limits(info)) +
                          encoder_bytes(model, budget_pass_limits(info)) +
                          offload_host_bytes(model, info) + options->own_bytes +
                          options->own_bytes_per_token * info->context;
}

static void grow_cache(const Model *model, InstanceInfo *info, uint64_t allowed)
{
    uint64_t most = MIN(allowed / DEFAULT_CACHE_MEMORY_PARTS,
                        allowed - info->weight_bytes - info->scratch_bytes);
    size_t longest = info->cache_tokens * DEFAULT_CACHE_CONTEXTS;
    for (KvShape shape = budget_cache_shape(model, info); info->cache_tokens < longest;) {
        shape.pages++;
        if (kv_cache_bytes(shape) > most)
            break;
        info->cache_tokens += TILE_KEYS;
        info->cache_bytes = kv_cache_bytes(shape);
    }
}

static uint64_t less(uint64_t bytes, uint64_t taken)
{
    return bytes - MIN(bytes, taken);
}

/* Sizes everything for info->context, and returns whether it fits. If experts must stream, their
 * cache gets what is left, but no less than `wanted`. */
static bool try_fit(const Budget *budget, uint64_t wanted)
{
    const InstanceOptions *options = budget->options;
    InstanceInfo *info = budget->info;
    ExpertSizes experts = budget->experts;
    size_context(budget->model, options, info);
    info->weight_bytes = budget->all_weights;
    info->expert_cache_bytes = info->spare_bytes = 0;
    uint64_t resident = instance_bytes(info), allowed = info->allowed_bytes;
    uint64_t most = options->expert_cache ? MIN(options->expert_cache, experts.all) : experts.all;
    if (options->never_stream || (most == experts.all && resident <= allowed))
        return resident <= allowed;

    uint64_t fixed = resident - experts.all + experts.bookkeeping, machine = os_memory_limit();
    uint64_t least = MIN(MAX(wanted, experts.least), most);
    if (most == experts.all && fixed + least + SPARE_BYTES >= resident)
        return false; /* streaming would save nothing */
    uint64_t room =
        less(MIN(less(allowed, SPARE_BYTES), machine - machine / MACHINE_SPARE_PARTS), fixed);
    info->expert_cache_bytes = MAX(MIN(room, most), least);
    info->weight_bytes = budget->all_weights - experts.all + info->expert_cache_bytes;
    info->scratch_bytes += experts.bookkeeping;
    info->spare_bytes = SPARE_BYTES;
    return instance_bytes(info) + SPARE_BYTES <= allowed;
}

static void size_one_token(const Budget *budget)
{
    const Model *model = budget->model;
    InstanceInfo *info = budget->info;
    uint64_t tables =
        (model->tied ? 0 : matrix_bytes(&model->tokens)) + matrix_bytes(&model->positions);
    info->token_expert_bytes = budget->experts.per_token;
    info->token_weight_bytes =
        model->matrix_bytes - tables - budget->experts.all + info->token_expert_bytes;
    info->token_cache_bytes =
        kv_pages_for(info->context) * model->page_bytes + model->state_bytes +
        kv_pages_for(MIN(info->context, MAX(model->window, model->spec.modes.rolling_window))) *
            model->window_bytes;
}

static bool refuse_size(const Model *model, InstanceInfo *info, Error *err)
{
    bool many_states = model->state_bytes && info->sequences > 1;
    info->too_large = true;
    return fail(err,
                "the model needs %llu MiB%s (weights %llu, cache for %zu tokens %llu, scratch "
                "%llu), but %llu MiB are allowed%s",
                whole_mib(instance_bytes(info) + info->spare_bytes),
                info->expert_cache_bytes ? " even if its experts stream" : "",
                whole_mib(info->weight_bytes), info->cache_tokens, whole_mib(info->cache_bytes),
                whole_mib(info->scratch_bytes + info->spare_bytes),
                (unsigned long long)(info->allowed_bytes / MIB),
                many_states ? "; each of --parallel has its own state" : "");
}

bool budget_fit(const Model *model, uint64_t small_bytes, const InstanceOptions *options,
                InstanceInfo *info, Error *err)
{
    const ModelSpec *spec = &model->spec;
    size_t longest = spec->longest_context ? MIN(spec->longest_context, spec->trained_context)
                                           : spec->trained_context;
    size_t usual = info->rolling_window ? MAX_POSITIONS : MIN(longest, (size_t)DEFAULT_CONTEXT);
    info->context = options->context ? options->context : usual;
    if (options->context_is_cap && info->pooling)
        info->context = MIN(info->context, longest);
    bool counted =
        options->cache_tokens != CACHE_FOR_ALL && options->cache_tokens != CACHE_BY_MEMORY;
    if (counted && options->context > options->cache_tokens)
        return fail(err, "a cache of %zu tokens cannot hold one context of %zu",
                    options->cache_tokens, options->context);
    if (counted)
        info->context = MIN(info->context, options->cache_tokens);
    if (!check_context(spec, info->context, err))
        return false;
    Budget budget = { model, options, info, model->matrix_bytes + small_bytes,
                      expert_sizes(model, info->threads) };
    info->allowed_bytes = options->memory ? options->memory : os_memory_limit();
    info->expert_bytes = budget.experts.all;
    info->least_expert_cache_bytes = budget.experts.least;
    if (options->expert_cache && options->expert_cache < budget.experts.least)
        return fail(err, "the cache for experts needs at least %llu KiB",
                    (unsigned long long)(round_up(budget.experts.least, KIB) / KIB));
    /* A shorter context can cut an answer off, and streaming cannot: so that comes first. */
    while (!options->context && info->context / 2 >= LEAST_DEFAULT_CONTEXT &&
           !try_fit(&budget, budget.experts.per_token)) {
        info->context /= 2;
        info->short_of_memory = true;
    }
    bool fits = try_fit(&budget, 0);
    size_one_token(&budget);
    if (!fits)
        return refuse_size(model, info, err);
    bool endless = info->rolling_window && info->context == MAX_POSITIONS;
    if (options->cache_tokens == CACHE_BY_MEMORY && !info->pooling && !endless)
        grow_cache(model, info, info->allowed_bytes - info->spare_bytes);
    return true;
}
