/* The models that clients can name. */
#ifndef NET_API_CATALOG_H
#define NET_API_CATALOG_H

#include <stdatomic.h>

#include "int/audit/record.h"
#include "int/decode/service.h"
#include "net/api/error.h"

enum { MAX_MODEL_NAME = 255 };

/* What is known of a model without loading it. */
typedef struct {
    const Gguf *file; /* its metadata; stays open */
    Str template;     /* in place of the file's; may be empty */
    int64_t created;  /* the file's time, in seconds since 1970 */
    uint8_t digest[SHA256_BYTES];
    char sha256[SHA256_HEX_SIZE]; /* the same */
    _Atomic bool hashed;
} ModelCard;

/* NULL while it is not known, which is never once the model is loaded. */
static inline const char *card_sha256(const ModelCard *card)
{
    return atomic_load(&card->hashed) ? card->sha256 : NULL;
}

/* One model, and the settings that a request starts from. */
typedef struct {
    Str name;
    Str other_name; /* accepted too, but not listed; may be empty */
    ModelCard card;
    Request defaults;
    size_t max_choices;
    /* Only for a call that has asked for NEED_LOADED. */
    Service *service;
    const TextModel *model;
    const Tokenizer *tokenizer;
    size_t context;
    Fingerprint fingerprint;
} Served;

/* A copy of what changes as a model is loaded, used and unloaded. */
typedef struct {
    bool loaded;
    size_t context;       /* while it is not loaded, what it is expected to get; 0 if unknown */
    uint64_t bytes;       /* planned for it while it is loaded */
    uint64_t video_bytes; /* the same on the GPU */
    bool gpu_failed;
    ServiceLoad load; /* those who wait for it to be loaded count as waiting */
} ModelState;

typedef struct ModelStore ModelStore;

/* The models at one moment: the list never changes, and lasts as long as the request. It can be
 * empty, if every file has been taken out of the folder. */
typedef struct {
    const Served *const *models;
    size_t count;
    ModelStore *store; /* NULL in a catalog that a test has made up */
} Catalog;

/* Any thread may call these, and none waits for a model. */
size_t catalog_count(const Catalog *catalog);
const Served *catalog_at(const Catalog *catalog, size_t index);
ModelState catalog_state(const Catalog *catalog, const Served *served);
/* An empty name means the only model, if there is just one. A file's SHA-256 is a name too. */
MUST_USE const Served *catalog_find(const Catalog *catalog, Str name, ApiError *error);

/* Whatever their letter case, and with or without ":latest". */
bool model_names_match(Str a, Str b);

#endif
