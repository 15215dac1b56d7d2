/* SentencePiece's BPE: merge the text up from its characters, best score first. */
#include "rt/str.h"
#include "rt/utf8.h"
#include "tok/merge.h"
#include "tok/spelling.h"

/* A byte that is no part of a valid character stands alone. */
static uint16_t char_len(Str text, size_t at)
{
    if (text.ptr[at] < 0x80)
        return 1;
    Utf8Char c = utf8_decode(str_skip(text, at));
    return c.status == UTF8_OK ? (uint16_t)c.len : 1;
}

/* No merge can cross between two bytes that are never adjacent in a token. Merging the text in
 * such pieces, which are mostly words, gives the same result with a far smaller heap. */
static size_t independent_prefix(const Tokenizer *tok, Str text)
{
    size_t end = char_len(text, 0);
    while (end < text.len &&
           (tok->adjacent[text.ptr[end - 1]][text.ptr[end] / 8] >> text.ptr[end] % 8 & 1))
        end += char_len(text, end);
    return end;
}

/* Emits a character that has no token as its bytes, or failing that as the unknown token, of
 * which one stands for a whole run. Returns false in the second case. */
static bool emit_fallback(Encoder *enc, Str character, bool after_unknown)
{
    const Tokenizer *tok = enc->tok;
    for (size_t i = 0; i < character.len; i++) {
        if (tok->byte_tokens[character.ptr[i]] != TOKEN_NONE)
            continue;
        enc->report.lost_bytes += character.len;
        if (tok->unknown != TOKEN_NONE && !after_unknown)
            encoder_emit(enc, tok->unknown);
        return false;
    }
    for (size_t i = 0; i < character.len; i++)
        encoder_emit(enc, tok->byte_tokens[character.ptr[i]]);
    return true;
}

bool encode_sentencepiece(Encoder *enc, Str fragment)
{
    const Tokenizer *tok = enc->tok;
    size_t len = 0;
    if (tok->add_space_prefix)
        enc->rewritten[len++] = ' ';
    len += spelling_decode_sentencepiece(fragment, enc->rewritten + len);
    enc->report.steps += len;

    bool after_unknown = false;
    for (Str text = str_make(enc->rewritten, len); text.len > 0;) {
        Str piece = str_slice(text, 0, independent_prefix(tok, text));
        text = str_skip(text, piece.len);
        if (!merge_reserve(enc, piece.len))
            return false;
        for (size_t at = 0; at < piece.len; at += enc->symbols[at].len)
            enc->symbols[at].len = char_len(piece, at);
        merge_symbols(enc, piece);
        for (size_t at = 0; at < piece.len; at += enc->symbols[at].len) {
            Str symbol = { piece.ptr + at, enc->symbols[at].len };
            int32_t id = index_find(tok, symbol);
            if (id != TOKEN_NONE)
                encoder_emit(enc, id);
            after_unknown = id == TOKEN_NONE && !emit_fallback(enc, symbol, after_unknown);
        }
    }
    return true;
}
