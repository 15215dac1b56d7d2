/* A model's weights. Planning reads the small tensors and sizes the matrices, so that the budget
 * can be checked before the slow part, packing. */
#ifndef INT_MODEL_MODEL_H
#define INT_MODEL_MODEL_H

#include "int/model/spec.h"
#include "rt/arena.h"

/* What one LoRA adapter adds to a product of x: b(scale * a(x)). */
typedef struct LowRank {
    Matrix a, b;
    Value scale;
    size_t slot; /* of the pass's scratch */
    struct LowRank *next;
} LowRank;

typedef struct {
    Matrix matrix;
    const Value *bias; /* or NULL */
    Value scale;       /* of the results; 0 for none */
    LowRank *changes;  /* or NULL */
} Linear;

typedef struct {
    Matrix gate, up, down;
    const Value *gate_bias, *up_bias, *down_bias; /* or NULL */
} Expert;

/* Pair i of a head is channels order[i] and order[head_size / 2 + i]. */
typedef struct {
    uint16_t order[MAX_HEAD_SIZE];
    uint64_t frequency[MAX_HEAD_SIZE / 2]; /* 2^-64 turns per position; 0 for an unturned pair */
    int32_t query_scale_q30[MAX_HEAD_SIZE / 2]; /* log2(e) / sqrt(head_size), in most models */
} Rope;

/* What one KV head does to keep its scores precise; see int/model/conditioning.h. */
typedef struct {
    const Anchor *anchor;    /* or NULL */
    const Value *key_offset; /* in its place, where no pair turns; or NULL */
    const int8_t *query_balance, *key_balance;
} HeadConditioning;

/* A recurrent layer's own. Its last product is the layer's attention_out. */
typedef struct {
    Linear gate, channels, rate, decay; /* the last two give a score for each value head */
    const Value *taps;                  /* by group, then tap, then the group's channel */
    const int64_t *forgetting_q32;      /* for each value head; under 2^52 */
    Norm unit_norm, output_norm;
    size_t state_offset, journal_offset; /* in a sequence's */
} DeltaLayer;

typedef struct {
    LayerSpec spec;
    DeltaLayer delta;
    Norm attention_norm, query_norm, key_norm, feed_forward_norm;
    Linear query, key, value, attention_out;
    Linear gate, up, down;                    /* without gating, `up` alone feeds the activation */
    Norm after_attention, after_feed_forward; /* if it has post_norms, or is bidirectional */
    /* In place of gate, up and down, if there are any. One past spec.experts is shared by all
     * tokens, and has a router of one row or none. */
    Expert *experts;
    size_t expert_count;
    Linear router, shared_router;
    const Rope *rope;
    const int64_t *sinks_q19;       /* one per query head, or NULL */
    HeadConditioning *conditioning; /* one per KV head */
    size_t page_offset; /* of its first KV head's tile in a cache page, or in the annex */
} Layer;

/* Rows of a tensor that are waiting to become a matrix. */
typedef struct MatrixSource {
    Matrix *matrix;
    const GgufTensor *tensor;
    size_t first_row;
    struct MatrixSource *next;
    const Gguf *file;
    const Layer *routed_in; /* if it is part of an expert that only some tokens use */
} MatrixSource;

typedef struct {
    ModelSpec spec;
    size_t vocabulary;
    uint64_t parameters;
    size_t page_bytes, window_bytes, state_bytes, journal_bytes, window; /* as in KvShape */
    Matrix tokens, positions;
    Layer *layers;
    Rope rope, local_rope;
    bool needs_tile_turns; /* of `rope`, for anchors or a rolling window */
    Norm output_norm;
    Linear output;
    bool tied; /* the output's matrix is the token table */
    /* Of encoders. Those that a model lacks have no rows. */
    Matrix token_types;
    Norm embedding_norm;
    Linear pooler, classifier;
    LowRank *token_changes; /* whose `a` is a table too */
    size_t change_slots, largest_rank;
    MatrixSource *sources;
    uint64_t matrix_bytes;
} Model;

/* Every tensor in the file must find its place. The model and the small tensors live in mem. */
MUST_USE bool model_plan(const Gguf *gguf, ModelModes modes, Arena *mem, Model **out, Error *err);

#endif
