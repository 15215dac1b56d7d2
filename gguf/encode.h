/* The back half of `convert` and `quantize`: streams tensors from a source into a new file,
 * changing their types on a pool of threads. The bytes do not depend on the number of threads. */
#ifndef GGUF_ENCODE_H
#define GGUF_ENCODE_H

#include "gguf/mix.h"
#include "gguf/writer.h"
#include "rt/pool.h"

typedef struct {
    const char *path;
    const Mix *mix;
    Pool *pool;
    /* Called between batches with counts of values; returning false stops the job. May be NULL. */
    bool (*progress)(void *context, uint64_t done, uint64_t total);
    void *progress_context;
} EncodeOptions;

typedef struct {
    GgufTensor input; /* its name, its shape and the type that `read` delivers */
    GgufType output_type;
    const void *source; /* for `read` */
} EncodeTensor;

typedef struct {
    EncodeTensor *tensors;
    size_t tensor_count;
    /* Copies `count` values from index `first`, both whole blocks. Runs on many threads at once. */
    bool (*read)(const void *context, const EncodeTensor *tensor, uint64_t first, size_t count,
                 uint8_t *dst, Error *err);
    /* Fails if the input has changed since it was opened. */
    bool (*check_unchanged)(const void *context, Error *err);
    const void *context;
} EncodeSource;

/* The writer holds the metadata but for the file's type. An existing file at options->path is
 * replaced only if it is a GGUF file or empty, and only once the new one is whole. */
MUST_USE bool encode_model(GgufWriter *writer, const EncodeSource *source,
                           const EncodeOptions *options, Arena *mem, Error *err);

#endif
