/* Cuts the text at special tokens, hands the rest to the vocabulary's model, adds BOS and EOS. */
#include "rt/str.h"
#include "tok/merge.h"

#define MAX_TEXT_BYTES GIB /* offsets in the merge heap have 32 bits */

/* BOS, EOS and an id per byte. With a space prefix, one more per fragment; a special token of at
 * least one byte lies between any two of those. */
static size_t max_ids(size_t text_len, bool add_space_prefix)
{
    return 2 + text_len + (add_space_prefix ? text_len / 2 + 1 : 0);
}

size_t tokenizer_encode_size(size_t text_len)
{
    enum { BLOCKS = 4 };
    text_len = MIN(text_len, MAX_TEXT_BYTES);
    return max_ids(text_len, true) * sizeof(int32_t) + (text_len + 1) * (1 + MERGE_BYTES_PER_BYTE) +
           (size_t)BLOCKS * ARENA_BLOCK_OVERHEAD;
}

static bool encode_fragment(Encoder *enc, Str fragment)
{
    if (fragment.len == 0)
        return true;
    switch (enc->tok->model) {
    case MODEL_BPE:
        return encode_bpe(enc, fragment);
    case MODEL_SENTENCEPIECE:
        return encode_sentencepiece(enc, fragment);
    case MODEL_WORDPIECE:
        encode_wordpiece(enc, fragment);
        return true;
    }
    return false;
}

static bool encode_text(Encoder *enc, Str text, bool parse_control, const uint8_t *from_template)
{
    const Tokenizer *tok = enc->tok;
    size_t start = 0; /* of the text not yet encoded */
    for (size_t at = 0; at < text.len;) {
        int32_t id = TOKEN_NONE;
        if (tok->starts_special[text.ptr[at]])
            id = match_special(enc, str_skip(text, at), parse_control,
                               from_template ? from_template + at : NULL);
        if (id == TOKEN_NONE) {
            at++;
            continue;
        }
        if (!encode_fragment(enc, str_slice(text, start, at)))
            return false;
        encoder_emit(enc, id);
        at += tok->spellings[id].len;
        while (tok->tokens[id].swallows_space && at < text.len && ascii_is_space(text.ptr[at]))
            at++;
        start = at;
    }
    return encode_fragment(enc, str_skip(text, start));
}

static void add_bos_and_eos(Encoder *enc)
{
    const Tokenizer *tok = enc->tok;
    size_t taken = 0; /* where BOS and EOS are one id, one token cannot serve as both */
    if (tok->add_bos) {
        if (enc->count == 0 || enc->ids[0] != tok->bos) {
            memmove(enc->ids + 1, enc->ids, enc->count++ * sizeof *enc->ids);
            enc->ids[0] = tok->bos;
        }
        taken = 1;
    }
    if (tok->add_eos && (enc->count == taken || enc->ids[enc->count - 1] != tok->eos))
        encoder_emit(enc, tok->eos);
}

static bool encode(const Tokenizer *tok, Str text, EncodeOptions options,
                   const uint8_t *from_template, Arena *mem, Tokens *out, Error *err)
{
    if (text.len > MAX_TEXT_BYTES)
        return fail(err, "the text has %zu bytes, and the tokenizer's limit is %zu", text.len,
                    MAX_TEXT_BYTES);
    Encoder enc = { .tok = tok, .mem = mem, .capacity = max_ids(text.len, tok->add_space_prefix) };
    size_t before_ids = arena_mark(mem);
    enc.ids = ARENA_ARRAY(mem, int32_t, enc.capacity);
    size_t after_ids = arena_mark(mem);
    enc.rewritten = ARENA_ARRAY(mem, uint8_t, text.len + 1);
    enc.merge_mark = arena_mark(mem);
    if (!enc.ids || !enc.rewritten ||
        !encode_text(&enc, text, options.parse_control, from_template)) {
        arena_rewind(mem, before_ids);
        return fail(err, "no room to tokenize %zu bytes of text, which needs up to %zu bytes",
                    text.len, tokenizer_encode_size(text.len));
    }
    arena_rewind(mem, after_ids);
    if (options.add_special)
        add_bos_and_eos(&enc);
    *out = (Tokens){ enc.ids, enc.count };
    if (options.report)
        *options.report = enc.report;
    return true;
}

bool tokenizer_encode(const Tokenizer *tok, Str text, EncodeOptions options, Arena *mem,
                      Tokens *out, Error *err)
{
    return encode(tok, text, options, NULL, mem, out, err);
}

bool tokenizer_encode_marked(const Tokenizer *tok, Str text, const uint8_t *from_template,
                             bool add_special, Arena *mem, Tokens *out, Error *err)
{
    ASSERT(from_template || text.len == 0);
    EncodeOptions options = { .add_special = add_special, .parse_control = true };
    return encode(tok, text, options, from_template, mem, out, err);
}
