/* The tokens with a role. A folder names them by text in the tokenizer's files, and by id in the
 * model's; the text wins, as it does in Transformers' tokenizers. */
#include "gguf/hf/vocabulary.h"
#include "rt/format.h"
#include "rt/str.h"

enum { BOS, EOS, NO_TOKEN = -1 };

static const struct {
    const char *hf_name, *gguf_key;
    const char *sentencepiece_text; /* the last resort, as in Transformers' LlamaTokenizer */
} roles[] = {
    [BOS] = { "bos_token", "tokenizer.ggml.bos_token_id", "<s>" },
    [EOS] = { "eos_token", "tokenizer.ggml.eos_token_id", "</s>" },
    { "unk_token", "tokenizer.ggml.unknown_token_id", "<unk>" },
    { "sep_token", "tokenizer.ggml.seperator_token_id", NULL }, /* GGUF's spelling */
    { "pad_token", "tokenizer.ggml.padding_token_id", NULL },
    { "mask_token", "tokenizer.ggml.mask_token_id", NULL },
};

/* What the post-processor puts before and after a text. */
typedef struct {
    bool known;
    const Json *tokens[2]; /* by BOS and EOS */
} Framing;

static int64_t find_text(const Vocabulary *vocabulary, Str text)
{
    for (size_t id = 0; id < vocabulary->size; id++)
        if (str_equal(vocabulary->texts[id], text))
            return (int64_t)id;
    return NO_TOKEN;
}

/* A field that holds one id or a list of them. Configurations use -1 or the size for "none". */
static int64_t listed_id(const Vocabulary *vocabulary, const Json *ids, size_t index)
{
    int64_t id;
    const Json *value = json_is(ids, JSON_ARRAY) ? json_at(ids, index) : ids;
    return json_to_i64(value, &id) && (uint64_t)id < vocabulary->size ? id : NO_TOKEN;
}

static int64_t find_role(const TokenizerFiles *files, Vocabulary *vocabulary, const char *role)
{
    const Json *token = json_get(files->tokenizer_config, role);
    if (!token)
        token = json_get(files->special_tokens_map, role);
    int64_t id = find_text(
        vocabulary, json_text(json_is(token, JSON_OBJECT) ? json_get(token, "content") : token));
    if (id != NO_TOKEN) {
        if (vocabulary->types[id] == PIECE_NORMAL)
            vocabulary->types[id] = PIECE_CONTROL;
        return id;
    }
    char key[32];
    format_text(key, sizeof key, "%s_id", role);
    const Json *ids = json_get(files->config, key);
    return listed_id(vocabulary, ids ? ids : json_get(json_get(files->config, "text_config"), key),
                     0);
}

static bool read_template(const Json *pieces, Framing *framing, Error *err)
{
    size_t side = BOS;
    for (size_t i = 0; i < json_count(pieces); i++) {
        const Json *token = json_get(json_get(json_at(pieces, i), "SpecialToken"), "id");
        if (token ? framing->tokens[side] != NULL : side == EOS)
            return fail(err, "a template with several tokens on one side is not supported");
        if (token)
            framing->tokens[side] = token;
        else
            side = EOS;
    }
    return true;
}

static bool read_framing(const Json *processor, Framing *framing, Error *err)
{
    const Json *type = json_get(processor, "type"), *steps = json_get(processor, "processors");
    framing->known |= json_present(processor);
    if (json_equals(type, "TemplateProcessing"))
        return read_template(json_get(processor, "single"), framing, err);
    if (json_equals(type, "BertProcessing")) {
        framing->tokens[BOS] = json_at(json_get(processor, "cls"), 0);
        framing->tokens[EOS] = json_at(json_get(processor, "sep"), 0);
        return (framing->tokens[BOS] && framing->tokens[EOS]) ||
               fail(err, "BertProcessing needs a cls and a sep");
    }
    for (size_t i = 0; i < json_count(steps); i++)
        if (!read_framing(json_at(steps, i), framing, err))
            return false;
    return !json_present(processor) || json_equals(type, "ByteLevel") ||
           json_equals(type, "Sequence") ||
           fail(err, "type %.*s is not supported", STR_ARG(json_text(type)));
}

/* Decides whether BOS or EOS is added; the token that the post-processor adds takes the role. */
static bool put_framing(GgufWriter *writer, const TokenizerFiles *files,
                        const Vocabulary *vocabulary, int64_t *ids, Error *err)
{
    static const char *const switches[] = { [BOS] = "add_bos_token", [EOS] = "add_eos_token" };
    Framing framing = { 0 };
    if (!read_framing(json_get(files->tokenizer, "post_processor"), &framing, err))
        return fail(err, "tokenizer.json: post_processor: %s", err->text);
    for (size_t role = BOS; role <= EOS; role++) {
        bool added = framing.known ? framing.tokens[role] != NULL
                                   : role == BOS && vocabulary->is_sentencepiece;
        if (!framing.known && !hf_bool(files->tokenizer_config, switches[role], &added, err))
            return fail(err, "tokenizer_config.json: %s", err->text);
        if (framing.tokens[role])
            ids[role] = find_text(vocabulary, json_text(framing.tokens[role]));
        if (added && ids[role] == NO_TOKEN)
            return fail(err, "the tokenizer adds a %s that is not in its vocabulary",
                        roles[role].hf_name);
        char key[64];
        format_text(key, sizeof key, "tokenizer.ggml.%s", switches[role]);
        gguf_put_bool(writer, key, added);
    }
    return true;
}

/* GGUF readers stop on these without being told. */
static bool has_end_spelling(Str text)
{
    static const Str spellings[] = { STR_INIT("<|eot_id|>"),    STR_INIT("<|eom_id|>"),
                                     STR_INIT("<|im_end|>"),    STR_INIT("<|end|>"),
                                     STR_INIT("<|endoftext|>"), STR_INIT("<|end_of_text|>"),
                                     STR_INIT("<end_of_turn>"), STR_INIT("<|return|>"),
                                     STR_INIT("<|call|>") };
    return str_is_among(text, spellings, COUNT_OF(spellings));
}

/* generation_config.json may list more tokens that end an answer; GGUF has keys for two. */
static bool put_other_ends(GgufWriter *writer, const TokenizerFiles *files,
                           const Vocabulary *vocabulary, int64_t eos, Error *err)
{
    static const char *const keys[] = { "tokenizer.ggml.eot_token_id",
                                        "tokenizer.ggml.eom_token_id" };
    const Json *ends = json_get(files->generation_config, "eos_token_id");
    size_t used = 0;
    for (size_t i = 0; i < MAX(json_count(ends), 1); i++) {
        int64_t id = listed_id(vocabulary, ends, i);
        if (id == NO_TOKEN || id == eos || has_end_spelling(vocabulary->texts[id]))
            continue;
        if (used == COUNT_OF(keys))
            return fail(err,
                        "generation_config.json: eos_token_id lists more tokens than GGUF can");
        gguf_put_u32(writer, keys[used++], (uint32_t)id);
    }
    return true;
}

bool vocabulary_put_special(GgufWriter *writer, const TokenizerFiles *files, Vocabulary *vocabulary,
                            Error *err)
{
    int64_t ids[COUNT_OF(roles)];
    for (size_t role = 0; role < COUNT_OF(roles); role++) {
        ids[role] = find_role(files, vocabulary, roles[role].hf_name);
        if (ids[role] == NO_TOKEN && vocabulary->is_sentencepiece)
            ids[role] = find_text(vocabulary, str_from_c(roles[role].sentencepiece_text));
    }
    if (!put_framing(writer, files, vocabulary, ids, err))
        return false;
    for (size_t role = 0; role < COUNT_OF(roles); role++)
        if (ids[role] != NO_TOKEN)
            gguf_put_u32(writer, roles[role].gguf_key, (uint32_t)ids[role]);
    return put_other_ends(writer, files, vocabulary, ids[EOS], err);
}
