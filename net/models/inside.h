/* What the store's callers and its two threads share. */
#ifndef NET_MODELS_INSIDE_H
#define NET_MODELS_INSIDE_H

#include "net/models/folder.h"
#include "rt/sync.h"

/* A catalog never changes: a rescan that finds a difference publishes another. */
typedef struct {
    Catalog catalog; /* first */
    size_t borrowers;
    const Served *models[MAX_MODELS];
} Snapshot;

struct ModelStore {
    StoreOptions options;
    Event loader_work, hasher_work;
    Folder folder; /* the loader's own */

    Mutex lock; /* of the rest; never held across anything slow */
    StoreStatus status;
    Error failure;
    Snapshot *current;
    Stored *all;    /* retired ones too, while in use; only the loader changes the list */
    uint64_t ticks; /* orders claims */
    StoreTotals totals;
};

/* Makes these the catalog, takes over the new ones, and retires those that are left out. */
MUST_USE bool store_publish(ModelStore *store, Stored *const *models, size_t count, Error *err);
/* Under the lock: gives everyone in the model's line this answer. */
void store_answer_line(ModelStore *store, Stored *model, ClaimState state);
/* Under the lock: its load now, and its totals over all the times that it has been loaded. */
ServiceLoad store_load_of(const Stored *model);

#endif
