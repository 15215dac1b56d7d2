/* Decides what each token is for: text, control or padding, and whether it ends generation. */
#include "rt/str.h"
#include "tok/load.h"
#include "tok/spelling.h"

/* The values in tokenizer.ggml.token_type. */
enum { TYPE_NORMAL = 1, TYPE_UNKNOWN, TYPE_CONTROL, TYPE_USER_DEFINED, TYPE_UNUSED, TYPE_BYTE };

static const TokenKind kind_of_type[] = {
    [TYPE_NORMAL] = TOKEN_TEXT,     [TYPE_UNKNOWN] = TOKEN_CONTROL,
    [TYPE_CONTROL] = TOKEN_CONTROL, [TYPE_USER_DEFINED] = TOKEN_USER_DEFINED,
    [TYPE_UNUSED] = TOKEN_PADDING,  [TYPE_BYTE] = TOKEN_BYTE,
};

/* These end generation whatever their type, since many files mark them wrongly. */
static const Str end_spellings[] = {
    STR_INIT("<|endoftext|>"), STR_INIT("<|end_of_text|>"),    STR_INIT("<|im_end|>"),
    STR_INIT("<|eot_id|>"),    STR_INIT("<|eom_id|>"),         STR_INIT("<|eot|>"),
    STR_INIT("<|end|>"),       STR_INIT("<|return|>"),         STR_INIT("<|call|>"),
    STR_INIT("<end_of_turn>"), STR_INIT("<end_of_utterance>"), STR_INIT("<｜end▁of▁sentence｜>"),
};

/* These do unless they are text: Qwen2 has </s> as an ordinary piece of HTML. */
static const Str ambiguous_end_spellings[] = {
    STR_INIT("</s>"),  STR_INIT("<eos>"),       STR_INIT("<EOT>"),         STR_INIT("[EOS]"),
    STR_INIT("[EOT]"), STR_INIT("<|fim_pad|>"), STR_INIT("<|repo_name|>"), STR_INIT("<|file_sep|>"),
};

static const Str phi3_space_keepers[] = { STR_INIT("<unk>"), STR_INIT("<s>"),
                                          STR_INIT("<|endoftext|>") };

static bool is_bracketed(Str spelling)
{
    if (spelling.len < 3)
        return false;
    uint8_t first = spelling.ptr[0];
    uint8_t last = spelling.ptr[spelling.len - 1];
    return (first == '<' && last == '>') || (first == '[' && last == ']');
}

/* Converters fill the vocabulary up to the model's rows with [PAD<id>], under various types. */
static bool is_filler(Str spelling, int32_t id)
{
    uint64_t number;
    return is_bracketed(spelling) && str_take_prefix(&spelling, STR("[PAD")) &&
           str_parse_u64(str_slice(spelling, 0, spelling.len - 1), &number) &&
           number == (uint64_t)id;
}

static bool read_kinds(Loader *loader)
{
    Tokenizer *tok = loader->tok;
    const char *key = TOKENIZER_KEY("token_type");
    bool typed = gguf_has(loader->file, key);
    GgufArray types;
    if (typed && (!gguf_get_ints(loader->file, key, GGUF_REQUIRED, &types, loader->err) ||
                  !load_check_length(loader, key, &types)))
        return false;
    size_t empty = 0;
    for (int32_t id = 0; id < tok->count; id++) {
        Str spelling = tok->spellings[id];
        int64_t type = typed ? gguf_int_at(&types, (size_t)id) : TYPE_NORMAL;
        if (type < TYPE_NORMAL || type > TYPE_BYTE)
            return fail(loader->err, "%s: token %d has the unknown type %lld", key, id,
                        (long long)type);
        TokenKind kind = kind_of_type[type];
        if (kind == TOKEN_BYTE && spelling_byte_value(spelling) < 0)
            return fail(loader->err, "%s: byte token %d is spelled \"%.*s\", not like <0x41>",
                        TOKENIZER_KEY("tokens"), id, STR_ARG(spelling));
        if (kind == TOKEN_TEXT && tok->model == MODEL_SENTENCEPIECE &&
            spelling_byte_value(spelling) >= 0)
            kind = TOKEN_BYTE;
        empty += spelling.len == 0 && kind != TOKEN_PADDING;
        if (spelling.len == 0 || is_filler(spelling, id))
            kind = TOKEN_PADDING;
        tok->tokens[id].kind = (uint8_t)kind;
    }
    if (empty)
        load_warn(loader, "empty tokens are treated as padding (%zu)", empty);
    return true;
}

/* Reads the id of a token with a role, which makes it a control token unless it is plain text,
 * as when a model's EOS is the newline. */
static bool read_role(Loader *loader, const char *key, int32_t fallback, int32_t *id)
{
    Tokenizer *tok = loader->tok;
    int64_t value = fallback;
    if (!gguf_get_int(loader->file, key, GGUF_OPTIONAL, INT64_MIN, INT64_MAX, &value, loader->err))
        return false;
    if (value < 0 || value >= tok->count) {
        if (gguf_has(loader->file, key))
            load_warn(loader, "%s %lld is outside the vocabulary of %d tokens and is not used", key,
                      (long long)value, tok->count);
        *id = TOKEN_NONE;
        return true;
    }
    *id = (int32_t)value;
    Token *token = &tok->tokens[*id];
    if (token->kind == TOKEN_USER_DEFINED || token->kind == TOKEN_PADDING ||
        (token->kind == TOKEN_TEXT && is_bracketed(tok->spellings[*id])))
        token->kind = TOKEN_CONTROL;
    return true;
}

static void mark_ends_by_spelling(Tokenizer *tok)
{
    bool has_return = false;
    bool has_call = false;
    for (int32_t id = 0; id < tok->count; id++) {
        Str spelling = tok->spellings[id];
        Token *token = &tok->tokens[id];
        if (!is_bracketed(spelling) || token->kind == TOKEN_PADDING)
            continue;
        if (str_is_among(spelling, end_spellings, COUNT_OF(end_spellings)) ||
            (token->kind != TOKEN_TEXT &&
             str_is_among(spelling, ambiguous_end_spellings, COUNT_OF(ambiguous_end_spellings)))) {
            token->kind = TOKEN_CONTROL;
            token->ends_generation = true;
        }
        has_return |= str_equal_c(spelling, "<|return|>");
        has_call |= str_equal_c(spelling, "<|call|>");
    }
    /* In gpt-oss, <|end|> closes one message of several in a turn. */
    for (int32_t id = 0; has_return && has_call && id < tok->count; id++)
        if (str_equal_c(tok->spellings[id], "<|end|>"))
            tok->tokens[id].ends_generation = false;
}

static bool read_roles(Loader *loader)
{
    Tokenizer *tok = loader->tok;
    bool has_defaults = tok->model == MODEL_SENTENCEPIECE;
    int32_t eot;
    int32_t eom;
    if (!read_role(loader, TOKENIZER_KEY("unknown_token_id"), has_defaults ? 0 : TOKEN_NONE,
                   &tok->unknown) ||
        !read_role(loader, TOKENIZER_KEY("bos_token_id"), has_defaults ? 1 : TOKEN_NONE,
                   &tok->bos) ||
        !read_role(loader, TOKENIZER_KEY("eos_token_id"), has_defaults ? 2 : TOKEN_NONE,
                   &tok->eos) ||
        !read_role(loader, TOKENIZER_KEY("eot_token_id"), TOKEN_NONE, &eot) ||
        !read_role(loader, TOKENIZER_KEY("eom_token_id"), TOKEN_NONE, &eom))
        return false;
    mark_ends_by_spelling(tok);
    const int32_t ends[] = { tok->eos, eot, eom };
    for (size_t i = 0; i < COUNT_OF(ends); i++)
        if (ends[i] != TOKEN_NONE)
            tok->tokens[ends[i]].ends_generation = true;
    /* An odd character in a message must not be able to open or close a turn. */
    if (tok->unknown == tok->bos || tokenizer_is_end_of_generation(tok, tok->unknown))
        tok->unknown = TOKEN_NONE;
    return true;
}

static bool read_suppressed(Loader *loader)
{
    const char *key = TOKENIZER_KEY("suppress_tokens");
    GgufArray ids = { 0 };
    if (!gguf_get_ints(loader->file, key, GGUF_OPTIONAL, &ids, loader->err))
        return false;
    size_t outside = 0;
    for (size_t i = 0; i < ids.count; i++) {
        int64_t id = gguf_int_at(&ids, i);
        if (id >= 0 && id < loader->tok->count)
            loader->tok->tokens[id].suppressed = true;
        else
            outside++;
    }
    if (outside)
        load_warn(loader, "%s has ids outside the vocabulary (%zu)", key, outside);
    return true;
}

static bool contains_nocase(Str text, Str part)
{
    for (size_t at = 0; at + part.len <= text.len; at++)
        if (str_equal_nocase(str_slice(text, at, at + part.len), part))
            return true;
    return false;
}

/* GGUF has no field for Hugging Face's `rstrip`, so Phi-3 is known by its name. */
static bool mark_space_swallowers(Loader *loader)
{
    Tokenizer *tok = loader->tok;
    if (tok->model != MODEL_SENTENCEPIECE)
        return true;
    Str name = STR("");
    Str family = STR("");
    if (!gguf_get_string(loader->file, "general.name", GGUF_OPTIONAL, &name, loader->err) ||
        !gguf_get_string(loader->file, "general.architecture", GGUF_OPTIONAL, &family, loader->err))
        return false;
    if (str_equal_c(family, "phi3") || contains_nocase(name, STR("phi3")) ||
        contains_nocase(name, STR("phi-3")))
        for (int32_t id = 0; id < tok->count; id++)
            tok->tokens[id].swallows_space =
                !str_is_among(tok->spellings[id], phi3_space_keepers, COUNT_OF(phi3_space_keepers));
    return true;
}

bool load_roles(Loader *loader)
{
    return read_kinds(loader) && read_roles(loader) && read_suppressed(loader) &&
           mark_space_swallowers(loader);
}
