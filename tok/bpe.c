/* Byte-level BPE: split the text, then merge each piece up from its bytes. */
#include "rt/str.h"
#include "tok/merge.h"

/* Bytes with no token go before merging, so their neighbours may join, as in Hugging Face. */
static Str drop_missing_bytes(Encoder *enc, Str piece)
{
    size_t len = 0;
    for (size_t i = 0; i < piece.len; i++)
        if (enc->tok->byte_tokens[piece.ptr[i]] != TOKEN_NONE)
            enc->rewritten[len++] = piece.ptr[i];
    enc->report.lost_bytes += piece.len - len;
    return str_make(enc->rewritten, len);
}

static bool encode_piece(void *context, Str piece)
{
    Encoder *enc = context;
    const Tokenizer *tok = enc->tok;
    enc->report.steps += piece.len;
    int32_t whole = tok->split->whole_pieces ? index_find(tok, piece) : TOKEN_NONE;
    if (whole != TOKEN_NONE) {
        encoder_emit(enc, whole);
        return true;
    }
    piece = drop_missing_bytes(enc, piece);
    if (!merge_reserve(enc, piece.len))
        return false;
    for (size_t at = 0; at < piece.len; at++)
        enc->symbols[at].len = 1;
    merge_symbols(enc, piece);
    for (size_t at = 0; at < piece.len; at += enc->symbols[at].len) {
        Str symbol = { piece.ptr + at, enc->symbols[at].len };
        encoder_emit(enc,
                     symbol.len == 1 ? tok->byte_tokens[*symbol.ptr] : index_find(tok, symbol));
    }
    return true;
}

bool encode_bpe(Encoder *enc, Str fragment)
{
    return split_text(enc->tok->split->rule, fragment, encode_piece, enc, &enc->report.steps);
}
