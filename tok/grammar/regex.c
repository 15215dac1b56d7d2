/* Reads ECMAScript's regular expressions, as JSON Schema's `pattern` has them. */
#include "rt/utf8.h"
#include "tok/grammar/terms.h"

enum { NESTING_MAX = 64, COUNT_MAX = 1 << 20, NO_CHAR = CHAR_LAST + 1 };

typedef struct {
    Terms *terms;
    Str rest;
    Buffer ranges; /* of the class being read */
    Buffer parts;  /* Terms of the sequences being read, innermost last */
    /* To Python or Rust, who read []a], [[:alpha:]] or [a[b]] as one class. */
    bool class_may_be_open;
    Error *err;
} Reader;

static const CharRange digits[] = { { '0', '9' } };
static const CharRange word_chars[] = { { '0', '9' }, { 'A', 'Z' }, { '_', '_' }, { 'a', 'z' } };
static const CharRange line_ends[] = { { '\n', '\n' }, { '\r', '\r' }, { 0x2028, 0x2029 } };
static const CharRange spaces[] = { { '\t', '\r' },     { ' ', ' ' },       { 0xA0, 0xA0 },
                                    { 0x1680, 0x1680 }, { 0x2000, 0x200A }, { 0x2028, 0x2029 },
                                    { 0x202F, 0x202F }, { 0x205F, 0x205F }, { 0x3000, 0x3000 },
                                    { 0xFEFF, 0xFEFF } };
#define SET_OF(ranges) ((CharSet){ ranges, COUNT_OF(ranges) })

static bool take(Reader *r, const char *text)
{
    return str_take_prefix(&r->rest, str_from_c(text));
}

static uint32_t take_char(Reader *r)
{
    if (r->rest.len == 0)
        return NO_CHAR;
    Utf8Char c = utf8_decode(r->rest);
    r->rest = str_skip(r->rest, c.len);
    return c.code;
}

static void add_set(Reader *r, CharSet set, bool negated)
{
    uint32_t next = 0;
    for (size_t i = 0; i < set.count; next = set.ranges[i++].last + 1)
        LIST_ADD(r->ranges, CharRange, negated ? next : set.ranges[i].first,
                 negated ? set.ranges[i].first - 1 : set.ranges[i].last);
    if (negated)
        LIST_ADD(r->ranges, CharRange, next, CHAR_LAST);
}

static bool take_hex(Reader *r, size_t count, uint32_t *out)
{
    Str hex = { 0 };
    uint64_t code = 0;
    if (take(r, "{"))
        hex = str_take_until(&r->rest, '}');
    else if (!str_take(&r->rest, count, &hex))
        hex.len = 0;
    if (!str_parse_hex(hex, &code) || code > CHAR_LAST)
        return fail(r->err, "it has a bad \\x or \\u escape");
    *out = (uint32_t)code;
    return true;
}

static bool take_unicode(Reader *r, uint32_t *out)
{
    uint32_t low = 0;
    if (!take_hex(r, 4, out))
        return false;
    if (*out >> 10 != SURROGATE_FIRST >> 10 || !take(r, "\\u"))
        return true;
    if (!take_hex(r, 4, &low) || low >> 10 != SURROGATE_LAST >> 10)
        return fail(r->err, "it has half of a surrogate pair");
    *out = 0x10000 + ((*out & 0x3FF) << 10 | (low & 0x3FF));
    return true;
}

/* After a backslash. One that stands for a set adds it to the class, and gives NO_CHAR. */
static bool take_escape(Reader *r, uint32_t *out)
{
    uint32_t c = *out = take_char(r);
    uint32_t lower = c | 0x20;
    if (c == NO_CHAR)
        return fail(r->err, "it ends with a backslash");
    if (c >= 0x80 || !(ascii_is_digit((uint8_t)c) || (lower >= 'a' && lower <= 'z')))
        return true;
    if (lower == 'd' || lower == 'w' || lower == 's') {
        add_set(r,
                lower == 'd'   ? SET_OF(digits)
                : lower == 'w' ? SET_OF(word_chars)
                               : SET_OF(spaces),
                c != lower);
        *out = NO_CHAR;
        return true;
    }
    if (c == 'x' || c == 'u')
        return c == 'x' ? take_hex(r, 2, out) : take_unicode(r, out);
    bool is_nul = c == '0' && !(r->rest.len && ascii_is_digit(r->rest.ptr[0]));
    size_t control = str_find_byte(STR("tnvfr"), (uint8_t)c);
    if (!is_nul && control == STR_NOT_FOUND)
        return fail(r->err, "\\%c is not supported", (int)c);
    *out = is_nul ? 0 : '\t' + (uint32_t)control;
    return true;
}

static bool take_member(Reader *r, uint32_t *out)
{
    if (take(r, "\\"))
        return take_escape(r, out);
    *out = take_char(r);
    return *out != NO_CHAR || fail(r->err, "a [ is never closed");
}

static void add_char(Reader *r, uint32_t c)
{
    if (c != NO_CHAR)
        LIST_ADD(r->ranges, CharRange, c, c);
}

static bool read_class(Reader *r)
{
    r->class_may_be_open |= str_starts_with(r->rest, STR("]"));
    while (!take(r, "]")) {
        uint32_t first, last;
        r->class_may_be_open |= str_starts_with(r->rest, STR("["));
        if (!take_member(r, &first))
            return false;
        add_char(r, first);
        if (first == NO_CHAR || str_starts_with(r->rest, STR("-]")) || !take(r, "-"))
            continue;
        if (!take_member(r, &last))
            return false;
        if (last < first)
            return fail(r->err, "a range of characters runs backwards");
        if (last == NO_CHAR)
            add_char(r, '-');
        else
            LIST_ADD(r->ranges, CharRange, first, last);
    }
    return true;
}

static bool read_chars(Reader *r, Term *out)
{
    uint32_t c = NO_CHAR;
    bool negated = false;
    r->ranges.len = 0;
    if (take(r, ".")) {
        add_set(r, SET_OF(line_ends), true);
    } else if (take(r, "[")) {
        negated = take(r, "^");
        if (!read_class(r))
            return false;
    } else if (!take_member(r, &c)) {
        return false;
    }
    add_char(r, c);
    *out = term_chars(r->terms, char_set_finish(&r->ranges, negated));
    return true;
}

static bool read_alternatives(Reader *r, int depth, Term *out);

static bool read_group(Reader *r, int depth, Term *out)
{
    if (depth == NESTING_MAX)
        return fail(r->err, "its groups are nested more than %d deep", NESTING_MAX);
    bool must = take(r, "?=");
    bool looks = must || take(r, "?!");
    if (!looks && (take(r, "?<=") || take(r, "?<!")))
        return fail(r->err, "look-behind is not supported");
    if (!looks && (take(r, "?<") || take(r, "?P<")))
        str_take_until(&r->rest, '>');
    else if (!looks && !take(r, "?:") && take(r, "?"))
        return fail(r->err, "flags such as (?i) are not supported");
    if (!read_alternatives(r, depth + 1, out))
        return false;
    if (looks)
        *out = term_look(r->terms, term_sequence(r->terms, *out, TERM_ANYTHING), must);
    return take(r, ")") || fail(r->err, "a ( is never closed");
}

/* As in the second half of a{2}{3}, or a{2, 3}: counts to Rust, and text or an error to others. */
static bool starts_like_counts(Str text)
{
    if (!str_take_prefix(&text, STR("{")))
        return false;
    bool has_digit = false;
    for (; text.len && str_find_byte(STR("0123456789, "), text.ptr[0]) != STR_NOT_FOUND;
         text = str_skip(text, 1))
        has_digit |= ascii_is_digit(text.ptr[0]);
    return has_digit && str_starts_with(text, STR("}"));
}

static bool read_atom(Reader *r, int depth, Term *out)
{
    if (take(r, "("))
        return read_group(r, depth, out);
    if (take(r, "*") || take(r, "+") || take(r, "?"))
        return fail(r->err, "a *, + or ? has nothing to repeat");
    if (starts_like_counts(r->rest))
        return fail(r->err, "counts in braces have a space, or nothing to repeat");
    r->class_may_be_open &= !str_starts_with(r->rest, STR("\\[")); /* the next ] is its partner */
    if (r->class_may_be_open && take(r, "]"))
        return fail(r->err,
                    "a class such as [[:alpha:]] or [^]] is not supported; escape its brackets");
    if (take(r, "^") || take(r, "\\A"))
        *out = TERM_BEGIN;
    else if (take(r, "$") || take(r, "\\z") || take(r, "\\Z"))
        *out = term_look(r->terms, TERM_EMPTY, true);
    else
        return read_chars(r, out);
    return true;
}

static bool take_count(Str *text, uint32_t *out)
{
    size_t len = 0;
    for (*out = 0; len < text->len && ascii_is_digit(text->ptr[len]); len++)
        *out = MIN(*out * 10 + (text->ptr[len] - (uint32_t)'0'), (uint32_t)COUNT_MAX);
    *text = str_skip(*text, len);
    return len > 0;
}

/* A brace that starts no quantifier is an ordinary character. */
static bool take_quantifier(Reader *r, uint32_t *min, uint32_t *max)
{
    *min = take(r, "+");
    *max = !*min && take(r, "?") ? 1 : TERM_FOREVER;
    if (*min || *max == 1 || take(r, "*"))
        return true;
    Str rest = r->rest;
    if (!str_take_prefix(&rest, STR("{")))
        return false;
    bool has_min = take_count(&rest, min);
    bool is_range = str_take_prefix(&rest, STR(","));
    bool has_max = take_count(&rest, max);
    if (!(has_min || has_max) || !str_take_prefix(&rest, STR("}")))
        return false;
    *max = has_max ? *max : is_range ? TERM_FOREVER : *min;
    r->rest = rest;
    return true;
}

static bool read_item(Reader *r, int depth, Term *out)
{
    uint32_t min, max;
    if (!read_atom(r, depth, out))
        return false;
    if (!take_quantifier(r, &min, &max))
        return true;
    take(r, "?"); /* laziness does not change which texts match */
    if (max < min)
        return fail(r->err, "the counts in {%u,%u} run backwards", min, max);
    if (min > 1 && term_asserts(r->terms, *out))
        return fail(r->err, "an anchor or look-ahead that must repeat is not supported");
    *out = term_repeat(r->terms, *out, min, max);
    return true;
}

static bool read_alternatives(Reader *r, int depth, Term *out)
{
    *out = TERM_NOTHING;
    do {
        uint32_t mark = LIST_COUNT(r->parts, Term);
        while (r->rest.len && r->rest.ptr[0] != '|' && r->rest.ptr[0] != ')') {
            Term item;
            if (!read_item(r, depth, &item))
                return false;
            LIST_ADD(r->parts, Term, item);
        }
        Term sequence = TERM_EMPTY;
        for (uint32_t i = LIST_COUNT(r->parts, Term); i > mark; i--)
            sequence = term_sequence(r->terms, LIST_ITEMS(r->parts, Term)[i - 1], sequence);
        r->parts.len = mark * sizeof(Term);
        *out = term_either(r->terms, *out, sequence);
    } while (take(r, "|"));
    return true;
}

bool regex_parse(Terms *t, Str pattern, Term *out, Error *err)
{
    Reader r = { .terms = t,
                 .rest = pattern,
                 .ranges = buffer_make(t->mem, SIZE_MAX),
                 .parts = buffer_make(t->mem, SIZE_MAX),
                 .err = err };
    Term term;
    t->work += (uint32_t)MIN(pattern.len, (size_t)COUNT_MAX);
    if (pattern.len > COUNT_MAX)
        return fail(err, "it is too long");
    if (!read_alternatives(&r, 0, &term))
        return false;
    if (r.rest.len)
        return fail(err, "a ) closes nothing");
    t->too_large |= r.ranges.overflow || r.parts.overflow;
    *out = term_sequence(t, TERM_ANYTHING, term_sequence(t, term, TERM_ANYTHING));
    return true;
}
