/* A model's weights. Planning reads the small tensors and sizes the matrices, so that the budget
 * can be checked before the slow part, packing. */
#ifndef INT_MODEL_MODEL_H
#define INT_MODEL_MODEL_H

#include "int/model/spec.h"
#include "rt/arena.h"

typedef struct {
    Matrix matrix;
    const Value *bias; /* or NULL */
} Linear;

/* What one KV head does to keep its scores precise; see int/model/conditioning.h. */
typedef struct {
    const Value *key_offset;
    const int8_t *query_balance, *key_balance;
} HeadConditioning;

typedef struct {
    LayerSpec spec;
    Norm attention_norm, query_norm, key_norm, feed_forward_norm;
    Linear query, key, value, attention_out;
    Linear gate, up, down;          /* without gating, `up` alone feeds the activation */
    HeadConditioning *conditioning; /* one per KV head */
    size_t page_offset;             /* of its first KV head's tile in a cache page */
} Layer;

/* Pair i of a head is channels order[i] and order[head_size / 2 + i]. */
typedef struct {
    uint16_t order[MAX_HEAD_SIZE];
    uint64_t frequency[MAX_HEAD_SIZE / 2]; /* 2^-64 turns per position; 0 for an unturned pair */
    int32_t query_scale_q30;               /* log2(e) / sqrt(head_size) */
} Rope;

/* Rows of a tensor that are waiting to become a matrix. */
typedef struct MatrixSource {
    Matrix *matrix;
    const GgufTensor *tensor;
    size_t first_row;
    struct MatrixSource *next;
} MatrixSource;

typedef struct {
    ModelSpec spec;
    size_t vocabulary;
    uint64_t parameters;
    size_t page_bytes;
    Matrix tokens, positions;
    Layer *layers;
    Rope rope;
    Norm output_norm;
    Linear output;
    bool tied; /* the output's matrix is the token table */
    MatrixSource *sources;
    uint64_t matrix_bytes;
} Model;

/* Every tensor in the file must find its place. The model and the small tensors live in mem. */
MUST_USE bool model_plan(const Gguf *gguf, Arena *mem, Model **out, Error *err);

#endif
