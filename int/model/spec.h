/* What a file's metadata says the model is. Past this point nothing knows an architecture's name.
 */
#ifndef INT_MODEL_SPEC_H
#define INT_MODEL_SPEC_H

#include "int/model/modes.h"
#include "int/model/passage.h"
#include "kernels/kernels.h"

enum { MAX_HEADS = 1024, MAX_EXPERTS = 1024, MAX_CHOSEN_EXPERTS = 64, MAX_TAPS = 16 };

#define LOG2_TWO_PI_Q56 INT64_C(0x2a6c873498ddf76)

typedef enum {
    POSITIONS_LEARNED,         /* a table added to the embedding */
    POSITIONS_ROTATE_ADJACENT, /* RoPE on channels 2i and 2i + 1 */
    POSITIONS_ROTATE_HALVES,   /* RoPE on channels i and i + rotated / 2 */
} Positions;

/* Over which experts the router's softmax runs. */
typedef enum { ROUTING_NONE, ROUTING_AMONG_CHOSEN, ROUTING_AMONG_ALL } RoutingRule;

/* Which layers the file's sliding window is for. */
typedef enum {
    WINDOW_UNKNOWN_LAYERS, /* so it limits the context instead */
    WINDOW_EVERY_LAYER,
    WINDOW_LOCAL_LAYERS,     /* all but every few, and those have a rotation of their own */
    WINDOW_ALTERNATE_LAYERS, /* from the first, and all layers share a rotation */
} WindowRule;

typedef enum { SCALES_NONE, SCALES_FROM_KEYS, SCALES_FROM_WIDTH } ScaleRule;

typedef struct {
    const char *name;
    Positions positions;
    Activation activation;
    bool gated;      /* the feed-forward multiplies its activation by a second product */
    bool layer_norm; /* else RMSNorm */
    bool head_norms; /* an RMSNorm on each query and key */
    bool post_norms; /* an RMSNorm on what attention and the feed-forward add to the residual */
    bool fused_gate; /* ffn_up holds the gate's rows, and then its own */
    bool hybrid;     /* some layers are recurrent, and the others' attention has a gate */
    bool sinks;      /* each query head has a score that takes a share of its attention */
    bool only_experts;
    bool exact_ramp;               /* by default, the ends of YaRN's ramp are not whole pairs */
    const char *feed_forward_norm; /* its tensor, if that is not ffn_norm */
    bool bidirectional; /* as BERT: a token sees its whole text, and each norm follows its sum */
    bool may_pool;
    RoutingRule routing;
    WindowRule window;
    ScaleRule scales;
} Architecture;

typedef struct {
    size_t heads, kv_heads, hidden;
    size_t window; /* positions that a query sees, its own included; 0 for all */
    bool local, recurrent;
    /* It also sees the rest of its window's first tile, and the model's sink tokens. */
    bool rolls;
    size_t projected, mixed; /* columns that attention or the recurrence takes, and gives */
} LayerSpec;

/* Of the recurrent layers. */
typedef struct {
    size_t key_heads, value_heads, key_size, value_size;
    size_t taps; /* of the convolution */
} DeltaSpec;

typedef struct {
    int64_t log2_base_q56, log2_scale_q56;
    /* YaRN: the scale has no hold on pairs up to the start, and all of it from the end. Or 0. */
    uint64_t ramp_start_q32, ramp_end_q32;
    /* Llama 3: the same, by the turns that a pair makes in this context. Or 0. */
    uint64_t blend_context, few_turns_q32, many_turns_q32;
    Value gain; /* of the channels that turn, in queries and in keys; 0 for none */
} RopeSpec;

typedef struct {
    const Architecture *architecture;
    ModelModes modes;
    size_t width, head_size;
    size_t rotated; /* leading channels of a head that RoPE turns; even */
    size_t trained_context;
    size_t stretched_context;   /* the original one times the scale that a mode chose; or 0 */
    size_t longest_context;     /* past which the engine would not compute this model; or 0 */
    const char *longest_reason; /* what has that length */
    const char *longest_remedy;
    uint64_t epsilon_q56;
    RopeSpec rope, local_rope;
    size_t experts, chosen_experts;
    bool weights_among_chosen;
    Value embedding_scale, residual_scale, logit_scale; /* 0 for none */
    uint64_t score_scale_q62;                           /* 0 for 1 / sqrt(head_size) */
    Pooling pooling;
    DeltaSpec delta;
    size_t layer_count;
    size_t drafting_layers; /* that follow in the file, and only guess ahead; they are not run */
    LayerSpec layers[MAX_LAYERS];
} ModelSpec;

static inline size_t spec_tile_bytes(const ModelSpec *spec)
{
    return kv_tile_bytes(spec->head_size, (KvType)spec->modes.kv_type);
}

/* The most positions that a query of the layer sees, in a context of that many. */
static inline size_t spec_most_seen(const ModelSpec *spec, const LayerSpec *layer, size_t context)
{
    size_t window = layer->rolls ? spec->modes.rolling_window : layer->window;
    return window ? MIN(window, context) : context;
}

/* Refuses, by name, an architecture or a setting that the forward pass would not honour. */
MUST_USE bool spec_read(const Gguf *gguf, ModelModes modes, ModelSpec *spec, Error *err);

/* log2 of an F32 from 2^least up to 2^most, both within +-40. False for anything else. */
MUST_USE bool log2_of_f32(uint32_t bits, int least, int most, int64_t *log2_out_q56);

#endif
