/* What a reply consists of, once its markup is gone. */
#ifndef TOK_REPLY_PART_H
#define TOK_REPLY_PART_H

#include "rt/base.h"

typedef enum { PART_TEXT, PART_REASONING, PART_TOOL_CALL } PartKind;

/* A chat's answer without its markup is a list of these; any other answer is one PART_TEXT, or
 * none if it is empty. Only the last can be open, and its text only ever grows. */
typedef struct {
    PartKind kind;
    Str text;     /* whole UTF-8 characters; of a call, its arguments: a JSON object once closed */
    Str name, id; /* of a call, complete from the start; the id is nine letters and digits */
    bool closed;  /* at the end of the job all are, except a call that was cut off */
} Part;

typedef struct {
    const Part *items;
    size_t count;
} Parts;

#endif
