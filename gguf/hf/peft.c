#include "gguf/hf/peft.h"

#include "gguf/hf/config.h"
#include "gguf/hf/safetensors.h"
#include "rt/fixed/ieee.h"
#include "rt/fixed/precise.h"
#include "rt/format.h"
#include "rt/str.h"
#include "rt/utf8.h"

#define CONFIG_FILE  "adapter_config.json"
#define WEIGHTS_FILE "adapter_model.safetensors"

enum { MAX_RANK = 1 << 16, ROOT_BITS = 23 };

bool peft_is_adapter(const Folder *folder)
{
    return folder_has(folder, CONFIG_FILE) && !folder_has(folder, "model.safetensors") &&
           !folder_has(folder, "model.safetensors.index.json");
}

/* ---- The configuration ---- */

/* Every variant of LoRA has a switch or an object of its own, so any other that is set is one. */
static bool check_plain(const Json *json, Error *err)
{
    static const Str harmless[] = {
        STR_INIT("auto_mapping"),        STR_INIT("inference_mode"), STR_INIT("target_modules"),
        STR_INIT("exclude_modules"),     STR_INIT("fan_in_fan_out"), STR_INIT("use_rslora"),
        STR_INIT("init_lora_weights"),   STR_INIT("layers_pattern"), STR_INIT("rank_pattern"),
        STR_INIT("layers_to_transform"), STR_INIT("runtime_config"), STR_INIT("eva_config"),
    };
    for (size_t i = 0; json_is(json, JSON_OBJECT) && i < json->count; i++) {
        const JsonMember *member = &json->members[i];
        bool set = json_count(&member->value) ||
                   (json_is(&member->value, JSON_BOOL) && member->value.boolean);
        if (set && !str_is_among(member->key, harmless, COUNT_OF(harmless)))
            return fail(err, "%.*s is not supported", STR_ARG(member->key));
    }
    return true;
}

static bool check_word(const Json *json, const char *key, const char *const *allowed, Error *err)
{
    const Json *word = json_get(json, key);
    return !json_is(word, JSON_STRING) || hf_is_one_of(word, allowed) ||
           fail(err, "%s %.*s is not supported", key, STR_ARG(json_text(word)));
}

bool peft_read_config(const Json *json, PeftConfig *out, Error *err)
{
    /* The other ways to start also change the base model's weights. */
    static const char *const starts[] = { "gaussian", "eva", "orthogonal", NULL };
    bool stabilized = false;
    int64_t rank;
    if (!check_word(json, "peft_type", (const char *const[]){ "LORA", NULL }, err) ||
        !check_word(json, "bias", (const char *const[]){ "none", NULL }, err) ||
        !check_word(json, "init_lora_weights", starts, err) || !check_plain(json, err) ||
        !hf_positive_f32(json, "lora_alpha", GGUF_REQUIRED, &out->alpha_f32, err) ||
        !hf_int(json, "r", GGUF_REQUIRED, 1, MAX_RANK, &rank, err) ||
        !hf_bool(json, "use_rslora", &stabilized, err))
        return false;
    if (!stabilized)
        return true;
    if (json_count(json_get(json, "rank_pattern")))
        return fail(err, "use_rslora is not supported together with rank_pattern");
    /* rsLoRA divides by the rank's root, and GGUF by the rank. Bound: 2^24 times 2^31. */
    Dyadic alpha = ieee_decode(IEEE_F32, out->alpha_f32);
    int64_t root = square_root((uint64_t)rank << 2 * ROOT_BITS);
    out->alpha_f32 = ieee_encode(IEEE_F32, alpha.mantissa * root, alpha.exponent - ROOT_BITS);
    return true;
}

/* ---- Names ---- */

static const struct {
    const char *module, *stem;
    bool in_layer, rotated;
} modules[] = {
    { "embed_tokens", "token_embd", false, false },
    { "wte", "token_embd", false, false },
    { "lm_head", "output", false, false },
    { "self_attn.q_proj", "attn_q", true, true },
    { "self_attn.k_proj", "attn_k", true, true },
    { "self_attn.v_proj", "attn_v", true, false },
    { "self_attn.qkv_proj", "attn_qkv", true, false },
    { "self_attn.o_proj", "attn_output", true, false },
    { "mlp.gate_proj", "ffn_gate", true, false },
    { "mlp.up_proj", "ffn_up", true, false },
    { "mlp.gate_up_proj", "ffn_up", true, false },
    { "mlp.down_proj", "ffn_down", true, false },
    { "mlp.gate", "ffn_gate_inp", true, false },
    { "block_sparse_moe.gate", "ffn_gate_inp", true, false },
    { "block_sparse_moe.router.layer", "ffn_gate_inp", true, false },
    { "attn.c_attn", "attn_qkv", true, false },
    { "attn.c_proj", "attn_output", true, false },
    { "mlp.c_fc", "ffn_up", true, false },
    { "mlp.c_proj", "ffn_down", true, false },
};

static bool take_suffix(Str *name, Str suffix)
{
    bool found = str_ends_with(*name, suffix);
    name->len -= found ? suffix.len : 0;
    return found;
}

bool peft_name_tensor(Str name, PeftTensor *out)
{
    static const Str wrappers[] = { STR_INIT("base_model.model."), STR_INIT("model."),
                                    STR_INIT("language_model."), STR_INIT("transformer.") };
    for (size_t i = 0; i < COUNT_OF(wrappers); i++)
        name = str_skip(name, str_starts_with(name, wrappers[i]) ? wrappers[i].len : 0);
    bool table = take_suffix(&name, STR(".lora_embedding_A"));
    bool first = table || take_suffix(&name, STR(".lora_A.weight"));
    if (!first && !take_suffix(&name, STR(".lora_B.weight")) &&
        !take_suffix(&name, STR(".lora_embedding_B")))
        return false;

    char prefix[16] = "";
    uint64_t layer;
    bool in_layer = str_take_prefix(&name, STR("layers.")) || str_take_prefix(&name, STR("h."));
    if (in_layer && (!str_parse_u64(str_take_until(&name, '.'), &layer) || layer >= MAX_LAYERS))
        return false;
    if (in_layer)
        format_text(prefix, sizeof prefix, "blk.%llu.", (unsigned long long)layer);
    for (size_t i = 0; i < COUNT_OF(modules); i++) {
        if (modules[i].in_layer != in_layer || !str_equal_c(name, modules[i].module))
            continue;
        *out = (PeftTensor){ .transposed = table, .rotated = modules[i].rotated && !first };
        format_text(out->gguf_name, sizeof out->gguf_name, "%s%s.weight.lora_%c", prefix,
                    modules[i].stem, first ? 'a' : 'b');
        return true;
    }
    return false;
}

/* ---- The base model ---- */

typedef struct {
    const char *architecture;
    uint64_t paired_head; /* its size, if GGUF rotates neighbours where Transformers has halves */
} Base;

static bool choose_base(Str architecture, int64_t head_size, Base *out, Error *err)
{
    static const struct {
        const char *name;
        bool paired;
    } known[] = { { "llama", true },     { "granite", true },   { "granitemoe", true },
                  { "qwen2", false },    { "qwen2moe", false }, { "qwen3", false },
                  { "qwen3moe", false }, { "gemma3", false },   { "phi3", false },
                  { "qwen35", false },   { "gpt-oss", false },  { "gpt2", false } };
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        if (!str_equal_c(architecture, known[i].name))
            continue;
        *out = (Base){ known[i].name, known[i].paired ? (uint64_t)head_size : 0 };
        return (head_size > 0 && head_size % 2 == 0) ||
               fail(err, "a head size of %lld is not supported", (long long)head_size);
    }
    error_set(err, "adapters for %.*s cannot be converted, only for", STR_ARG(architecture));
    for (size_t i = 0; i < COUNT_OF(known); i++)
        error_set(err, "%s%s %s", err->text, i ? "," : "", known[i].name);
    return false;
}

static bool read_size(const Gguf *file, Str architecture, const char *suffix, GgufNeed need,
                      int64_t *out, Error *err)
{
    char key[128];
    format_text(key, sizeof key, "%.*s.%s", STR_ARG(architecture), suffix);
    return gguf_get_int(file, key, need, 1, INT32_MAX, out, err);
}

static bool read_gguf_base(const Gguf *file, Base *out, Error *err)
{
    Str name;
    int64_t width, heads, head_size = 0;
    return gguf_check_runnable(file, err) &&
           gguf_get_string(file, "general.architecture", GGUF_REQUIRED, &name, err) &&
           read_size(file, name, "embedding_length", GGUF_REQUIRED, &width, err) &&
           read_size(file, name, "attention.head_count", GGUF_REQUIRED, &heads, err) &&
           read_size(file, name, "attention.key_length", GGUF_OPTIONAL, &head_size, err) &&
           choose_base(name, head_size ? head_size : width / heads, out, err);
}

static bool read_base(const char *path, const char *output, Arena *mem, Base *out, Error *err)
{
    FileInfo info;
    if (!os_path_info(path, &info, err))
        return false;
    if (info.kind == FILE_DIRECTORY) {
        const Json *json;
        HfConfig config;
        return folder_read_json(&(Folder){ path, mem }, "config.json", GGUF_REQUIRED, &json, err) &&
               hf_read_config(json, &config, err) &&
               choose_base(str_from_c(config.gguf_name), config.head_size, out, err);
    }
    Gguf *file = NULL;
    bool ok = gguf_open(path, &file, err) && gguf_check_not_input(file, output, err) &&
              read_gguf_base(file, out, err);
    gguf_close(file);
    return ok;
}

static bool find_base(const Json *config, const char *given, const char *output, Arena *mem,
                      Base *out, Error *err)
{
    Str named = json_text(json_get(config, "base_model_name_or_path"));
    const char *path = given ? given : str_to_c(mem, named);
    if (!given && (!path || !os_path_info(path, &(FileInfo){ 0 }, err)))
        return fail(err, "give the adapter's model%s%.*s%s with --base, as a GGUF file or a folder",
                    named.len ? ", " : "", STR_ARG(named), named.len ? "," : "");
    return read_base(path, output, mem, out, err) || fail(err, "the base model: %s", err->text);
}

/* ---- Tensors ---- */

typedef struct {
    const Safetensor *stored;
    const uint8_t *rearranged; /* or NULL to read it as it is stored */
} Origin;

static bool read_values(const void *context, const EncodeTensor *tensor, uint64_t first,
                        size_t count, uint8_t *dst, Error *err)
{
    (void)context;
    const Origin *origin = tensor->source;
    size_t size = gguf_row_bytes(tensor->input.type, 1);
    if (!origin->rearranged)
        return gguf_part_read(origin->stored->shard, origin->stored->offset + first * size, dst,
                              count * size, err);
    memcpy(dst, origin->rearranged + first * size, count * size);
    return true;
}

static bool check_unchanged(const void *context, Error *err)
{
    const Safetensors *weights = context;
    return gguf_parts_unchanged(weights->shards, weights->shard_count, err);
}

/* Pairs the rows of each head, or with a head of 0 transposes. These matrices are small. */
static bool rearrange(Origin *origin, uint64_t head, Arena *mem, Error *err)
{
    const Safetensor *stored = origin->stored;
    uint64_t columns = stored->dims[0], rows = stored->dims[1];
    size_t size = gguf_row_bytes(stored->type, 1);
    uint8_t *to = arena_array(mem, rows, columns * size);
    size_t mark = arena_mark(mem);
    uint8_t *from = arena_array(mem, rows, columns * size);
    if (!to || !from)
        return fail(err, "tensor %.*s is too large", STR_ARG(stored->name));
    if (head && rows % head)
        return fail(err, "tensor %.*s has %llu rows, which are not whole heads of the base's %llu",
                    STR_ARG(stored->name), (unsigned long long)rows, (unsigned long long)head);
    if (!gguf_part_read(stored->shard, stored->offset, from, rows * columns * size, err))
        return false;
    for (uint64_t row = 0; row < rows; row++) {
        uint64_t channel = head ? row % head : 0;
        uint64_t paired =
            head ? row - channel + channel % (head / 2) * 2 + channel / (head / 2) : 0;
        for (uint64_t column = 0; column < columns; column++)
            memcpy(to + (head ? paired * columns + column : column * rows + row) * size,
                   from + (row * columns + column) * size, size);
    }
    arena_rewind(mem, mark);
    origin->rearranged = to;
    return true;
}

static bool plan_tensor(const Safetensor *stored, Base base, GgufType type, Arena *mem,
                        EncodeTensor *out, Error *err)
{
    PeftTensor named;
    if (!peft_name_tensor(stored->name, &named))
        return fail(err, "tensor %.*s is not supported in an adapter", STR_ARG(stored->name));
    if (!stored->supported || stored->dim_count != 2 || !stored->dims[0] || !stored->dims[1])
        return fail(err, "tensor %.*s is not a matrix of F32, F16 or BF16", STR_ARG(stored->name));
    Origin *origin = ARENA_NEW(mem, Origin);
    if (!origin)
        return fail(err, "the adapter has too many tensors");
    origin->stored = stored;
    uint64_t columns = stored->dims[named.transposed], rows = stored->dims[!named.transposed];
    *out = (EncodeTensor){ .input = { .type = stored->type,
                                      .dim_count = 2,
                                      .dims = { columns, rows, 1, 1 },
                                      .values = columns * rows },
                           .output_type =
                               columns % gguf_type_info(type)->block_values ? GGUF_F16 : type,
                           .source = origin };
    memcpy(out->input.name, named.gguf_name, GGUF_NAME_SIZE);
    uint64_t head = named.rotated ? base.paired_head : 0;
    return !(head || named.transposed) || rearrange(origin, head, mem, err);
}

/* Each name is there once, and so is its partner. */
static bool check_pairs(const EncodeSource *source, Error *err)
{
    const EncodeTensor *end = source->tensors + source->tensor_count;
    for (const EncodeTensor *tensor = source->tensors; tensor < end; tensor++) {
        Str name = str_from_c(tensor->input.name), stem = str_slice(name, 0, name.len - 1);
        size_t same = 0, pair = 0;
        for (const EncodeTensor *other = source->tensors; other < end; other++) {
            same += str_equal_c(name, other->input.name);
            pair += str_starts_with(str_from_c(other->input.name), stem);
        }
        if (same != 1 || pair != 2)
            return fail(err, "there must be one %.*sa and one %.*sb", STR_ARG(stem), STR_ARG(stem));
    }
    return source->tensor_count || fail(err, WEIGHTS_FILE " holds no tensors");
}

static bool plan_tensors(const Safetensors *weights, Base base, GgufType type, Arena *mem,
                         EncodeSource *out, Error *err)
{
    *out = (EncodeSource){ ARENA_ARRAY(mem, EncodeTensor, weights->count), 0, read_values,
                           check_unchanged, weights };
    if (!out->tensors)
        return fail(err, "the adapter has too many tensors");
    for (const Safetensor *stored = weights->tensors; stored < weights->tensors + weights->count;
         stored++) {
        /* PEFT saves a copy of a table that it adapts. */
        if (!str_ends_with(stored->name, STR(".base_layer.weight")) &&
            !plan_tensor(stored, base, type, mem, &out->tensors[out->tensor_count++], err))
            return false;
    }
    return check_pairs(out, err);
}

static bool check_type(const Mix *mix, Error *err)
{
    return !gguf_type_info(mix->type)->code_bits || mix->type == GGUF_Q8_0 ||
           fail(err, "an adapter's type must be F32, F16, BF16 or Q8_0, not %s", mix->name);
}

bool peft_convert(const Folder *folder, const char *base_path, Str name,
                  const EncodeOptions *options, Error *err)
{
    const Json *json;
    PeftConfig config;
    Base base;
    GgufWriter *writer;
    if (!utf8_is_valid(name))
        return fail(err, "the adapter's name is not UTF-8");
    if (!check_type(options->mix, err) ||
        !folder_read_json(folder, CONFIG_FILE, GGUF_REQUIRED, &json, err))
        return false;
    if (!peft_read_config(json, &config, err))
        return fail(err, CONFIG_FILE ": %s", err->text);
    if (!folder_has(folder, WEIGHTS_FILE) && folder_has(folder, "adapter_model.bin"))
        return fail(err, "%s lacks " WEIGHTS_FILE "; adapter_model.bin is not read", folder->path);
    if (!find_base(json, base_path, options->path, folder->mem, &base, err) ||
        !gguf_writer_create(&writer, err))
        return false;
    gguf_put_string(writer, "general.architecture", str_from_c(base.architecture));
    gguf_put_string(writer, "general.type", STR("adapter"));
    if (name.len)
        gguf_put_string(writer, "general.name", name);
    gguf_put_string(writer, "adapter.type", STR("lora"));
    gguf_put_f32(writer, "adapter.lora.alpha", config.alpha_f32);

    Safetensors weights;
    EncodeSource source;
    bool ok = safetensors_open_file(folder, WEIGHTS_FILE, &weights, err) &&
              plan_tensors(&weights, base, options->mix->type, folder->mem, &source, err) &&
              encode_model(writer, &source, options, folder->mem, err);
    safetensors_close(&weights);
    gguf_writer_destroy(writer);
    return ok;
}
