/* What config.json says about a model, with Transformers' defaults for what it leaves out. */
#ifndef GGUF_HF_CONFIG_H
#define GGUF_HF_CONFIG_H

#include "gguf/hf/folder.h"
#include "gguf/pooling.h"
#include "gguf/writer.h"

enum { HF_MAX_HEAD_SIZE = 4096, HF_MAX_HEADS = 1 << 12 };

/* Of the attention, and of the layer round it. */
typedef enum {
    HF_LLAMA,
    HF_QWEN2,
    HF_QWEN3,
    HF_GRANITE,
    HF_GEMMA3,
    HF_PHI3,
    HF_GPT_OSS,
    HF_QWEN35,
    HF_GPT2,
    HF_BERT
} HfArchitecture;

/* How a checkpoint names and stores its experts. */
typedef enum {
    HF_DENSE,
    HF_MIXTRAL_EXPERTS,
    HF_QWEN_EXPERTS,
    HF_GRANITE_EXPERTS,
    HF_GPT_OSS_EXPERTS
} HfExpertStyle;

typedef struct {
    HfExpertStyle style;
    int64_t count, chosen, hidden, shared_hidden; /* the last is 0 if none is shared */
    bool weights_among_chosen;
} HfExperts;

/* Granite's, as F32. */
typedef struct {
    uint32_t attention, embedding, residual, logits;
} HfScales;

typedef struct {
    int64_t rotated;                       /* of a head's channels */
    uint32_t base_f32, local_base_f32;     /* the latter is 0 but in Gemma */
    uint32_t factor_f32;                   /* of linear scaling or YaRN; 0 without */
    int64_t yarn_context;                  /* the original one; 0 without YaRN */
    uint32_t beta_fast_f32, beta_slow_f32; /* 0 for YaRN's defaults */
    bool exact_ramp, names_ramp; /* YaRN's `truncate` is false; and the file must say which */
    /* Llama 3 scaling, or LongRoPE's short factors: what each pair's frequency is divided by. */
    bool has_divisors;
    uint32_t divisors_f32[HF_MAX_HEAD_SIZE / 2];
    uint32_t long_gain_f32; /* 0 without LongRoPE */
    uint32_t long_divisors_f32[HF_MAX_HEAD_SIZE / 2];
    int64_t original_context; /* Phi-3's */
    int32_t sections[4];      /* Qwen3.5's, which matter only to images */
} HfRope;

/* Qwen3.5's linear attention. */
typedef struct {
    bool layers[MAX_LAYERS];
    int64_t interval, taps, key_heads, key_size, value_heads, value_size;
} HfLinear;

typedef struct {
    const char *gguf_name;
    HfArchitecture architecture;
    int64_t layers, width, feed_forward, heads, kv_heads, head_size, context, vocabulary;
    int64_t window; /* 0 for none */
    Pooling pooling;
    int64_t token_types;    /* BERT's */
    bool lowers_case;       /* sentence-transformers does so before the tokenizer */
    int64_t window_pattern; /* every so many layers lacks it; 0 for the family's own rule */
    HfLinear linear;
    HfExperts experts;
    HfScales scales;
    uint32_t epsilon_f32;
    bool qkv_bias, output_bias, feed_forward_bias;
    bool tied_output;
    bool mxfp4;  /* some matrices may be packed, as compressed-tensors or gpt-oss does it */
    HfRope rope; /* not for HF_GPT2 */
} HfConfig;

/* Fails, naming the field, on anything that would make the converted model compute differently. */
MUST_USE bool hf_read_config(const Json *json, HfConfig *out, Error *err);
void hf_put_config(GgufWriter *writer, const HfConfig *config);

/* The parts of those two. */

/* Reads rope_theta, rope_scaling and rope_parameters. The base is the family's default, or 0. */
MUST_USE bool hf_read_rope(const Json *json, HfConfig *config, Error *err);
/* These are for Gemma 3, Phi-3, gpt-oss and Qwen3.5, and do nothing for the others. */
void hf_family_defaults(HfConfig *config);
MUST_USE bool hf_read_family(const Json *json, HfConfig *config, Error *err);
void hf_put_family(GgufWriter *writer, const HfConfig *config);

/* Puts "ARCHITECTURE.name". */
void hf_put_setting(GgufWriter *writer, const HfConfig *config, const char *name,
                    GgufValueType type, int64_t bits);

/* Sets the pooling of a BERT or a Qwen3 that sentence-transformers has saved. */
MUST_USE bool hf_read_sentence_modules(const Folder *folder, HfConfig *config, Error *err);
/* The part of that which reads the pooling's config.json. */
MUST_USE bool hf_read_pooling_mode(const Json *json, Pooling *out, Error *err);

#endif
