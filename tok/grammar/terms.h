/* Regular expressions over code points, with look-ahead, and their automata by derivatives.
 * Look-ahead gives intersection and complement, so any mix of patterns is one term. */
#ifndef TOK_GRAMMAR_TERMS_H
#define TOK_GRAMMAR_TERMS_H

#include "tok/grammar/char_set.h"

/* Equal terms have equal numbers. */
typedef uint32_t Term;
enum { TERM_NOTHING, TERM_EMPTY, TERM_BEGIN, TERM_ANY_CHAR, TERM_ANYTHING };
#define TERM_FOREVER UINT32_MAX

typedef struct {
    Arena *mem;
    Buffer nodes, ranges;
    Table by_node, by_ranges;
    uint32_t work, depth;
    bool too_large; /* a fixed bound was met, and every result since is meaningless */
} Terms;

void terms_init(Terms *t, Arena *mem);

Term term_chars(Terms *t, CharSet set);
Term term_text(Terms *t, Str text);
Term term_sequence(Terms *t, Term first, Term second);
Term term_either(Terms *t, Term a, Term b);
/* If min is over 1, the body must not assert. */
Term term_repeat(Terms *t, Term body, uint32_t min, uint32_t max);
/* Takes nothing, and asserts that all the rest of the text matches, or that it does not. */
Term term_look(Terms *t, Term rest, bool matches);
bool term_asserts(const Terms *t, Term term);

/* The texts that contain a match of an ECMAScript pattern. The message says what is unsupported. */
MUST_USE bool regex_parse(Terms *t, Str pattern, Term *out, Error *err);

bool term_matches(Terms *t, Term term, Str text);

typedef struct {
    CharRange chars;
    uint32_t from, to;
} DfaEdge;

typedef struct {
    Term term;
    uint32_t first_edge, edge_count; /* in order of their characters */
    bool accepts;
} DfaState;

/* State 0 is the start, and the rest follow breadth first. Every edge leads to a state from which
 * some text is accepted. */
typedef struct {
    const DfaState *states;
    const DfaEdge *edges;
    uint32_t state_count;
} Dfa;

/* False if t->too_large. */
MUST_USE bool term_to_dfa(Terms *t, Term term, Dfa *out);
bool dfa_has_text_within(const Dfa *dfa, uint32_t most_chars);
/* In characters; TERM_FOREVER if there is a loop, or if t->too_large. */
uint32_t dfa_longest_text(Terms *t, const Dfa *dfa);

#endif
