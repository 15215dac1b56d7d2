/* Joins LoRA adapters to a planned model. Their matrices are then loaded with its own. */
#ifndef INT_MODEL_ADAPT_H
#define INT_MODEL_ADAPT_H

#include "int/model/adapters.h"
#include "int/model/model.h"

/* Every tensor of every adapter must find its place. `base` is the model's file. */
MUST_USE bool model_adapt(Model *model, const Gguf *base, const Adapters *adapters, Arena *mem,
                          Error *err);

#endif
