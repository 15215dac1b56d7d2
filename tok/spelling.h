/* From the way a file spells a token to the bytes that it stands for. No result is longer than
 * its spelling, so that many bytes of `out` are always enough. */
#ifndef TOK_SPELLING_H
#define TOK_SPELLING_H

#include "rt/base.h"

/* GPT-2's printable alphabet, one character per byte. False on a character outside it. */
MUST_USE bool spelling_decode_bpe(Str spelling, uint8_t *out, size_t *len);

/* Turns each U+2581 into a space, and returns the length. */
size_t spelling_decode_sentencepiece(Str spelling, uint8_t *out);

/* The value of <0xNN>, or -1. */
int spelling_byte_value(Str spelling);

#endif
