/* Tells that a text is too long without the cost of encoding it. */
#ifndef TOK_TOKEN_BOUND_H
#define TOK_TOKEN_BOUND_H

#include "tok/tokenizer.h"

/* No way of encoding the text gives fewer tokens. It reads the vocabulary and the text once. */
size_t tokenizer_least_tokens(const Tokenizer *tok, Str text);

#endif
