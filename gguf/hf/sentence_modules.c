/* What sentence-transformers puts after the model: modules.json, and the pooling's own folder. */
#include "gguf/hf/config.h"
#include "rt/format.h"
#include "rt/str.h"

static const struct {
    const char *mode, *older_key;
    Pooling pooling; /* POOLING_NONE if it is not supported */
} modes[] = {
    { "mean", "pooling_mode_mean_tokens", POOLING_MEAN },
    { "cls", "pooling_mode_cls_token", POOLING_FIRST },
    { "lasttoken", "pooling_mode_lasttoken", POOLING_LAST },
    { "max", "pooling_mode_max_tokens", POOLING_NONE },
    { "mean_sqrt_len_tokens", "pooling_mode_mean_sqrt_len_tokens", POOLING_NONE },
    { "weightedmean", "pooling_mode_weightedmean_tokens", POOLING_NONE },
};

bool hf_read_pooling_mode(const Json *json, Pooling *out, Error *err)
{
    const Json *named = json_get(json, "pooling_mode");
    size_t chosen = 0;
    if (json_count(named) == 1)
        named = json_at(named, 0);
    for (size_t i = 0; i < COUNT_OF(modes); i++) {
        bool on = json_equals(named, modes[i].mode);
        if (!json_present(named) && !hf_bool(json, modes[i].older_key, &on, err))
            return false;
        if (on && !modes[i].pooling)
            return fail(err, "pooling by %s is not supported, only mean, cls and lasttoken",
                        modes[i].mode);
        *out = on ? modes[i].pooling : *out;
        chosen += on;
    }
    return chosen == 1 || fail(err, "exactly one of mean, cls and lasttoken must be chosen");
}

static bool read_module(const Folder *folder, const Json *module, Pooling *out, Error *err)
{
    Str type = json_text(json_get(module, "type")), path = json_text(json_get(module, "path"));
    if (str_ends_with(type, STR(".Transformer")) || str_ends_with(type, STR(".Normalize")))
        return true;
    if (!str_ends_with(type, STR(".Pooling")))
        return fail(err, "modules.json: the module '%.*s' is not supported", STR_ARG(type));
    char name[128];
    const Json *json;
    if (str_find(path, STR("..")) != STR_NOT_FOUND ||
        format_text(name, sizeof name, "%.*s/config.json", STR_ARG(path)) + 1 >= sizeof name)
        return fail(err, "modules.json: the pooling's path must be a folder inside the model's");
    return folder_read_json(folder, name, GGUF_REQUIRED, &json, err) &&
           (hf_read_pooling_mode(json, out, err) || fail(err, "%s: %s", name, err->text));
}

bool hf_read_sentence_modules(const Folder *folder, HfConfig *config, Error *err)
{
    bool may_pool = config->architecture == HF_BERT || str_equal_c(STR("qwen3"), config->gguf_name);
    Str text = { 0 };
    Json modules;
    const Json *settings;
    if (!may_pool || !folder_has(folder, "modules.json"))
        return true;
    if (!folder_read(folder, "modules.json", GGUF_REQUIRED, &text, err))
        return false;
    if (!json_parse(text, folder->mem, &modules, err) ||
        !(json_is(&modules, JSON_ARRAY) || fail(err, "it is not an array")))
        return fail(err, "modules.json: %s", err->text);
    for (size_t i = 0; i < modules.count; i++)
        if (!read_module(folder, &modules.items[i], &config->pooling, err))
            return false;
    if (!folder_read_json(folder, "sentence_bert_config.json", GGUF_OPTIONAL, &settings, err))
        return false;
    return hf_bool(settings, "do_lower_case", &config->lowers_case, err) ||
           fail(err, "sentence_bert_config.json: %s", err->text);
}
