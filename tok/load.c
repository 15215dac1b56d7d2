/* Reads a tokenizer's settings, and runs the other steps of loading. */
#include "tok/load.h"

#include "rt/format.h"
#include "rt/str.h"

enum { MAX_BLOCKS = 8 }; /* allocations in one load */
enum { MAX_QUOTED = 40 };
#define MAX_SPELLING_BYTES (256 * MIB)

void load_warn(Loader *loader, const char *format, ...)
{
    char *warning = loader->tok->warning;
    size_t size = sizeof loader->tok->warning;
    size_t len = str_from_c(warning).len;
    if (len > 0)
        len += format_text(warning + len, size - len, "; ");
    if (len >= size)
        return;
    va_list args;
    va_start(args, format);
    format_vtext(warning + len, size - len, format, args);
    va_end(args);
}

void *load_array(Loader *loader, size_t count, size_t size)
{
    void *items = arena_array(loader->mem, count, size);
    if (!items)
        error_set(loader->err, "no room for the tokenizer, which needs up to %zu bytes",
                  tokenizer_load_size(loader->file));
    return items;
}

bool load_check_length(Loader *loader, const char *key, const GgufArray *array)
{
    if (array->count < (size_t)loader->tok->count)
        return fail(loader->err, "%s has %zu entries for %d tokens", key, array->count,
                    loader->tok->count);
    return true;
}

/* The token list, checked against the limits, and the total length of its spellings. */
static bool read_spellings(const Gguf *file, GgufArray *list, size_t *total, Error *err)
{
    const char *key = TOKENIZER_KEY("tokens");
    if (!gguf_get_strings(file, key, GGUF_REQUIRED, list, err))
        return false;
    if (list->count == 0 || list->count > INDEX_MAX_TOKENS)
        return fail(err, "%s has %zu entries, not 1 to %d", key, list->count, INDEX_MAX_TOKENS);
    *total = 0;
    for (size_t id = 0; id < list->count; id++) {
        size_t len = list->strings[id].len;
        if (len > TOKEN_MAX_BYTES)
            return fail(err, "%s: token %zu is %zu bytes long, and the limit is %d", key, id, len,
                        TOKEN_MAX_BYTES);
        *total += len;
    }
    if (*total > MAX_SPELLING_BYTES)
        return fail(err, "%s holds %zu bytes, and the limit is %zu", key, *total,
                    MAX_SPELLING_BYTES);
    return true;
}

size_t tokenizer_load_size(const Gguf *file)
{
    size_t size = sizeof(Tokenizer) + (size_t)MAX_BLOCKS * ARENA_BLOCK_OVERHEAD;
    GgufArray list;
    size_t total;
    Error ignored; /* tokenizer_load will report it */
    if (!read_spellings(file, &list, &total, &ignored))
        return size;
    size_t per_token = sizeof(Token) + sizeof(Special) + sizeof(uint32_t);
    size_t per_byte = 1 + sizeof(uint32_t);
    size_t adjacent = 256 * sizeof *(Tokenizer){ 0 }.adjacent;
    return size + list.count * per_token + total * per_byte + index_size(list.count) + adjacent;
}

static Str quoted(Str text)
{
    return str_slice(text, 0, MIN(text.len, (size_t)MAX_QUOTED));
}

static bool read_split_rule(Loader *loader, Str name)
{
    const char *key = TOKENIZER_KEY("pre");
    const char *source = name.len ? "split rule" : key;
    if (!name.len && !gguf_get_string(loader->file, key, GGUF_OPTIONAL, &name, loader->err))
        return false;
    if (!name.len) {
        load_warn(loader,
                  "%s is missing, so the \"default\" split rule is used, which may not be "
                  "the model's own (--split-rule names another)",
                  key);
        name = STR("default");
    }
    loader->tok->split = split_find_name(name);
    if (!loader->tok->split)
        return fail(loader->err,
                    "%s \"%.*s\" is not supported; the rules are " SPLIT_MAIN_NAMES
                    " and their aliases",
                    source, STR_ARG(quoted(name)));
    return true;
}

/* The kind of tokenizer, and its defaults for the settings. */
static bool read_model(Loader *loader, Str split_rule)
{
    Tokenizer *tok = loader->tok;
    const char *key = TOKENIZER_KEY("model");
    Str model;
    if (!gguf_get_string(loader->file, key, GGUF_REQUIRED, &model, loader->err))
        return false;
    if (str_equal_c(model, "gpt2")) {
        tok->model = MODEL_BPE;
        if (!read_split_rule(loader, split_rule))
            return false;
        tok->add_bos = tok->split->add_bos;
        return true;
    }
    bool is_wordpiece = str_equal_c(model, "bert");
    if (is_wordpiece || str_equal_c(model, "llama")) {
        if (split_rule.len)
            return fail(loader->err,
                        "a split rule was given, but this is a %s vocabulary, which has none",
                        is_wordpiece ? "WordPiece" : "SentencePiece");
        tok->model = is_wordpiece ? MODEL_WORDPIECE : MODEL_SENTENCEPIECE;
        tok->add_bos = true;
        tok->add_space_prefix = true;
        return true;
    }
    return fail(loader->err,
                "%s \"%.*s\" is not supported; the tokenizers are gpt2 (byte-level BPE), llama "
                "(SentencePiece) and bert (WordPiece)",
                key, STR_ARG(quoted(model)));
}

static bool read_switch(Loader *loader, const char *key, bool *value)
{
    return gguf_get_bool(loader->file, key, GGUF_OPTIONAL, value, loader->err);
}

/* For normalisation, which llama.cpp skips too: the file is usable, but the user should know. */
static bool warn_if_on(Loader *loader, const char *key)
{
    bool on = false;
    if (!read_switch(loader, key, &on))
        return false;
    if (on)
        load_warn(loader, "%s is true, but is not applied", key);
    return true;
}

/* A space goes before every fragment, or before none. */
static bool check_prefix_scheme(Loader *loader)
{
    const char *key = TOKENIZER_KEY("metaspace.prepend_scheme");
    Str applied = loader->tok->add_space_prefix ? STR("always") : STR("never");
    Str scheme = applied;
    if (!gguf_get_string(loader->file, key, GGUF_OPTIONAL, &scheme, loader->err))
        return false;
    if (!str_equal(scheme, applied))
        load_warn(loader, "%s is read as \"%.*s\"", key, STR_ARG(applied));
    return true;
}

static bool read_switches(Loader *loader)
{
    Tokenizer *tok = loader->tok;
    if (tok->model == MODEL_WORDPIECE)
        return load_wordpiece_settings(loader);
    const char *prefix_key = TOKENIZER_KEY("add_space_prefix");
    if (!read_switch(loader, TOKENIZER_KEY("add_bos_token"), &tok->add_bos) ||
        !read_switch(loader, TOKENIZER_KEY("add_eos_token"), &tok->add_eos))
        return false;
    if (tok->add_bos && tok->bos == TOKEN_NONE)
        return fail(loader->err, "the tokenizer adds BOS, but has no valid %s",
                    TOKENIZER_KEY("bos_token_id"));
    if (tok->add_eos && tok->eos == TOKEN_NONE)
        return fail(loader->err, "the tokenizer adds EOS, but has no valid %s",
                    TOKENIZER_KEY("eos_token_id"));
    bool prefix_read = tok->model == MODEL_SENTENCEPIECE
                           ? read_switch(loader, prefix_key, &tok->add_space_prefix)
                           : warn_if_on(loader, prefix_key);
    return prefix_read && check_prefix_scheme(loader) &&
           warn_if_on(loader, TOKENIZER_KEY("remove_extra_whitespaces")) &&
           warn_if_on(loader, TOKENIZER_KEY("normalizer.nfc"));
}

bool tokenizer_load(const Gguf *file, Str split_rule, Arena *mem, const Tokenizer **out, Error *err)
{
    Loader loader = { .file = file, .mem = mem, .err = err };
    Tokenizer *tok = loader.tok = load_array(&loader, 1, sizeof *tok);
    GgufArray list;
    size_t total;
    if (!tok || !read_model(&loader, split_rule) || !read_spellings(file, &list, &total, err))
        return false;
    tok->count = (int32_t)list.count;
    tok->spellings = list.strings;
    tok->tokens = load_array(&loader, list.count, sizeof *tok->tokens);
    tok->pool = load_array(&loader, total, 1);
    if (!tok->tokens || !tok->pool || !load_roles(&loader) || !read_switches(&loader) ||
        !load_specials(&loader) || !load_bytes(&loader) ||
        (tok->model != MODEL_WORDPIECE && !load_priorities(&loader)))
        return false;
    *out = tok;
    return true;
}
