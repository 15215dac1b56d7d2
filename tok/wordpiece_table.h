/* What BERT's normalizer knows about characters. */
#ifndef TOK_WORDPIECE_TABLE_H
#define TOK_WORDPIECE_TABLE_H

#include "rt/base.h"

typedef enum {
    WORD_PART,
    WORD_DROPPED, /* controls, format and private characters, and U+FFFD */
    WORD_SPACE,
    WORD_PUNCTUATION,
    WORD_IDEOGRAPH,
    WORD_ACCENT, /* part of a word, unless accents are stripped */
} WordClass;

typedef struct {
    uint32_t from, to;
} CharChange;

/* Ascending. A character that becomes several has an entry for each. ASCII and Hangul syllables,
 * which follow rules, have none. */
typedef struct {
    const CharChange *changes;
    size_t count;
} CharMap;

typedef struct {
    uint8_t ascii[128];
    const uint32_t *runs; /* as unicode_runs */
    size_t run_count;
    CharMap unaccented; /* NFD, less the accents */
    CharMap lowered;
} WordpieceTable;

extern const WordpieceTable wordpiece_table;

#endif
