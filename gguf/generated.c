#include "gguf/generated.h"

#include "rt/fixed/ieee.h"
#include "rt/format.h"
#include "rt/str.h"

enum { MAX_TENSORS = 64, MAX_ROW = 1 << 14, F32_EPSILON = 0x3727c5ac, F32_FOUR = 0x40800000 };
enum { CHOSEN_EXPERTS = 3, SHARED_HIDDEN = 288 };
enum { KEY_HEADS = 2, KEY_SIZE = 32, VALUE_HEADS = 4, VALUES = VALUE_HEADS * 64, TAPS = 4 };

static const Generated models[] = {
    { "llama", .width = 256, .hidden = 320, .heads = 4, .kv_heads = 2, .head_size = 64 },
    { "qwen2", .width = 96, .hidden = 256, .heads = 6, .kv_heads = 2, .head_size = 16 },
    { "qwen3", .width = 256, .hidden = 512, .heads = 4, .kv_heads = 1, .head_size = 48 },
    { "gpt2", .width = 72, .hidden = 200, .heads = 3, .kv_heads = 3, .head_size = 24 },
    { "granitemoe", .width = 96, .hidden = 64, .heads = 3, .kv_heads = 1, .head_size = 32,
      .experts = 12 },
    { "qwen2moe", .width = 256, .hidden = 40, .heads = 2, .kv_heads = 2, .head_size = 16,
      .experts = 5 },
    { "gemma3", .width = 96, .hidden = 128, .heads = 4, .kv_heads = 1, .head_size = 32,
      .window = 24 },
    { "qwen35", .width = 96, .hidden = 128, .heads = 3, .kv_heads = 1, .head_size = 32 },
    { "phi3", .width = 64, .hidden = 96, .heads = 2, .kv_heads = 2, .head_size = 32, .window = 70 },
    { "gpt-oss", .width = 288, .hidden = 96, .heads = 8, .kv_heads = 2, .head_size = 16,
      .experts = 6, .window = 20 },
};

static const Generated low_bit = { "llama",       .width = 512,    .hidden = 288,  .heads = 4,
                                   .kv_heads = 2, .head_size = 64, .low_bit = true };

#define BERT        "bert", .width = 96, .hidden = 288, .heads = 4, .kv_heads = 4, .head_size = 24
#define QWEN3_SMALL "qwen3", .width = 64, .hidden = 96, .heads = 4, .kv_heads = 2, .head_size = 32

static const struct {
    const char *name;
    Generated model;
} encoders[] = {
    { "bert", { BERT, .pooling = POOLING_MEAN } },
    { "bert-rank", { BERT, .pooling = POOLING_RANK } },
    { "qwen3-embed", { QWEN3_SMALL, .pooling = POOLING_LAST } },
    { "qwen3-rank", { QWEN3_SMALL, .pooling = POOLING_RANK } },
};

const Generated *generated_model(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(encoders); i++) {
        if (str_equal_c(str_from_c(name), encoders[i].name))
            return &encoders[i].model;
    }
    if (str_equal_c(str_from_c(name), "low-bit"))
        return &low_bit;
    for (size_t i = 0; i < COUNT_OF(models); i++) {
        if (str_equal_c(str_from_c(name), models[i].architecture))
            return &models[i];
    }
    return NULL;
}

/* Values are (centre + a bell within +-512) * 2^exponent; every `outliers`-th is 32 times that. */
typedef struct {
    char name[GGUF_NAME_SIZE];
    GgufType type;
    uint64_t columns, rows;
    int centre, exponent;
    size_t outliers;
} Planned;

typedef struct {
    const Generated *model;
    GgufWriter *writer;
    char prefix[24], key[96];
    Planned tensors[MAX_TENSORS];
    size_t count, next_type;
    size_t stack; /* of the matrices that are being planned; 0 for none */
} Builder;

static bool is(const Builder *b, const char *architecture)
{
    return str_equal_c(str_from_c(architecture), b->model->architecture);
}

static bool has_layer_norms(const Builder *b)
{
    return is(b, "gpt2") || is(b, "bert");
}

static bool omitted(const Builder *b, const char *name)
{
    return b->model->omit && str_equal_c(str_from_c(name), b->model->omit);
}

static void put_scalar(Builder *b, const char *suffix, GgufValueType type, uint64_t bits)
{
    format_text(b->key, sizeof b->key, "%s.%s", b->model->architecture, suffix);
    if (!omitted(b, b->key))
        gguf_put_scalar(b->writer, b->key, type, bits);
}

static void put_family_settings(Builder *b)
{
    const Generated *m = b->model;
    if (m->experts) {
        put_scalar(b, "expert_count", GGUF_VALUE_U32, m->experts);
        put_scalar(b, "expert_used_count", GGUF_VALUE_U32, CHOSEN_EXPERTS);
    }
    if (m->window)
        put_scalar(b, "attention.sliding_window", GGUF_VALUE_U32, m->window);
    if (is(b, "granitemoe")) {
        put_scalar(b, "embedding_scale", GGUF_VALUE_F32, ieee_encode(IEEE_F32, 12, 0));
        put_scalar(b, "residual_scale", GGUF_VALUE_F32, ieee_encode(IEEE_F32, 0xe147ae, -24));
        put_scalar(b, "logit_scale", GGUF_VALUE_F32, ieee_encode(IEEE_F32, 3, -2));
        put_scalar(b, "attention.scale", GGUF_VALUE_F32, ieee_encode(IEEE_F32, 1, -3));
    }
    if (is(b, "gemma3")) {
        put_scalar(b, "attention.sliding_window_pattern", GGUF_VALUE_U32, 2);
        put_scalar(b, "rope.freq_base", GGUF_VALUE_F32, ieee_encode(IEEE_F32, 1000000, 0));
    }
    if (is(b, "qwen35")) {
        put_scalar(b, "full_attention_interval", GGUF_VALUE_U32, 2);
        put_scalar(b, "rope.dimension_count", GGUF_VALUE_U32, 8);
        put_scalar(b, "ssm.conv_kernel", GGUF_VALUE_U32, TAPS);
        put_scalar(b, "ssm.state_size", GGUF_VALUE_U32, KEY_SIZE);
        put_scalar(b, "ssm.group_count", GGUF_VALUE_U32, KEY_HEADS);
        put_scalar(b, "ssm.time_step_rank", GGUF_VALUE_U32, VALUE_HEADS);
        put_scalar(b, "ssm.inner_size", GGUF_VALUE_U32, VALUES);
    }
    if (is(b, "phi3") || is(b, "gpt-oss")) {
        format_text(b->key, sizeof b->key, "%s.rope.scaling.type", m->architecture);
        if (!omitted(b, b->key))
            gguf_put_string(b->writer, b->key, STR("yarn"));
        put_scalar(b, "rope.scaling.factor", GGUF_VALUE_F32, F32_FOUR);
        put_scalar(b, "rope.scaling.original_context_length", GGUF_VALUE_U32,
                   GENERATED_CONTEXT / 4);
    }
    if (is(b, "phi3"))
        put_scalar(b, "rope.dimension_count", GGUF_VALUE_U32, 24);
}

static void put_pooling(Builder *b)
{
    put_scalar(b, "pooling_type", GGUF_VALUE_U32, b->model->pooling);
    if (!is(b, "bert"))
        gguf_put_bool(b->writer, "tokenizer.ggml.add_eos_token", true);
    if (!is(b, "bert") && b->model->pooling == POOLING_RANK && !omitted(b, RERANK_TEMPLATE_KEY))
        gguf_put_string(b->writer, RERANK_TEMPLATE_KEY,
                        STR("<|im_start|>Q: " RERANK_QUERY "\nD: " RERANK_DOCUMENT "<|im_end|>\n"));
}

static void put_settings(Builder *b)
{
    const Generated *m = b->model;
    if (!omitted(b, "general.architecture"))
        gguf_put_string(b->writer, "general.architecture", str_from_c(m->architecture));
    put_scalar(b, "block_count", GGUF_VALUE_U32, GENERATED_LAYERS);
    put_scalar(b, "context_length", GGUF_VALUE_U32, GENERATED_CONTEXT);
    put_scalar(b, "embedding_length", GGUF_VALUE_U32, m->width);
    put_scalar(b, "feed_forward_length", GGUF_VALUE_U32, m->hidden);
    put_scalar(b, "attention.head_count", GGUF_VALUE_U32, m->heads);
    if (m->kv_heads != m->heads)
        put_scalar(b, "attention.head_count_kv", GGUF_VALUE_U32, m->kv_heads);
    if (m->head_size * m->heads != m->width) {
        put_scalar(b, "attention.key_length", GGUF_VALUE_U32, m->head_size);
        put_scalar(b, "attention.value_length", GGUF_VALUE_U32, m->head_size);
    }
    put_scalar(
        b, has_layer_norms(b) ? "attention.layer_norm_epsilon" : "attention.layer_norm_rms_epsilon",
        GGUF_VALUE_F32, F32_EPSILON);
    if (is(b, "qwen2"))
        put_scalar(b, "rope.freq_base", GGUF_VALUE_F32, ieee_encode(IEEE_F32, 1000000, 0));
    if (is(b, "qwen3"))
        put_scalar(b, "rope.scaling.factor", GGUF_VALUE_F32, F32_FOUR);
    put_family_settings(b);
    if (m->pooling)
        put_pooling(b);
}

static void put_vocabulary(GgufWriter *writer)
{
    enum { NORMAL = 1, CONTROL = 3, UNUSED = 5, FIRST_CONTROL = 264, FIRST_UNUSED = 267 };
    static const char *const merges[] = {
        "t h", "th e", "Ġ the", "i n", "e r", "o n", "a n", "Ġ a"
    };
    static const char *const named[] = {
        "th", "the", "Ġthe",          "in",           "er",         "on",
        "an", "Ġa",  "<|endoftext|>", "<|im_start|>", "<|im_end|>",
    };
    char text[GENERATED_VOCABULARY][16] = { 0 };
    Str tokens[GENERATED_VOCABULARY], merge_list[COUNT_OF(merges)];
    int32_t types[GENERATED_VOCABULARY];
    for (unsigned id = 0, unprintable = 256; id < GENERATED_VOCABULARY; id++) {
        bool printable = (id > 32 && id < 127) || (id > 160 && id != 173);
        unsigned code = printable ? id : unprintable++;
        if (id >= FIRST_UNUSED)
            format_text(text[id], sizeof text[id], "[PAD%u]", id);
        else if (id >= 256)
            format_text(text[id], sizeof text[id], "%s", named[id - 256]);
        else if (code < 128)
            text[id][0] = (char)code;
        else
            format_text(text[id], sizeof text[id], "%c%c", 0xc0 | code >> 6, 0x80 | (code & 63));
        tokens[id] = str_from_c(text[id]);
        types[id] = id >= FIRST_UNUSED ? UNUSED : id >= FIRST_CONTROL ? CONTROL : NORMAL;
    }
    for (size_t i = 0; i < COUNT_OF(merges); i++)
        merge_list[i] = str_from_c(merges[i]);
    gguf_put_string(writer, "tokenizer.ggml.model", STR("gpt2"));
    gguf_put_string(writer, "tokenizer.ggml.pre", STR("gpt-2"));
    gguf_put_strings(writer, "tokenizer.ggml.tokens", tokens, GENERATED_VOCABULARY);
    gguf_put_numbers(writer, "tokenizer.ggml.token_type", GGUF_VALUE_I32, types,
                     GENERATED_VOCABULARY);
    gguf_put_strings(writer, "tokenizer.ggml.merges", merge_list, COUNT_OF(merges));
    gguf_put_u32(writer, "tokenizer.ggml.bos_token_id", FIRST_CONTROL);
    gguf_put_u32(writer, "tokenizer.ggml.eos_token_id", FIRST_CONTROL + 2);
    gguf_put_bool(writer, "tokenizer.ggml.add_bos_token", false);
    gguf_put_string(
        writer, "tokenizer.chat_template",
        STR("{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n"
            "{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"));
}

static void plan(Builder *b, const char *stem, const char *ending, Planned tensor)
{
    format_text(tensor.name, sizeof tensor.name, "%s%s%s", b->prefix, stem, ending);
    if (omitted(b, tensor.name))
        return;
    gguf_put_tensor(b->writer, tensor.name, tensor.type,
                    b->stack          ? 3
                    : tensor.rows > 1 ? 2
                                      : 1,
                    (uint64_t[]){ tensor.columns, tensor.rows, b->stack });
    tensor.rows *= MAX(b->stack, 1);
    b->tensors[b->count++] = tensor;
}

static void plan_bias(Builder *b, const char *stem, size_t size, size_t outliers)
{
    plan(b, stem, ".bias",
         (Planned){ "", GGUF_F32, size, 1, .exponent = outliers ? -7 : -10, .outliers = outliers });
}

static void plan_norm(Builder *b, const char *stem, size_t size, size_t outliers)
{
    plan(b, stem, ".weight",
         (Planned){ "", GGUF_F32, size, 1, 1024, outliers ? -12 : -10, outliers });
    if (has_layer_norms(b))
        plan_bias(b, stem, size, 0);
}

/* Takes the next type in turn that suits the row length. Results are near 2^size_bits. */
static void plan_matrix(Builder *b, const char *stem, size_t columns, size_t rows, int size_bits)
{
    static const GgufType types[] = { GGUF_Q6_K, GGUF_F16,  GGUF_Q4_K, GGUF_Q5_0,
                                      GGUF_Q5_K, GGUF_Q8_0, GGUF_BF16, GGUF_Q4_0,
                                      GGUF_Q4_1, GGUF_Q5_1, GGUF_F32 };
    static const GgufType low_bit_types[] = { GGUF_Q3_K, GGUF_IQ4_XS, GGUF_MXFP4, GGUF_Q2_K,
                                              GGUF_IQ4_NL };
    GgufType type;
    do
        type = b->model->low_bit ? low_bit_types[b->next_type++ % COUNT_OF(low_bit_types)]
                                 : types[b->next_type++ % COUNT_OF(types)];
    while (columns % gguf_type_info(type)->block_values);
    if (b->stack && is(b, "gpt-oss"))
        type = GGUF_MXFP4;
    plan(b, stem, ".weight",
         (Planned){ "", type, columns, rows, .exponent = size_bits - 7 - bit_length(columns) / 2 });
}

static void plan_linear(Builder *b, const char *stem, size_t columns, size_t rows)
{
    plan_matrix(b, stem, columns, rows, 0);
    if (has_layer_norms(b) || is(b, "gpt-oss"))
        plan_bias(b, stem, rows, 0);
}

/* The outliers pass the limit of the activation. */
static void plan_expert_biases(Builder *b)
{
    const Generated *m = b->model;
    plan_bias(b, "ffn_gate_inp", m->experts, 0);
    plan(b, "ffn_gate_exps", ".bias", (Planned){ "", GGUF_F32, m->hidden, m->experts, 0, -9, 7 });
    plan(b, "ffn_up_exps", ".bias", (Planned){ "", GGUF_F32, m->hidden, m->experts, 0, -9, 5 });
    plan(b, "ffn_down_exps", ".bias", (Planned){ "", GGUF_F32, m->width, m->experts, 0, -9, 0 });
}

static void plan_experts(Builder *b)
{
    const Generated *m = b->model;
    plan_matrix(b, "ffn_gate_inp", m->width, m->experts, 1);
    b->stack = m->experts;
    plan_matrix(b, "ffn_gate_exps", m->width, m->hidden, 1);
    plan_matrix(b, "ffn_up_exps", m->width, m->hidden, 1);
    plan_matrix(b, "ffn_down_exps", m->hidden, m->width, -1);
    b->stack = 0;
    if (is(b, "gpt-oss"))
        plan_expert_biases(b);
    if (!is(b, "qwen2moe"))
        return;
    plan_matrix(b, "ffn_gate_inp_shexp", m->width, 1, 0);
    plan_matrix(b, "ffn_gate_shexp", m->width, SHARED_HIDDEN, 1);
    plan_matrix(b, "ffn_up_shexp", m->width, SHARED_HIDDEN, 1);
    plan_matrix(b, "ffn_down_shexp", SHARED_HIDDEN, m->width, -2);
}

/* Its values are large enough that the state's step moves. */
static void plan_recurrence(Builder *b)
{
    size_t width = b->model->width, channels = 2 * KEY_HEADS * KEY_SIZE + VALUES;
    plan_matrix(b, "attn_qkv", width, channels, 2);
    plan_linear(b, "attn_gate", width, VALUES);
    plan_linear(b, "ssm_beta", width, VALUE_HEADS);
    plan_linear(b, "ssm_alpha", width, VALUE_HEADS);
    plan(b, "ssm_conv1d", ".weight", (Planned){ "", GGUF_F32, TAPS, channels, .exponent = -8 });
    plan(b, "ssm_a", "", (Planned){ "", GGUF_F32, VALUE_HEADS, 1, -1024, -16, 2 });
    plan_bias(b, "ssm_dt", VALUE_HEADS, 0);
    plan_norm(b, "ssm_norm", VALUES / VALUE_HEADS, 0);
    plan_linear(b, "ssm_out", VALUES, width);
}

static void plan_attention(Builder *b)
{
    const Generated *m = b->model;
    size_t queries = m->heads * m->head_size, keys = m->kv_heads * m->head_size;
    if (is(b, "gpt2") || is(b, "phi3")) {
        plan_linear(b, "attn_qkv", m->width, queries + 2 * keys);
    } else {
        plan_linear(b, "attn_q", m->width, is(b, "qwen35") ? 2 * queries : queries);
        plan_linear(b, "attn_k", m->width, keys);
        plan_linear(b, "attn_v", m->width, keys);
    }
    if (is(b, "qwen2")) {
        plan_bias(b, "attn_q", queries, 0);
        plan_bias(b, "attn_k", keys, 8);
        plan_bias(b, "attn_v", keys, 0);
    }
    if (is(b, "gemma3")) {
        plan_norm(b, "post_attention_norm", m->width, 0);
        plan_norm(b, "post_ffw_norm", m->width, 0);
    }
    if (is(b, "qwen3") || is(b, "qwen35") || is(b, "gemma3")) {
        plan_norm(b, "attn_q_norm", m->head_size, 0);
        plan_norm(b, "attn_k_norm", m->head_size, 19);
    }
    plan_linear(b, "attn_output", queries, m->width);
    if (is(b, "gpt-oss"))
        plan(b, "attn_sinks", ".weight", (Planned){ "", GGUF_F32, m->heads, 1, 128, -6, 0 });
}

static void plan_layer(Builder *b, int layer)
{
    const Generated *m = b->model;
    plan_norm(b, "attn_norm", m->width, 0);
    (is(b, "qwen35") && layer == 0 ? plan_recurrence : plan_attention)(b);
    plan_norm(b, is(b, "qwen35") || is(b, "gpt-oss") ? "post_attention_norm" : "ffn_norm", m->width,
              0);
    if (is(b, "gpt2")) {
        plan_linear(b, "ffn_up", m->width, m->hidden);
        plan_linear(b, "ffn_down", m->hidden, m->width);
        return;
    }
    if (m->experts) {
        plan_experts(b);
        return;
    }
    /* The gate's product narrows its factors only from 4 up. */
    if (!is(b, "phi3"))
        plan_matrix(b, "ffn_gate", m->width, m->hidden, 1);
    plan_matrix(b, "ffn_up", m->width, is(b, "phi3") ? 2 * m->hidden : m->hidden, 1);
    plan_matrix(b, "ffn_down", m->hidden, m->width, -2);
}

static void plan_bert_layer(Builder *b)
{
    static const char *const squares[] = { "attn_q", "attn_k", "attn_v", "attn_output" };
    const Generated *m = b->model;
    for (size_t i = 0; i < COUNT_OF(squares); i++)
        plan_linear(b, squares[i], m->width, m->width);
    plan_norm(b, "attn_output_norm", m->width, 0);
    plan_linear(b, "ffn_up", m->width, m->hidden);
    plan_linear(b, "ffn_down", m->hidden, m->width);
    plan_norm(b, "layer_output_norm", m->width, 0);
}

static void plan_encoder_ends(Builder *b)
{
    const Generated *m = b->model;
    if (is(b, "bert"))
        plan_matrix(b, "token_types", m->width, 2, 0);
    if (is(b, "bert") && m->pooling == POOLING_RANK)
        plan_linear(b, "cls", m->width, m->width);
    if (m->pooling == POOLING_RANK)
        plan_linear(b, "cls.output", m->width, is(b, "bert") ? 1 : 2);
}

static void plan_tensors(Builder *b)
{
    const Generated *m = b->model;
    plan_matrix(b, "token_embd", m->width, GENERATED_VOCABULARY, 0);
    plan_encoder_ends(b);
    if (has_layer_norms(b))
        plan_matrix(b, "position_embd", m->width, GENERATED_CONTEXT, 0);
    if (is(b, "llama")) {
        plan_matrix(b, "output", m->width, GENERATED_VOCABULARY, 0);
        plan(b, "rope_freqs", ".weight",
             (Planned){ "", GGUF_F32, m->head_size / 2, 1, 1024, -9, 0 });
    }
    plan_norm(b, is(b, "bert") ? "token_embd_norm" : "output_norm", m->width, 0);
    for (int layer = 0; layer < GENERATED_LAYERS; layer++) {
        format_text(b->prefix, sizeof b->prefix, "blk.%d.", layer);
        if (is(b, "bert"))
            plan_bert_layer(b);
        else
            plan_layer(b, layer);
    }
    if (m->extra.name)
        gguf_put_tensor(b->writer, m->extra.name, GGUF_F32, 2,
                        (uint64_t[]){ m->extra.columns, m->extra.rows });
}

static uint32_t next_random(uint64_t *state)
{
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)(*state >> 32);
}

static void make_float(const Planned *tensor, size_t column, uint64_t *state, uint8_t *bytes)
{
    uint32_t four = next_random(state);
    int64_t value = tensor->centre - 510;
    for (int shift = 0; shift < 32; shift += 8)
        value += four >> shift & 0xff;
    bool outlier = tensor->outliers && column % tensor->outliers == tensor->outliers - 1;
    IeeeFormat format = tensor->type == GGUF_F32   ? IEEE_F32
                        : tensor->type == GGUF_F16 ? IEEE_F16
                                                   : IEEE_BF16;
    uint32_t bits = ieee_encode(format, value * 1024 + next_random(state) % 1024,
                                tensor->exponent - 10 + (outlier ? 5 : 0));
    memcpy(bytes, &bits, gguf_type_info(tensor->type)->block_bytes);
}

/* Random codes about a centre of zero. The quantizer is left out of it, so that the golden digests
 * depend on the arithmetic alone. */
static void make_block(const Planned *tensor, uint64_t *state, uint8_t *bytes)
{
    const GgufTypeInfo *info = gguf_type_info(tensor->type);
    int levels = 1 << info->code_bits;
    int level_bits = info->table ? bit_length(info->zero_point) : info->code_bits;
    /* Sub-scales are from 2^sub_bits to twice that. */
    int sub_bits = tensor->type == GGUF_Q2_K                                  ? 3
                   : tensor->type == GGUF_Q3_K || tensor->type == GGUF_IQ4_XS ? 4
                                                                              : 5;
    Block block;
    for (size_t i = 0; i < info->block_values; i++)
        block.code[i] = (uint8_t)(next_random(state) >> (32 - info->code_bits));
    for (size_t i = 0; i < COUNT_OF(block.sub_scale); i++) {
        int size = (1 << sub_bits) + (int)(next_random(state) % (1u << sub_bits));
        block.sub_min[i] =
            (uint8_t)(i % 2 && tensor->type != GGUF_Q2_K ? block.sub_min[i - 1] : size);
        block.sub_scale[i] = (int8_t)(info->has_min ? block.sub_min[i] : i % 3 ? size : -size);
        if (tensor->type == GGUF_Q2_K)
            block.sub_min[i] ^= 1; /* so that the two nibbles of a byte differ */
    }
    int64_t scale = 768 + next_random(state) % 512;
    int exponent = tensor->exponent - 1 - level_bits - (info->block_values > 32 ? sub_bits : 0);
    block.scale_f16 = (uint16_t)ieee_encode(IEEE_F16, scale, exponent);
    block.min_f16 = (uint16_t)ieee_encode(IEEE_F16, scale * (1 - levels), exponent - 1);
    block.scale_e8m0 = (uint8_t)(MX_BIAS + exponent + 9 + scale % 3);
    block_pack(tensor->type, &block, bytes);
}

static bool write_tensor(GgufWriter *writer, const Planned *tensor, Error *err)
{
    const GgufTypeInfo *info = gguf_type_info(tensor->type);
    uint64_t state = str_hash(str_from_c(tensor->name));
    for (size_t row = 0; row < tensor->rows; row++) {
        uint8_t bytes[MAX_ROW * sizeof(uint32_t)], *end = bytes;
        for (size_t i = 0; i < tensor->columns; i += info->block_values, end += info->block_bytes) {
            if (info->code_bits)
                make_block(tensor, &state, end);
            else
                make_float(tensor, i, &state, end);
        }
        if (!gguf_write_data(writer, bytes, (size_t)(end - bytes), err))
            return false;
    }
    return true;
}

bool generated_write(const Generated *model, const char *path, Buffer *buffer, Error *err)
{
    Builder b = { .model = model };
    if (!gguf_writer_create(&b.writer, err))
        return false;
    put_settings(&b);
    (is(&b, "bert") ? generated_put_wordpiece : put_vocabulary)(b.writer);
    if (model->add_keys)
        model->add_keys(b.writer, model->context);
    plan_tensors(&b);
    bool ok = path ? gguf_writer_start_file(b.writer, path, err)
                   : gguf_writer_start_buffer(b.writer, buffer, err);
    for (size_t i = 0; ok && i < b.count; i++)
        ok = write_tensor(b.writer, &b.tensors[i], err);
    for (size_t i = 0; ok && i < model->extra.columns * model->extra.rows; i++)
        ok = gguf_write_data(b.writer, &model->extra.fill, sizeof model->extra.fill, err);
    ok = ok && gguf_writer_finish(b.writer, err);
    gguf_writer_destroy(b.writer);
    return ok;
}
