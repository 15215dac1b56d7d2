/* What Python's strings know about characters: white space, printing and case. */
#ifndef TOK_TEMPLATE_LETTERS_H
#define TOK_TEMPLATE_LETTERS_H

#include "tok/template/text.h"

bool letter_is_space(uint32_t code);
bool letter_ends_line(uint32_t code);
/* Unassigned characters count as printable, so that newer emoji print as newer Pythons do. */
bool letter_is_printable(uint32_t code);

typedef enum {
    CASE_LOWER,
    CASE_UPPER,
    CASE_CAPITALIZE,
    CASE_TITLE,       /* str.title: a word begins after any character that has no case */
    CASE_TITLE_WORDS, /* the title filter: after white space, a hyphen or an opening bracket */
} CaseStyle;

Text letters_change_case(Render *r, Text text, CaseStyle style);

/* Every `stride`-th character from first to last maps to itself plus delta. */
typedef struct {
    uint32_t first, last, stride;
    int32_t delta;
} CaseRange;

/* A character that maps to two or three. */
typedef struct {
    uint16_t code, to[3];
} CaseExpansion;

/* Both lists ascend. */
typedef struct {
    const CaseRange *ranges;
    size_t range_count;
    const CaseExpansion *expansions;
    size_t expansion_count;
} CaseMap;

/* The title map holds only the characters whose title case is not their upper case. */
extern const CaseMap letters_lower, letters_upper, letters_title;

#endif
