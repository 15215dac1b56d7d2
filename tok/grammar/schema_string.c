#include "rt/utf8.h"
#include "tok/grammar/converter.h"

/* Counting characters inside a pattern's loops takes a rule for each state and count, so there are
 * only this many counts beyond minLength and the automaton's size. */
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

static Term add_format(Converter *c, Terms *terms, Term condition, const Json *schema)
{
    Str format = json_text(keyword_of_type(c, schema, "format", JSON_STRING));
    const char *known = format_pattern(format);
    /* Zod names formats of its own, and defines each by the pattern beside it. */
    if (!known && !keyword_of_type(c, schema, "pattern", JSON_STRING))
        decline(c, "format", "cannot be enforced: '%.*s' is unknown",
                STR_ARG(str_slice(format, 0, MIN(format.len, (size_t)TEXT_SHOWN))));
    return add_pattern(c, terms, condition, str_from_c(known), "format");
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

/* The four hexadecimal digits of each code unit from first to last. */
static void add_code_units(Buffer *body, uint32_t first, uint32_t last)
{
    for (const char *before = "("; first <= last; before = "|") {
        uint32_t unit = 1; /* of the one digit that has a range */
        while (unit < 0x1000 && first % (16 * unit) == 0 && first + 16 * unit - 1 <= last)
            unit *= 16;
        uint32_t end = first + unit * MIN(16 - first / unit % 16, (last + 1 - first) / unit);
        buffer_append_c(body, before);
        for (int shift = 12; shift >= 0; shift -= 4) {
            CharRange digits = { first >> shift & 15, (end - 1) >> shift & 15 };
            uint32_t letter = MAX(digits.first, 10U);
            buffer_append_byte(body, '[');
            if (digits.first < 10)
                buffer_printf(body, "%u-%u", digits.first, MIN(digits.last, 9U));
            if (digits.last >= 10)
                buffer_printf(body, "%x-%x%X-%X", letter, digits.last, letter, digits.last);
            buffer_append_byte(body, ']');
        }
        first = end;
    }
    buffer_append_byte(body, ')');
}

/* What may follow \u, for the characters of the range from first to last. */
static void add_unicode_escapes(Buffer *body, CharRange range, uint32_t first, uint32_t last)
{
    enum { PAIRED = 0x10000, LOW_BITS = 10, LOW_MASK = (1 << LOW_BITS) - 1 };
    const uint32_t high = SURROGATE_FIRST - (PAIRED >> LOW_BITS), low = SURROGATE_LAST - LOW_MASK;
    last = MIN(last, range.last);
    for (uint32_t from = MAX(first, range.first), to; from <= last; from = to + 1) {
        text_or(body);
        if (from < PAIRED) {
            add_code_units(body, from, to = MIN(last, PAIRED - 1U));
            continue;
        }
        bool whole = !(from & LOW_MASK) && (from | LOW_MASK) <= last;
        to = whole ? ((last + 1) & ~(uint32_t)LOW_MASK) - 1 : MIN(last, from | LOW_MASK);
        add_code_units(body, high + (from >> LOW_BITS), high + (to >> LOW_BITS));
        buffer_append_c(body, "\"\\\\u\"");
        add_code_units(body, low + (from & LOW_MASK), low + (to & LOW_MASK));
    }
}

static bool holds(CharRange range, uint32_t code)
{
    return range.first <= code && code <= range.last;
}

/* Where a backslash can come, every escape must, or a model that starts on \u00e9 is left with
 * \u001e. Elsewhere none may, or one that starts on \n is left with \u0061. */
static void add_escapes(Converter *c, Buffer *body, CharSet set)
{
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    bool needed = false;
    for (size_t i = 0; i < set.count; i++)
        needed |=
            set.ranges[i].first < ' ' || holds(set.ranges[i], '"') || holds(set.ranges[i], '\\');
    if (!needed)
        return;
    Buffer plain = text_begin(c), wide = text_begin(c);
    buffer_append_c(body, " | \"\\\\\" ([");
    for (size_t i = 0; i < set.count; i++) {
        for (size_t n = 0; letters[n]; n++)
            if (holds(set.ranges[i], (uint32_t)meanings[n]))
                buffer_printf(body, "\\x%02X", (unsigned)letters[n]);
        add_unicode_escapes(&plain, set.ranges[i], 0, 0x7F);
        add_unicode_escapes(&wide, set.ranges[i], 0x80, CHAR_LAST);
    }
    Rule plain_rule = rule_of(c, &plain);
    buffer_printf(body, "] | \"u\" (%s | %s))", plain_rule, rule_of(c, &wide));
}

/* Sets often differ only in ASCII, so the other parts are shared. */
static Rule rule_for_set(Converter *c, CharSet set)
{
    Rule rule;
    if (!rule_is_new(c, &c->by_chars, str_make(set.ranges, set.count * sizeof *set.ranges), &rule))
        return rule;
    Buffer plain = text_begin(c), wide = text_begin(c);
    for (size_t i = 0; i < set.count; i++) {
        add_range(&plain, set.ranges[i], ' ', '"' - 1);
        add_range(&plain, set.ranges[i], '"' + 1, '\\' - 1);
        add_range(&plain, set.ranges[i], '\\' + 1, 0x7F);
        add_range(&wide, set.ranges[i], 0x80, CHAR_LAST);
    }
    converter_has_room(c, !plain.overflow && !wide.overflow);
    Buffer body = text_begin(c);
    buffer_printf(&body, "[%.*s]", STR_ARG(buffer_str(&plain)));
    if (wide.len)
        buffer_printf(&body, " | %s", rule_printf(c, "[%.*s]", STR_ARG(buffer_str(&wide))));
    add_escapes(c, &body, set);
    rule_define(c, rule, &body);
    return rule;
}

/* The characters that lead to `to`. */
static Rule rule_for_chars(Converter *c, const DfaEdge *edges, uint32_t count, uint32_t to)
{
    Buffer ranges = buffer_make(&c->mem, SIZE_MAX);
    for (uint32_t i = 0; i < count; i++) {
        CharRange range = edges[i].chars;
        if (edges[i].to != to)
            continue;
        while (i + 1 < count && edges[i + 1].to == to && edges[i + 1].chars.first == range.last + 1)
            range.last = edges[++i].chars.last;
        LIST_ADD(ranges, CharRange, range.first, range.last);
    }
    if (!converter_has_room(c, !ranges.overflow))
        return NO_RULE;
    return rule_for_set(c,
                        (CharSet){ LIST_ITEMS(ranges, CharRange), LIST_COUNT(ranges, CharRange) });
}

/* ---- From an automaton to rules ---- */

/* A state, and the count so far. Without a maximum, counting stops at the minimum. At first the
 * count is of characters. Then what maxLength leaves is dealt out in shares, and it is of those.
 * A share holds characters that keep the state, and then at most one that changes it. */
typedef struct {
    uint32_t state, count;
} Place;

typedef struct {
    Place place;
    Rule rule;
} Queued;

typedef struct {
    Dfa dfa;
    Counts counts;
    uint32_t singles, shares; /* the counts of each kind */
    Rule *chars;              /* for a state's first edge to each other state; else NULL */
    Table numbers;
    Buffer queue;
} Walk;

static Rule rule_for_place(Converter *c, Walk *w, Place place)
{
    Rule rule;
    if (!rule_is_new(c, &w->numbers, str_make(&place, sizeof place), &rule))
        return rule;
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

/* The most characters that a count can stand for. */
static uint32_t length_at(const Walk *w, uint32_t count)
{
    if (count <= w->singles)
        return count;
    uint64_t left = w->counts.max - w->singles;
    return w->singles + (uint32_t)(left * (count - w->singles) / w->shares);
}

static Buffer text_of_place(Converter *c, Walk *w, Place place)
{
    Buffer body = text_begin(c);
    DfaState state = w->dfa.states[place.state];
    Counts counts = w->counts;
    bool endless = counts.max == REPEAT_FOREVER;
    uint32_t length = length_at(w, place.count);
    uint32_t missing = MAX(counts.min, length) - length;
    if (only_loops(&w->dfa, place.state)) {
        uint32_t most = endless ? counts.max : counts.max - length;
        buffer_printf(&body, "%s \"\\\"\"",
                      rule_repeat(c, w->chars[state.first_edge], missing, most));
        return body;
    }
    if (state.accepts && missing == 0)
        buffer_append_c(&body, "\"\\\"\"");
    if (length == counts.max)
        return body;
    uint32_t count = place.count + (!endless || missing);
    uint32_t share = length_at(w, count) - length;
    Rule loop = NULL, after_loop = NULL;
    for (uint32_t i = state.first_edge; i < state.first_edge + state.edge_count; i++) {
        if (!w->chars[i])
            continue;
        Rule next = rule_for_place(c, w, (Place){ w->dfa.edges[i].to, count });
        if (share > 1 && w->dfa.edges[i].to == place.state) {
            loop = w->chars[i];
            after_loop = next;
            continue;
        }
        text_or(&body);
        buffer_printf(&body, "%s %s", w->chars[i], next);
    }
    if (!loop)
        return body;
    Buffer looping = text_begin(c);
    buffer_printf(&looping, "%s{%u} %s | %s{0,%u} (%.*s)", loop, share, after_loop, loop, share - 1,
                  STR_ARG(body.len ? buffer_str(&body) : STR(NO_RULE)));
    looping.overflow |= body.overflow;
    return looping;
}

/* Equal for two strings only if they have the same texts. */
static Str key_of(Converter *c, Dfa dfa, Counts counts)
{
    Buffer key = buffer_make(&c->mem, SIZE_MAX);
    LIST_ADD(key, Counts, counts.min, counts.max);
    for (uint32_t i = 0; i < dfa.state_count; i++) {
        DfaState state = dfa.states[i];
        LIST_ADD(key, uint32_t, 2 * state.edge_count + state.accepts);
        if (state.edge_count)
            buffer_append(
                &key, str_make(&dfa.edges[state.first_edge], state.edge_count * sizeof(DfaEdge)));
    }
    converter_has_room(c, !key.overflow);
    return buffer_str(&key);
}

static Rule rule_for_dfa(Converter *c, Dfa dfa, Counts counts)
{
    Rule rule;
    if (counts.min > counts.max)
        return NO_RULE;
    if (!rule_is_new(c, &c->by_automaton, key_of(c, dfa, counts), &rule))
        return rule;
    size_t edges = 0;
    for (uint32_t i = 0; i < dfa.state_count; i++)
        edges += dfa.states[i].edge_count;
    uint32_t singles = MIN(counts.max, counts.min + dfa.state_count);
    Walk w = { dfa,
               counts,
               singles,
               MIN(counts.max - singles, (uint32_t)COUNTED_SPARE),
               ARENA_ARRAY(&c->mem, Rule, edges),
               { .mem = &c->mem },
               LIST_OF(&c->mem, Queued, PLACES_MAX) };
    if (!converter_has_room(c, w.chars) || !w.chars)
        return NO_RULE;
    name_edges(c, &w);
    Buffer whole = text_begin(c);
    buffer_printf(&whole, "\"\\\"\" %s", rule_for_place(c, &w, (Place){ 0, 0 }));
    rule_define(c, rule, &whole);
    for (uint32_t i = 0; i < LIST_COUNT(w.queue, Queued) && !c->failed; i++) {
        Queued next = LIST_ITEMS(w.queue, Queued)[i];
        converter_spend(c, dfa.states[next.place.state].edge_count);
        Buffer body = text_of_place(c, &w, next.place);
        rule_define(c, next.rule, &body);
    }
    return rule;
}

static bool dfa_of(Terms *terms, Term condition, Dfa *out)
{
    return condition != TERM_EMPTY &&
           term_to_dfa(terms, term_sequence(terms, condition, TERM_ANYTHING), out);
}

Rule rule_for_string(Converter *c, const Shape *shape, Terms *terms, Term condition,
                     const char *name)
{
    Counts counts = shape_counts(c, shape, "minLength", "maxLength");
    for (size_t i = 0; i < shape->count; i++) {
        const Json *pattern = keyword_of_type(c, shape_schema(shape, i), "pattern", JSON_STRING);
        condition = add_pattern(c, terms, condition, json_text(pattern), "pattern");
    }
    Term with_formats = condition;
    for (size_t i = 0; i < shape->count; i++)
        with_formats = add_format(c, terms, with_formats, shape_schema(shape, i));
    Dfa dfa;
    bool has_dfa = dfa_of(terms, with_formats, &dfa);
    /* Zod's `time` has a pattern that forbids the format's offset. To go on without any string
     * would leave an optional value out for ever, and say nothing. */
    if (has_dfa && with_formats != condition && !dfa_has_text_within(&dfa, counts.max)) {
        decline(c, "format", "cannot be enforced: nothing in it fits the pattern and maxLength");
        has_dfa = dfa_of(terms, condition, &dfa);
    }
    bool cannot_pass_max = has_dfa && dfa_longest_text(terms, &dfa) <= counts.max;
    if (patterns_end(c, terms, name) && has_dfa)
        return rule_for_dfa(c, dfa,
                            (Counts){ counts.min, cannot_pass_max ? REPEAT_FOREVER : counts.max });
    return rule_printf(c, "\"\\\"\" %s \"\\\"\"",
                       rule_repeat(c, rule_for_any_char(c), counts.min, counts.max));
}
