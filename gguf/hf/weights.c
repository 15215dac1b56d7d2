#include "gguf/hf/weights.h"

#include "rt/format.h"
#include "rt/str.h"

enum { NAME_SIZE = 96, STRIP_BYTES = 4096 };

typedef enum {
    AS_STORED,
    /* GPT-2's Conv1D keeps a matrix with its inputs as rows. */
    TRANSPOSED,
    /* Transformers rotates value i of a head with value i + size / 2; GGUF's llama, neighbours. */
    PAIRED,
} Layout;

/* A weight and perhaps its bias. A vector, such as a norm's gain, has no inputs. */
typedef struct {
    const char *gguf_name, *hf_name;
    int64_t inputs, outputs;
    bool has_bias;
    Layout layout;
} Module;

typedef struct {
    const Safetensor *stored; /* NULL for a table that we computed */
    const uint32_t *table;
    Layout layout;
    uint64_t head_size;
} Origin;

typedef struct {
    const HfConfig *config;
    Safetensors *checkpoint;
    EncodeTensor *tensors;
    Origin *origins;
    size_t count;
    Error *err;
} Plan;

/* Buffers that older versions of Transformers saved, and that follow from the configuration. */
static const Str derived_suffixes[] = { STR_INIT(".rotary_emb.inv_freq"), STR_INIT(".attn.bias"),
                                        STR_INIT(".attn.masked_bias") };

static bool read_stored(const Safetensor *stored, uint64_t first, size_t count, uint8_t *dst,
                        Error *err)
{
    return gguf_part_read(stored->shard, stored->offset + gguf_row_bytes(stored->type, first), dst,
                          gguf_row_bytes(stored->type, count), err);
}

static bool read_paired(const Origin *origin, uint64_t first, size_t count, uint8_t *dst,
                        Error *err)
{
    uint64_t row_length = origin->stored->dim_count == 1 ? 1 : origin->stored->dims[0];
    for (uint64_t at = first, end = first + count; at < end;) {
        uint64_t row = at / row_length, column = at % row_length, in_head = row % origin->head_size;
        uint64_t stored_row = row - in_head + in_head % 2 * (origin->head_size / 2) + in_head / 2;
        size_t run = MIN(row_length - column, end - at);
        if (!read_stored(origin->stored, stored_row * row_length + column, run,
                         dst + gguf_row_bytes(origin->stored->type, at - first), err))
            return false;
        at += run;
    }
    return true;
}

/* Each column of the output is a strip of one stored row. */
static bool read_transposed(const Safetensor *stored, uint64_t first, size_t count, uint8_t *dst,
                            Error *err)
{
    uint64_t rows = stored->dims[0], columns = stored->dims[1];
    size_t width = gguf_row_bytes(stored->type, 1);
    uint8_t strip[STRIP_BYTES];
    for (uint64_t column = 0; column < columns; column++) {
        uint64_t end_row = (first + count + columns - 1 - column) / columns;
        for (uint64_t row = (first + columns - 1 - column) / columns; row < end_row;) {
            size_t run = MIN(end_row - row, sizeof strip / width);
            if (!read_stored(stored, column * rows + row, run, strip, err))
                return false;
            for (size_t i = 0; i < run; i++, row++)
                memcpy(dst + (row * columns + column - first) * width, strip + i * width, width);
        }
    }
    return true;
}

static bool read_values(const void *context, const EncodeTensor *tensor, uint64_t first,
                        size_t count, uint8_t *dst, Error *err)
{
    (void)context;
    const Origin *origin = tensor->source;
    if (!origin->stored) {
        memcpy(dst, origin->table + first, count * sizeof *origin->table);
        return true;
    }
    if (origin->layout == PAIRED)
        return read_paired(origin, first, count, dst, err);
    return (origin->layout == TRANSPOSED ? read_transposed : read_stored)(origin->stored, first,
                                                                          count, dst, err);
}

static bool check_unchanged(const void *context, Error *err)
{
    const Safetensors *checkpoint = context;
    return gguf_parts_unchanged(checkpoint->shards, checkpoint->shard_count, err);
}

/* A checkpoint saved from the base class lacks the first part of each name. */
static Safetensor *find_stored(const Plan *plan, const char *name)
{
    Str bare = str_from_c(name);
    Safetensor *stored = safetensors_find(plan->checkpoint, bare);
    if (!stored &&
        (str_take_prefix(&bare, STR("model.")) || str_take_prefix(&bare, STR("transformer."))))
        stored = safetensors_find(plan->checkpoint, bare);
    return stored;
}

static GgufTensor *add_tensor(Plan *plan, Origin origin, GgufType type, int64_t inputs,
                              int64_t outputs)
{
    plan->origins[plan->count] = origin;
    EncodeTensor *tensor = &plan->tensors[plan->count];
    tensor->source = &plan->origins[plan->count++];
    tensor->input = (GgufTensor){ .type = type,
                                  .dim_count = inputs ? 2 : 1,
                                  .dims = { (uint64_t)(inputs ? inputs : outputs),
                                            (uint64_t)(inputs ? outputs : 1), 1, 1 } };
    tensor->input.values = tensor->input.dims[0] * tensor->input.dims[1];
    return &tensor->input;
}

static bool add_stored(Plan *plan, const char *gguf_prefix, const char *hf_prefix, Module module,
                       const char *suffix)
{
    char name[NAME_SIZE];
    format_text(name, sizeof name, "%s%s.%s", hf_prefix, module.hf_name, suffix);
    Safetensor *stored = find_stored(plan, name);
    if (!stored)
        return fail(plan->err, "tensor %s is missing", name);
    if (!stored->supported)
        return fail(plan->err, "tensor %s has type %.*s; only F32, F16 and BF16 are read", name,
                    STR_ARG(stored->dtype));
    stored->used = true;
    Origin origin = { .stored = stored,
                      .layout = module.layout,
                      .head_size = (uint64_t)plan->config->head_size };
    GgufTensor *tensor = add_tensor(plan, origin, stored->type, module.inputs, module.outputs);
    format_text(tensor->name, sizeof tensor->name, "%s%s.%s", gguf_prefix, module.gguf_name,
                suffix);

    size_t row = module.layout == TRANSPOSED;
    unsigned long long columns = tensor->dims[row], rows = tensor->dims[1 - row];
    if (stored->dim_count == tensor->dim_count && stored->dims[0] == columns &&
        (!module.inputs || stored->dims[1] == rows))
        return true;
    return fail(plan->err,
                "tensor %s is %llu x %llu in %zu dimensions, but config.json implies %llu x %llu",
                name, stored->dim_count > 1 ? (unsigned long long)stored->dims[1] : 1,
                (unsigned long long)stored->dims[0], stored->dim_count, rows, columns);
}

static bool add_modules(Plan *plan, const char *gguf_prefix, const char *hf_prefix,
                        const Module *modules, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        Module bias = modules[i];
        bias.inputs = 0;
        bias.layout = bias.layout == PAIRED ? PAIRED : AS_STORED;
        if (!add_stored(plan, gguf_prefix, hf_prefix, modules[i], "weight") ||
            (bias.has_bias && !add_stored(plan, gguf_prefix, hf_prefix, bias, "bias")))
            return false;
    }
    return true;
}

static bool add_layers(Plan *plan, const char *hf_list, const Module *modules, size_t count)
{
    for (int layer = 0; layer < plan->config->layers; layer++) {
        char gguf_prefix[NAME_SIZE], hf_prefix[NAME_SIZE];
        format_text(gguf_prefix, sizeof gguf_prefix, "blk.%d.", layer);
        format_text(hf_prefix, sizeof hf_prefix, "%s.%d.", hf_list, layer);
        if (!add_modules(plan, gguf_prefix, hf_prefix, modules, count))
            return false;
    }
    return true;
}

static bool add_gpt2(Plan *plan)
{
    const HfConfig *c = plan->config;
    const Module outer[] = {
        { "token_embd", "wte", c->width, c->vocabulary, false, AS_STORED },
        { "position_embd", "wpe", c->width, c->context, false, AS_STORED },
        { "output_norm", "ln_f", 0, c->width, true, AS_STORED },
    };
    const Module layer[] = {
        { "attn_norm", "ln_1", 0, c->width, true, AS_STORED },
        { "attn_qkv", "attn.c_attn", c->width, 3 * c->width, true, TRANSPOSED },
        { "attn_output", "attn.c_proj", c->width, c->width, true, TRANSPOSED },
        { "ffn_norm", "ln_2", 0, c->width, true, AS_STORED },
        { "ffn_up", "mlp.c_fc", c->width, c->feed_forward, true, TRANSPOSED },
        { "ffn_down", "mlp.c_proj", c->feed_forward, c->width, true, TRANSPOSED },
    };
    return add_modules(plan, "", "transformer.", outer, COUNT_OF(outer)) &&
           add_layers(plan, "transformer.h", layer, COUNT_OF(layer));
}

static bool add_rotary_decoder(Plan *plan)
{
    enum { QWEN3_ONLY = 2 }; /* the last modules of a layer */
    const HfConfig *c = plan->config;
    int64_t queries = c->heads * c->head_size, keys = c->kv_heads * c->head_size;
    Layout rotated = c->architecture == HF_LLAMA ? PAIRED : AS_STORED;
    const Module outer[] = {
        { "token_embd", "embed_tokens", c->width, c->vocabulary, false, AS_STORED },
        { "output_norm", "norm", 0, c->width, false, AS_STORED },
    };
    const Module layer[] = {
        { "attn_norm", "input_layernorm", 0, c->width, false, AS_STORED },
        { "attn_q", "self_attn.q_proj", c->width, queries, c->qkv_bias, rotated },
        { "attn_k", "self_attn.k_proj", c->width, keys, c->qkv_bias, rotated },
        { "attn_v", "self_attn.v_proj", c->width, keys, c->qkv_bias, AS_STORED },
        { "attn_output", "self_attn.o_proj", queries, c->width, c->output_bias, AS_STORED },
        { "ffn_norm", "post_attention_layernorm", 0, c->width, false, AS_STORED },
        { "ffn_gate", "mlp.gate_proj", c->width, c->feed_forward, c->feed_forward_bias, AS_STORED },
        { "ffn_up", "mlp.up_proj", c->width, c->feed_forward, c->feed_forward_bias, AS_STORED },
        { "ffn_down", "mlp.down_proj", c->feed_forward, c->width, c->feed_forward_bias, AS_STORED },
        { "attn_q_norm", "self_attn.q_norm", 0, c->head_size, false, AS_STORED },
        { "attn_k_norm", "self_attn.k_norm", 0, c->head_size, false, AS_STORED },
    };
    if (c->rope.has_divisors) {
        GgufTensor *table = add_tensor(plan, (Origin){ .table = c->rope.divisors_f32 }, GGUF_F32, 0,
                                       c->head_size / 2);
        format_text(table->name, sizeof table->name, "rope_freqs.weight");
    }
    return add_modules(plan, "", "model.", outer, COUNT_OF(outer)) &&
           add_layers(plan, "model.layers", layer,
                      COUNT_OF(layer) - (c->architecture == HF_QWEN3 ? 0 : QWEN3_ONLY));
}

static bool check_all_used(const Safetensors *checkpoint, Error *err)
{
    for (size_t i = 0; i < checkpoint->count; i++) {
        const Safetensor *stored = &checkpoint->tensors[i];
        bool accounted = stored->used;
        for (size_t k = 0; k < COUNT_OF(derived_suffixes); k++)
            accounted |= str_ends_with(stored->name, derived_suffixes[k]);
        if (!accounted)
            return fail(err, "tensor %.*s has no place in the model that config.json describes",
                        STR_ARG(stored->name));
    }
    return true;
}

bool hf_plan_weights(const HfConfig *config, Safetensors *checkpoint, const Mix *mix, Arena *mem,
                     EncodeSource *out, Error *err)
{
    /* Every tensor but the rotary table comes from a different stored one. */
    size_t room = checkpoint->count + 1;
    Plan plan = {
        config, checkpoint, ARENA_ARRAY(mem, EncodeTensor, room), ARENA_ARRAY(mem, Origin, room),
        0,      err
    };
    if (!plan.tensors || !plan.origins)
        return fail(err, "%zu tensors are too many", checkpoint->count);
    Module output = { "output", "lm_head", config->width, config->vocabulary, false, AS_STORED };
    MixModel model = { .layers = config->layers,
                       .tied_output = config->tied_output && !find_stored(&plan, "lm_head.weight"),
                       .shares_kv_heads = config->kv_heads < config->heads };
    if (!(config->architecture == HF_GPT2 ? add_gpt2 : add_rotary_decoder)(&plan) ||
        (!model.tied_output && !add_modules(&plan, "", "", &output, 1)) ||
        !check_all_used(checkpoint, err))
        return false;
    for (EncodeTensor *tensor = plan.tensors; tensor < plan.tensors + plan.count; tensor++)
        tensor->output_type =
            mix_applies_to(&tensor->input) ? mix_choose(mix, &model, &tensor->input) : GGUF_F32;
    *out = (EncodeSource){ plan.tensors, plan.count, read_values, check_unchanged, checkpoint };
    return true;
}
