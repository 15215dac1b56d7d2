/* Questions about single tokens, and decoding. */
#include "tok/vocab.h"

#include "rt/str.h"

Str tokenizer_warning(const Tokenizer *tok)
{
    return str_from_c(tok->warning);
}

int32_t tokenizer_vocab_size(const Tokenizer *tok)
{
    return tok->count;
}

int32_t tokenizer_bos(const Tokenizer *tok)
{
    return tok->bos;
}

int32_t tokenizer_eos(const Tokenizer *tok)
{
    return tok->eos;
}

bool tokenizer_adds_bos(const Tokenizer *tok)
{
    return tok->add_bos;
}

bool tokenizer_adds_eos(const Tokenizer *tok)
{
    return tok->add_eos;
}

static bool exists(const Tokenizer *tok, int32_t id)
{
    return id >= 0 && id < tok->count;
}

bool tokenizer_is_control(const Tokenizer *tok, int32_t id)
{
    return exists(tok, id) && tok->tokens[id].kind == TOKEN_CONTROL;
}

bool tokenizer_is_end_of_generation(const Tokenizer *tok, int32_t id)
{
    return exists(tok, id) && tok->tokens[id].ends_generation;
}

bool tokenizer_is_sampleable(const Tokenizer *tok, int32_t id)
{
    return exists(tok, id) && tok->tokens[id].kind != TOKEN_PADDING && !tok->tokens[id].suppressed;
}

Str tokenizer_bytes(const Tokenizer *tok, int32_t id)
{
    return exists(tok, id) ? token_bytes(tok, id) : STR("");
}

Str tokenizer_spelling(const Tokenizer *tok, int32_t id)
{
    return exists(tok, id) ? tok->spellings[id] : STR("");
}

/* What ids[at] adds to a decoded text. */
static Str decoded_bytes(const Tokenizer *tok, const int32_t *ids, size_t at, bool show_control)
{
    TokenKind kind = tok->tokens[ids[at]].kind;
    if (kind == TOKEN_CONTROL && show_control)
        return tok->spellings[ids[at]];
    Str bytes = token_bytes(tok, ids[at]);
    TokenKind before = at == 0 ? TOKEN_CONTROL : tok->tokens[ids[at - 1]].kind;
    bool starts_fragment = before == TOKEN_CONTROL || before == TOKEN_USER_DEFINED;
    if (tok->add_space_prefix && starts_fragment && kind != TOKEN_USER_DEFINED &&
        str_starts_with(bytes, STR(" ")))
        return str_skip(bytes, 1);
    return bytes;
}

bool tokenizer_decode(const Tokenizer *tok, const int32_t *ids, size_t count, bool show_control,
                      Arena *mem, Str *out, Error *err)
{
    size_t len = 0;
    for (size_t i = 0; i < count; i++) {
        if (!exists(tok, ids[i]))
            return fail(err, "token id %d is outside the vocabulary of %d tokens", ids[i],
                        tok->count);
        len += decoded_bytes(tok, ids, i, show_control).len;
    }
    uint8_t *text = ARENA_ARRAY(mem, uint8_t, len);
    if (!text)
        return fail(err, "no room for the %zu bytes that %zu tokens decode to", len, count);
    *out = str_make(text, len);
    for (size_t i = 0; i < count; i++) {
        Str bytes = decoded_bytes(tok, ids, i, show_control);
        copy_bytes(text, bytes.ptr, bytes.len);
        text += bytes.len;
    }
    return true;
}
