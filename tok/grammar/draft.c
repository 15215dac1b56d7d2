/* From a draft to a Grammar, in linear time: drops what can never match, finds what can be empty,
 * and orders the rules. */
#include "tok/grammar/rules.h"

typedef struct {
    Element *elements;
    Alternative *alternatives;
    uint32_t element_count, alternative_count, rule_count;

    /* Lists, linked by an index plus one. */
    uint32_t *first_use, *next_use;                 /* of a rule: elements that must call it */
    uint32_t *first_alternative, *next_alternative; /* of a rule: those that can match */
    uint32_t *owner;                                /* an element's alternative */
    uint32_t *needs;                                /* of an alternative: calls not yet settled */
    uint32_t *queue, *callers, *rank;               /* for each rule */
} Analysis;

static bool allocate(Analysis *a, Arena *mem)
{
    uint32_t **per_rule[] = { &a->first_use, &a->first_alternative, &a->queue, &a->callers,
                              &a->rank };
    for (size_t i = 0; i < COUNT_OF(per_rule); i++)
        if (!(*per_rule[i] = ARENA_ARRAY(mem, uint32_t, a->rule_count)))
            return false;
    a->next_use = ARENA_ARRAY(mem, uint32_t, a->element_count);
    a->owner = ARENA_ARRAY(mem, uint32_t, a->element_count);
    a->next_alternative = ARENA_ARRAY(mem, uint32_t, a->alternative_count);
    a->needs = ARENA_ARRAY(mem, uint32_t, a->alternative_count);
    return a->next_use && a->owner && a->next_alternative && a->needs;
}

/* Marks the rules that match some text or, if `empty`, the empty text. Leaves needs at 0 for the
 * alternatives that do. */
static void settle(Analysis *a, bool empty, bool *matches)
{
    uint32_t queued = 0;
    memset(a->first_use, 0, a->rule_count * sizeof *a->first_use);
    for (uint32_t i = 0; i < a->alternative_count; i++) {
        a->needs[i] = 0;
        for (uint32_t at = a->alternatives[i].start; a->elements[at].kind != ELEMENT_END; at++) {
            Element element = a->elements[at];
            a->needs[i] += element.kind == ELEMENT_BYTE ? empty : element.min > 0;
            if (element.kind == ELEMENT_CALL && element.min > 0) {
                a->owner[at] = i;
                a->next_use[at] = a->first_use[element.rule];
                a->first_use[element.rule] = at + 1;
            }
        }
        uint32_t rule = a->alternatives[i].rule;
        if (a->needs[i] == 0 && !matches[rule])
            matches[a->queue[queued++] = rule] = true;
    }
    while (queued) {
        for (uint32_t use = a->first_use[a->queue[--queued]]; use; use = a->next_use[use - 1]) {
            uint32_t owner = a->owner[use - 1];
            uint32_t rule = a->alternatives[owner].rule;
            if (--a->needs[owner] == 0 && !matches[rule])
                matches[a->queue[queued++] = rule] = true;
        }
    }
}

/* The calls that an alternative can make before its first byte are elements start to this. */
static uint32_t end_of_leading_calls(const Analysis *a, uint32_t start)
{
    uint32_t at = start;
    while (a->elements[at].kind == ELEMENT_CALL && a->elements[at++].min == 0)
        continue;
    return at;
}

/* Puts the rules into queue, each before those that it calls first. False if there is a cycle;
 * then the rules that are left over still have callers. */
static bool order_rules(Analysis *a)
{
    for (uint32_t i = 0; i < a->alternative_count; i++) {
        uint32_t start = a->alternatives[i].start;
        for (uint32_t at = start, end = end_of_leading_calls(a, start); at < end; at++)
            a->callers[a->elements[at].rule]++;
    }
    uint32_t queued = 0;
    for (uint32_t rule = 0; rule < a->rule_count; rule++)
        if (a->callers[rule] == 0)
            a->queue[queued++] = rule;
    for (uint32_t rank = 0; rank < queued; rank++) {
        a->rank[a->queue[rank]] = rank;
        for (uint32_t i = a->first_alternative[a->queue[rank]]; i; i = a->next_alternative[i - 1]) {
            uint32_t start = a->alternatives[i - 1].start;
            for (uint32_t at = start, end = end_of_leading_calls(a, start); at < end; at++)
                if (--a->callers[a->elements[at].rule] == 0)
                    a->queue[queued++] = a->elements[at].rule;
        }
    }
    return queued == a->rule_count;
}

/* Every rule that is left over has a caller that is too, so going back must end up in a cycle. */
static uint32_t rule_in_cycle(Analysis *a)
{
    uint32_t *caller = a->rank;
    uint32_t rule = 0;
    for (uint32_t i = 0; i < a->alternative_count; i++) {
        Alternative from = a->alternatives[i];
        uint32_t end = a->callers[from.rule] ? end_of_leading_calls(a, from.start) : 0;
        for (uint32_t at = from.start; at < end; at++)
            caller[rule = a->elements[at].rule] = from.rule;
    }
    for (uint32_t i = 0; i < a->rule_count; i++)
        rule = caller[rule];
    return rule;
}

static void keep_matching_alternatives(Analysis *a)
{
    uint32_t kept = 0;
    for (uint32_t i = 0; i < a->alternative_count; i++) {
        if (a->needs[i])
            continue;
        uint32_t rule = a->alternatives[i].rule;
        a->alternatives[kept] = a->alternatives[i];
        a->next_alternative[kept] = a->first_alternative[rule];
        a->first_alternative[rule] = ++kept;
    }
    a->alternative_count = kept;
}

static void classify_bytes(Grammar *grammar)
{
    bool starts_class[257] = { 0 };
    for (uint32_t at = 0; at < grammar->element_count; at++) {
        Element element = grammar->elements[at];
        if (element.kind == ELEMENT_BYTE)
            starts_class[element.min] = starts_class[element.max + 1] = true;
    }
    for (size_t byte = 1; byte < 256; byte++)
        grammar->classes[byte] = (uint8_t)(grammar->classes[byte - 1] + starts_class[byte]);
    grammar->class_count = grammar->classes[255] + 1U;
}

static const Grammar *assemble(Analysis *a, Arena *mem)
{
    Grammar *grammar = ARENA_NEW(mem, Grammar);
    uint32_t *starts = ARENA_ARRAY(mem, uint32_t, a->alternative_count);
    uint32_t *rule_starts = ARENA_ARRAY(mem, uint32_t, a->rule_count + 1);
    if (!grammar || !starts || !rule_starts)
        return NULL;
    uint32_t count = 0;
    for (uint32_t rank = 0; rank < a->rule_count; rank++) {
        for (uint32_t i = a->first_alternative[a->queue[rank]]; i; i = a->next_alternative[i - 1])
            starts[count++] = a->alternatives[i - 1].start;
        rule_starts[rank + 1] = count;
    }
    for (uint32_t at = 0; at < a->element_count; at++)
        a->elements[at].rule = a->rank[a->elements[at].rule];
    a->elements[1].kind = ELEMENT_ACCEPT;
    *grammar = (Grammar){ .elements = a->elements,
                          .starts = starts,
                          .rule_starts = rule_starts,
                          .element_count = a->element_count,
                          .start_count = count,
                          .rule_count = a->rule_count };
    classify_bytes(grammar);
    return grammar;
}

bool draft_finish(Draft *draft, Arena *mem, const Grammar **out, Error *err)
{
    Analysis a = { .elements = LIST_ITEMS(draft->elements, Element),
                   .alternatives = LIST_ITEMS(draft->alternatives, Alternative),
                   .element_count = LIST_COUNT(draft->elements, Element),
                   .alternative_count = LIST_COUNT(draft->alternatives, Alternative),
                   .rule_count = LIST_COUNT(draft->rules, DraftRule) };
    bool *matches = ARENA_ARRAY(mem, bool, a.rule_count);
    bool *may_be_empty = ARENA_ARRAY(mem, bool, a.rule_count);
    if (!matches || !may_be_empty || !allocate(&a, mem))
        return fail(err, "no room to compile the grammar");
    settle(&a, false, matches);
    if (!matches[0])
        return fail(err, GRAMMAR_MATCHES_NOTHING);
    keep_matching_alternatives(&a);
    settle(&a, true, may_be_empty);
    for (uint32_t at = 0; at < a.element_count; at++)
        if (a.elements[at].kind == ELEMENT_CALL && may_be_empty[a.elements[at].rule])
            a.elements[at].min = 0;
    if (!order_rules(&a)) {
        DraftRule rule = LIST_ITEMS(draft->rules, DraftRule)[rule_in_cycle(&a)];
        return fail(err, "line %zu: left recursion in rule '%.*s' is not supported; use * or +",
                    rule.line, STR_ARG(rule.name));
    }
    const Grammar *grammar = assemble(&a, mem);
    if (!grammar)
        return fail(err, "no room to compile the grammar");
    *out = grammar;
    return true;
}
