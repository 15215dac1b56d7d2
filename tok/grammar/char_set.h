/* Sets of code points, as lists of CharRange. */
#ifndef TOK_GRAMMAR_CHAR_SET_H
#define TOK_GRAMMAR_CHAR_SET_H

#include "tok/grammar/table.h"

enum { CHAR_LAST = 0x10FFFF, SURROGATE_FIRST = 0xD800, SURROGATE_LAST = 0xDFFF };

typedef struct {
    uint32_t first, last;
} CharRange;

typedef struct {
    const CharRange *ranges; /* ascending, with gaps between them, and without surrogates */
    size_t count;
} CharSet;

/* Turns a list of any ranges into a set or its complement, in place. */
CharSet char_set_finish(Buffer *list, bool negated);

#endif
