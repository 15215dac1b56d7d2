#include "gguf/hf/config.h"

#include "rt/format.h"
#include "rt/str.h"

enum {
    MAX_HEADS = 1 << 12,
    MAX_EXTENT = 1 << 24,
    F32_1E_5 = 0x3727c5ac,
    F32_1E_6 = 0x358637bd,
    MISTRAL_DEFAULT_WINDOW = 4096,
    QWEN3_DEFAULT_HEAD_SIZE = 128,
};

static const char *const gguf_names[] = {
    [HF_LLAMA] = "llama",
    [HF_QWEN2] = "qwen2",
    [HF_QWEN3] = "qwen3",
    [HF_GPT2] = "gpt2",
};

static const struct {
    const char *model_type, *class_name;
    HfArchitecture architecture;
} families[] = {
    { "llama", "LlamaForCausalLM", HF_LLAMA }, { "mistral", "MistralForCausalLM", HF_LLAMA },
    { "qwen2", "Qwen2ForCausalLM", HF_QWEN2 }, { "qwen3", "Qwen3ForCausalLM", HF_QWEN3 },
    { "gpt2", "GPT2LMHeadModel", HF_GPT2 },
};

static bool read_architecture(const Json *json, HfConfig *out, Error *err)
{
    const Json *model_type = json_get(json, "model_type");
    Str class_name = json_text(json_at(json_get(json, "architectures"), 0));
    if (!json_is(model_type, JSON_STRING))
        return fail(err, "model_type is missing");
    for (size_t i = 0; i < COUNT_OF(families); i++) {
        if (!json_equals(model_type, families[i].model_type))
            continue;
        out->architecture = families[i].architecture;
        /* Early files spell it LLaMAForCausalLM. */
        return !class_name.len ||
               str_equal_nocase(class_name, str_from_c(families[i].class_name)) ||
               fail(err, "architecture %.*s is not supported, only %s", STR_ARG(class_name),
                    families[i].class_name);
    }
    return fail(err, "model_type %.*s is not supported, only llama, mistral, qwen2, qwen3 and gpt2",
                STR_ARG(json_text(model_type)));
}

static bool check_activation(const Json *json, const char *key, const char *const *names,
                             Error *err)
{
    const Json *name = json_get(json, key);
    return !json_present(name) || hf_is_one_of(name, names) ||
           fail(err, "%s %.*s is not supported, only %s", key, STR_ARG(json_text(name)), names[0]);
}

static bool split_width(HfConfig *out, Error *err)
{
    out->head_size = out->width / out->heads;
    return out->width % out->heads == 0 ||
           fail(err, "a width of %lld does not divide into %lld heads", (long long)out->width,
                (long long)out->heads);
}

static bool read_gpt2(const Json *json, HfConfig *out, Error *err)
{
    static const char *const tanh_gelus[] = { "gelu_new", "gelu_pytorch_tanh", "gelu_fast", NULL };
    if (!hf_int(json, "n_layer", GGUF_REQUIRED, 1, MAX_LAYERS, &out->layers, err) ||
        !hf_int(json, "n_embd", GGUF_REQUIRED, 1, MAX_EXTENT, &out->width, err) ||
        !hf_int(json, "n_head", GGUF_REQUIRED, 1, MAX_HEADS, &out->heads, err) ||
        !hf_int(json, "n_positions", GGUF_REQUIRED, 1, MAX_EXTENT, &out->context, err))
        return false;
    out->kv_heads = out->heads;
    out->feed_forward = 4 * out->width;
    out->epsilon_f32 = F32_1E_5;
    out->qkv_bias = out->output_bias = out->feed_forward_bias = out->tied_output = true;
    return split_width(out, err) &&
           hf_int(json, "n_inner", GGUF_OPTIONAL, 1, MAX_EXTENT, &out->feed_forward, err) &&
           hf_positive_f32(json, "layer_norm_epsilon", GGUF_OPTIONAL, &out->epsilon_f32, err) &&
           check_activation(json, "activation_function", tanh_gelus, err) &&
           hf_expect(json, "scale_attn_weights", true, err) &&
           hf_expect(json, "scale_attn_by_inverse_layer_idx", false, err) &&
           hf_expect(json, "add_cross_attention", false, err);
}

static bool read_heads(const Json *json, HfConfig *out, Error *err)
{
    if (!hf_int(json, "num_attention_heads", GGUF_REQUIRED, 1, MAX_HEADS, &out->heads, err))
        return false;
    out->kv_heads = out->heads;
    if (out->architecture == HF_QWEN3)
        out->head_size = QWEN3_DEFAULT_HEAD_SIZE;
    if (!hf_int(json, "num_key_value_heads", GGUF_OPTIONAL, 1, MAX_HEADS, &out->kv_heads, err) ||
        !hf_int(json, "head_dim", GGUF_OPTIONAL, 2, HF_MAX_HEAD_SIZE, &out->head_size, err) ||
        (!out->head_size && !split_width(out, err)))
        return false;
    if (out->heads % out->kv_heads)
        return fail(err,
                    "num_attention_heads, %lld, is not a multiple of num_key_value_heads, %lld",
                    (long long)out->heads, (long long)out->kv_heads);
    return (out->head_size % 2 == 0 && out->head_size <= HF_MAX_HEAD_SIZE) ||
           fail(err, "a head size of %lld is not supported", (long long)out->head_size);
}

/* A window that covers the whole context changes nothing. */
static bool check_full_attention(const Json *json, const HfConfig *config, Error *err)
{
    const Json *layer_types = json_get(json, "layer_types");
    for (size_t i = 0; i < json_count(layer_types); i++)
        if (!json_equals(json_at(layer_types, i), "full_attention"))
            return fail(err, "layer_types: %.*s is not supported",
                        STR_ARG(json_text(json_at(layer_types, i))));
    if (config->architecture != HF_LLAMA)
        return hf_expect(json, "use_sliding_window", false, err);
    if (!json_equals(json_get(json, "model_type"), "mistral"))
        return true;
    int64_t window = json_get(json, "sliding_window") ? config->context : MISTRAL_DEFAULT_WINDOW;
    return hf_int(json, "sliding_window", GGUF_OPTIONAL, 1, INT64_MAX, &window, err) &&
           (window >= config->context ||
            fail(err, "sliding_window = %lld is not supported", (long long)window));
}

static bool read_rotary_decoder(const Json *json, HfConfig *out, Error *err)
{
    static const char *const silus[] = { "silu", "swish", NULL };
    out->epsilon_f32 = F32_1E_6;
    if (!hf_int(json, "num_hidden_layers", GGUF_REQUIRED, 1, MAX_LAYERS, &out->layers, err) ||
        !hf_int(json, "hidden_size", GGUF_REQUIRED, 1, MAX_EXTENT, &out->width, err) ||
        !hf_int(json, "intermediate_size", GGUF_REQUIRED, 1, MAX_EXTENT, &out->feed_forward, err) ||
        !hf_int(json, "max_position_embeddings", GGUF_REQUIRED, 1, INT32_MAX, &out->context, err) ||
        !hf_positive_f32(json, "rms_norm_eps", GGUF_OPTIONAL, &out->epsilon_f32, err) ||
        !hf_bool(json, "attention_bias", &out->output_bias, err) ||
        !hf_bool(json, "mlp_bias", &out->feed_forward_bias, err))
        return false;
    out->qkv_bias = out->output_bias || out->architecture == HF_QWEN2;
    out->output_bias &= out->architecture != HF_QWEN2;
    return read_heads(json, out, err) && check_activation(json, "hidden_act", silus, err) &&
           check_full_attention(json, out, err) &&
           hf_read_rope(json, out->head_size, &out->rope, err);
}

bool hf_read_config(const Json *json, HfConfig *out, Error *err)
{
    *out = (HfConfig){ 0 };
    if (!read_architecture(json, out, err))
        return false;
    if (json_present(json_get(json, "quantization_config")))
        return fail(err, "quantization_config is not supported; convert the unquantized model");
    if (json_present(json_get(json_get(json, "auto_map"), "AutoModelForCausalLM")))
        return fail(err, "auto_map: a model with its own code is not supported");
    return (out->architecture == HF_GPT2 ? read_gpt2 : read_rotary_decoder)(json, out, err) &&
           hf_int(json, "vocab_size", GGUF_REQUIRED, 1, MAX_EXTENT, &out->vocabulary, err) &&
           hf_bool(json, "tie_word_embeddings", &out->tied_output, err) &&
           hf_expect(json, "is_causal", true, err);
}

static void put(GgufWriter *writer, const HfConfig *config, const char *name, GgufValueType type,
                int64_t bits)
{
    char key[64];
    format_text(key, sizeof key, "%s.%s", gguf_names[config->architecture], name);
    gguf_put_scalar(writer, key, type, (uint64_t)bits);
}

void hf_put_config(GgufWriter *writer, const HfConfig *config)
{
    const char *architecture = gguf_names[config->architecture];
    gguf_put_string(writer, "general.architecture", str_from_c(architecture));
    gguf_put_string(writer, "general.type", STR("model"));
    put(writer, config, "block_count", GGUF_VALUE_U32, config->layers);
    put(writer, config, "context_length", GGUF_VALUE_U32, config->context);
    put(writer, config, "embedding_length", GGUF_VALUE_U32, config->width);
    put(writer, config, "feed_forward_length", GGUF_VALUE_U32, config->feed_forward);
    put(writer, config, "attention.head_count", GGUF_VALUE_U32, config->heads);
    if (config->architecture == HF_GPT2) {
        put(writer, config, "attention.layer_norm_epsilon", GGUF_VALUE_F32, config->epsilon_f32);
        return;
    }
    put(writer, config, "attention.head_count_kv", GGUF_VALUE_U32, config->kv_heads);
    put(writer, config, "attention.key_length", GGUF_VALUE_U32, config->head_size);
    put(writer, config, "attention.value_length", GGUF_VALUE_U32, config->head_size);
    put(writer, config, "attention.layer_norm_rms_epsilon", GGUF_VALUE_F32, config->epsilon_f32);
    put(writer, config, "vocab_size", GGUF_VALUE_U32, config->vocabulary);
    put(writer, config, "rope.dimension_count", GGUF_VALUE_U32, config->head_size);
    put(writer, config, "rope.freq_base", GGUF_VALUE_F32, config->rope.base_f32);
    if (config->rope.linear_factor_f32) {
        char key[64];
        format_text(key, sizeof key, "%s.rope.scaling.type", architecture);
        gguf_put_string(writer, key, STR("linear"));
        put(writer, config, "rope.scaling.factor", GGUF_VALUE_F32, config->rope.linear_factor_f32);
    }
}
