#include "gguf/generated_adapter.h"

#include "rt/fixed/ieee.h"
#include "rt/format.h"
#include "rt/str.h"

enum { MAX_TENSORS = 128, ALPHA = 12 };

typedef struct {
    GgufWriter *writer;
    size_t count;
    struct {
        uint64_t values;
        int exponent; /* of integers within +-2^15 */
    } tensors[MAX_TENSORS];
} Builder;

/* The first matrix of each pair is F32, and the second F16. */
static bool is_first(size_t index)
{
    return index % 2 == 0;
}

static void plan(Builder *b, const char *base_name, uint64_t columns, uint64_t rows, int exponent)
{
    char name[GGUF_NAME_SIZE];
    ASSERT(b->count < MAX_TENSORS);
    format_text(name, sizeof name, "%s.lora_%c", base_name, is_first(b->count) ? 'a' : 'b');
    gguf_put_tensor(b->writer, name, is_first(b->count) ? GGUF_F32 : GGUF_F16, 2,
                    (uint64_t[]){ columns, rows });
    b->tensors[b->count].values = columns * rows;
    b->tensors[b->count++].exponent = exponent;
}

static void plan_pair(Builder *b, const char *name, const GgufTensor *base, bool looked_up)
{
    /* Less than a block, two strips, and two groups. */
    static const uint64_t ranks[] = { 5, 40, 8, 1, 16, 264, 32 };
    uint64_t rank = ranks[b->count / 2 % COUNT_OF(ranks)];
    uint64_t columns = base->dims[0], rows = base->dims[1];
    if (looked_up)
        plan(b, name, rank, rows, -17);
    else
        plan(b, name, columns, rank, -14 - bit_length(columns) / 2);
    plan(b, name, rank, looked_up ? columns : rows, -20 + bit_length(rank) / 2);
}

static void plan_pairs(Builder *b, const Gguf *base)
{
    static const Str stems[] = { STR_INIT("attn_q"),       STR_INIT("attn_k"),
                                 STR_INIT("attn_v"),       STR_INIT("attn_qkv"),
                                 STR_INIT("attn_output"),  STR_INIT("ffn_gate"),
                                 STR_INIT("ffn_up"),       STR_INIT("ffn_down"),
                                 STR_INIT("ffn_gate_inp"), STR_INIT("attn_gate"),
                                 STR_INIT("ssm_alpha"),    STR_INIT("ssm_beta"),
                                 STR_INIT("ssm_out") };
    const GgufTensor *tokens = gguf_find_tensor(base, "token_embd.weight");
    plan_pair(b, tokens->name, tokens, true);
    plan_pair(b, "output.weight", tokens, false);
    for (size_t i = 0; i < gguf_tensor_count(base); i++) {
        const GgufTensor *tensor = gguf_tensor_at(base, i);
        Str rest = str_from_c(tensor->name);
        if (!str_take_prefix(&rest, STR("blk.")) || !str_take_until(&rest, '.').len)
            continue;
        Str stem = str_take_until(&rest, '.');
        if (str_is_among(stem, stems, COUNT_OF(stems)) && str_equal_c(rest, "weight"))
            plan_pair(b, tensor->name, tensor, false);
    }
}

static bool write_tensor(const Builder *b, size_t index, uint64_t *state, Error *err)
{
    uint8_t bytes[4096];
    size_t size = is_first(index) ? 4 : 2, used = 0;
    for (uint64_t left = b->tensors[index].values; left--;) {
        *state = *state * 6364136223846793005u + 1442695040888963407u;
        uint32_t bits = ieee_encode(is_first(index) ? IEEE_F32 : IEEE_F16, (int16_t)(*state >> 48),
                                    b->tensors[index].exponent);
        memcpy(bytes + used, &bits, size);
        used += size;
        if ((used == sizeof bytes || !left) && !gguf_write_data(b->writer, bytes, used, err))
            return false;
        used %= sizeof bytes;
    }
    return true;
}

bool generated_adapter_write(const Gguf *base, uint64_t seed, const char *path, Buffer *buffer,
                             Error *err)
{
    Builder b = { 0 };
    Str architecture;
    if (!gguf_get_string(base, "general.architecture", GGUF_REQUIRED, &architecture, err) ||
        !gguf_writer_create(&b.writer, err))
        return false;
    gguf_put_string(b.writer, "general.architecture", architecture);
    gguf_put_string(b.writer, "general.type", STR("adapter"));
    gguf_put_string(b.writer, "adapter.type", STR("lora"));
    gguf_put_f32(b.writer, "adapter.lora.alpha", ieee_encode(IEEE_F32, ALPHA, 0));
    plan_pairs(&b, base);
    bool ok = path ? gguf_writer_start_file(b.writer, path, err)
                   : gguf_writer_start_buffer(b.writer, buffer, err);
    for (size_t i = 0; ok && i < b.count; i++)
        ok = write_tensor(&b, i, &seed, err);
    ok = ok && gguf_writer_finish(b.writer, err);
    gguf_writer_destroy(b.writer);
    return ok;
}
