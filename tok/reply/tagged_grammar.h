/* The grammar of arguments that are a list of tagged values, for call_grammar.c. */
#ifndef TOK_REPLY_TAGGED_GRAMMAR_H
#define TOK_REPLY_TAGGED_GRAMMAR_H

#include "tok/reply/call_format.h"
#include "tok/reply/tools.h"

/* The rules that all tools use. */
MUST_USE bool tagged_grammar_write_shared(Buffer *gbnf, const TaggedArguments *tags, Error *err);

/* Appends `rule`, and others whose names begin with it. A string is written as it is, not as JSON,
 * so it can be held to a list of values but to nothing else. `work` is as in SchemaOptions. */
MUST_USE bool tagged_grammar_write(Buffer *gbnf, const char *rule, const TaggedArguments *tags,
                                   const Tool *tool, uint64_t *work, Error *err);

#endif
