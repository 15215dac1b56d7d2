#include "net/api/model_facts.h"

#include "net/api/openai_reply.h"
#include "rt/str.h"
#include "rt/version.h"

const Served *find_escaped_model(const Catalog *catalog, Str escaped, ApiError *error)
{
    /* Anything longer is no model's name, however it is escaped, and stays so when cut. */
    uint8_t name[4 * MAX_MODEL_NAME];
    escaped.len = MIN(escaped.len, sizeof name);
    return catalog_find(catalog, http_percent_decode(escaped, name), error);
}

/* The path lies in the request line, and the query follows it there. */
static Str query_of(const HttpRequest *request)
{
    const uint8_t *path_end = request->path.ptr + request->path.len;
    Str rest = str_make(path_end, (size_t)(request->fields.ptr - path_end));
    return str_take_prefix(&rest, STR("?")) ? str_take_until(&rest, ' ') : STR("");
}

static const Served *queried_model(const Lookup *lookup, ApiError *error)
{
    Str name = STR("");
    for (Str query = query_of(lookup->request); query.len;) {
        Str pair = str_take_until(&query, '&');
        if (str_take_prefix(&pair, STR("model=")))
            name = pair;
    }
    return find_escaped_model(lookup->catalog, name, error);
}

/* A key of the wrong type counts as absent here; loading the model reports it. */
static Str file_string(const Gguf *file, const char *key)
{
    Str text = STR("");
    Error ignored;
    return gguf_get_string(file, key, GGUF_OPTIONAL, &text, &ignored) ? text : STR("");
}

Str card_template(const ModelCard *card)
{
    return card->template.len ? card->template : file_string(card->file, "tokenizer.chat_template");
}

static void put_unless_empty(JsonWriter *w, const char *key, Str text)
{
    if (text.len)
        put_str(w, key, text);
    else
        put_text(w, key, NULL);
}

static GgufArray vocabulary(const Gguf *file)
{
    GgufArray tokens = { 0 };
    Error ignored;
    return gguf_get_strings(file, "tokenizer.ggml.tokens", GGUF_OPTIONAL, &tokens, &ignored)
               ? tokens
               : (GgufArray){ 0 };
}

static void put_special_tokens(JsonWriter *w, const Gguf *file)
{
    static const struct {
        const char *key, *file_key;
        int64_t sentencepiece_default;
    } roles[] = {
        { "bos_token", "tokenizer.ggml.bos_token_id", 1 },
        { "eos_token", "tokenizer.ggml.eos_token_id", 2 },
        { "unk_token", "tokenizer.ggml.unknown_token_id", 0 },
        { "pad_token", "tokenizer.ggml.padding_token_id", TOKEN_NONE },
    };
    GgufArray tokens = vocabulary(file);
    bool has_defaults = str_equal_c(file_string(file, "tokenizer.ggml.model"), "llama");
    for (size_t i = 0; i < COUNT_OF(roles); i++) {
        int64_t id = has_defaults ? roles[i].sentencepiece_default : TOKEN_NONE;
        Error ignored;
        bool known =
            gguf_get_int(file, roles[i].file_key, GGUF_OPTIONAL, 0, INT32_MAX, &id, &ignored) &&
            (uint64_t)id < tokens.count;
        put_unless_empty(w, roles[i].key, known ? tokens.strings[id] : STR(""));
    }
}

typedef void PutFacts(JsonWriter *w, const Served *served, size_t context);

static bool answer(PutFacts *put_facts, Lookup *lookup, Buffer *out, ApiError *error)
{
    const Served *served = queried_model(lookup, error);
    if (!served)
        return false;
    const Gguf *file = served->card.file;
    JsonWriter w = { .out = out };
    json_begin_object(&w);
    put_facts(&w, served, catalog_state(lookup->catalog, served).context);
    put_special_tokens(&w, file);
    put_unless_empty(&w, "chat_template", card_template(&served->card));
    json_end_object(&w);
    buffer_append_byte(out, '\n');
    return true;
}

static void put_tokenizer_info(JsonWriter *w, const Served *served, size_t context)
{
    put_str(w, "tokenizer_class", file_string(served->card.file, "tokenizer.ggml.model"));
    put_count(w, "vocab_size", vocabulary(served->card.file).count);
    put_count(w, "model_max_length", context);
}

bool answer_tokenizer_info(Lookup *lookup, Buffer *out, ApiError *error)
{
    return answer(put_tokenizer_info, lookup, out, error);
}

static void put_props(JsonWriter *w, const Served *served, size_t context)
{
    const Sampling *sampling = &served->defaults.sampling;
    open_object(w, "default_generation_settings");
    put_count(w, "n_ctx", context);
    open_object(w, "params");
    json_write_key(w, "seed");
    if (sampling->fresh_seed)
        json_write_i64(w, -1);
    else
        json_write_u64(w, sampling->seed);
    openai_put_settings(w, &served->defaults);
    json_end_object(w);
    json_end_object(w);
    put_str(w, "model_alias", served->name);
    put_str(w, "model_path",
            served->name); /* clients show it; the real one is not theirs to know */
    json_write_key(w, "modalities");
    json_write_raw(w, STR("{\"vision\":false,\"audio\":false}"));
    put_text(w, "build_info", "engine " ENGINE_VERSION);
}

bool answer_props(Lookup *lookup, Buffer *out, ApiError *error)
{
    return answer(put_props, lookup, out, error);
}
