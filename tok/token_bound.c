/* If each byte counts for 1 / the length of the longest token that holds it, the bytes of any one
 * token add up to 1 at most. Bytes that the encoder may drop count for nothing. */
#include "tok/token_bound.h"

#include "rt/str.h"
#include "tok/vocab.h"

static void note_lengths(size_t longest[256], Str bytes, size_t len)
{
    for (size_t i = 0; i < bytes.len; i++)
        longest[bytes.ptr[i]] = MAX(longest[bytes.ptr[i]], len);
}

size_t tokenizer_least_tokens(const Tokenizer *tok, Str text)
{
    if (tok->model == MODEL_WORDPIECE) /* a word of any length may be one token */
        return 0;
    size_t longest[256] = { 0 }, counts[256] = { 0 };
    bool swallows_space = false;
    for (int32_t id = 0; id < tok->count; id++) {
        /* The text may spell a control token, or SentencePiece's mark for a space. */
        bool by_spelling = tok->model == MODEL_SENTENCEPIECE || tok->tokens[id].kind != TOKEN_TEXT;
        Str bytes = token_bytes(tok, id), spelling = by_spelling ? tok->spellings[id] : bytes;
        note_lengths(longest, bytes, MAX(bytes.len, spelling.len));
        note_lengths(longest, spelling, MAX(bytes.len, spelling.len));
        swallows_space |= tok->tokens[id].swallows_space;
    }
    for (size_t i = 0; i < text.len; i++)
        counts[text.ptr[i]]++;
    size_t least = 0;
    for (size_t byte = 0; byte < 256; byte++)
        if (tok->byte_tokens[byte] != TOKEN_NONE && longest[byte] &&
            !(swallows_space && ascii_is_space((uint8_t)byte)))
            least += counts[byte] / longest[byte];
    return least;
}
