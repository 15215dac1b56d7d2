/* The callers' side of the store: catalogs and claims. */
#include "net/models/inside.h"
#include "rt/platform.h"

static bool open_file(ModelStore *store, Error *err)
{
    Stored *model = stored_open(store->options.file, store->options.alias, &store->options, err);
    return model && store_publish(store, &model, 1, err);
}

bool store_open(const StoreOptions *options, Arena *mem, ModelStore **out, Error *err)
{
    ModelStore *store = *out = ARENA_NEW(mem, ModelStore);
    if (!store)
        return fail(err, "no memory for the list of models");
    store->options = *options;
    store->status.chats = true;
    if (options->folder && !options->memory)
        store->options.memory = os_memory_limit();
    store->totals.budget = store->options.memory == UINT64_MAX ? 0 : store->options.memory;
    if (options->file)
        return open_file(store, err);
    return folder_open(&store->folder, &store->options, err) && store_publish(store, NULL, 0, err);
}

StoreStatus store_status(ModelStore *store)
{
    mutex_lock(&store->lock);
    StoreStatus status = store->status;
    mutex_unlock(&store->lock);
    return status;
}

Recorder *store_recorder(const ModelStore *store)
{
    return store->options.recorder;
}

StoreTotals store_totals(const Catalog *catalog)
{
    mutex_lock(&catalog->store->lock);
    StoreTotals totals = catalog->store->totals;
    mutex_unlock(&catalog->store->lock);
    return totals;
}

const char *store_slot_folder(const Catalog *catalog)
{
    return catalog->store ? catalog->store->options.slot_folder : NULL;
}

void store_save_prompts(ModelStore *store)
{
    const Catalog *catalog = store_borrow_catalog(store);
    for (size_t i = 0; i < catalog->count; i++)
        keeper_stop(&stored_of(catalog->models[i])->keeper);
    store_return_catalog(catalog);
}

/* ---- Catalogs ---- */

const Catalog *store_borrow_catalog(ModelStore *store)
{
    mutex_lock(&store->lock);
    Snapshot *snapshot = store->current;
    snapshot->borrowers++;
    mutex_unlock(&store->lock);
    return &snapshot->catalog;
}

void store_return_catalog(const Catalog *catalog)
{
    if (!catalog)
        return;
    ModelStore *store = catalog->store;
    Snapshot *snapshot = (Snapshot *)catalog;
    mutex_lock(&store->lock);
    bool last = --snapshot->borrowers == 0;
    for (size_t i = 0; last && i < catalog->count; i++)
        stored_of(catalog->models[i])->holders--;
    mutex_unlock(&store->lock);
    if (!last)
        return;
    os_release(snapshot, sizeof *snapshot);
    /* Closing a deleted file frees its blocks, which is no work for the event loop. */
    event_signal(&store->loader_work);
}

static bool is_listed(const Catalog *catalog, const Stored *model)
{
    for (size_t i = 0; i < catalog->count; i++)
        if (catalog->models[i] == &model->served)
            return true;
    return false;
}

static void retire(ModelStore *store, Stored *model)
{
    atomic_store(&model->retired, true);
    model->resident.unwanted = true;
    store_answer_line(store, model, CLAIM_STALE);
}

bool store_publish(ModelStore *store, Stored *const *models, size_t count, Error *err)
{
    Snapshot *snapshot = os_reserve(sizeof *snapshot);
    if (!snapshot)
        return fail(err, "no memory for the list of models");
    snapshot->catalog = (Catalog){ snapshot->models, count, store };
    snapshot->borrowers = 1;

    mutex_lock(&store->lock);
    for (size_t i = 0; i < count; i++) {
        snapshot->models[i] = &models[i]->served;
        if (models[i]->holders++)
            continue;
        models[i]->resident.next = (Resident *)store->all;
        store->all = models[i];
    }
    for (Stored *model = store->all; model; model = stored_next(model))
        if (!is_listed(&snapshot->catalog, model))
            retire(store, model);
    Snapshot *old = store->current;
    store->current = snapshot;
    mutex_unlock(&store->lock);
    store_return_catalog((const Catalog *)old);
    return true;
}

ServiceLoad store_load_of(const Stored *model)
{
    ServiceLoad load =
        model->resident.loaded ? service_load(model->served.service) : (ServiceLoad){ 0 };
    load.waiting += model->line_length;
    load.steps += model->past.steps;
    load.prompt_tokens += model->past.prompt_tokens;
    load.cached_tokens += model->past.cached_tokens;
    load.generated_tokens += model->past.generated_tokens;
    load.drafted_tokens += model->past.drafted_tokens;
    load.accepted_tokens += model->past.accepted_tokens;
    load.preemptions += model->past.preemptions;
    load.failed_steps += model->past.failed_steps;
    load.experts.used_bytes += model->past.experts.used_bytes;
    load.experts.read_bytes += model->past.experts.read_bytes;
    return load;
}

ModelState catalog_state(const Catalog *catalog, const Served *served)
{
    if (!catalog->store)
        return (ModelState){ .loaded = served->service, .context = served->context };
    const Stored *model = stored_of(served);
    const Resident *resident = &model->resident;
    mutex_lock(&catalog->store->lock);
    /* One that is about to be unloaded is gone, for a client that has just asked for that. */
    bool loaded = resident->loaded && (!resident->unwanted || resident->users);
    ModelState state = { loaded,
                         model->context,
                         loaded ? resident->bytes : 0,
                         loaded ? resident->video_bytes : 0,
                         loaded && instance_gpu_failed(model->text.instance),
                         store_load_of(model) };
    mutex_unlock(&catalog->store->lock);
    return state;
}

/* ---- Claims ---- */

/* Under the lock. */
static void settle(ModelStore *store, Stored *model, Claim *claim, ClaimState state)
{
    if (state == CLAIM_GRANTED) {
        model->resident.users++;
        model->resident.used_at = ++store->ticks;
        model->resident.unwanted = false;
    }
    if (state == CLAIM_REFUSED)
        claim->error = model->refusal;
    atomic_store(&claim->state, state);
}

void store_answer_line(ModelStore *store, Stored *model, ClaimState state)
{
    if (!model->line)
        return;
    while (model->line) {
        Claim *claim = model->line;
        model->line = claim->next;
        settle(store, model, claim, state);
    }
    model->line_length = 0;
    model->resident.wanted_at = 0;
    store->options.wake(NULL);
}

/* The link that points to the claim; with NULL, the last link. */
static Claim **find_in_line(Stored *model, const Claim *claim)
{
    Claim **link = &model->line;
    while (*link != claim)
        link = &(*link)->next;
    return link;
}

/* Under the lock. */
static void join_line(ModelStore *store, Stored *model, Claim *claim)
{
    if (model->line_length == store->options.max_queue) {
        (void)api_fail(&claim->error, HTTP_UNAVAILABLE, NULL, "server_busy",
                       "the queue is full: %zu requests wait for this model to be loaded",
                       model->line_length);
        atomic_store(&claim->state, CLAIM_REFUSED);
        return;
    }
    claim->ticket = ++store->ticks;
    claim->next = NULL;
    *find_in_line(model, NULL) = claim;
    model->line_length++;
    model->resident.wanted_at = model->line->ticket;
    atomic_store(&claim->state, CLAIM_WAITING);
    event_signal(&store->loader_work);
}

ClaimState store_claim(const Catalog *catalog, const Served *served, Claim *claim)
{
    ModelStore *store = catalog->store;
    Stored *model = stored_of(served);
    claim->served = served;
    mutex_lock(&store->lock);
    if (atomic_load(&model->retired))
        settle(store, model, claim, CLAIM_STALE);
    else if (os_monotonic_ns() < model->refused_until)
        settle(store, model, claim, CLAIM_REFUSED);
    else if (model->resident.loaded && !model->resident.leaving)
        settle(store, model, claim, CLAIM_GRANTED);
    else
        join_line(store, model, claim);
    ClaimState state = atomic_load(&claim->state);
    mutex_unlock(&store->lock);
    return state;
}

void store_drop_claim(const Catalog *catalog, Claim *claim)
{
    if (atomic_load(&claim->state) == CLAIM_NONE)
        return;
    ModelStore *store = catalog->store;
    Stored *model = stored_of(claim->served);
    mutex_lock(&store->lock);
    ClaimState state = atomic_exchange(&claim->state, CLAIM_NONE);
    if (state == CLAIM_WAITING) {
        *find_in_line(model, claim) = claim->next;
        model->line_length--;
        model->resident.wanted_at = model->line ? model->line->ticket : 0;
    } else if (state == CLAIM_GRANTED) {
        model->resident.users--;
        /* One that is on its way out stays first in that line, or the wait would start again. */
        if (!model->resident.leaving)
            model->resident.used_at = ++store->ticks;
    }
    bool matters = state == CLAIM_WAITING || model->resident.users == 0;
    mutex_unlock(&store->lock);
    if (matters && store->options.folder)
        event_signal(&store->loader_work);
}

void store_ask_unload(const Catalog *catalog, const Served *served)
{
    ModelStore *store = catalog->store;
    if (!store->options.folder)
        return;
    Resident *resident = &stored_of(served)->resident;
    mutex_lock(&store->lock);
    resident->unwanted |= resident->loaded;
    mutex_unlock(&store->lock);
    event_signal(&store->loader_work);
}
