/* Writes the pieces of GBNF from which a reply's grammar is put together. */
#ifndef TOK_REPLY_GBNF_H
#define TOK_REPLY_GBNF_H

#include "rt/buffer.h"

/* The rule `gap`, which patterns need. */
void gbnf_write_gap(Buffer *gbnf);

/* Each appends to the rule in progress, with a space before. */
void gbnf_write_literal(Buffer *gbnf, Str text);
void gbnf_write_pattern(Buffer *gbnf, const char *pattern);

/* Rules by which `rule` matches any text that does not hold the tag. The tag is ASCII, and its
 * first byte does not occur in it again. */
void gbnf_write_text_without(Buffer *gbnf, const char *rule, const char *tag);
/* `other` is NULL, or a second such tag. It has the same first byte, and neither starts the other.
 */
void gbnf_write_text_without_either(Buffer *gbnf, const char *rule, const char *tag,
                                    const char *other);
/* The rule for any text with no line feed that does not start with the tag, which is ASCII. */
void gbnf_write_line_without(Buffer *gbnf, const char *rule, const char *tag);

/* A whole grammar that is known to compile, with `prefix` before the name of every rule. */
void gbnf_write_renamed(Buffer *gbnf, const char *prefix, Str grammar);

#endif
