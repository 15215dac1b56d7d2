/* One version of one model file. Replacing the file makes another, so that a name's card, digest
 * and weights always belong together. The calls here can be slow, and never take the
 * store's lock. */
#ifndef NET_MODELS_STORED_H
#define NET_MODELS_STORED_H

#include "net/models/residency.h"
#include "net/models/store.h"
#include "rt/sync.h"

typedef struct {
    Resident resident; /* first, so that the store's list of them is a list of these */
    Served served;
    Arena mem; /* holds this struct too */
    const char *path;
    Gguf *file;
    uint8_t stamp[SHA256_BYTES]; /* of its parts, when they were opened */
    Mutex hashing;               /* so that two threads never do that work twice */
    Keeper keeper;

    /* Under the store's lock. */
    size_t holders; /* catalogs that list it, and the hasher */
    Claim *line;
    size_t line_length;
    size_t context;
    ServiceLoad past; /* the totals of its earlier loads */
    ApiError refusal;
    uint64_t refused_until;
    bool hash_tried;
    _Atomic bool retired; /* in no catalog from now on */

    /* The loader's own. */
    Arena loaded_mem;
    TextModel text;
    bool chats;
} Stored;

static inline Stored *stored_of(const Served *served)
{
    return (Stored *)((uintptr_t)served - offsetof(Stored, served));
}

static inline Stored *stored_next(const Stored *model)
{
    return (Stored *)model->resident.next;
}

/* Opens the file, and refuses one that is no model. An alias may be empty. */
MUST_USE Stored *stored_open(const char *path, Str alias, const StoreOptions *options, Error *err);
/* It must not be loaded. */
void stored_close(Stored *model);

/* Whether its paths still lead to what was opened. */
bool stored_is_current(const Stored *model);
/* Puts the digest on the card, unless it is there. Fails if the file has changed, or soon after
 * *cancel is set. */
MUST_USE bool stored_hash(Stored *model, const _Atomic bool *cancel, Error *err);

typedef struct {
    uint64_t bytes, video_bytes;
    size_t context;
} Footprint;

/* What loading it would take. Fails if that is over options->memory. */
MUST_USE bool stored_plan(const Stored *model, const StoreOptions *options, Footprint *out,
                          ApiError *error);
/* Fills in the rest of `served`, and hashes meanwhile. Fails unless both read the same bytes. */
MUST_USE bool stored_load(Stored *model, const StoreOptions *options, Footprint *out, Error *err);
void stored_unload(Stored *model, const StoreOptions *options);

#endif
