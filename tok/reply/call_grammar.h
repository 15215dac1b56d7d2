/* The grammar of tool calls: their markup, the tools' names, and each tool's parameters. */
#ifndef TOK_REPLY_CALL_GRAMMAR_H
#define TOK_REPLY_CALL_GRAMMAR_H

#include "tok/reply/call_format.h"
#include "tok/reply/tools.h"

typedef struct {
    const CallFormat *format;
    Tools tools;            /* at least one */
    bool single;            /* one call, and then the end */
    bool with_text;         /* text may lie between the calls, and follow them */
    bool channels, reasons; /* see harmony.h */
} CallRules;

/* Appends the rule `calls`, which starts at the first call's first byte. It needs `gap`, and the
 * other rules' names begin with "call".
 * Failure: a strict tool has a schema that cannot be enforced, the schemas together are too
 *          intricate, or gbnf is full. */
MUST_USE bool call_grammar_write(Buffer *gbnf, const CallRules *rules, Error *err);

#endif
