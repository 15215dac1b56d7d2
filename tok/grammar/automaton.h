/* A grammar as a deterministic automaton over bytes, whose states are built as they are reached.
 *
 * An item is a place in a rule, the repeats made there so far, and the set of items to resume when
 * the rule ends. A state is such a set too. Each set is stored once, so a loop in the grammar comes
 * back to a state whose steps are known, and the parses of an ambiguous text share their stacks
 * instead of multiplying. */
#ifndef TOK_GRAMMAR_AUTOMATON_H
#define TOK_GRAMMAR_AUTOMATON_H

#include "tok/grammar/rules.h"

typedef uint16_t State;
enum { STATE_DEAD = 0, STATE_UNKNOWN = UINT16_MAX };

typedef uint64_t Item;
typedef struct ItemSet ItemSet;
typedef struct Call Call;

typedef struct {
    Grammar grammar;
    State *steps; /* for each set, the next state for each class of byte */
    bool gave_up; /* a bound was met; every step that is not yet known now gives STATE_DEAD */
    uint32_t work;

    ItemSet *sets;
    Item *items;
    State *buckets;
    uint32_t set_count, item_count;
    uint32_t kept_sets, kept_items; /* by the last collection */

    /* Scratch. */
    Item *gathered, *ready;
    Call *calls;
    uint32_t *last_call; /* for each rule, an index in calls plus one */
    uint32_t *called;    /* a heap of rules, the earliest on top */
    State *resumed;
    uint32_t gathered_count, ready_count, call_count, called_count, resumed_count;
    uint64_t visit;
} Automaton;

size_t automaton_size(const Grammar *grammar);
/* Copies the grammar. *a starts zeroed. */
MUST_USE bool automaton_init(Automaton *a, const Grammar *grammar, Arena *mem);

State automaton_start(Automaton *a);
State automaton_find_step(Automaton *a, State from, uint8_t byte);

/* Any state but STATE_DEAD can be continued to a text of the grammar. */
static inline State automaton_step(Automaton *a, State from, uint8_t byte)
{
    State to = a->steps[from * a->grammar.class_count + a->grammar.classes[byte]];
    return to == STATE_UNKNOWN ? automaton_find_step(a, from, byte) : to;
}

bool automaton_accepts(Automaton *a, State state);
bool automaton_continues(Automaton *a, State state);

/* Renews the allowance of work. If many states have piled up, drops all but *state, which gets a
 * new number, and returns true. */
bool automaton_rest(Automaton *a, State *state);

#endif
