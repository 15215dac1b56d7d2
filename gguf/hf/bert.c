#include "gguf/hf/bert.h"

#include "rt/str.h"

enum { MAX_EXTENT = 1 << 24, F32_1E_12 = 0x2b8cbccc };

static bool read_class(const Json *json, HfConfig *out, Error *err)
{
    static const char *const headless[] = { "BertModel", "BertForMaskedLM", "BertForPreTraining",
                                            NULL };
    const Json *name = json_at(json_get(json, "architectures"), 0);
    out->pooling = POOLING_MEAN;
    if (!name || hf_is_one_of(name, headless))
        return true;
    if (!json_equals(name, "BertForSequenceClassification"))
        return fail(err,
                    "architecture %.*s is not supported, only BertModel, BertForMaskedLM, "
                    "BertForPreTraining and BertForSequenceClassification",
                    STR_ARG(json_text(name)));
    out->pooling = POOLING_RANK;
    int64_t labels =
        json_get(json, "id2label") ? (int64_t)json_count(json_get(json, "id2label")) : 2;
    return hf_int(json, "num_labels", GGUF_OPTIONAL, 0, INT32_MAX, &labels, err) &&
           (labels == 1 || fail(err,
                                "a classifier of %lld labels is not supported, only a "
                                "reranker, which has one",
                                (long long)labels));
}

static bool expect_word(const Json *json, const char *key, const char *word, Error *err)
{
    const Json *value = json_get(json, key);
    return !json_present(value) || json_equals(value, word) ||
           fail(err, "%s %.*s is not supported, only %s", key, STR_ARG(json_text(value)), word);
}

bool hf_read_bert(const Json *json, HfConfig *out, Error *err)
{
    out->epsilon_f32 = F32_1E_12;
    out->token_types = 2;
    if (!read_class(json, out, err) ||
        !hf_int(json, "num_hidden_layers", GGUF_REQUIRED, 1, MAX_LAYERS, &out->layers, err) ||
        !hf_int(json, "hidden_size", GGUF_REQUIRED, 1, MAX_EXTENT, &out->width, err) ||
        !hf_int(json, "num_attention_heads", GGUF_REQUIRED, 1, out->width, &out->heads, err) ||
        !hf_int(json, "intermediate_size", GGUF_REQUIRED, 1, MAX_EXTENT, &out->feed_forward, err) ||
        !hf_int(json, "max_position_embeddings", GGUF_REQUIRED, 1, MAX_EXTENT, &out->context,
                err) ||
        !hf_int(json, "type_vocab_size", GGUF_OPTIONAL, 1, MAX_EXTENT, &out->token_types, err) ||
        !hf_positive_f32(json, "layer_norm_eps", GGUF_OPTIONAL, &out->epsilon_f32, err))
        return false;
    out->kv_heads = out->heads;
    if (out->width % out->heads)
        return fail(err, "hidden_size is not a multiple of num_attention_heads");
    if (json_present(json_get(json, "auto_map")))
        return fail(err, "auto_map: a model with its own code is not supported");
    return expect_word(json, "hidden_act", "gelu", err) &&
           expect_word(json, "position_embedding_type", "absolute", err) &&
           hf_expect(json, "is_decoder", false, err) &&
           hf_expect(json, "add_cross_attention", false, err);
}

/* Old checkpoints have other names for a norm's tensors, which sort as the new ones do. */
static bool rename_ending(Safetensor *stored, Str old, const char *new, Arena *mem)
{
    if (!str_ends_with(stored->name, old))
        return true;
    Buffer name = buffer_make(mem, SIZE_MAX);
    buffer_append(&name, str_slice(stored->name, 0, stored->name.len - old.len));
    buffer_append_c(&name, new);
    stored->name = buffer_str(&name);
    return !name.overflow;
}

bool hf_modernize_bert(Safetensors *checkpoint, Pooling pooling, Arena *mem, Error *err)
{
    for (size_t i = 0; i < checkpoint->count; i++) {
        Safetensor *stored = &checkpoint->tensors[i];
        if (!rename_ending(stored, STR("LayerNorm.beta"), "LayerNorm.bias", mem) ||
            !rename_ending(stored, STR("LayerNorm.gamma"), "LayerNorm.weight", mem))
            return fail(err, "out of memory for the tensors' names");
        Str name = stored->name;
        bool for_training = str_starts_with(name, STR("cls."));
        name = str_skip(name, str_starts_with(name, STR("bert.")) ? STR("bert.").len : 0);
        stored->used |= for_training || str_equal_c(name, "embeddings.position_ids") ||
                        (pooling != POOLING_RANK && str_starts_with(name, STR("pooler.")));
    }
    return true;
}

bool hf_plan_bert(Plan *plan, const HfConfig *c)
{
    enum { RANKING_MODULES = 2 };
    int64_t width = c->width;
    const Module outer[] = {
        { "token_embd", "bert.embeddings.word_embeddings", width, c->vocabulary, false, AS_STORED },
        { "position_embd", "bert.embeddings.position_embeddings", width, c->context, false,
          AS_STORED },
        { "token_types", "bert.embeddings.token_type_embeddings", width, c->token_types, false,
          AS_STORED },
        { "token_embd_norm", "bert.embeddings.LayerNorm", 0, width, true, AS_STORED },
        { "cls", "bert.pooler.dense", width, width, true, AS_STORED },
        { "cls.output", "classifier", width, 1, true, AS_STORED },
    };
    const Module layer[] = {
        { "attn_q", "attention.self.query", width, width, true, AS_STORED },
        { "attn_k", "attention.self.key", width, width, true, AS_STORED },
        { "attn_v", "attention.self.value", width, width, true, AS_STORED },
        { "attn_output", "attention.output.dense", width, width, true, AS_STORED },
        { "attn_output_norm", "attention.output.LayerNorm", 0, width, true, AS_STORED },
        { "ffn_up", "intermediate.dense", width, c->feed_forward, true, AS_STORED },
        { "ffn_down", "output.dense", c->feed_forward, width, true, AS_STORED },
        { "layer_output_norm", "output.LayerNorm", 0, width, true, AS_STORED },
    };
    size_t outer_count = COUNT_OF(outer) - (c->pooling == POOLING_RANK ? 0 : RANKING_MODULES);
    return plan_add_model(plan, outer, outer_count, "bert.encoder.layer", layer, COUNT_OF(layer));
}
