/* The list of a converted model's tensors, as each family's file adds to it. */
#ifndef GGUF_HF_PLAN_H
#define GGUF_HF_PLAN_H

#include "gguf/hf/config.h"
#include "gguf/hf/origin.h"

enum { NAME_SIZE = 96 };

/* A weight and perhaps its bias. A vector, such as a norm's gain, has no inputs. */
typedef struct {
    const char *gguf_name, *hf_name;
    int64_t inputs, outputs;
    bool has_bias;
    Layout layout;
} Module;

typedef struct {
    const HfConfig *config;
    Safetensors *checkpoint;
    EncodeTensor *tensors;
    Origin *origins;
    size_t count;
    Arena *mem;
    Error *err;
} Plan;

/* In GGUF's order, the row length first; 0 past the last. */
typedef struct {
    int64_t dims[GGUF_MAX_DIMS];
} Shape;

/* NULL if absent. */
Safetensor *plan_find(const Plan *plan, const char *name);
/* Marks a stored tensor as used. NULL, with an error, unless it has this shape, and is U8 if
 * `bytes` and a float otherwise. */
const Safetensor *plan_take(Plan *plan, const char *prefix, const char *name, Shape shape,
                            bool bytes);
void plan_add(Plan *plan, const char *prefix, const char *name, Origin origin, Shape shape);
MUST_USE bool plan_add_modules(Plan *plan, const char *gguf_prefix, const char *hf_prefix,
                               const Module *modules, size_t count);

/* Those outside the layers, and then each layer's, which are under "HF_LIST.NUMBER.". */
MUST_USE bool plan_add_model(Plan *plan, const Module *outer, size_t outer_count,
                             const char *hf_list, const Module *layer, size_t layer_count);

/* What these families have in a layer, beside the usual modules. */
MUST_USE bool plan_gpt_oss_layer(Plan *plan, const char *gguf_prefix, const char *hf_prefix);
MUST_USE bool plan_linear_attention(Plan *plan, const char *gguf_prefix, const char *hf_prefix);

#endif
