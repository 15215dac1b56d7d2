/* Keeps a loaded model's prompts in a folder, from one load to the next. Each model, with its
 * adapters and modes, has a file of its own there. A fault only earns a warning in the log. */
#ifndef NET_MODELS_KEEPER_H
#define NET_MODELS_KEEPER_H

#include "net/api/catalog.h"
#include "rt/platform.h"
#include "rt/sync.h"

typedef struct {
    const char *folder; /* NULL to keep nothing */
    uint64_t idle_ns;   /* after which new prompts are saved; 0 for only when it is stopped */
} KeeperOptions;

/* Starts zeroed, and may be started again once it is stopped. */
typedef struct {
    Mutex lock;           /* held while it starts or stops */
    const Served *served; /* NULL unless it is started */
    const char *path;
    bool spares_file; /* it was refused or holds a conversation, and stays until it is removed */
    uint64_t idle_ns;
    ServiceLoad saved; /* as it was at the last save */
    OsThread *thread;
    Event stop;
} Keeper;

/* Restores the prompts of a model that has just been loaded. mem lasts until keeper_stop. */
MUST_USE bool keeper_start(Keeper *keeper, KeeperOptions options, const Served *served, Arena *mem,
                           Error *err);
/* Saves what is new. From any thread; harmless if it is not started. */
void keeper_stop(Keeper *keeper);

#endif
