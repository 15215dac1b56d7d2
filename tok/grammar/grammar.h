/* GBNF, compiled for tok/grammar/matcher.h. docs/structured-output.md defines the notation. */
#ifndef TOK_GRAMMAR_GRAMMAR_H
#define TOK_GRAMMAR_GRAMMAR_H

#include "rt/buffer.h"

#define GRAMMAR_TEXT_MAX (4 * MIB)
/* Address space that is enough for a buffer of GRAMMAR_TEXT_MAX, the schemas that are written into
 * it, and compiling it. Ordinary grammars touch well under a megabyte. */
#define GRAMMAR_ARENA (256 * MIB)

#define GRAMMAR_MATCHES_NOTHING "no text can match it" /* the whole message */

typedef struct Grammar Grammar;

/* The rule named "root" is the start. Token terminals such as <[7]> and left recursion are refused.
 * Input:   untrusted. Time is near linear in its size.
 * Memory:  the grammar and working space stay in mem; nothing points into text.
 * Failure: the message begins "line N: " if one place is at fault. */
MUST_USE bool grammar_compile(Str text, Arena *mem, const Grammar **out, Error *err);

/* Appends a quoted GBNF literal that matches exactly text, which is UTF-8. */
void grammar_write_literal(Buffer *gbnf, Str text);

#endif
