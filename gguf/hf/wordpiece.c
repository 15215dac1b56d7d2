/* WordPiece from tokenizer.json. GGUF marks the pieces that start a word, where BERT marks the
 * others with "##". */
#include "gguf/hf/vocabulary.h"
#include "rt/str.h"

enum { MAX_WORD_CHARS = 100 };

static bool expect_type(const Json *tokenizer, const char *stage, const char *type, Error *err)
{
    return json_equals(json_get(json_get(tokenizer, stage), "type"), type) ||
           fail(err, "WordPiece is supported only with the %s %s", stage, type);
}

static bool read_rules(const Json *tokenizer, Vocabulary *vocabulary, Error *err)
{
    const Json *model = json_get(tokenizer, "model"), *steps = json_get(tokenizer, "normalizer");
    int64_t longest;
    vocabulary->lowercase = true;
    if (!expect_type(tokenizer, "normalizer", "BertNormalizer", err) ||
        !expect_type(tokenizer, "pre_tokenizer", "BertPreTokenizer", err) ||
        !hf_bool(steps, "lowercase", &vocabulary->lowercase, err))
        return false;
    vocabulary->strip_accents = vocabulary->lowercase;
    return hf_bool(steps, "strip_accents", &vocabulary->strip_accents, err) &&
           hf_expect(steps, "clean_text", true, err) &&
           hf_expect(steps, "handle_chinese_chars", true, err) &&
           hf_int(model, "max_input_chars_per_word", GGUF_OPTIONAL, MAX_WORD_CHARS, MAX_WORD_CHARS,
                  &longest, err) &&
           (json_equals(json_get(model, "continuing_subword_prefix"), "##") ||
            fail(err, "continuing_subword_prefix must be ##"));
}

/* Transformers looks for these after normalizing, and GGUF's readers before. */
static bool check_added(const Json *added, Error *err)
{
    for (size_t i = 0; i < json_count(added); i++)
        if (!hf_expect(json_at(added, i), "special", true, err))
            return fail(err, "the added word %.*s is not supported with WordPiece",
                        STR_ARG(json_text(json_get(json_at(added, i), "content"))));
    return true;
}

bool vocabulary_is_wordpiece(const Json *tokenizer)
{
    const Json *model = json_get(tokenizer, "model"), *type = json_get(model, "type");
    return type ? json_equals(type, "WordPiece")
                : json_get(model, "max_input_chars_per_word") != NULL;
}

bool vocabulary_read_wordpiece(const Json *tokenizer, Vocabulary *vocabulary, Error *err)
{
    const Json *pieces = json_get(json_get(tokenizer, "model"), "vocab");
    vocabulary->is_wordpiece = true;
    if (!read_rules(tokenizer, vocabulary, err) ||
        !check_added(json_get(tokenizer, "added_tokens"), err))
        return false;
    if (!json_is(pieces, JSON_OBJECT))
        return fail(err, "model.vocab must be an object");
    Buffer marked = buffer_make(vocabulary->mem, SIZE_MAX);
    for (const JsonMember *piece = pieces->members; piece < pieces->members + pieces->count;
         piece++) {
        int64_t id;
        Str text = piece->key;
        size_t start = marked.len;
        if (!json_to_i64(&piece->value, &id))
            return fail(err, "%.*s has no id", STR_ARG(text));
        if (text.len <= STR("##").len || !str_take_prefix(&text, STR("##")))
            buffer_append(&marked, STR("\u2581"));
        buffer_append(&marked, text);
        if (marked.overflow)
            return fail(err, "out of memory for %zu tokens", vocabulary->size);
        if (!vocabulary_set(vocabulary, id, str_skip(buffer_str(&marked), start), PIECE_NORMAL,
                            err))
            return false;
    }
    return true;
}

/* Transformers builds BERT's normalizer anew from these, whatever tokenizer.json says. */
bool vocabulary_configure_wordpiece(const TokenizerFiles *files, Vocabulary *vocabulary, Error *err)
{
    static const char *const plain[] = { "PreTrainedTokenizerFast", "TokenizersBackend", NULL };
    const Json *config = files->tokenizer_config;
    const Json *strips = json_get(config, "strip_accents");
    if (hf_is_one_of(json_get(config, "tokenizer_class"), plain))
        return true;
    if (!hf_bool(config, "do_lower_case", &vocabulary->lowercase, err))
        return false;
    if (!json_present(strips ? strips
                             : json_get(json_get(files->tokenizer, "normalizer"), "strip_accents")))
        vocabulary->strip_accents = vocabulary->lowercase;
    return hf_bool(config, "strip_accents", &vocabulary->strip_accents, err) &&
           hf_expect(config, "tokenize_chinese_chars", true, err);
}

void vocabulary_put_wordpiece(GgufWriter *writer, const Vocabulary *vocabulary)
{
    gguf_put_string(writer, "tokenizer.ggml.model", STR("bert"));
    gguf_put_bool(writer, "tokenizer.ggml.normalizer.lowercase", vocabulary->lowercase);
    gguf_put_bool(writer, "tokenizer.ggml.normalizer.strip_accents", vocabulary->strip_accents);
    gguf_put_strings(writer, "tokenizer.ggml.tokens", vocabulary->texts, vocabulary->size);
    gguf_put_numbers(writer, "tokenizer.ggml.token_type", GGUF_VALUE_I32, vocabulary->types,
                     vocabulary->size);
}
