/* A small vocabulary for trying grammars, and ways to follow one. */
#ifndef TESTS_TOK_GRAMMAR_FOLLOWING_H
#define TESTS_TOK_GRAMMAR_FOLLOWING_H

#include "tests/tok/toy.h"
#include "tok/grammar/matcher.h"

typedef struct {
    const Tokenizer *tok;
    const TokenIndex *index;
    size_t size;
} Vocabulary;

/* Ids 0 to 255 are the bytes. Then come an end token, another control token, an unused one, and
 * longer tokens: some cut characters, and one has the same bytes as another. Its last few ids are
 * rows beyond the tokenizer's. */
enum { END_TOKEN = 256 };
const Vocabulary *small_vocabulary(void);
/* In an arena of exactly token_index_size bytes. */
Vocabulary vocabulary_of(const Tokenizer *tok, size_t size);

static inline bool mask_has(const uint64_t *mask, size_t id)
{
    return mask[id / 64] >> id % 64 & 1;
}

/* From the start, a byte at a time. */
bool matches_whole(Matcher *matcher, Str text);

/* From the start, takes random tokens of the small vocabulary from the matcher's masks, with a
 * liking for those that close things. True if it came to the end token within so many. */
bool walk_at_random(Matcher *matcher, size_t most_tokens, uint64_t *seed, Buffer *text);

#endif
