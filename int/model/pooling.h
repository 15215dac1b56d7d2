/* From an encoder's last values to its float32 results. */
#ifndef INT_MODEL_POOLING_H
#define INT_MODEL_POOLING_H

#include "kernels/value.h"

/* Each sum is of `count` values. */
void pooling_mean(const Int128 *sums, size_t width, size_t count, Value *out);
void pooling_tanh(Value *x, size_t count);

/* These give F32 bits. */
void pooling_plain(const Value *x, size_t count, uint32_t *out);
/* Of length one, unless all is zero. */
void pooling_unit(const Value *x, size_t count, uint32_t *out);
/* The softmax of two logits: the first one's share. */
uint32_t pooling_probability(Value first, Value second);

#endif
