/* Choices that change a model's logits, beside its file and its adapters. Receipts name them. All
 * zeros is the file as it stands. */
#ifndef INT_MODEL_MODES_H
#define INT_MODEL_MODES_H

#include "kernels/head.h"
#include "rt/decimal.h"
#include "rt/json.h"

#define LONG_FACTORS "rope_factors_long.weight"

typedef enum {
    ROPE_OF_FILE,
    ROPE_NONE,
    ROPE_LINEAR,
    ROPE_YARN,
    ROPE_LLAMA3,
    ROPE_LONG, /* LongRoPE's long factors, at every position */
} RopeRule;

/* Every member is a uint32_t that is 0 unless it was chosen, so equal modes have equal bytes. */
typedef struct {
    uint32_t kv_type;        /* a KvType */
    uint32_t rolling_window; /* the most positions that a query sees, in whole tiles */
    uint32_t sink_tokens;    /* of those, the ones that stay from the start */
    uint32_t rope_scaling;   /* a RopeRule */
    uint32_t rope_orig_ctx;
    /* F32 bits. */
    uint32_t rope_freq_base, rope_scale, rope_attn_factor;
    uint32_t yarn_beta_fast, yarn_beta_slow, rope_low_freq_factor, rope_high_freq_factor;
} ModelModes;

enum { MODE_COUNT = sizeof(ModelModes) / sizeof(uint32_t) };

#define MODE_OF(member) (offsetof(ModelModes, member) / sizeof(uint32_t))

static inline bool modes_equal(ModelModes a, ModelModes b)
{
    return !memcmp(&a, &b, sizeof a);
}

static inline bool modes_any(ModelModes modes)
{
    return !modes_equal(modes, (ModelModes){ 0 });
}

/* Whether the file's scale, factors and gain are set aside. */
static inline bool modes_replace_scaling(const ModelModes *modes)
{
    return modes->rope_scaling != ROPE_OF_FILE && modes->rope_scaling != ROPE_LONG;
}

/* Modes are numbered in the order of the members. The name is a receipt's key. */
const char *mode_name(size_t mode);
/* As a receipt holds it; empty if the mode is 0. */
DecimalText mode_text(const ModelModes *modes, size_t mode);
/* A member for each mode that is not 0, in an object that is open. */
void modes_put(JsonWriter *w, const ModelModes *modes);
/* The error says what the text must be, and leaves the mode's name to the caller. */
MUST_USE bool mode_set(ModelModes *modes, size_t mode, Str text, Error *err);

/* Refuses modes that do not go together. What depends on the model is left to spec_read. */
MUST_USE bool modes_check(const ModelModes *modes, Error *err);

#endif
