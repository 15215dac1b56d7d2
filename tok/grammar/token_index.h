/* A model's tokens, arranged for matching against grammars. Never written to once built, so every
 * job and thread may share it. Building takes some milliseconds, so a start-up that is in a hurry
 * can leave it to the first request that has a grammar. */
#ifndef TOK_GRAMMAR_TOKEN_INDEX_H
#define TOK_GRAMMAR_TOKEN_INDEX_H

#include "tok/tokenizer.h"

typedef struct TokenIndex TokenIndex;

/* Arena bytes for token_index_create. vocab is the number of logits, from 1 to 2^22. */
size_t token_index_size(const Tokenizer *tok, size_t vocab);
/* Borrows tok. NULL if mem is too small. */
MUST_USE const TokenIndex *token_index_create(const Tokenizer *tok, size_t vocab, Arena *mem);

#endif
