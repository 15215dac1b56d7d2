#include "gguf/hf/vocabulary.h"

#include "rt/sort.h"
#include "rt/str.h"

/* The scores that llama.cpp's converter gives. */
#define ADDED_SCORE_F32   UINT32_C(0xc47a0000) /* -1000 */
#define PADDING_SCORE_F32 UINT32_C(0xc61c4000) /* -10000 */

bool vocabulary_create(size_t size, Arena *mem, Vocabulary *out, Error *err)
{
    *out = (Vocabulary){ .mem = mem, .size = size };
    out->texts = ARENA_ARRAY(mem, Str, size);
    out->types = ARENA_ARRAY(mem, int32_t, size);
    out->scores_f32 = ARENA_ARRAY(mem, uint32_t, size);
    return (out->texts && out->types && out->scores_f32) ||
           fail(err, "out of memory for %zu tokens", size);
}

bool vocabulary_set(Vocabulary *vocabulary, int64_t id, Str text, PieceType type, Error *err)
{
    if (id < 0 || (uint64_t)id >= vocabulary->size)
        return fail(err, "token %lld is outside the vocab_size of %zu in config.json: %.*s",
                    (long long)id, vocabulary->size, STR_ARG(text));
    if (!text.len)
        return fail(err, "token %lld is empty", (long long)id);
    vocabulary->texts[id] = text;
    vocabulary->types[id] = (int32_t)type;
    return true;
}

/* Some tokenizers forget to mark their markers, which must never come from a user's text. */
static bool looks_special(Str text)
{
    static const Str brackets[][2] = {
        { STR_INIT("<|"), STR_INIT("|>") },     { STR_INIT("<\uff5c"), STR_INIT("\uff5c>") },
        { STR_INIT("<unused"), STR_INIT(">") }, { STR_INIT("<pad>"), STR_INIT("") },
        { STR_INIT("<mask>"), STR_INIT("") },
    };
    for (size_t i = 0; i < COUNT_OF(brackets); i++)
        if (str_starts_with(text, brackets[i][0]) && str_ends_with(text, brackets[i][1]))
            return true;
    return false;
}

/* A user-defined token is matched against the raw text, so U+2581 in it must be a space. */
static bool restore_spaces(Str *text, Arena *mem, Error *err)
{
    Buffer plain = buffer_make(mem, SIZE_MAX);
    for (Str rest = *text; rest.len;) {
        uint8_t byte = ' ';
        if (str_take_prefix(&rest, STR("\u2581")) || str_take_u8(&rest, &byte))
            buffer_append_byte(&plain, byte);
    }
    *text = buffer_str(&plain);
    return !plain.overflow || fail(err, "out of memory for the added tokens");
}

static bool add_token(Vocabulary *vocabulary, int64_t id, Str text, const Json *token, Error *err)
{
    /* Gemma's smaller models have no row for the image token. */
    if (vocabulary->is_gemma && (uint64_t)id >= vocabulary->size &&
        str_equal_c(text, "<image_soft_token>"))
        return true;
    /* GGUF's readers know by the architecture that Phi-3's tokens swallow white space. */
    bool special = false, may_strip = vocabulary->is_phi3 && vocabulary->is_sentencepiece;
    if (!hf_bool(token, "special", &special, err) || !hf_expect(token, "lstrip", false, err) ||
        (!may_strip && !hf_expect(token, "rstrip", false, err)) ||
        !hf_expect(token, "single_word", false, err))
        return fail(err, "added token %.*s: %s", STR_ARG(text), err->text);
    special |= looks_special(text);
    if ((!special && vocabulary->is_sentencepiece &&
         !restore_spaces(&text, vocabulary->mem, err)) ||
        !vocabulary_set(vocabulary, id, text, special ? PIECE_CONTROL : PIECE_USER_DEFINED, err))
        return false;
    vocabulary->scores_f32[id] = ADDED_SCORE_F32;
    return true;
}

/* added_tokens.json maps texts to ids. */
static bool add_from_map(Vocabulary *vocabulary, const Json *map, Error *err)
{
    for (size_t i = 0; map && i < map->count; i++) {
        int64_t id;
        if (!json_to_i64(&map->members[i].value, &id))
            return fail(err, "%.*s has no id", STR_ARG(map->members[i].key));
        if (!add_token(vocabulary, id, map->members[i].key, NULL, err))
            return false;
    }
    return true;
}

/* tokenizer.json lists objects with an id and a content, SentencePiece's own markers among them. */
static bool add_from_list(Vocabulary *vocabulary, const Json *list, Error *err)
{
    for (size_t i = 0; i < json_count(list); i++) {
        const Json *token = json_at(list, i);
        int64_t id;
        Str text;
        if (!json_to_i64(json_get(token, "id"), &id) ||
            !json_to_str(json_get(token, "content"), &text))
            return fail(err, "added token %zu lacks an id or a content", i);
        bool known =
            (uint64_t)id < vocabulary->size && str_equal(vocabulary->texts[id], text) &&
            (vocabulary->types[id] == PIECE_CONTROL || vocabulary->types[id] == PIECE_UNKNOWN);
        if (!(known && vocabulary->is_sentencepiece) &&
            !add_token(vocabulary, id, text, token, err))
            return false;
    }
    return true;
}

/* tokenizer_config.json maps ids, as strings, to such objects. */
static bool add_from_decoder(Vocabulary *vocabulary, const Json *decoder, Error *err)
{
    for (size_t i = 0; json_is(decoder, JSON_OBJECT) && i < decoder->count; i++) {
        const JsonMember *member = &decoder->members[i];
        int64_t id;
        Str text;
        if (!str_parse_i64(member->key, &id) ||
            !json_to_str(json_get(&member->value, "content"), &text))
            return fail(err, "added token %.*s lacks an id or a content", STR_ARG(member->key));
        if (!add_token(vocabulary, id, text, &member->value, err))
            return false;
    }
    return true;
}

static bool check_distinct(const Vocabulary *vocabulary, Error *err)
{
    Str *texts = ARENA_ARRAY(vocabulary->mem, Str, vocabulary->size);
    if (!texts)
        return fail(err, "out of memory for %zu tokens", vocabulary->size);
    memcpy(texts, vocabulary->texts, vocabulary->size * sizeof *texts);
    sort_strs(texts, vocabulary->size);
    for (size_t i = 1; i < vocabulary->size; i++)
        if (str_equal(texts[i - 1], texts[i]))
            return fail(err, "the tokenizer gives two ids to %.*s", STR_ARG(texts[i]));
    return true;
}

bool vocabulary_complete(const TokenizerFiles *files, Vocabulary *vocabulary, Error *err)
{
    if (!add_from_map(vocabulary, files->added_tokens, err))
        return fail(err, "added_tokens.json: %s", err->text);
    if (!add_from_list(vocabulary, json_get(files->tokenizer, "added_tokens"), err))
        return fail(err, "tokenizer.json: %s", err->text);
    if (!add_from_decoder(vocabulary, json_get(files->tokenizer_config, "added_tokens_decoder"),
                          err))
        return fail(err, "tokenizer_config.json: %s", err->text);
    Buffer names = buffer_make(vocabulary->mem, SIZE_MAX);
    for (size_t id = 0; id < vocabulary->size; id++) {
        if (vocabulary->types[id] != PIECE_UNSET)
            continue;
        size_t start = names.len;
        buffer_printf(&names, "[PAD%zu]", id);
        if (names.overflow)
            return fail(err, "out of memory for %zu tokens", vocabulary->size);
        vocabulary->texts[id] = str_skip(buffer_str(&names), start);
        vocabulary->types[id] = PIECE_UNUSED;
        vocabulary->scores_f32[id] = PADDING_SCORE_F32;
    }
    return check_distinct(vocabulary, err);
}

/* A SentencePiece model's tokenizer.json lacks the scores, so it needs the original. */
static bool read_base(const Folder *folder, const TokenizerFiles *files, Vocabulary *vocabulary,
                      Error *err)
{
    const Json *fallback = json_get(json_get(files->tokenizer, "model"), "byte_fallback");
    if (vocabulary_is_wordpiece(files->tokenizer))
        return (vocabulary_read_wordpiece(files->tokenizer, vocabulary, err) ||
                fail(err, "tokenizer.json: %s", err->text)) &&
               (vocabulary_configure_wordpiece(files, vocabulary, err) ||
                fail(err, "tokenizer_config.json: %s", err->text));
    if (files->tokenizer && !(json_is(fallback, JSON_BOOL) && fallback->boolean))
        return vocabulary_read_bpe(files->tokenizer, vocabulary, err) ||
               fail(err, "tokenizer.json: %s", err->text);
    if (!folder_has(folder, "tokenizer.model"))
        return fail(err, "%s has %s", folder->path,
                    files->tokenizer
                        ? "a SentencePiece tokenizer.json, which needs tokenizer.model beside it"
                        : "neither tokenizer.json nor tokenizer.model");
    Str model;
    if (!folder_read(folder, "tokenizer.model", GGUF_REQUIRED, &model, err))
        return false;
    if (!vocabulary_read_sentencepiece(model, vocabulary, err))
        return fail(err, "tokenizer.model: %s", err->text);
    vocabulary->space_prefix &= !vocabulary->is_gemma;
    return hf_bool(files->tokenizer_config, "add_prefix_space", &vocabulary->space_prefix, err) ||
           fail(err, "tokenizer_config.json: %s", err->text);
}

static void put_tokens(GgufWriter *writer, const Vocabulary *vocabulary)
{
    gguf_put_string(writer, "tokenizer.ggml.model",
                    vocabulary->is_sentencepiece ? STR("llama") : STR("gpt2"));
    gguf_put_string(writer, "tokenizer.ggml.pre", str_from_c(vocabulary->split_rule));
    gguf_put_bool(writer, "tokenizer.ggml.add_space_prefix", vocabulary->space_prefix);
    if (vocabulary->composes_nfc)
        gguf_put_bool(writer, "tokenizer.ggml.normalizer.nfc", true);
    gguf_put_strings(writer, "tokenizer.ggml.tokens", vocabulary->texts, vocabulary->size);
    gguf_put_numbers(writer, "tokenizer.ggml.token_type", GGUF_VALUE_I32, vocabulary->types,
                     vocabulary->size);
    if (vocabulary->is_sentencepiece)
        gguf_put_numbers(writer, "tokenizer.ggml.scores", GGUF_VALUE_F32, vocabulary->scores_f32,
                         vocabulary->size);
    else
        gguf_put_strings(writer, "tokenizer.ggml.merges", vocabulary->merges,
                         vocabulary->merge_count);
}

bool hf_put_tokenizer(GgufWriter *writer, const Folder *folder, const Json *config, size_t size,
                      bool lowers_case, Error *err)
{
    TokenizerFiles files = { .config = config };
    const struct {
        const char *name;
        const Json **json;
    } wanted[] = {
        { "generation_config.json", &files.generation_config },
        { "tokenizer.json", &files.tokenizer },
        { "tokenizer_config.json", &files.tokenizer_config },
        { "special_tokens_map.json", &files.special_tokens_map },
        { "added_tokens.json", &files.added_tokens },
    };
    for (size_t i = 0; i < COUNT_OF(wanted); i++)
        if (!folder_read_json(folder, wanted[i].name, GGUF_OPTIONAL, wanted[i].json, err))
            return false;
    Vocabulary vocabulary;
    if (!vocabulary_create(size, folder->mem, &vocabulary, err))
        return false;
    Str family = json_text(json_get(config, "model_type"));
    vocabulary.is_gemma = str_starts_with(family, STR("gemma3"));
    vocabulary.is_phi3 = str_equal_c(family, "phi3");
    if (!read_base(folder, &files, &vocabulary, err) ||
        !vocabulary_complete(&files, &vocabulary, err) ||
        !vocabulary_put_special(writer, &files, &vocabulary, err))
        return false;
    if (lowers_case && !vocabulary.is_wordpiece)
        return fail(err, "sentence_bert_config.json: do_lower_case needs a WordPiece tokenizer");
    vocabulary.lowercase |= lowers_case;
    (vocabulary.is_wordpiece ? vocabulary_put_wordpiece : put_tokens)(writer, &vocabulary);
    return hf_put_chat_templates(writer, folder, files.tokenizer_config, err);
}
