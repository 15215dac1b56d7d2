/* The character classes that split rules ask about, as of Unicode 16.0.0. */
#ifndef TOK_UNICODE_H
#define TOK_UNICODE_H

#include "rt/base.h"

typedef enum {
    CHAR_OTHER,       /* symbols, controls, unassigned code points */
    CHAR_LETTER,      /* \p{Lm} and \p{Lo}, which have no case */
    CHAR_NUMBER,      /* \p{N} */
    CHAR_PUNCTUATION, /* \p{P} */
    CHAR_SPACE,       /* White_Space */
    CHAR_UPPER,       /* \p{Lu} and \p{Lt} */
    CHAR_LOWER,       /* \p{Ll} */
    CHAR_MARK,        /* \p{M} */
} CharClass;

CharClass unicode_class(uint32_t code);

/* Generated. A run is its first code point << 4 | its class, and lasts until the next run. */
extern const uint8_t unicode_ascii_classes[128];
extern const uint32_t unicode_runs[];
extern const size_t unicode_run_count;

/* The class in any table of that form. */
unsigned unicode_run_class(const uint32_t *runs, size_t count, uint32_t code);

#endif
