/* Reads a planned model's matrices from the file and packs them, a few rows at a time, so that the
 * model is in memory only once. */
#ifndef INT_MODEL_LOAD_H
#define INT_MODEL_LOAD_H

#include "int/model/model.h"
#include "rt/pool.h"

/* memory is model->matrix_bytes of zeros, aligned to 64. */
MUST_USE bool model_load(Model *model, const Gguf *gguf, Pool *pool, uint8_t *memory, Error *err);

#endif
