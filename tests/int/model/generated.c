#include "tests/int/model/generated.h"

#include <stdio.h>
#include <string.h>

#include "rt/fixed/ieee.h"
#include "rt/str.h"

enum { MAX_TENSORS = 64, MAX_ROW = 1 << 14, F32_EPSILON = 0x3727c5ac, F32_FOUR = 0x40800000 };

static const Generated models[] = {
    { "llama", .width = 256, .hidden = 320, .heads = 4, .kv_heads = 2, .head_size = 64 },
    { "qwen2", .width = 96, .hidden = 256, .heads = 6, .kv_heads = 2, .head_size = 16 },
    { "qwen3", .width = 256, .hidden = 512, .heads = 4, .kv_heads = 1, .head_size = 48 },
    { "gpt2", .width = 72, .hidden = 200, .heads = 3, .kv_heads = 3, .head_size = 24 },
};

const Generated *generated_model(const char *architecture)
{
    for (size_t i = 0; i < COUNT_OF(models); i++) {
        if (strcmp(models[i].architecture, architecture) == 0)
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
} Builder;

static bool is(const Builder *b, const char *architecture)
{
    return strcmp(b->model->architecture, architecture) == 0;
}

static bool omitted(const Builder *b, const char *name)
{
    return b->model->omit && strcmp(b->model->omit, name) == 0;
}

static void put_scalar(Builder *b, const char *suffix, GgufValueType type, uint64_t bits)
{
    snprintf(b->key, sizeof b->key, "%s.%s", b->model->architecture, suffix);
    if (!omitted(b, b->key))
        gguf_put_scalar(b->writer, b->key, type, bits);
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
    put_scalar(b,
               is(b, "gpt2") ? "attention.layer_norm_epsilon" : "attention.layer_norm_rms_epsilon",
               GGUF_VALUE_F32, F32_EPSILON);
    if (is(b, "qwen2"))
        put_scalar(b, "rope.freq_base", GGUF_VALUE_F32, ieee_encode(IEEE_F32, 1000000, 0));
    if (is(b, "qwen3"))
        put_scalar(b, "rope.scaling.factor", GGUF_VALUE_F32, F32_FOUR);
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
            snprintf(text[id], sizeof text[id], "[PAD%u]", id);
        else if (id >= 256)
            snprintf(text[id], sizeof text[id], "%s", named[id - 256]);
        else if (code < 128)
            text[id][0] = (char)code;
        else
            snprintf(text[id], sizeof text[id], "%c%c", 0xc0 | code >> 6, 0x80 | (code & 63));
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
    snprintf(tensor.name, sizeof tensor.name, "%s%s%s", b->prefix, stem, ending);
    if (omitted(b, tensor.name))
        return;
    gguf_put_tensor(b->writer, tensor.name, tensor.type, tensor.rows > 1 ? 2 : 1,
                    (uint64_t[]){ tensor.columns, tensor.rows });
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
    if (is(b, "gpt2"))
        plan_bias(b, stem, size, 0);
}

/* Takes the next type in turn that suits the row length. Results are near 2^size_bits. */
static void plan_matrix(Builder *b, const char *stem, size_t columns, size_t rows, int size_bits)
{
    static const GgufType types[] = { GGUF_Q6_K, GGUF_F16,  GGUF_Q4_K, GGUF_Q5_0,
                                      GGUF_Q5_K, GGUF_Q8_0, GGUF_BF16, GGUF_Q4_0,
                                      GGUF_Q4_1, GGUF_Q5_1, GGUF_F32 };
    GgufType type;
    do
        type = types[b->next_type++ % COUNT_OF(types)];
    while (columns % gguf_type_info(type)->block_values);
    plan(b, stem, ".weight",
         (Planned){ "", type, columns, rows, .exponent = size_bits - 7 - bit_length(columns) / 2 });
}

static void plan_linear(Builder *b, const char *stem, size_t columns, size_t rows)
{
    plan_matrix(b, stem, columns, rows, 0);
    if (is(b, "gpt2"))
        plan_bias(b, stem, rows, 0);
}

static void plan_layer(Builder *b)
{
    const Generated *m = b->model;
    size_t queries = m->heads * m->head_size, keys = m->kv_heads * m->head_size;
    plan_norm(b, "attn_norm", m->width, 0);
    if (is(b, "gpt2")) {
        plan_linear(b, "attn_qkv", m->width, queries + 2 * keys);
    } else {
        plan_linear(b, "attn_q", m->width, queries);
        plan_linear(b, "attn_k", m->width, keys);
        plan_linear(b, "attn_v", m->width, keys);
    }
    if (is(b, "qwen2")) {
        plan_bias(b, "attn_q", queries, 0);
        plan_bias(b, "attn_k", keys, 8);
        plan_bias(b, "attn_v", keys, 0);
    }
    if (is(b, "qwen3")) {
        plan_norm(b, "attn_q_norm", m->head_size, 0);
        plan_norm(b, "attn_k_norm", m->head_size, 19);
    }
    plan_linear(b, "attn_output", queries, m->width);
    plan_norm(b, "ffn_norm", m->width, 0);
    if (is(b, "gpt2")) {
        plan_linear(b, "ffn_up", m->width, m->hidden);
        plan_linear(b, "ffn_down", m->hidden, m->width);
        return;
    }
    /* The gate's product narrows its factors only from 4 up. */
    plan_matrix(b, "ffn_gate", m->width, m->hidden, 1);
    plan_matrix(b, "ffn_up", m->width, m->hidden, 1);
    plan_matrix(b, "ffn_down", m->hidden, m->width, -2);
}

static void plan_tensors(Builder *b)
{
    const Generated *m = b->model;
    plan_matrix(b, "token_embd", m->width, GENERATED_VOCABULARY, 0);
    if (is(b, "gpt2"))
        plan_matrix(b, "position_embd", m->width, GENERATED_CONTEXT, 0);
    if (is(b, "llama")) {
        plan_matrix(b, "output", m->width, GENERATED_VOCABULARY, 0);
        plan(b, "rope_freqs", ".weight",
             (Planned){ "", GGUF_F32, m->head_size / 2, 1, 1024, -9, 0 });
    }
    plan_norm(b, "output_norm", m->width, 0);
    for (int layer = 0; layer < GENERATED_LAYERS; layer++) {
        snprintf(b->prefix, sizeof b->prefix, "blk.%d.", layer);
        plan_layer(b);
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
    Block block;
    for (size_t i = 0; i < info->block_values; i++)
        block.code[i] = (uint8_t)(next_random(state) >> (32 - info->code_bits));
    for (size_t i = 0; i < COUNT_OF(block.sub_scale); i++) {
        int size = 32 + (int)(next_random(state) % 32);
        block.sub_min[i] = (uint8_t)(i % 2 ? block.sub_min[i - 1] : size);
        block.sub_scale[i] = (int8_t)(info->has_min ? block.sub_min[i] : i % 3 ? size : -size);
    }
    int64_t scale = 768 + next_random(state) % 512;
    int exponent = tensor->exponent - 1 - info->code_bits - (info->block_values > 32 ? 5 : 0);
    block.scale_f16 = (uint16_t)ieee_encode(IEEE_F16, scale, exponent);
    block.min_f16 = (uint16_t)ieee_encode(IEEE_F16, scale * (1 - levels), exponent - 1);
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
    put_vocabulary(b.writer);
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
