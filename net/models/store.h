/* The models of a server: one file that stays loaded, or a folder's, loaded on demand.
 * One thread finds, loads and unloads them and another hashes them, so that no call here waits for
 * a disk or a model. Any thread may make any call. The store lasts as long as the process. */
#ifndef NET_MODELS_STORE_H
#define NET_MODELS_STORE_H

#include "net/models/keeper.h"

enum { MAX_MODELS = 256 };

/* `memory` is the most that the model may take; 0 for the machine's limit. */
typedef struct {
    void *context;
    bool (*plan)(void *context, const char *path, uint64_t memory, InstanceInfo *info, Error *err);
    bool (*open)(void *context, const char *path, uint64_t memory, Arena *mem, TextModel *out,
                 Error *err);
    void (*close)(TextModel *model);
} ModelOpener;

/* Whatever these point to must outlive the store. */
typedef struct {
    const char *file, *folder; /* one of the two */
    Str alias;                 /* of the file; may be empty */
    const uint8_t *sha256;     /* that the file must have; may be NULL */
    Str template;              /* that the opener gives every model of the folder; may be empty */
    uint64_t rescan_ns;        /* between looks at the folder; 0 for none */
    uint64_t memory;           /* for all loaded models together; 0 for the machine's limit */
    uint64_t video_memory;     /* the same on the GPU; 0 without one */
    size_t max_queue;          /* for each model */
    KeeperOptions keeping;
    const char *slot_folder; /* for the files that clients name; may be NULL */
    Request defaults;
    ModelOpener opener;
    /* Called on any thread when the status, a claim or a job may have changed. Must not block. */
    void (*wake)(void *context);
    Recorder *recorder; /* set by store_start */
} StoreOptions;

/* Makes only the quick checks, so that a wrong path is refused before anything listens. */
MUST_USE bool store_open(const StoreOptions *options, Arena *mem, ModelStore **out, Error *err);
MUST_USE bool store_start(ModelStore *store, Recorder *recorder, Error *err);
/* Before the process ends: saves the prompts of the loaded models, if they are kept. This waits. */
void store_save_prompts(ModelStore *store);

typedef struct {
    enum { STORE_STARTING, STORE_READY, STORE_FAILED } stage;
    bool chats;           /* false if the one file's template refuses a simple chat */
    const Error *failure; /* STORE_FAILED */
} StoreStatus;

StoreStatus store_status(ModelStore *store);
Recorder *store_recorder(const ModelStore *store);

#define SAMPLE_MESSAGES "[{\"role\":\"user\",\"content\":\"Hi\"}]"

/* The models as they are now. The catalog and all that it lists last until it is given back. */
const Catalog *store_borrow_catalog(ModelStore *store);
/* Accepts NULL. */
void store_return_catalog(const Catalog *catalog);

typedef enum {
    CLAIM_NONE,
    CLAIM_WAITING,
    CLAIM_GRANTED, /* the model is loaded, and stays so until the claim is dropped */
    CLAIM_REFUSED, /* see `error` */
    CLAIM_STALE,   /* its file was replaced or removed: look the name up in a new catalog */
} ClaimState;

/* A request's hold on a model, or its place in the line for one. It must not move until dropped. */
typedef struct Claim {
    _Atomic ClaimState state;
    ApiError error;
    const Served *served;
    uint64_t ticket;
    struct Claim *next;
} Claim;

/* Returns the claim's first state. Keep the catalog until the claim is dropped. */
ClaimState store_claim(const Catalog *catalog, const Served *served, Claim *claim);
/* Release the model's jobs first. Harmless on a zeroed or dropped claim. */
void store_drop_claim(const Catalog *catalog, Claim *claim);
/* Unloads a folder's model once it is idle, unless another request claims it before. */
void store_ask_unload(const Catalog *catalog, const Served *served);

typedef struct {
    uint64_t budget; /* 0 if there is none */
    uint64_t loads, failed_loads, unloads;
} StoreTotals;

StoreTotals store_totals(const Catalog *catalog);
const char *store_slot_folder(const Catalog *catalog);

#endif
