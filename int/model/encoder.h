/* Runs passages through a model that pools. */
#ifndef INT_MODEL_ENCODER_H
#define INT_MODEL_ENCODER_H

#include "int/model/pass.h"

typedef struct PassageEncoder PassageEncoder;

/* 0 for a model that does not pool. */
uint64_t encoder_bytes(const Model *model, PassLimits limits);
/* mem has room for encoder_bytes(). */
PassageEncoder *encoder_create(Pass *pass, KvCache *cache, PassLimits limits, Arena *mem);

/* As instance_encode. */
size_t encoder_run(PassageEncoder *encoder, Passage *const *passages, size_t count);

#endif
