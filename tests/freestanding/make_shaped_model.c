/* make_shaped_model SHAPE OUT.gguf: writes a `llama` model in Q4_K_M from random blocks. Only its
 * size is realistic. It is static, for a machine that has no Python packages. */
#include "boot/main.h"
#include "gguf/writer.h"
#include "kernels/nvidia/probes.h"
#include "rt/fixed/ieee.h"
#include "rt/format.h"
#include "rt/str.h"

typedef struct {
    const char *name;
    uint32_t layers, width, hidden, heads, kv_heads, vocabulary;
} Shape;

enum { MOST_TOKENS = 32000, MOST_TENSORS = 512, POOL_BLOCKS = 10007, MOST_BLOCK_BYTES = 210 };

static const Shape shapes[] = {
    { "tiny", 2, 256, 256, 4, 2, 288 },
    { "small", 4, 1024, 2816, 8, 2, 8000 },
    { "7b", 32, 4096, 14336, 32, 8, MOST_TOKENS }, /* Mistral's */
};

static struct {
    GgufType type;
    uint64_t values;
} planned[MOST_TENSORS];
static size_t planned_count;

static void plan(GgufWriter *writer, const char *prefix, const char *stem, GgufType type,
                 uint64_t columns, uint64_t rows)
{
    char name[GGUF_NAME_SIZE];
    format_text(name, sizeof name, "%s%s.weight", prefix, stem);
    gguf_put_tensor(writer, name, type, rows > 1 ? 2 : 1, (uint64_t[]){ columns, rows });
    ASSERT(planned_count < MOST_TENSORS);
    planned[planned_count].type = type;
    planned[planned_count++].values = columns * rows;
}

static void plan_tensors(GgufWriter *writer, const Shape *s)
{
    uint32_t keys = s->width / s->heads * s->kv_heads;
    plan(writer, "", "token_embd", GGUF_Q4_K, s->width, s->vocabulary);
    plan(writer, "", "output_norm", GGUF_F32, s->width, 1);
    plan(writer, "", "output", GGUF_Q6_K, s->width, s->vocabulary);
    for (uint32_t layer = 0; layer < s->layers; layer++) {
        char prefix[16];
        format_text(prefix, sizeof prefix, "blk.%u.", layer);
        GgufType mixed = layer % 2 ? GGUF_Q6_K : GGUF_Q4_K;
        plan(writer, prefix, "attn_norm", GGUF_F32, s->width, 1);
        plan(writer, prefix, "attn_q", GGUF_Q4_K, s->width, s->width);
        plan(writer, prefix, "attn_k", GGUF_Q4_K, s->width, keys);
        plan(writer, prefix, "attn_v", mixed, s->width, keys);
        plan(writer, prefix, "attn_output", GGUF_Q4_K, s->width, s->width);
        plan(writer, prefix, "ffn_norm", GGUF_F32, s->width, 1);
        plan(writer, prefix, "ffn_gate", GGUF_Q4_K, s->width, s->hidden);
        plan(writer, prefix, "ffn_up", GGUF_Q4_K, s->width, s->hidden);
        plan(writer, prefix, "ffn_down", mixed, s->hidden, s->width);
    }
}

static void put_vocabulary(GgufWriter *writer, uint32_t count)
{
    enum { NORMAL = 1, UNKNOWN = 2, CONTROL = 3, BYTE = 6 };
    static const char *const markers[] = { "<unk>", "<s>", "</s>" };
    static char text[MOST_TOKENS][8];
    static Str tokens[MOST_TOKENS];
    static int32_t types[MOST_TOKENS], scores[MOST_TOKENS];
    for (uint32_t id = 0; id < count; id++) {
        types[id] = id == 0 ? UNKNOWN : id < 3 ? CONTROL : id < 259 ? BYTE : NORMAL;
        format_text(text[id], sizeof text[id], types[id] == BYTE ? "<0x%02X>" : "w%u", id - 3);
        tokens[id] = str_from_c(id < 3 ? markers[id] : text[id]);
    }
    gguf_put_string(writer, "tokenizer.ggml.model", STR("llama"));
    gguf_put_strings(writer, "tokenizer.ggml.tokens", tokens, count);
    gguf_put_numbers(writer, "tokenizer.ggml.scores", GGUF_VALUE_F32, scores, count);
    gguf_put_numbers(writer, "tokenizer.ggml.token_type", GGUF_VALUE_I32, types, count);
}

static void describe(GgufWriter *writer, const Shape *s)
{
    gguf_put_string(writer, "general.architecture", STR("llama"));
    gguf_put_u32(writer, "llama.block_count", s->layers);
    gguf_put_u32(writer, "llama.context_length", 4096);
    gguf_put_u32(writer, "llama.embedding_length", s->width);
    gguf_put_u32(writer, "llama.feed_forward_length", s->hidden);
    gguf_put_u32(writer, "llama.attention.head_count", s->heads);
    gguf_put_u32(writer, "llama.attention.head_count_kv", s->kv_heads);
    gguf_put_f32(writer, "llama.attention.layer_norm_rms_epsilon", ieee_encode(IEEE_F32, 1, -17));
    put_vocabulary(writer, s->vocabulary);
    plan_tensors(writer, s);
}

/* The scales put weights around zero, and near 0.02 in size. Norms are near 1. */
static void fill_pool(GgufType type, uint8_t *pool, size_t block_bytes)
{
    static uint32_t draws;
    for (size_t i = 0; i < POOL_BLOCKS * block_bytes; i++)
        pool[i] = (uint8_t)probe_mix(++draws);
    for (uint8_t *block = pool; block < pool + POOL_BLOCKS * block_bytes; block += block_bytes) {
        uint32_t head = type == GGUF_F32
                            ? ieee_encode(IEEE_F32, 1920 + block[0], -11)
                            : ieee_encode(IEEE_F16, 2, -14) | ieee_encode(IEEE_F16, 15, -14) << 16;
        uint16_t tail = (uint16_t)ieee_encode(IEEE_F16, 1, -16);
        if (type == GGUF_Q6_K)
            memcpy(block + block_bytes - sizeof tail, &tail, sizeof tail);
        else
            memcpy(block, &head, sizeof head);
    }
}

/* A pool's length is prime, so that rows differ. */
static bool write_tensors(GgufWriter *writer, Error *err)
{
    static uint8_t pool[POOL_BLOCKS * MOST_BLOCK_BYTES];
    for (size_t i = 0; i < planned_count; i++) {
        const GgufTypeInfo *info = gguf_type_info(planned[i].type);
        fill_pool(planned[i].type, pool, info->block_bytes);
        for (uint64_t left = planned[i].values / info->block_values, part; left; left -= part) {
            part = MIN(left, POOL_BLOCKS);
            if (!gguf_write_data(writer, pool, part * info->block_bytes, err))
                return false;
        }
    }
    return true;
}

int engine_main(size_t count, const char *const *words)
{
    Error err = { "usage: make_shaped_model tiny|small|7b OUT.gguf" };
    GgufWriter *writer = NULL;
    bool written = false;
    for (size_t i = 0; count == 2 && i < COUNT_OF(shapes); i++) {
        if (!str_equal_c(str_from_c(words[0]), shapes[i].name) ||
            !gguf_writer_create(&writer, &err))
            continue;
        describe(writer, &shapes[i]);
        written = gguf_writer_start_file(writer, words[1], &err) && write_tensors(writer, &err) &&
                  gguf_writer_finish(writer, &err);
    }
    gguf_writer_destroy(writer);
    if (!written)
        print_err("%s\n", err.text);
    return !written;
}
