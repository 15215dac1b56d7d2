/* Follows one answer through a grammar. To restrict the sampler, put it in SamplerRules.matcher.
 *
 * A token is allowed if it has bytes, and the text so far with those bytes is the start of some
 * text of the grammar. An end-of-generation token is allowed if the text is complete. Control
 * tokens have no bytes, so no other is ever allowed.
 *
 * One thread at a time may use a matcher. It takes nothing from the system once it is made. */
#ifndef TOK_GRAMMAR_MATCHER_H
#define TOK_GRAMMAR_MATCHER_H

#include "tok/grammar/grammar.h"
#include "tok/grammar/token_index.h"

typedef struct Matcher Matcher;

/* Arena bytes for matcher_create: tens of MiB of address space, of which an ordinary answer
 * touches a few hundred KiB. */
size_t matcher_size(const Grammar *grammar, const TokenIndex *index);
/* Copies the grammar, whose arena may then go, and borrows the index. NULL if mem is too small. */
MUST_USE Matcher *matcher_create(const Grammar *grammar, const TokenIndex *index, Arena *mem);

/* Back to the empty text. */
void matcher_restart(Matcher *matcher);

/* Each extends the text, or returns false and leaves it as it was. The bytes may end inside a
 * character. An end token adds nothing. */
MUST_USE bool matcher_accept_token(Matcher *matcher, int32_t token);
MUST_USE bool matcher_accept_bytes(Matcher *matcher, Str bytes);

/* Whether the text is complete, and whether any byte can follow it. Both may be true. */
bool matcher_may_end(Matcher *matcher);
bool matcher_may_continue(Matcher *matcher);

/* True once one step has needed more than the fixed bounds of work or memory, which takes a very
 * ambiguous grammar or very deep nesting. From then on nothing is allowed, and the request should
 * fail. The bounds never change which tokens are allowed otherwise, and the same calls always meet
 * them at the same step. */
bool matcher_gave_up(const Matcher *matcher);

/* ---- For the sampler. Check matcher_gave_up before using the results. ---- */

bool matcher_allows(Matcher *matcher, int32_t token);

/* Bit id % 64 of word id / 64 is set for each allowed token. It lasts until the matcher's next use.
 * With only_if_quick the result may be NULL, where so many tokens are allowed that asking about
 * the best few is quicker. */
const uint64_t *matcher_mask(Matcher *matcher, bool only_if_quick);

#endif
