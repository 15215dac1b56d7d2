#include "gguf/hf/config.h"

#include "gguf/hf/bert.h"
#include "rt/format.h"
#include "rt/str.h"

enum {
    MAX_EXTENT = 1 << 24,
    MAX_EXPERTS = 1 << 12,
    F32_ONE = 0x3f800000,
    F32_MILLION = 0x49742400,
    F32_1E_5 = 0x3727c5ac,
    F32_1E_6 = 0x358637bd,
    MISTRAL_DEFAULT_WINDOW = 4096,
    QWEN3_DEFAULT_HEAD_SIZE = 128,
};

static const struct {
    const char *model_type, *class_name, *gguf_name;
    HfArchitecture architecture;
    HfExpertStyle experts;
} families[] = {
    { "llama", "LlamaForCausalLM", "llama", HF_LLAMA, HF_DENSE },
    { "mistral", "MistralForCausalLM", "llama", HF_LLAMA, HF_DENSE },
    { "mixtral", "MixtralForCausalLM", "llama", HF_LLAMA, HF_MIXTRAL_EXPERTS },
    { "qwen2", "Qwen2ForCausalLM", "qwen2", HF_QWEN2, HF_DENSE },
    { "qwen2_moe", "Qwen2MoeForCausalLM", "qwen2moe", HF_QWEN2, HF_QWEN_EXPERTS },
    { "qwen3", "Qwen3ForCausalLM", "qwen3", HF_QWEN3, HF_DENSE },
    { "qwen3_moe", "Qwen3MoeForCausalLM", "qwen3moe", HF_QWEN3, HF_QWEN_EXPERTS },
    { "granite", "GraniteForCausalLM", "granite", HF_GRANITE, HF_DENSE },
    { "granitemoe", "GraniteMoeForCausalLM", "granitemoe", HF_GRANITE, HF_GRANITE_EXPERTS },
    { "gemma3", "Gemma3ForConditionalGeneration", "gemma3", HF_GEMMA3, HF_DENSE },
    { "gemma3_text", "Gemma3ForCausalLM", "gemma3", HF_GEMMA3, HF_DENSE },
    { "phi3", "Phi3ForCausalLM", "phi3", HF_PHI3, HF_DENSE },
    { "gpt_oss", "GptOssForCausalLM", "gpt-oss", HF_GPT_OSS, HF_GPT_OSS_EXPERTS },
    { "qwen3_5", "Qwen3_5ForConditionalGeneration", "qwen35", HF_QWEN35, HF_DENSE },
    { "qwen3_5_text", "Qwen3_5ForCausalLM", "qwen35", HF_QWEN35, HF_DENSE },
    { "gpt2", "GPT2LMHeadModel", "gpt2", HF_GPT2, HF_DENSE },
    { "bert", "BertModel", "bert", HF_BERT, HF_DENSE },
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
        out->gguf_name = families[i].gguf_name;
        out->architecture = families[i].architecture;
        out->experts.style = families[i].experts;
        /* Early files spell it LLaMAForCausalLM. */
        return !class_name.len || out->architecture == HF_BERT /* it has several */ ||
               (out->architecture == HF_QWEN3 && str_equal_c(class_name, "Qwen3Model")) ||
               str_equal_nocase(class_name, str_from_c(families[i].class_name)) ||
               fail(err, "architecture %.*s is not supported, only %s", STR_ARG(class_name),
                    families[i].class_name);
    }
    Str name = json_text(model_type);
    name.len = MIN(name.len, 32); /* to leave room for the list */
    error_set(err, "model_type %.*s is not supported, only", STR_ARG(name));
    for (size_t i = 0; i < COUNT_OF(families); i++)
        error_set(err, "%s%s %s", err->text, i ? "," : "", families[i].model_type);
    return false;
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
        !hf_int(json, "n_head", GGUF_REQUIRED, 1, HF_MAX_HEADS, &out->heads, err) ||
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

/* It may be left out if the family has a default. */
static bool read_size(const Json *json, const char *key, int64_t most, int64_t *size, Error *err)
{
    return hf_int(json, key, *size ? GGUF_OPTIONAL : GGUF_REQUIRED, 1, most, size, err);
}

static bool read_heads(const Json *json, HfConfig *out, Error *err)
{
    if (!read_size(json, "num_attention_heads", HF_MAX_HEADS, &out->heads, err))
        return false;
    out->kv_heads = out->kv_heads ? out->kv_heads : out->heads;
    if (out->architecture == HF_QWEN3 && !out->experts.style)
        out->head_size = QWEN3_DEFAULT_HEAD_SIZE;
    if (!hf_int(json, "num_key_value_heads", GGUF_OPTIONAL, 1, HF_MAX_HEADS, &out->kv_heads, err) ||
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
static bool read_window(const Json *json, HfConfig *config, Error *err)
{
    if (config->architecture >= HF_GEMMA3 && config->architecture <= HF_QWEN35)
        return true; /* see config_families.c */
    const Json *layer_types = json_get(json, "layer_types");
    for (size_t i = 0; i < json_count(layer_types); i++)
        if (!json_equals(json_at(layer_types, i), "full_attention"))
            return fail(err, "layer_types: %.*s is not supported",
                        STR_ARG(json_text(json_at(layer_types, i))));
    if (config->architecture != HF_LLAMA)
        return hf_expect(json, "use_sliding_window", false, err);
    if (json_equals(json_get(json, "model_type"), "llama"))
        return true;
    bool by_default = !json_get(json, "sliding_window") && !config->experts.style;
    int64_t window = by_default ? MISTRAL_DEFAULT_WINDOW : config->context;
    bool ok = hf_int(json, "sliding_window", GGUF_OPTIONAL, 1, INT64_MAX, &window, err);
    config->window = window < config->context ? window : 0;
    return ok;
}

static bool read_qwen_experts(const Json *json, HfConfig *config, Error *err)
{
    HfExperts *out = &config->experts;
    int64_t step = 1;
    out->weights_among_chosen = false;
    if (!hf_int(json, "decoder_sparse_step", GGUF_OPTIONAL, 0, INT32_MAX, &step, err))
        return false;
    if (step != 1 || json_count(json_get(json, "mlp_only_layers")))
        return fail(
            err,
            "decoder_sparse_step and mlp_only_layers: layers without experts are not supported");
    return hf_int(json, "moe_intermediate_size", GGUF_REQUIRED, 1, MAX_EXTENT, &out->hidden, err) &&
           hf_bool(json, "norm_topk_prob", &out->weights_among_chosen, err) &&
           (config->architecture != HF_QWEN2 ||
            (hf_int(json, "shared_expert_intermediate_size", GGUF_REQUIRED, 1, MAX_EXTENT,
                    &out->shared_hidden, err) &&
             hf_expect(json, "qkv_bias", true, err)));
}

static bool read_experts(const Json *json, HfConfig *config, Error *err)
{
    HfExperts *out = &config->experts;
    if (!out->style)
        return true;
    const char *count_key = json_get(json, "num_experts") ? "num_experts" : "num_local_experts";
    out->hidden = config->feed_forward;
    out->weights_among_chosen = true;
    return hf_int(json, count_key, GGUF_REQUIRED, 1, MAX_EXPERTS, &out->count, err) &&
           hf_int(json, "num_experts_per_tok", GGUF_REQUIRED, 1, out->count, &out->chosen, err) &&
           (out->style != HF_QWEN_EXPERTS || read_qwen_experts(json, config, err));
}

static bool read_scales(const Json *json, HfScales *out, Error *err)
{
    *out = (HfScales){ F32_ONE, F32_ONE, F32_ONE, F32_ONE };
    return hf_positive_f32(json, "attention_multiplier", GGUF_OPTIONAL, &out->attention, err) &&
           hf_positive_f32(json, "embedding_multiplier", GGUF_OPTIONAL, &out->embedding, err) &&
           hf_positive_f32(json, "residual_multiplier", GGUF_OPTIONAL, &out->residual, err) &&
           hf_positive_f32(json, "logits_scaling", GGUF_OPTIONAL, &out->logits, err);
}

static bool read_rotary_decoder(const Json *json, HfConfig *out, Error *err)
{
    static const char *const silus[] = { "silu", "swish", NULL };
    static const char *const gelus[] = { "gelu_pytorch_tanh", NULL };
    bool is_gemma = out->architecture == HF_GEMMA3;
    bool is_mixtral = out->experts.style == HF_MIXTRAL_EXPERTS;
    out->epsilon_f32 = is_mixtral ? F32_1E_5 : F32_1E_6;
    out->rope.base_f32 = is_mixtral ? F32_MILLION : 0;
    hf_family_defaults(out);
    if (!hf_int(json, "num_hidden_layers", GGUF_REQUIRED, 1, MAX_LAYERS, &out->layers, err) ||
        !hf_int(json, "hidden_size", GGUF_REQUIRED, 1, MAX_EXTENT, &out->width, err) ||
        !hf_int(json, "intermediate_size", GGUF_REQUIRED, 1, MAX_EXTENT, &out->feed_forward, err) ||
        !read_size(json, "max_position_embeddings", INT32_MAX, &out->context, err) ||
        !hf_positive_f32(json, "rms_norm_eps", GGUF_OPTIONAL, &out->epsilon_f32, err) ||
        !hf_bool(json, "attention_bias", &out->output_bias, err) ||
        !hf_bool(json, "mlp_bias", &out->feed_forward_bias, err))
        return false;
    out->qkv_bias = out->output_bias || out->architecture == HF_QWEN2;
    out->output_bias &= out->architecture != HF_QWEN2;
    return read_heads(json, out, err) &&
           check_activation(json, is_gemma ? "hidden_activation" : "hidden_act",
                            is_gemma ? gelus : silus, err) &&
           read_window(json, out, err) && read_experts(json, out, err) &&
           (out->architecture != HF_GRANITE || read_scales(json, &out->scales, err)) &&
           hf_read_family(json, out, err) && hf_read_rope(json, out, err);
}

/* Zero points, global scales and orders of columns are tensors, which are refused as left over. */
static bool read_quantization(const Json *json, HfConfig *out, Error *err)
{
    static const char *const unsupported[] = { "transform_config", "sparsity_config",
                                               "kv_cache_scheme" };
    if (!json_present(json))
        return true;
    out->mxfp4 = true;
    if (out->architecture == HF_GPT_OSS && json_equals(json_get(json, "quant_method"), "mxfp4"))
        return true;
    if (!json_equals(json_get(json, "quant_method"), "compressed-tensors") ||
        !json_equals(json_get(json, "format"), "mxfp4-pack-quantized"))
        return fail(err, "quantization_config is supported only for compressed-tensors' "
                         "mxfp4-pack-quantized and gpt-oss's mxfp4; convert the unquantized model");
    for (size_t i = 0; i < COUNT_OF(unsupported); i++) {
        if (json_count(json_get(json, unsupported[i])))
            return fail(err, "quantization_config: %s is not supported", unsupported[i]);
    }
    return true;
}

bool hf_read_config(const Json *json, HfConfig *out, Error *err)
{
    *out = (HfConfig){ 0 };
    if (!read_architecture(json, out, err))
        return false;
    if (!read_quantization(json_get(json, "quantization_config"), out, err))
        return false;
    /* Phi-3 still names the code that Transformers has since taken in. */
    if (json_present(json_get(json_get(json, "auto_map"), "AutoModelForCausalLM")) &&
        out->architecture != HF_PHI3)
        return fail(err, "auto_map: a model with its own code is not supported");
    const Json *text =
        json_is(json_get(json, "text_config"), JSON_OBJECT) ? json_get(json, "text_config") : json;
    return (out->architecture == HF_GPT2   ? read_gpt2
            : out->architecture == HF_BERT ? hf_read_bert
                                           : read_rotary_decoder)(text, out, err) &&
           read_size(text, "vocab_size", MAX_EXTENT, &out->vocabulary, err) &&
           hf_bool(text, "tie_word_embeddings", &out->tied_output, err) &&
           hf_bool(json, "tie_word_embeddings", &out->tied_output, err) &&
           hf_expect(text, "is_causal", true, err);
}

void hf_put_setting(GgufWriter *writer, const HfConfig *config, const char *name,
                    GgufValueType type, int64_t bits)
{
    char key[64];
    format_text(key, sizeof key, "%s.%s", config->gguf_name, name);
    gguf_put_scalar(writer, key, type, (uint64_t)bits);
}

static void put_unless_zero(GgufWriter *writer, const HfConfig *config, const char *name,
                            GgufValueType type, int64_t bits)
{
    if (bits)
        hf_put_setting(writer, config, name, type, bits);
}

static void put_rope_scaling(GgufWriter *writer, const HfConfig *config)
{
    const HfRope *rope = &config->rope;
    if (!rope->factor_f32)
        return;
    char key[64];
    format_text(key, sizeof key, "%s.rope.scaling.type", config->gguf_name);
    gguf_put_string(writer, key, rope->yarn_context ? STR("yarn") : STR("linear"));
    hf_put_setting(writer, config, "rope.scaling.factor", GGUF_VALUE_F32, rope->factor_f32);
    put_unless_zero(writer, config, "rope.scaling.original_context_length", GGUF_VALUE_U32,
                    rope->yarn_context);
    put_unless_zero(writer, config, "rope.scaling.yarn_beta_fast", GGUF_VALUE_F32,
                    rope->beta_fast_f32);
    put_unless_zero(writer, config, "rope.scaling.yarn_beta_slow", GGUF_VALUE_F32,
                    rope->beta_slow_f32);
    if (rope->names_ramp)
        hf_put_setting(writer, config, "rope.scaling.yarn_truncate", GGUF_VALUE_BOOL,
                       !rope->exact_ramp);
}

static void put_experts(GgufWriter *writer, const HfConfig *config)
{
    const HfExperts *experts = &config->experts;
    put_unless_zero(writer, config, "expert_count", GGUF_VALUE_U32, experts->count);
    put_unless_zero(writer, config, "expert_used_count", GGUF_VALUE_U32, experts->chosen);
    if (experts->style != HF_QWEN_EXPERTS && experts->style != HF_GPT_OSS_EXPERTS)
        return;
    hf_put_setting(writer, config, "expert_feed_forward_length", GGUF_VALUE_U32, experts->hidden);
    put_unless_zero(writer, config, "expert_shared_feed_forward_length", GGUF_VALUE_U32,
                    experts->shared_hidden);
    if (experts->weights_among_chosen != (config->architecture != HF_QWEN2))
        hf_put_setting(writer, config, "expert_weights_norm", GGUF_VALUE_BOOL,
                       experts->weights_among_chosen);
}

void hf_put_config(GgufWriter *writer, const HfConfig *config)
{
    gguf_put_string(writer, "general.architecture", str_from_c(config->gguf_name));
    gguf_put_string(writer, "general.type", STR("model"));
    hf_put_setting(writer, config, "block_count", GGUF_VALUE_U32, config->layers);
    hf_put_setting(writer, config, "context_length", GGUF_VALUE_U32, config->context);
    hf_put_setting(writer, config, "embedding_length", GGUF_VALUE_U32, config->width);
    hf_put_setting(writer, config, "feed_forward_length", GGUF_VALUE_U32, config->feed_forward);
    hf_put_setting(writer, config, "attention.head_count", GGUF_VALUE_U32, config->heads);
    put_unless_zero(writer, config, "pooling_type", GGUF_VALUE_U32, config->pooling);
    if (config->architecture == HF_BERT) {
        gguf_put_bool(writer, "bert.attention.causal", false);
        gguf_put_u32(writer, "tokenizer.ggml.token_type_count", (uint32_t)config->token_types);
    }
    if (config->architecture == HF_GPT2 || config->architecture == HF_BERT) {
        hf_put_setting(writer, config, "attention.layer_norm_epsilon", GGUF_VALUE_F32,
                       config->epsilon_f32);
        return;
    }
    hf_put_setting(writer, config, "attention.head_count_kv", GGUF_VALUE_U32, config->kv_heads);
    hf_put_setting(writer, config, "attention.key_length", GGUF_VALUE_U32, config->head_size);
    hf_put_setting(writer, config, "attention.value_length", GGUF_VALUE_U32, config->head_size);
    hf_put_setting(writer, config, "attention.layer_norm_rms_epsilon", GGUF_VALUE_F32,
                   config->epsilon_f32);
    hf_put_setting(writer, config, "vocab_size", GGUF_VALUE_U32, config->vocabulary);
    hf_put_setting(writer, config, "rope.dimension_count", GGUF_VALUE_U32, config->rope.rotated);
    hf_put_setting(writer, config, "rope.freq_base", GGUF_VALUE_F32, config->rope.base_f32);
    put_rope_scaling(writer, config);
    put_experts(writer, config);
    hf_put_family(writer, config);
    put_unless_zero(writer, config, "attention.sliding_window", GGUF_VALUE_U32, config->window);
    put_unless_zero(writer, config, "attention.scale", GGUF_VALUE_F32, config->scales.attention);
    put_unless_zero(writer, config, "embedding_scale", GGUF_VALUE_F32, config->scales.embedding);
    put_unless_zero(writer, config, "residual_scale", GGUF_VALUE_F32, config->scales.residual);
    put_unless_zero(writer, config, "logit_scale", GGUF_VALUE_F32, config->scales.logits);
}
