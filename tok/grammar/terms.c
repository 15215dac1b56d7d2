#include "tok/grammar/terms.h"

#include "rt/utf8.h"

enum { WORK_MAX = 1 << 21, DEPTH_MAX = 2048, NODES_MAX = 1 << 17, STATES_MAX = 1 << 13 };

typedef enum {
    NODE_NOTHING,
    NODE_EMPTY,
    NODE_BEGIN,
    NODE_CHARS,    /* b ranges, from a on */
    NODE_SEQUENCE, /* a, then b */
    NODE_EITHER,   /* a list: a is no NODE_EITHER, and is above every term in b */
    NODE_REPEAT,   /* a, from b to c times */
    NODE_LOOK,     /* whether the rest matches a is b */
} NodeKind;

typedef struct {
    uint32_t kind, a, b, c;
} Form;

/* Where a term matches at the end of the text: after some characters, or if there are none. */
enum { ENDS_LATER = 1, ENDS_AT_START = 2, ENDS_ALWAYS = 3 };

typedef struct {
    Form form;
    uint8_t ends;
    bool asserts;
} Node;

static Node node_of(const Terms *t, Term term)
{
    return t->too_large ? (Node){ 0 } : LIST_ITEMS(t->nodes, Node)[term];
}

static Term add_node(Terms *t, Form form, int ends, bool asserts)
{
    uint32_t *slot = t->too_large ? NULL : table_slot(&t->by_node, str_make(&form, sizeof form));
    if (slot && !*slot) {
        LIST_ADD(t->nodes, Node, form, (uint8_t)ends, asserts);
        *slot = LIST_COUNT(t->nodes, Node);
    }
    t->too_large |= !slot || t->nodes.overflow || ++t->work > WORK_MAX;
    return slot && !t->too_large ? *slot - 1 : TERM_NOTHING;
}

/* If true, the caller takes one from t->depth when it is done. */
static bool descend(Terms *t)
{
    t->too_large |= t->depth == DEPTH_MAX || ++t->work > WORK_MAX;
    t->depth += !t->too_large;
    return !t->too_large;
}

/* ---- Building ---- */

void terms_init(Terms *t, Arena *mem)
{
    static const CharRange all[] = { { 0, SURROGATE_FIRST - 1 },
                                     { SURROGATE_LAST + 1, CHAR_LAST } };
    *t = (Terms){ .mem = mem,
                  .nodes = LIST_OF(mem, Node, NODES_MAX),
                  .ranges = LIST_OF(mem, CharRange, NODES_MAX),
                  .by_node = { .mem = mem },
                  .by_ranges = { .mem = mem } };
    add_node(t, (Form){ .kind = NODE_NOTHING }, 0, false);
    add_node(t, (Form){ .kind = NODE_EMPTY }, ENDS_ALWAYS, false);
    add_node(t, (Form){ .kind = NODE_BEGIN }, ENDS_AT_START, true);
    term_repeat(t, term_chars(t, (CharSet){ all, COUNT_OF(all) }), 0, TERM_FOREVER);
}

Term term_chars(Terms *t, CharSet set)
{
    if (set.count == 0)
        return TERM_NOTHING;
    Str bytes = str_make(set.ranges, set.count * sizeof *set.ranges);
    uint32_t *end = table_slot(&t->by_ranges, bytes);
    if (end && !*end) {
        buffer_append(&t->ranges, bytes);
        *end = LIST_COUNT(t->ranges, CharRange);
    }
    t->too_large |= !end || t->ranges.overflow;
    uint32_t count = (uint32_t)set.count;
    return end ? add_node(t, (Form){ NODE_CHARS, *end - count, count, 0 }, 0, false) : TERM_NOTHING;
}

Term term_text(Terms *t, Str text)
{
    Term term = TERM_EMPTY;
    for (size_t at = text.len; at-- > 0 && !t->too_large;) {
        if ((text.ptr[at] & 0xC0) == 0x80)
            continue;
        uint32_t c = utf8_decode(str_skip(text, at)).code;
        term = term_sequence(t, term_chars(t, (CharSet){ &(CharRange){ c, c }, 1 }), term);
    }
    return term;
}

Term term_sequence(Terms *t, Term first, Term second)
{
    if (first == TERM_NOTHING || second == TERM_EMPTY)
        return first;
    if (second == TERM_NOTHING || first == TERM_EMPTY)
        return second;
    Node a = node_of(t, first), b = node_of(t, second);
    return add_node(t, (Form){ NODE_SEQUENCE, first, second, 0 }, a.ends & b.ends,
                    a.asserts || b.asserts);
}

/* Takes the first of a term's alternatives. */
static Term take_alternative(const Terms *t, Term *list)
{
    Form form = node_of(t, *list).form;
    Term first = form.kind == NODE_EITHER ? form.a : *list;
    *list = form.kind == NODE_EITHER ? form.b : TERM_NOTHING;
    return first;
}

/* Alternatives are kept sorted and distinct, which is why a term has finitely many derivatives. */
Term term_either(Terms *t, Term a, Term b)
{
    if (a == TERM_NOTHING || b == TERM_ANYTHING || a == b)
        return b;
    if (b == TERM_NOTHING || a == TERM_ANYTHING || !descend(t))
        return a;
    Term rest_a = a, rest_b = b;
    Term first_a = take_alternative(t, &rest_a), first_b = take_alternative(t, &rest_b);
    Term first = MAX(first_a, first_b);
    Term rest = term_either(t, first == first_a ? rest_a : a, first == first_b ? rest_b : b);
    t->depth--;
    Node x = node_of(t, first), y = node_of(t, rest);
    return add_node(t, (Form){ NODE_EITHER, first, rest, 0 }, x.ends | y.ends,
                    x.asserts || y.asserts);
}

Term term_repeat(Terms *t, Term body, uint32_t min, uint32_t max)
{
    Node node = node_of(t, body);
    if (max == 0)
        return TERM_EMPTY;
    if (node.ends && !node.asserts)
        min = 0;
    return add_node(t, (Form){ NODE_REPEAT, body, min, max }, min ? node.ends : ENDS_ALWAYS,
                    node.asserts);
}

Term term_look(Terms *t, Term rest, bool matches)
{
    if (rest == TERM_NOTHING || rest == TERM_ANYTHING)
        return (rest == TERM_ANYTHING) == matches ? TERM_EMPTY : TERM_NOTHING;
    return add_node(t, (Form){ NODE_LOOK, rest, matches, 0 },
                    node_of(t, rest).ends ^ (matches ? 0 : ENDS_ALWAYS), true);
}

bool term_asserts(const Terms *t, Term term)
{
    return node_of(t, term).asserts;
}

/* ---- Derivatives ---- */

typedef struct {
    uint32_t c;
    bool at_start;
    uint32_t alike_until; /* every character from c to this has given the same results */
} Next;

static bool has_char(Terms *t, Form chars, Next *next)
{
    const CharRange *ranges = LIST_ITEMS(t->ranges, CharRange) + chars.a;
    uint32_t low = 0;
    for (uint32_t high = chars.b; low < high;) {
        uint32_t middle = (low + high) / 2;
        if (ranges[middle].last < next->c)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == chars.b)
        return false;
    bool inside = ranges[low].first <= next->c;
    next->alike_until = MIN(next->alike_until, inside ? ranges[low].last : ranges[low].first - 1);
    return inside;
}

static Term derive(Terms *t, Term term, Next *next);

/* What must hold after the next character, for the term to match nothing before it. */
static Term pass_over(Terms *t, Term term, Next *next)
{
    Node node = node_of(t, term);
    Form form = node.form;
    if (!node.asserts)
        return node.ends ? TERM_EMPTY : TERM_NOTHING;
    if (!descend(t))
        return TERM_NOTHING;
    Term result = next->at_start ? TERM_EMPTY : TERM_NOTHING; /* of NODE_BEGIN */
    if (form.kind == NODE_LOOK) {
        result = term_look(t, derive(t, form.a, next), form.b);
    } else if (form.kind == NODE_REPEAT) {
        result = form.b ? pass_over(t, form.a, next) : TERM_EMPTY;
    } else if (form.kind != NODE_BEGIN) {
        result = pass_over(t, form.a, next);
        if (form.kind == NODE_EITHER)
            result = term_either(t, result, pass_over(t, form.b, next));
        else if (result != TERM_NOTHING)
            result = term_sequence(t, result, pass_over(t, form.b, next));
    }
    t->depth--;
    return result;
}

/* A sequence, multiplied out so that states which differ only in brackets are one. */
static Term each_then(Terms *t, Term list, Term after)
{
    Term result = TERM_NOTHING;
    while (list != TERM_NOTHING)
        result = term_either(t, result, term_sequence(t, take_alternative(t, &list), after));
    return result;
}

/* What is left to match, once the term has taken the next character. */
static Term derive(Terms *t, Term term, Next *next)
{
    if (!descend(t))
        return TERM_NOTHING;
    Form form = node_of(t, term).form;
    Term result = TERM_NOTHING;
    if (form.kind == NODE_CHARS) {
        result = has_char(t, form, next) ? TERM_EMPTY : TERM_NOTHING;
    } else if (form.kind == NODE_EITHER) {
        result = derive(t, form.a, next);
        result = term_either(t, result, derive(t, form.b, next));
    } else if (form.kind == NODE_SEQUENCE) {
        result = each_then(t, derive(t, form.a, next), form.b);
        Term skipped = pass_over(t, form.a, next);
        if (skipped != TERM_NOTHING)
            result = term_either(t, result, term_sequence(t, skipped, derive(t, form.b, next)));
    } else if (form.kind == NODE_REPEAT && (result = derive(t, form.a, next)) != TERM_NOTHING) {
        uint32_t max = form.c - (form.c != TERM_FOREVER);
        result = each_then(t, result, term_repeat(t, form.a, form.b - (form.b > 0), max));
    }
    t->depth--;
    return result;
}

static bool accepts(const Terms *t, Term term, bool at_start)
{
    return node_of(t, term).ends & (at_start ? ENDS_AT_START : ENDS_LATER);
}

bool term_matches(Terms *t, Term term, Str text)
{
    for (size_t at = 0; at < text.len && term != TERM_NOTHING;) {
        Utf8Char c = utf8_decode(str_skip(text, at));
        term = derive(t, term, &(Next){ c.code, at == 0, 0 });
        at += c.len;
    }
    return accepts(t, term, text.len == 0);
}

/* ---- The automaton ---- */

typedef struct {
    Buffer states, edges;
    uint32_t *state_of; /* for each term; state 0 is apart, as it alone is at the start */
} Builder;

static void add_edges(Terms *t, Builder *b, uint32_t from)
{
    Term term = LIST_ITEMS(b->states, DfaState)[from].term;
    for (uint32_t c = 0; c <= CHAR_LAST && !t->too_large;) {
        Next next = { c, from == 0, CHAR_LAST };
        Term rest = derive(t, term, &next);
        if (rest != TERM_NOTHING && !b->state_of[rest]) {
            b->state_of[rest] = LIST_COUNT(b->states, DfaState);
            LIST_ADD(b->states, DfaState, .term = rest, .accepts = accepts(t, rest, false));
        }
        if (rest != TERM_NOTHING)
            LIST_ADD(b->edges, DfaEdge, { c, next.alike_until }, from, b->state_of[rest]);
        t->too_large |= b->states.overflow || b->edges.overflow;
        c = next.alike_until + 1;
    }
}

/* Most edges lead forwards, so sweeping backwards settles in a few rounds. */
static void find_live_states(Terms *t, const Builder *b, bool *live)
{
    const DfaEdge *edges = LIST_ITEMS(b->edges, DfaEdge);
    for (uint32_t i = 0; i < LIST_COUNT(b->states, DfaState); i++)
        live[i] = LIST_ITEMS(b->states, DfaState)[i].accepts;
    for (bool changed = true; changed && !t->too_large;) {
        changed = false;
        for (uint32_t i = LIST_COUNT(b->edges, DfaEdge); i-- > 0;)
            if (live[edges[i].to] && !live[edges[i].from])
                changed = live[edges[i].from] = true;
        t->work += LIST_COUNT(b->edges, DfaEdge) / 8;
        t->too_large |= t->work > WORK_MAX;
    }
}

bool term_to_dfa(Terms *t, Term term, Dfa *out)
{
    Builder b = { LIST_OF(t->mem, DfaState, STATES_MAX), LIST_OF(t->mem, DfaEdge, WORK_MAX),
                  ARENA_ARRAY(t->mem, uint32_t, NODES_MAX) };
    bool *live = ARENA_ARRAY(t->mem, bool, STATES_MAX);
    LIST_ADD(b.states, DfaState, .term = term, .accepts = accepts(t, term, true));
    if (!b.state_of || !live || b.states.overflow) {
        t->too_large = true;
        return false;
    }
    for (uint32_t state = 0; state < LIST_COUNT(b.states, DfaState); state++)
        add_edges(t, &b, state);
    if (t->too_large)
        return false;
    find_live_states(t, &b, live);
    DfaState *states = LIST_ITEMS(b.states, DfaState);
    DfaEdge *edges = LIST_ITEMS(b.edges, DfaEdge);
    for (uint32_t i = 0, kept = 0; i < LIST_COUNT(b.edges, DfaEdge); i++) {
        if (!live[edges[i].to])
            continue;
        if (states[edges[i].from].edge_count++ == 0)
            states[edges[i].from].first_edge = kept;
        edges[kept++] = edges[i];
    }
    *out = (Dfa){ states, edges, LIST_COUNT(b.states, DfaState) };
    return !t->too_large;
}

bool dfa_has_text_within(const Dfa *dfa, uint32_t most_chars)
{
    uint32_t state = 0, end = 1;
    for (uint32_t length = 0; length <= most_chars && state < end; length++) {
        for (uint32_t level_end = end; state < level_end; state++) {
            DfaState from = dfa->states[state];
            if (from.accepts)
                return true;
            for (uint32_t i = 0; i < from.edge_count; i++)
                end = MAX(end, dfa->edges[from.first_edge + i].to + 1);
        }
    }
    return false;
}

uint32_t dfa_longest_text(Terms *t, const Dfa *dfa)
{
    /* A state is queued once every edge into it has been taken, which in a loop is never.
     * So the queue is in order of the longest way to each. */
    struct {
        uint32_t edges_left, length, queued;
    } *notes = arena_array(t->mem, dfa->state_count, sizeof *notes);
    t->too_large |= !notes;
    if (!notes)
        return TERM_FOREVER;
    uint32_t edges = 0, longest = 0;
    for (uint32_t i = 0; i < dfa->state_count; i++)
        edges += dfa->states[i].edge_count;
    for (uint32_t i = 0; i < edges; i++)
        notes[dfa->edges[i].to].edges_left++;
    for (uint32_t at = 0, end = 1; at < end; at++) {
        DfaState from = dfa->states[notes[at].queued];
        longest = notes[notes[at].queued].length;
        for (uint32_t i = 0; i < from.edge_count; i++, edges--) {
            uint32_t to = dfa->edges[from.first_edge + i].to;
            notes[to].length = longest + 1;
            if (--notes[to].edges_left == 0)
                notes[end++].queued = to;
        }
    }
    return edges ? TERM_FOREVER : longest;
}
