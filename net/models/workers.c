/* The store's threads: the loader, which also looks at the folder, and the hasher. */
#include "net/models/inside.h"
#include "rt/format.h"
#include "rt/platform.h"

/* A load that is bound to fail would otherwise push out other models at every retry. */
#define RETRY_AFTER_NS (10 * NS_PER_SECOND)

static void set_ready(ModelStore *store, bool chats)
{
    mutex_lock(&store->lock);
    store->status = (StoreStatus){ STORE_READY, chats, NULL };
    mutex_unlock(&store->lock);
    store->options.wake(NULL);
}

/* Ends the server. A load that was cut short by a signal is no failure. */
static void set_failed(ModelStore *store, const Error *why)
{
    if (os_stop_requested())
        return;
    mutex_lock(&store->lock);
    store->failure = *why;
    store->status = (StoreStatus){ STORE_FAILED, false, &store->failure };
    mutex_unlock(&store->lock);
    store->options.wake(NULL);
}

static void set_loaded(ModelStore *store, Stored *model, Footprint footprint)
{
    mutex_lock(&store->lock);
    model->resident.loaded = true;
    model->resident.unwanted = false;
    model->resident.bytes = footprint.bytes;
    model->resident.video_bytes = footprint.video_bytes;
    model->resident.used_at = ++store->ticks;
    model->context = footprint.context;
    store->totals.loads++;
    store_answer_line(store, model, CLAIM_GRANTED);
    mutex_unlock(&store->lock);
}

static void refuse_line(ModelStore *store, Stored *model, ApiError *error, uint64_t until)
{
    error_set(&error->message, "cannot load '%.*s': %s", STR_ARG(model->served.name),
              error->message.text);
    print_err("warning: %s\n", error->message.text);
    mutex_lock(&store->lock);
    model->refusal = *error;
    model->refused_until = MAX(model->refused_until, until);
    model->resident.unwanted = true;
    store->totals.failed_loads += model->line != NULL;
    store_answer_line(store, model, CLAIM_REFUSED);
    mutex_unlock(&store->lock);
}

/* ---- One file ---- */

/* Before the load, so that a wrong file is refused without its weights being read. */
static bool check_demand(Stored *model, const uint8_t *demanded, Error *err)
{
    const ModelCard *card = &model->served.card;
    return stored_hash(model, NULL, err) &&
           (memcmp(card->digest, demanded, SHA256_BYTES) == 0 ||
            fail(err, "--model-sha256 does not match: %s is the SHA-256 of %s", card->sha256,
                 model->path));
}

static void serve_file(void *context)
{
    ModelStore *store = context;
    Stored *model = store->all;
    const uint8_t *demanded = store->options.sha256;
    Footprint footprint;
    Error err;
    if ((demanded && !check_demand(model, demanded, &err)) ||
        !stored_load(model, &store->options, &footprint, &err)) {
        set_failed(store, &err);
        return;
    }
    set_loaded(store, model, footprint);
    set_ready(store, model->chats);
}

/* ---- A folder: the hasher ---- */

/* So that lists have the digests, and a load seldom waits for one. */
static Stored *take_unhashed(ModelStore *store)
{
    mutex_lock(&store->lock);
    Stored *model = store->all;
    while (model && (model->hash_tried || atomic_load(&model->retired)))
        model = stored_next(model);
    if (model) {
        model->hash_tried = true;
        model->holders++;
    }
    mutex_unlock(&store->lock);
    return model;
}

static void hash_models(void *context)
{
    ModelStore *store = context;
    for (;;) {
        Stored *model = take_unhashed(store);
        if (!model) {
            event_wait(&store->hasher_work, OS_FOREVER);
            continue;
        }
        /* A file that has changed is left to the next rescan. */
        ApiError error = { HTTP_INTERNAL_ERROR, "model", "model_load_failed", { "" } };
        if (!stored_hash(model, &model->retired, &error.message) && !atomic_load(&model->retired) &&
            stored_is_current(model))
            refuse_line(store, model, &error, UINT64_MAX);
        mutex_lock(&store->lock);
        model->holders--;
        mutex_unlock(&store->lock);
        event_signal(&store->loader_work);
    }
}

/* ---- A folder: the loader ---- */

static void plan(ModelStore *store, Stored *model)
{
    Footprint footprint;
    ApiError error;
    if (!stored_plan(model, &store->options, &footprint, &error)) {
        refuse_line(store, model, &error, os_monotonic_ns() + RETRY_AFTER_NS);
        return;
    }
    mutex_lock(&store->lock);
    model->resident.bytes = footprint.bytes;
    model->resident.video_bytes = footprint.video_bytes;
    model->context = footprint.context;
    mutex_unlock(&store->lock);
}

static bool rescan(ModelStore *store, Error *err)
{
    Listing listing;
    if (!folder_scan(&store->folder, &store->current->catalog, &listing, err))
        return false;
    if (!listing.changed)
        return true;
    for (size_t i = 0; i < listing.count; i++)
        if (listing.is_new[i])
            plan(store, listing.models[i]);
    if (!store_publish(store, listing.models, listing.count, err)) {
        listing_discard(&listing);
        return false;
    }
    event_signal(&store->hasher_work);
    return true;
}

/* If it has not, those who wait for it have been sent to look the name up again. */
static bool survives_rescan(ModelStore *store, const Stored *model)
{
    Error ignored;
    return stored_is_current(model) || !rescan(store, &ignored) || !atomic_load(&model->retired);
}

static void load(ModelStore *store, Stored *model)
{
    if (!survives_rescan(store, model))
        return;
    if (!model->resident.bytes) {
        plan(store, model);
        return;
    }
    uint64_t start = os_monotonic_ns();
    Footprint footprint;
    ApiError error = { HTTP_INTERNAL_ERROR, "model", "model_load_failed", { "" } };
    if (stored_load(model, &store->options, &footprint, &error.message)) {
        print_err("loaded '%.*s' in %llums, taking %llu bytes\n", STR_ARG(model->served.name),
                  (unsigned long long)((os_monotonic_ns() - start) / NS_PER_MS),
                  (unsigned long long)footprint.bytes);
        set_loaded(store, model, footprint);
    } else if (survives_rescan(store, model)) {
        refuse_line(store, model, &error, os_monotonic_ns() + RETRY_AFTER_NS);
    }
}

/* Under the lock. Takes out of the list a model that nothing refers to any more. */
static Stored *take_forgotten(ModelStore *store)
{
    Stored *before = NULL, *model = store->all;
    for (; model && (model->holders || model->resident.loaded); model = stored_next(model))
        before = model;
    if (model && before)
        before->resident.next = model->resident.next;
    else if (model)
        store->all = stored_next(model);
    return model;
}

/* Does one thing, or returns false if there is none to do. */
static bool take_step(ModelStore *store)
{
    mutex_lock(&store->lock);
    Stored *forgotten = take_forgotten(store);
    Stored *next = (Stored *)residency_next((Resident *)store->all, store->options.memory,
                                            store->options.video_memory);
    bool unloads = next && next->resident.loaded;
    if (unloads) {
        next->past = store_load_of(next);
        next->resident.loaded = false;
        store->totals.unloads++;
    }
    /* Those who lined up while it was leaving get it after all if it no longer has to. */
    for (Stored *model = store->all; model; model = stored_next(model))
        if (model->resident.loaded && !model->resident.leaving)
            store_answer_line(store, model, CLAIM_GRANTED);
    mutex_unlock(&store->lock);

    if (forgotten)
        stored_close(forgotten);
    if (unloads) {
        stored_unload(next, &store->options);
        print_err("unloaded '%.*s'\n", STR_ARG(next->served.name));
    } else if (next) {
        load(store, next);
    }
    return forgotten || next;
}

/* Otherwise the server would look healthy, and refuse everything. */
static bool check_any_can_load(ModelStore *store, Error *err)
{
    mutex_lock(&store->lock);
    const Stored *model = store->all;
    while (model && !model->resident.bytes)
        model = stored_next(model);
    if (!model)
        error_set(err, "no model in %s can be loaded, as the warnings say", store->options.folder);
    mutex_unlock(&store->lock);
    return model;
}

static void serve_folder(void *context)
{
    ModelStore *store = context;
    uint64_t interval = store->options.rescan_ns;
    Error err;
    if (!rescan(store, &err) || !check_any_can_load(store, &err)) {
        set_failed(store, &err);
        return;
    }
    set_ready(store, true);
    for (uint64_t due = os_monotonic_ns() + interval;;) {
        uint64_t now = os_monotonic_ns();
        if (interval && now >= due) {
            rescan(store, &err); /* it logs its troubles, and the catalog stays as it is */
            due = os_monotonic_ns() + interval;
        } else if (!take_step(store)) {
            event_wait(&store->loader_work, interval ? due - now : OS_FOREVER);
        }
    }
}

bool store_start(ModelStore *store, Recorder *recorder, Error *err)
{
    store->options.recorder = recorder;
    bool started = store->options.folder
                       ? os_thread_start(hash_models, store) && os_thread_start(serve_folder, store)
                       : os_thread_start(serve_file, store) != NULL;
    return started || fail(err, "cannot start a thread to load models");
}
