/* A grammar over bytes, as the parser drafts it and as the matcher reads it. A rule is a list of
 * alternatives, and an alternative is a run of elements up to an ELEMENT_END. */
#ifndef TOK_GRAMMAR_RULES_H
#define TOK_GRAMMAR_RULES_H

#include "tok/grammar/grammar.h"
#include "tok/grammar/table.h"

enum { ELEMENT_BITS = 21, ELEMENTS_MAX = 1 << ELEMENT_BITS, RULES_MAX = 1 << 18 };
enum { REPEAT_BITS = 24, REPEAT_MAX = (1 << REPEAT_BITS) - 1 };
#define REPEAT_FOREVER UINT32_MAX

typedef enum {
    ELEMENT_END,
    ELEMENT_BYTE,   /* one byte, from min to max */
    ELEMENT_CALL,   /* the rule, from min to max times; max is at least 1 */
    ELEMENT_ACCEPT, /* the end of the whole text */
} ElementKind;

typedef struct {
    ElementKind kind;
    uint32_t rule, min, max;
} Element;

/* Every alternative matches some text. A call of a rule that can match the empty text has a min of
 * 0, so only its other matches count. A rule calls only later rules before its first byte.
 * Element 0 calls the root, and element 1 accepts. */
struct Grammar {
    const Element *elements;
    const uint32_t *starts;      /* the first element of each alternative */
    const uint32_t *rule_starts; /* rule r has starts[rule_starts[r]] up to rule r + 1's */
    uint32_t element_count, start_count, rule_count;
    uint32_t class_count;
    uint8_t classes[256]; /* ascending; no element tells two bytes of a class apart */
};

typedef struct {
    Str name;    /* of the named rule that it is, or is a part of */
    size_t line; /* of its definition, or until then of its first use */
    bool defined;
} DraftRule;

typedef struct {
    uint32_t rule, start;
} Alternative;

/* Lists of Element, Alternative and DraftRule. Rule 0 is a call of the root. */
typedef struct {
    Buffer elements, alternatives, rules;
} Draft;

/* Gives the draft the properties of a Grammar, changing it on the way. */
MUST_USE bool draft_finish(Draft *draft, Arena *mem, const Grammar **out, Error *err);

#endif
