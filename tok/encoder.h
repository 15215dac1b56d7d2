/* The state of one call to the encoder, and the parts that it is made of. */
#ifndef TOK_ENCODER_H
#define TOK_ENCODER_H

#include "tok/vocab.h"

typedef struct {
    const Tokenizer *tok;
    Arena *mem;
    int32_t *ids;
    size_t count, capacity;
    uint8_t *rewritten; /* room for the text and one more byte */

    /* Room to merge merge_capacity bytes: the arena's last blocks, from merge_mark on. */
    struct Symbol *symbols;
    uint64_t *heap;
    size_t merge_capacity, merge_mark;

    EncodeReport report;
} Encoder;

static inline void encoder_emit(Encoder *enc, int32_t id)
{
    ASSERT(enc->count < enc->capacity);
    enc->ids[enc->count++] = id;
}

/* Each encodes a non-empty stretch of text between special tokens. False if memory ran out. */
MUST_USE bool encode_bpe(Encoder *enc, Str fragment);
MUST_USE bool encode_sentencepiece(Encoder *enc, Str fragment);
/* This one needs none. */
void encode_wordpiece(Encoder *enc, Str fragment);

/* The longest special token that text starts with, or TOKEN_NONE. A control token counts only if
 * parse_control and, unless from_template is NULL, every byte of it is marked there. */
int32_t match_special(Encoder *enc, Str text, bool parse_control, const uint8_t *from_template);

#endif
