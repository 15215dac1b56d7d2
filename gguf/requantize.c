#include "gguf/requantize.h"

#include "gguf/part.h"
#include "rt/format.h"
#include "rt/str.h"

/* Other architectures have tensors that must not be quantized, and the mixes do not know them. */
static const Str architectures[] = {
    STR_INIT("llama"),    STR_INIT("qwen2"),   STR_INIT("qwen2moe"),   STR_INIT("qwen3"),
    STR_INIT("qwen3moe"), STR_INIT("granite"), STR_INIT("granitemoe"), STR_INIT("gemma3"),
    STR_INIT("phi3"),     STR_INIT("gpt-oss"), STR_INIT("qwen35"),     STR_INIT("gpt2"),
    STR_INIT("bert")
};

/* These describe the input file, not the model. */
static const Str dropped_keys[] = {
    STR_INIT("general.alignment"),
    STR_INIT("general.file_type"),
    STR_INIT("general.quantization_version"),
    STR_INIT("split.no"),
    STR_INIT("split.count"),
    STR_INIT("split.tensors.count"),
};

static bool refuse_architecture(Str name, Error *err)
{
    name.len = MIN(name.len, 64);
    error_set(err, "architecture %.*s is not supported; these are:", STR_ARG(name));
    for (size_t i = 0; i < COUNT_OF(architectures); i++)
        error_set(err, "%s%s %.*s", err->text, i ? "," : "", STR_ARG(architectures[i]));
    return false;
}

static bool describe_model(const Gguf *input, MixModel *model, Error *err)
{
    Str architecture = { 0 };
    if (!gguf_check_runnable(input, err) ||
        !gguf_get_string(input, "general.architecture", GGUF_REQUIRED, &architecture, err))
        return false;
    if (!str_is_among(architecture, architectures, COUNT_OF(architectures)))
        return refuse_architecture(architecture, err);
    char key[64];
    format_text(key, sizeof key, "%.*s.block_count", STR_ARG(architecture));
    if (!gguf_get_int(input, key, GGUF_REQUIRED, 1, MAX_LAYERS, &model->layers, err))
        return false;
    format_text(key, sizeof key, "%.*s.expert_count", STR_ARG(architecture));
    if (!gguf_get_int(input, key, GGUF_OPTIONAL, 0, INT32_MAX, &model->experts, err))
        return false;
    const GgufTensor *query = gguf_find_tensor(input, "blk.0.attn_q.weight");
    const GgufTensor *value = gguf_find_tensor(input, "blk.0.attn_v.weight");
    model->shares_kv_heads = query && value && value->values < query->values;
    model->tied_output = !gguf_find_tensor(input, "output.weight");
    return true;
}

static bool plan_tensors(const Gguf *input, bool allow_quantized, const Mix *mix,
                         EncodeTensor *tensors, Error *err)
{
    MixModel model = { 0 };
    if (!describe_model(input, &model, err))
        return false;
    for (size_t i = 0; i < input->tensor_count; i++) {
        const GgufTensor *tensor = &input->tensors[i];
        if (!gguf_check_tensor_type(tensor, err))
            return false;
        /* gpt-oss's experts are published so, and any other type would be larger or worse. */
        bool kept = !allow_quantized && tensor->type == GGUF_MXFP4 && tensor->dim_count == 3;
        if (gguf_type_info(tensor->type)->code_bits && !allow_quantized && !kept)
            return fail(err,
                        "tensor %s is already quantized (%s); to accept the added error, "
                        "give --allow-requantize",
                        tensor->name, gguf_type_info(tensor->type)->name);
        tensors[i].input = *tensor;
        tensors[i].output_type =
            mix_applies_to(tensor) && !kept ? mix_choose(mix, &model, tensor) : tensor->type;
    }
    return true;
}

static bool read_values(const void *input, const EncodeTensor *tensor, uint64_t first, size_t count,
                        uint8_t *dst, Error *err)
{
    GgufType type = tensor->input.type;
    return gguf_read_tensor(input, &tensor->input, gguf_row_bytes(type, first),
                            gguf_row_bytes(type, count), dst, err);
}

static bool check_unchanged(const void *input, Error *err)
{
    return gguf_check_unchanged(input, err);
}

bool requantize_model(const Gguf *input, bool allow_quantized, const EncodeOptions *options,
                      Arena *mem, Error *err)
{
    EncodeSource source = { ARENA_ARRAY(mem, EncodeTensor, input->tensor_count),
                            input->tensor_count, read_values, check_unchanged, input };
    if (!source.tensors)
        return fail(err, "%zu tensors are too many", input->tensor_count);
    GgufWriter *writer;
    if (!gguf_check_not_input(input, options->path, err) ||
        !plan_tensors(input, allow_quantized, options->mix, source.tensors, err) ||
        !gguf_writer_create(&writer, err))
        return false;
    for (size_t i = 0; i < input->entry_count; i++)
        if (!str_is_among(input->entries[i].key, dropped_keys, COUNT_OF(dropped_keys)))
            gguf_put_entry(writer, &input->entries[i]);
    bool ok = encode_model(writer, &source, options, mem, err);
    gguf_writer_destroy(writer);
    return ok;
}
