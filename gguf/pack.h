/* Writes an engine and a model as one executable, which gguf/packed.h reads. */
#ifndef GGUF_PACK_H
#define GGUF_PACK_H

#include "gguf/gguf.h"
#include "rt/arena.h"
#include "rt/sha256.h"

typedef struct {
    const char *engine; /* the executable to copy; a model that it holds is left behind */
    const char *path;
    Str name;
} PackOptions;

/* The same engine, model and name give the same bytes. A stop request or a failure leaves `path`
 * as it was. *size and model_sha256 describe what was written. */
MUST_USE bool pack_model(const Gguf *model, const PackOptions *options, Arena *mem, uint64_t *size,
                         uint8_t model_sha256[SHA256_BYTES], Error *err);

#endif
