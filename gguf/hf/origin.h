/* Where the values of a converted tensor lie in a checkpoint, and how to read them in GGUF's order.
 */
#ifndef GGUF_HF_ORIGIN_H
#define GGUF_HF_ORIGIN_H

#include "gguf/encode.h"
#include "gguf/hf/safetensors.h"

typedef enum {
    AS_STORED,
    /* GPT-2's Conv1D keeps a matrix with its inputs as rows. */
    TRANSPOSED,
    /* Transformers rotates value i of a head with value i + size / 2; GGUF's llama, neighbours. */
    PAIRED,
    /* These two become F32. Some norms add 1 to their stored gain. */
    PLUS_ONE,
    NEGATED_EXP,
} Layout;

/* One expert's matrix, within a stored tensor. */
typedef struct {
    const Safetensor *stored;
    uint64_t first;
    const Safetensor *scales; /* if `stored` is MXFP4's codes */
} Slice;

/* After `kept` values come groups * members units, stored group by group, and wanted member by
 * member; and then the same again. All zero for no such thing. */
typedef struct {
    uint64_t kept, unit, groups, members;
} Tiling;

/* Two tensors are stored as one, a unit of each in turn. A unit of 0 for no such thing. */
typedef struct {
    uint64_t unit; /* counted after any transposing */
    bool second;
} Alternation;

typedef struct Origin {
    const Slice *slices;      /* of a stack of experts; otherwise NULL */
    const Safetensor *stored; /* NULL for that, and for a table that we computed */
    const Safetensor *scales; /* if `stored` is MXFP4's codes */
    const uint32_t *table;
    Layout layout;
    uint64_t head_size;
    Tiling tiling;
    Alternation alternation;
    const struct Origin *rest; /* gives the values from `count` on; or NULL */
    uint64_t count;
} Origin;

/* An EncodeSource's `read`, for tensors whose `source` is an Origin. */
MUST_USE bool origin_read(const void *context, const EncodeTensor *tensor, uint64_t first,
                          size_t count, uint8_t *dst, Error *err);

#endif
