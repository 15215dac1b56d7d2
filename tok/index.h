/* A hash table from a token's output bytes to its id. */
#ifndef TOK_INDEX_H
#define TOK_INDEX_H

#include "tok/tokenizer.h"

enum { INDEX_ID_BITS = 22, INDEX_MAX_TOKENS = (1 << INDEX_ID_BITS) - 1 };

typedef struct {
    uint32_t *slots; /* 0, or some bits of the hash above id + 1 */
    unsigned slot_bits;
    size_t longest_probe;
} TokenIndex;

/* An empty index over index_size(token_count) zeroed bytes. */
size_t index_size(size_t token_count);
TokenIndex index_make(uint32_t *slots, size_t token_count);

/* Returns the token now found under id's bytes: id, or an earlier one with the same bytes.
 * Returns TOKEN_NONE if so many tokens collide that look-ups would be slow. */
MUST_USE int32_t index_add(Tokenizer *tok, int32_t id);

/* Or TOKEN_NONE. */
int32_t index_find(const Tokenizer *tok, Str bytes);

#endif
