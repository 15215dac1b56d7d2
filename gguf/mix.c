#include "gguf/mix.h"

#include "rt/str.h"

enum { LAYERS_OF_70B = 80, EXPERTS_OF_MIXTRAL = 8 };

static const Mix mixes[] = {
    { "F32", 0, GGUF_F32, BOOST_NONE },        { "F16", 1, GGUF_F16, BOOST_NONE },
    { "BF16", 32, GGUF_BF16, BOOST_NONE },     { "Q4_0", 2, GGUF_Q4_0, BOOST_NONE },
    { "Q4_1", 3, GGUF_Q4_1, BOOST_NONE },      { "Q5_0", 8, GGUF_Q5_0, BOOST_NONE },
    { "Q5_1", 9, GGUF_Q5_1, BOOST_NONE },      { "Q8_0", 7, GGUF_Q8_0, BOOST_NONE },
    { "Q4_K_S", 14, GGUF_Q4_K, BOOST_SMALL },  { "Q4_K_M", 15, GGUF_Q4_K, BOOST_MEDIUM },
    { "Q4_K", 15, GGUF_Q4_K, BOOST_MEDIUM },   { "Q5_K_S", 16, GGUF_Q5_K, BOOST_NONE },
    { "Q5_K_M", 17, GGUF_Q5_K, BOOST_MEDIUM }, { "Q5_K", 17, GGUF_Q5_K, BOOST_MEDIUM },
    { "Q6_K", 18, GGUF_Q6_K, BOOST_NONE },     { "MXFP4", FILE_TYPE_MXFP4, GGUF_MXFP4, BOOST_NONE },
};

bool mix_find(const char *name, const Mix **out, Error *err)
{
    for (size_t i = 0; i < COUNT_OF(mixes); i++) {
        if (str_equal_nocase(str_from_c(name), str_from_c(mixes[i].name))) {
            *out = &mixes[i];
            return true;
        }
    }
    return fail(err, "type %s is not supported; choose from " MIX_NAMES, name);
}

bool mix_applies_to(const GgufTensor *tensor)
{
    Str name = str_from_c(tensor->name);
    return tensor->values > tensor->dims[0] && str_ends_with(name, STR("weight")) &&
           !str_ends_with(name, STR("_norm.weight")) &&
           !str_ends_with(name, STR("ffn_gate_inp.weight")) &&
           !str_ends_with(name, STR("ssm_conv1d.weight")) &&
           !str_equal_c(name, "token_types.weight") && !str_equal_c(name, "position_embd.weight");
}

/* The first and last eighth of the layers, and every third one between. */
static bool is_sensitive(int64_t layer, int64_t layers)
{
    return layer < layers / 8 || layer >= 7 * layers / 8 || (layer - layers / 8) % 3 == 2;
}

static GgufType preferred_type(const Mix *mix, const MixModel *model, Str name)
{
    if (!gguf_type_info(mix->type)->code_bits || mix->type == GGUF_Q8_0)
        return mix->type;
    if (str_equal_c(name, "output.weight") ||
        (model->tied_output && str_equal_c(name, "token_embd.weight")))
        return GGUF_Q6_K;

    int64_t layer;
    if (!str_take_prefix(&name, STR("blk.")) || !str_parse_i64(str_take_until(&name, '.'), &layer))
        return mix->type;
    bool is_value = str_equal_c(name, "attn_v.weight") || str_equal_c(name, "attn_qkv.weight") ||
                    str_equal_c(name, "attn_qkv_gate.weight");
    /* Beside eight experts, attention is small. */
    if (model->experts == EXPERTS_OF_MIXTRAL && (is_value || str_equal_c(name, "attn_k.weight")))
        return GGUF_Q8_0;
    if (model->experts == EXPERTS_OF_MIXTRAL && mix->type == GGUF_Q4_K &&
        str_equal_c(name, "attn_output.weight"))
        return GGUF_Q5_K;
    if (!is_value && !str_starts_with(name, STR("ffn_down")))
        return mix->type;
    if (mix->boost == BOOST_MEDIUM && is_sensitive(layer, model->layers))
        return GGUF_Q6_K;
    if (mix->boost == BOOST_SMALL && layer < (is_value ? 4 : model->layers / 8))
        return GGUF_Q5_K;
    /* In a 70B model the value matrix is an eighth of the query's size, so bits are cheap there. */
    if (is_value && mix->type == GGUF_Q4_K && model->layers == LAYERS_OF_70B &&
        model->shares_kv_heads)
        return GGUF_Q5_K;
    return mix->type;
}

static GgufType fallback_type(GgufType type)
{
    switch (type) {
    case GGUF_Q4_K:
        return GGUF_Q5_0;
    case GGUF_Q5_K:
        return GGUF_Q5_1;
    case GGUF_Q6_K:
        return GGUF_Q8_0;
    default:
        return GGUF_F16;
    }
}

GgufType mix_choose(const Mix *mix, const MixModel *model, const GgufTensor *tensor)
{
    GgufType type = preferred_type(mix, model, str_from_c(tensor->name));
    while (tensor->dims[0] % gguf_type_info(type)->block_values)
        type = fallback_type(type);
    return type;
}
