/* The LoRA adapters that a model runs with. */
#ifndef INT_MODEL_ADAPTERS_H
#define INT_MODEL_ADAPTERS_H

#include "gguf/gguf.h"
#include "rt/decimal.h"
#include "rt/json.h"
#include "rt/sha256.h"

enum { MAX_ADAPTERS = 16 };

typedef struct {
    uint8_t sha256[SHA256_BYTES];
    int64_t scale_q28;
    /* NULL in one that a receipt names, until its file is found. */
    Gguf *file;
    const char *path;
} Adapter;

/* In order of hash and then of scale, so that the order of the flags does not matter. */
typedef struct {
    size_t count;
    Adapter items[MAX_ADAPTERS];
} Adapters;

typedef struct {
    char text[SHA256_HEX_SIZE + sizeof(DecimalText)];
} AdapterLabel;

/* Opens and hashes the file, with a scale of 1, or says why it is no adapter that can be used. The
 * path must outlive it, and the caller closes out->file. */
MUST_USE bool adapter_open(const char *path, Adapter *out, Error *err);
/* The same for a file that is open, and stays so on failure. */
MUST_USE bool adapter_from_file(Gguf *file, const char *path, Adapter *out, Error *err);
/* Whether the file still has its hash. */
MUST_USE bool adapter_check_unchanged(const Adapter *adapter, Error *err);

MUST_USE bool adapter_scale_parse(Str text, int64_t *scale_q28, Error *err);
/* With the fewest decimals that read back the same. */
DecimalText adapter_scale_text(int64_t scale_q28);
/* HEX*SCALE, as in sessions and traces. */
AdapterLabel adapter_label(const Adapter *adapter);
/* The member "adapters", as in a receipt; nothing if there are none. */
void adapters_put(JsonWriter *w, const Adapters *adapters);

MUST_USE bool adapters_add(Adapters *adapters, const Adapter *adapter, Error *err);
/* By hashes and scales. */
bool adapters_equal(const Adapters *a, const Adapters *b);
/* Gives each adapter the candidate's file that has its hash. Returns the first that has none, or
 * NULL. */
const Adapter *adapters_find_files(Adapters *adapters, const Adapter *candidates, size_t count);

#endif
