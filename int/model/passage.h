/* What an encoder reads and gives. */
#ifndef INT_MODEL_PASSAGE_H
#define INT_MODEL_PASSAGE_H

#include "gguf/pooling.h"

enum { PASSAGES_PER_PASS = 16 };

/* One text, or one pair of them. */
typedef struct {
    const int32_t *ids;
    size_t count;       /* from 1 to the context */
    size_t first_count; /* of the ids, those of the first text; the rest have token type 1 */
    size_t done;        /* positions that have been run; starts as 0 */
    /* F32 bits: the leading channels of the vector, or the one score. */
    uint32_t *output;
    size_t output_count;
    bool normalize;
} Passage;

#endif
