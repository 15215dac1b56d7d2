/* The ways in which models write tool calls. One description serves both to read a call and to
 * make the grammar that holds a model to it, so the two cannot disagree.
 *
 * A run of calls is   trigger head NAME middle ARGUMENTS (next NAME middle ARGUMENTS)* tail
 * where all but the trigger are patterns, as in pattern.h. */
#ifndef TOK_REPLY_CALL_FORMAT_H
#define TOK_REPLY_CALL_FORMAT_H

#include "tok/reply/format.h"

#define THINK_OPEN  "<think>"
#define THINK_CLOSE "</think>"

/* Arguments that are not JSON but a list of   open KEY middle VALUE close   and then `end`.
 * `open` and `end` are patterns. The others are exact, because white space may belong to a value.
 * `close` is a line feed and `tag`. A value is lines that do not start with the tag, perhaps none.
 */
typedef struct {
    const char *open, *middle, *close, *tag, *end;
} TaggedArguments;

struct CallFormat {
    const char *signs[2];      /* a template that has both of these uses the format */
    const char *trigger;       /* its first byte does not occur in it again */
    const char *other_trigger; /* another spelling, with the same first byte; or NULL */
    const char *head, *middle, *tail;
    const char *next;              /* NULL if each call has a trigger of its own */
    const TaggedArguments *tagged; /* NULL for a JSON object */
    const char *other_tags[2];     /* beside the trigger, what may be a control token */
    CallSpelling past;             /* for a template that does not show past calls; may be empty */
    bool bare; /* a turn has one call, and at its start the trigger may be left out */
};

#endif
