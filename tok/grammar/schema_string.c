#include "rt/utf8.h"
#include "tok/grammar/converter.h"

/* Counting characters inside a pattern's loops takes a rule for each state and length, so it stops
 * this far beyond minLength and the automaton's size. */
enum { COUNTED_SPARE = 256, PLACES_MAX = 1 << 15, TEXT_SHOWN = 60 };

/* ---- Patterns ---- */

void patterns_begin(Converter *c, Terms *terms)
{
    arena_rewind(&c->regex_mem, 0);
    terms_init(terms, &c->regex_mem);
}

bool patterns_end(Converter *c, Terms *terms, const char *name)
{
    if (terms->too_large)
        decline(c, name, "needs too many states to be enforced");
    return converter_spend(c, 2 * (size_t)terms->work + arena_mark(terms->mem) / 256) &&
           !terms->too_large;
}

bool pattern_read(Converter *c, Terms *terms, Str pattern, const char *name, Term *out)
{
    Error err;
    if (c->failed)
        return false;
    if (regex_parse(terms, pattern, out, &err))
        return true;
    decline(c, name, "cannot be enforced, as %s: '%.*s'", err.text,
            STR_ARG(str_slice(pattern, 0, MIN(pattern.len, (size_t)TEXT_SHOWN))));
    return false;
}

/* A pattern that is skipped matches everything. */
bool pattern_matches(Converter *c, Str pattern, const char *name, Str text)
{
    Terms terms;
    Term term;
    patterns_begin(c, &terms);
    bool matches =
        !pattern_read(c, &terms, pattern, name, &term) || term_matches(&terms, term, text);
    return !patterns_end(c, &terms, name) || matches;
}

bool shape_admits_string(Converter *c, const Shape *shape, Str text)
{
    Counts counts = shape_counts(c, shape, "minLength", "maxLength");
    size_t length = utf8_count(text);
    bool admits = length >= counts.min && length <= counts.max;
    for (size_t i = 0; i < shape->count && admits; i++) {
        const Json *pattern = keyword_of_type(c, shape_schema(shape, i), "pattern", JSON_STRING);
        admits = !pattern || pattern_matches(c, json_text(pattern), "pattern", text);
    }
    return admits;
}

static Term add_pattern(Converter *c, Terms *terms, Term condition, Str pattern, const char *name)
{
    Term term;
    if (pattern.len == 0 || !pattern_read(c, terms, pattern, name, &term))
        return condition;
    return term_sequence(terms, condition, term_look(terms, term, true));
}

static Term add_schema(Converter *c, Terms *terms, Term condition, const Json *schema)
{
    const Json *pattern = keyword_of_type(c, schema, "pattern", JSON_STRING);
    Str format = json_text(keyword_of_type(c, schema, "format", JSON_STRING));
    const char *known = format_pattern(format);
    /* Zod names formats of its own, and defines each by the pattern beside it. */
    if (!known && !pattern)
        decline(c, "format", "cannot be enforced: '%.*s' is unknown",
                STR_ARG(str_slice(format, 0, MIN(format.len, (size_t)TEXT_SHOWN))));
    condition = add_pattern(c, terms, condition, str_from_c(known), "format");
    return add_pattern(c, terms, condition, json_text(pattern), "pattern");
}

/* ---- Characters, as JSON spells them ---- */

static Rule rule_for_any_char(Converter *c)
{
    return rule_printf(c, "[^\"\\\\\\x00-\\x1F] | \"\\\\\" ([\"\\\\/bfnrt] | \"u\" ("
                          "([0-9a-cefA-CEF] [0-9a-fA-F] | [dD] [0-7]) [0-9a-fA-F]{2} | "
                          "[dD] [89abAB] [0-9a-fA-F]{2} \"\\\\u\" [dD] [c-fC-F] [0-9a-fA-F]{2}))");
}

static void add_range(Buffer *class, CharRange range, uint32_t first, uint32_t last)
{
    first = MAX(first, range.first);
    last = MIN(last, range.last);
    if (first <= last)
        buffer_printf(class, last < 0x80 ? "\\x%02X-\\x%02X" : "\\U%08X-\\U%08X", first, last);
}

static void add_escapes(Converter *c, Buffer *escapes, CharRange range)
{
    for (uint32_t code = range.first; code <= MIN(range.last, (uint32_t)'\\'); code++) {
        if (code >= ' ' && code != '"' && code != '\\')
            continue;
        uint8_t byte = (uint8_t)code, storage[8];
        Buffer quoted = buffer_fixed(storage, sizeof storage);
        json_quote(&quoted, str_make(&byte, 1));
        text_or(escapes);
        grammar_write_literal(escapes, str_slice(buffer_str(&quoted), 2, quoted.len - 1));
        converter_spend(c, 8);
    }
}

/* The characters that lead to `to`. Sets often differ only in ASCII, so the other parts are shared.
 */
static Rule rule_for_chars(Converter *c, const DfaEdge *edges, uint32_t count, uint32_t to)
{
    Buffer plain = text_begin(c), wide = text_begin(c), escapes = text_begin(c);
    uint32_t total = 0;
    for (uint32_t i = 0; i < count; i++)
        total += edges[i].to == to ? edges[i].chars.last - edges[i].chars.first + 1 : 0;
    if (total == CHAR_LAST - (SURROGATE_LAST - SURROGATE_FIRST))
        return rule_for_any_char(c);
    for (uint32_t i = 0; i < count; i++) {
        CharRange range = edges[i].chars;
        if (edges[i].to != to)
            continue;
        while (i + 1 < count && edges[i + 1].to == to && edges[i + 1].chars.first == range.last + 1)
            range.last = edges[++i].chars.last;
        add_escapes(c, &escapes, range);
        add_range(&plain, range, ' ', '"' - 1);
        add_range(&plain, range, '"' + 1, '\\' - 1);
        add_range(&plain, range, '\\' + 1, 0x7F);
        add_range(&wide, range, 0x80, CHAR_LAST);
    }
    converter_has_room(c, !plain.overflow && !wide.overflow);
    Buffer body = text_begin(c);
    buffer_printf(&body, "[%.*s]", STR_ARG(buffer_str(&plain)));
    if (wide.len)
        buffer_printf(&body, " | %s", rule_printf(c, "[%.*s]", STR_ARG(buffer_str(&wide))));
    if (escapes.len)
        buffer_printf(&body, " | \"\\\\\" %s", rule_of(c, &escapes));
    return rule_of(c, &body);
}

/* ---- From an automaton to rules ---- */

/* A state, and the characters so far. Without a maximum, counting stops at the minimum. */
typedef struct {
    uint32_t state, length;
} Place;

typedef struct {
    Place place;
    Rule rule;
} Queued;

typedef struct {
    Dfa dfa;
    Counts counts;
    Rule *chars; /* for a state's first edge to each other state; else NULL */
    Table numbers;
    Buffer queue;
} Walk;

static Rule rule_for_place(Converter *c, Walk *w, Place place)
{
    uint32_t *number = table_slot(&w->numbers, str_make(&place, sizeof place));
    if (!converter_has_room(c, number) || !number)
        return NO_RULE;
    if (*number)
        return rule_numbered(c, *number);
    Rule rule = rule_numbered(c, *number = ++c->rule_count);
    LIST_ADD(w->queue, Queued, place, rule);
    converter_has_room(c, !w->queue.overflow);
    return rule;
}

static void name_edges(Converter *c, Walk *w)
{
    for (uint32_t from = 0; from < w->dfa.state_count; from++) {
        DfaState state = w->dfa.states[from];
        for (uint32_t i = 0; i < state.edge_count && converter_spend(c, state.edge_count); i++) {
            const DfaEdge *edges = &w->dfa.edges[state.first_edge];
            uint32_t first = 0;
            while (edges[first].to != edges[i].to)
                first++;
            if (first == i)
                w->chars[state.first_edge + i] =
                    rule_for_chars(c, edges, state.edge_count, edges[i].to);
        }
    }
}

static bool only_loops(const Dfa *dfa, uint32_t from)
{
    DfaState state = dfa->states[from];
    for (uint32_t i = 0; i < state.edge_count; i++)
        if (dfa->edges[state.first_edge + i].to != from)
            return false;
    return state.edge_count > 0;
}

static Buffer text_of_place(Converter *c, Walk *w, Place place)
{
    Buffer body = text_begin(c);
    DfaState state = w->dfa.states[place.state];
    Counts counts = w->counts;
    bool endless = counts.max == REPEAT_FOREVER;
    uint32_t missing = MAX(counts.min, place.length) - place.length;
    if (only_loops(&w->dfa, place.state)) {
        uint32_t most = endless ? counts.max : counts.max - place.length;
        buffer_printf(&body, "%s \"\\\"\"",
                      rule_repeat(c, w->chars[state.first_edge], missing, most));
        return body;
    }
    if (state.accepts && missing == 0)
        buffer_append_c(&body, "\"\\\"\"");
    uint32_t longest = MIN(counts.max, counts.min + w->dfa.state_count + COUNTED_SPARE);
    uint32_t length = place.length + (!endless || missing);
    for (uint32_t i = state.first_edge; i < state.first_edge + state.edge_count; i++) {
        if (!w->chars[i] || length > longest)
            continue;
        text_or(&body);
        buffer_printf(&body, "%s %s", w->chars[i],
                      rule_for_place(c, w, (Place){ w->dfa.edges[i].to, length }));
    }
    return body;
}

static Rule rule_for_dfa(Converter *c, Dfa dfa, Counts counts)
{
    size_t edges = 0;
    for (uint32_t i = 0; i < dfa.state_count; i++)
        edges += dfa.states[i].edge_count;
    Walk w = { dfa,
               counts,
               ARENA_ARRAY(&c->mem, Rule, edges),
               { .mem = &c->mem },
               LIST_OF(&c->mem, Queued, PLACES_MAX) };
    if (!converter_has_room(c, w.chars) || !w.chars)
        return NO_RULE;
    name_edges(c, &w);
    Rule start = rule_for_place(c, &w, (Place){ 0, 0 });
    for (uint32_t i = 0; i < LIST_COUNT(w.queue, Queued) && !c->failed; i++) {
        Queued next = LIST_ITEMS(w.queue, Queued)[i];
        converter_spend(c, dfa.states[next.place.state].edge_count);
        Buffer body = text_of_place(c, &w, next.place);
        rule_define(c, next.rule, &body);
    }
    return rule_printf(c, "\"\\\"\" %s", start);
}

Rule rule_for_string(Converter *c, const Shape *shape, Terms *terms, Term condition,
                     const char *name)
{
    Counts counts = shape_counts(c, shape, "minLength", "maxLength");
    for (size_t i = 0; i < shape->count; i++)
        condition = add_schema(c, terms, condition, shape_schema(shape, i));
    Dfa dfa;
    bool has_dfa = condition != TERM_EMPTY &&
                   term_to_dfa(terms, term_sequence(terms, condition, TERM_ANYTHING), &dfa);
    if (patterns_end(c, terms, name) && has_dfa)
        return rule_for_dfa(c, dfa, counts);
    return rule_printf(c, "\"\\\"\" %s \"\\\"\"",
                       rule_repeat(c, rule_for_any_char(c), counts.min, counts.max));
}
