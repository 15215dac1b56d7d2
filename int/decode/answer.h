/* Turns generated tokens' bytes into text that is safe to show: whole UTF-8 characters, with
 * nothing of a stop string. docs/sampling.md has the rules. */
#ifndef INT_DECODE_ANSWER_H
#define INT_DECODE_ANSWER_H

#include "rt/arena.h"
#include "rt/utf8.h"

typedef struct StopMatcher StopMatcher;

typedef struct {
    uint8_t *text;
    size_t released; /* bytes before this are final, and are never written again */
    bool stopped;    /* a stop string begins at `released` */
    size_t stop_index;

    size_t len, cap;
    uint8_t partial[UTF8_MAX_BYTES]; /* the start of a character */
    size_t partial_len;
    StopMatcher *stops;
    size_t stop_count;
} Answer;

/* The most text that max_bytes of tokens can become. */
size_t answer_capacity(size_t max_bytes);

/* Arena bytes for answer_init. */
size_t answer_size(size_t max_bytes, const Str *stops, size_t stop_count);

/* max_bytes bounds all that will be appended. Stops are valid UTF-8, and are copied.
 * False if mem is too small. */
MUST_USE bool answer_init(Answer *answer, size_t max_bytes, const Str *stops, size_t stop_count,
                          Arena *mem);

/* Adds one token, and returns the offset of the character in which it starts. Not after a stop. */
size_t answer_append(Answer *answer, Str bytes);

/* Releases what was held back, unless a stop string cut it off. */
void answer_finish(Answer *answer);

#endif
