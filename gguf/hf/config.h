/* What config.json says about a model, with Transformers' defaults for what it leaves out. */
#ifndef GGUF_HF_CONFIG_H
#define GGUF_HF_CONFIG_H

#include "gguf/hf/folder.h"
#include "gguf/writer.h"

enum { HF_MAX_HEAD_SIZE = 4096 };

typedef enum { HF_LLAMA, HF_QWEN2, HF_QWEN3, HF_GPT2 } HfArchitecture;

typedef struct {
    uint32_t base_f32;
    uint32_t linear_factor_f32; /* 0 without linear scaling */
    /* Llama 3 scaling: what each pair's frequency is divided by. */
    bool has_divisors;
    uint32_t divisors_f32[HF_MAX_HEAD_SIZE / 2];
} HfRope;

typedef struct {
    HfArchitecture architecture;
    int64_t layers, width, feed_forward, heads, kv_heads, head_size, context, vocabulary;
    uint32_t epsilon_f32;
    bool qkv_bias, output_bias, feed_forward_bias;
    bool tied_output;
    HfRope rope; /* not for HF_GPT2 */
} HfConfig;

/* Fails, naming the field, on anything that would make the converted model compute differently. */
MUST_USE bool hf_read_config(const Json *json, HfConfig *out, Error *err);
void hf_put_config(GgufWriter *writer, const HfConfig *config);

/* The part of hf_read_config that reads rope_theta, rope_scaling and rope_parameters. */
MUST_USE bool hf_read_rope(const Json *json, int64_t head_size, HfRope *out, Error *err);

#endif
