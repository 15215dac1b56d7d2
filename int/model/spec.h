/* What a file's metadata says the model is. Past this point nothing knows an architecture's name.
 */
#ifndef INT_MODEL_SPEC_H
#define INT_MODEL_SPEC_H

#include "gguf/gguf.h"
#include "kernels/kernels.h"

enum { MAX_HEADS = 1024 };

typedef enum {
    POSITIONS_LEARNED,         /* a table added to the embedding */
    POSITIONS_ROTATE_ADJACENT, /* RoPE on channels 2i and 2i + 1 */
    POSITIONS_ROTATE_HALVES,   /* RoPE on channels i and i + rotated / 2 */
} Positions;

typedef struct {
    const char *name;
    Positions positions;
    Activation activation;
    bool gated;      /* the feed-forward multiplies its activation by a second product */
    bool layer_norm; /* else RMSNorm */
    bool head_norms; /* an RMSNorm on each query and key */
} Architecture;

typedef struct {
    size_t heads, kv_heads, hidden;
} LayerSpec;

typedef struct {
    const Architecture *architecture;
    size_t width, head_size;
    size_t rotated; /* leading channels of a head that RoPE turns; even */
    size_t trained_context;
    size_t window; /* positions that a sliding window spans; 0 for none */
    uint64_t epsilon_q56;
    int64_t log2_rope_base_q56, log2_rope_scale_q56;
    size_t layer_count;
    LayerSpec layers[MAX_LAYERS];
} ModelSpec;

/* Refuses, by name, an architecture or a setting that the forward pass would not honour. */
MUST_USE bool spec_read(const Gguf *gguf, ModelSpec *spec, Error *err);

/* log2 of an F32 from 2^least up to 2^most, both within +-40. False for anything else. */
MUST_USE bool log2_of_f32(uint32_t bits, int least, int most, int64_t *log2_out_q56);

#endif
