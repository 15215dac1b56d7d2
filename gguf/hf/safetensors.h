/* Reads the descriptions of the tensors in safetensors files: a u64 length, that much JSON, then
 * the data. All input is untrusted. */
#ifndef GGUF_HF_SAFETENSORS_H
#define GGUF_HF_SAFETENSORS_H

#include "gguf/hf/folder.h"
#include "gguf/part.h"

typedef struct {
    Str name, dtype;
    /* F32, F16 or BF16; and U8, which has no `type`. For any other, only the name and dtype are
     * set. */
    bool supported, is_bytes;
    GgufType type;
    size_t dim_count;
    uint64_t dims[GGUF_MAX_DIMS]; /* in GGUF's order, the row length first */
    const GgufPart *shard;
    uint64_t offset; /* from the start of the shard */
    bool used;
} Safetensor;

typedef struct {
    Safetensor *tensors; /* sorted by name */
    size_t count;
    GgufPart *shards;
    size_t shard_count;
} Safetensors;

/* Opens model.safetensors, or the shards that model.safetensors.index.json lists.
 * Call safetensors_close whether or not it succeeds. */
MUST_USE bool safetensors_open(const Folder *folder, Safetensors *out, Error *err);
/* The same for one file of any name. */
MUST_USE bool safetensors_open_file(const Folder *folder, const char *name, Safetensors *out,
                                    Error *err);
void safetensors_close(Safetensors *set);

/* Adds one shard's tensors to the set, which may start zeroed. */
MUST_USE bool safetensors_add_shard(Safetensors *set, const GgufPart *shard, Arena *mem,
                                    Error *err);

/* NULL if absent. */
Safetensor *safetensors_find(const Safetensors *set, Str name);

#endif
