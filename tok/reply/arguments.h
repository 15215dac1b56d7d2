/* Reads one call's arguments as they come, and gives them as JSON. It finds where they end, but
 * leaves it to the grammar to keep them well formed. */
#ifndef TOK_REPLY_ARGUMENTS_H
#define TOK_REPLY_ARGUMENTS_H

#include "tok/reply/call_format.h"
#include "tok/reply/pattern.h"
#include "tok/reply/tools.h"

/* The most JSON that one byte of tagged arguments becomes: \u0001. */
enum { ARGUMENTS_GROWTH = 6 };

typedef enum {
    TAGGED_KEY,
    TAGGED_VALUE_START,
    TAGGED_STRING,
    TAGGED_JSON,
    TAGGED_EITHER, /* held back until its end tells which of those it is */
} TaggedPlace;

typedef struct {
    Str json; /* so far; it only grows */

    size_t depth;
    bool in_string, escaped;

    const TaggedArguments *tagged;
    const Tool *tool;
    Buffer *out;
    TaggedPlace place;
    unsigned takes;
    size_t held; /* bytes of the value that are known not to start its closing tag */
} Arguments;

/* Whether arguments begin at the front of `in`. */
Fit arguments_begin(const CallFormat *format, Str in);

/* JSON arguments stay where they are. Tagged ones are translated at the end of `out`, which must
 * have room and never move. */
Arguments arguments_make(const CallFormat *format, const Tool *tool, Buffer *out);

/* Takes what it can from *in, which is whole characters and goes on from the last call in memory.
 * FIT_YES: the arguments have ended. FIT_NO: they cannot be read any further. */
Fit arguments_take(Arguments *arguments, Str *in);

#endif
