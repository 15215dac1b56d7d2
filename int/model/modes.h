/* Choices that change a model's logits, beside its file and its adapters. Receipts name them. All
 * zeros is the file as it stands. */
#ifndef INT_MODEL_MODES_H
#define INT_MODEL_MODES_H

#include "rt/base.h"

#define LONG_ROPE_NAME "longrope"
#define LONG_FACTORS   "rope_factors_long.weight"

typedef struct {
    bool long_rope; /* LongRoPE's long factors, at every position */
} ModelModes;

static inline bool modes_equal(ModelModes a, ModelModes b)
{
    return a.long_rope == b.long_rope;
}

#endif
