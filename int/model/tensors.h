/* Takes a file's tensors by name, checking each one's shape. The first failure is kept and makes
 * the later calls do nothing, so that a model's plan reads as a plain list. */
#ifndef INT_MODEL_TENSORS_H
#define INT_MODEL_TENSORS_H

#include "int/model/model.h"
#include "kernels/pack.h"

typedef struct {
    const Gguf *gguf;
    Arena *mem;
    Model *model;
    Error *err;
    bool failed;
    char prefix[16]; /* such as "blk.3." */
    const GgufTensor **taken;
    size_t taken_count;
} Tensors;

void tensors_begin(Tensors *t, const Gguf *gguf, Arena *mem, Model *model, Error *err);
/* False after any failure, or if the file holds a tensor that nothing took. */
MUST_USE bool tensors_end(Tensors *t);

/* Zeroed memory, or NULL on failure. */
void *tensors_alloc(Tensors *t, size_t count, size_t size);

/* Names are prefix + stem + ending. NULL if absent. */
const GgufTensor *tensors_find(const Tensors *t, const char *stem, const char *ending);
/* The same, but its absence is a failure. */
const GgufTensor *tensors_require(Tensors *t, const char *stem, const char *ending);
/* Takes "STEM.weight". Any number of rows will do if `rows` is 0. NULL on failure. */
const GgufTensor *tensors_take_matrix(Tensors *t, const char *stem, size_t rows, size_t columns);
/* Takes "STEM.weight", which holds `count` matrices, one after another. NULL on failure. */
const GgufTensor *tensors_take_stack(Tensors *t, const char *stem, size_t count, size_t rows,
                                     size_t columns);
/* Takes a vector, as finite F32 bits. NULL on failure. */
const uint32_t *tensors_take_floats(Tensors *t, const char *stem, const char *ending, size_t count);
/* Takes `rows` vectors, one after another, as values. NULL if there is no such tensor. */
Value *tensors_take_values(Tensors *t, const char *stem, const char *ending, size_t rows,
                           size_t columns);
/* Lets every tensor that has the prefix go unused. */
void tensors_pass_over(Tensors *t);
/* Takes "STEM.bias" as values. NULL if there is none. */
const Value *tensors_take_bias(Tensors *t, const char *stem, size_t count);
/* Takes a norm's gain and its bias. */
Norm tensors_take_norm(Tensors *t, const char *stem, size_t width, bool centred);

/* Plans rows of a tensor (NULL after a failure) as a matrix, to be packed later. */
void tensors_plan_rows(Tensors *t, const GgufTensor *tensor, size_t first_row, size_t rows,
                       WeightWidth width, Matrix *matrix);

#endif
