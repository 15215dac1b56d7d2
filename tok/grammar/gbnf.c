/* Reads GBNF. Each group and each character class becomes a rule of its own. */
#include "rt/utf8.h"
#include "tok/grammar/char_set.h"
#include "tok/grammar/rules.h"

enum { NESTING_MAX = 256, NAME_SHOWN = 64 };

typedef struct {
    Str rest;
    size_t line;
    Draft draft;
    Buffer open;   /* the Elements of alternatives that are not finished, innermost last */
    Buffer ranges; /* of the class being read */
    Table names;   /* rules, by name or by the text of their class */
    Str rule_name;
    bool full;
    Error *err;
} Parser;

#define fail_here(p, ...)                                                                          \
    (error_set((p)->err, __VA_ARGS__), fail((p)->err, "line %zu: %s", (p)->line, (p)->err->text))

/* ---- Building ---- */

static bool is_full(const Parser *p)
{
    return p->full || p->open.overflow || p->ranges.overflow || p->draft.elements.overflow ||
           p->draft.alternatives.overflow || p->draft.rules.overflow;
}

static uint32_t new_rule(Parser *p, Str name, bool defined)
{
    LIST_ADD(p->draft.rules, DraftRule, name, p->line, defined);
    return LIST_COUNT(p->draft.rules, DraftRule) - 1;
}

static uint32_t rule_named(Parser *p, Str name)
{
    uint32_t *slot = table_slot(&p->names, name);
    p->full |= !slot;
    if (slot && !*slot)
        *slot = new_rule(p, name, false);
    return slot ? *slot : 0;
}

static void add_call(Parser *p, uint32_t rule)
{
    LIST_ADD(p->open, Element, ELEMENT_CALL, rule, 1, 1);
}

/* Moves the open elements from mark on into the rule. */
static void close_alternative(Parser *p, uint32_t rule, size_t mark)
{
    LIST_ADD(p->draft.alternatives, Alternative, rule, LIST_COUNT(p->draft.elements, Element));
    buffer_append(&p->draft.elements, str_skip(buffer_str(&p->open), mark));
    LIST_ADD(p->draft.elements, Element, .kind = ELEMENT_END);
    p->open.len = mark;
}

/* A byte range for each byte of two characters of one length. */
static void add_bytes(Parser *p, uint32_t first, uint32_t last)
{
    uint8_t low[UTF8_MAX_BYTES], high[UTF8_MAX_BYTES];
    size_t len = utf8_encode(first, low);
    utf8_encode(last, high);
    for (size_t i = 0; i < len; i++)
        LIST_ADD(p->open, Element, ELEMENT_BYTE, 0, low[i], high[i]);
}

/* The furthest end, up to last, for which add_bytes gives just the characters from first on. */
static uint32_t end_of_block(uint32_t first, uint32_t last)
{
    if (first < 0x80)
        return MIN(last, 0x7FU);
    last = MIN(last, first < 0x800 ? 0x7FFU : first < 0x10000 ? 0xFFFFU : last);
    uint32_t whole = 0; /* the bits of the final bytes that take every value */
    for (uint32_t more = 0x3F; !(first & more) && (first | more) <= last; more = more << 6 | 0x3F)
        whole = more;
    return MIN(first | whole << 6 | 0x3F, ((last + 1) & ~whole) - 1);
}

static void add_class(Parser *p, Str spelling, bool negated)
{
    CharSet set = char_set_finish(&p->ranges, negated);
    if (set.count == 1 && set.ranges[0].last < 0x80) {
        add_bytes(p, set.ranges[0].first, set.ranges[0].last);
        return;
    }
    uint32_t rule = rule_named(p, spelling);
    DraftRule *draft = &LIST_ITEMS(p->draft.rules, DraftRule)[rule];
    for (size_t i = 0; i < set.count && !draft->defined; i++) {
        for (uint32_t first = set.ranges[i].first; first <= set.ranges[i].last;) {
            uint32_t last = end_of_block(first, set.ranges[i].last);
            size_t mark = p->open.len;
            add_bytes(p, first, last);
            close_alternative(p, rule, mark);
            first = last + 1;
        }
    }
    draft->defined = true;
    add_call(p, rule);
}

/* Repeats the open elements from mark on. */
static void repeat(Parser *p, size_t mark, uint32_t min, uint32_t max)
{
    uint32_t rule = 0;
    if (p->open.len == mark + sizeof(Element)) {
        Element only = LIST_ITEMS(p->open, Element)[mark / sizeof(Element)];
        if (only.kind == ELEMENT_CALL && only.min == 1 && only.max == 1)
            rule = only.rule;
    }
    if (!rule) {
        rule = new_rule(p, p->rule_name, true);
        close_alternative(p, rule, mark);
    }
    p->open.len = mark;
    if (max)
        LIST_ADD(p->open, Element, ELEMENT_CALL, rule, min, max);
}

/* ---- Words ---- */

static bool next_is(const Parser *p, uint8_t c)
{
    return p->rest.len && p->rest.ptr[0] == c;
}

static bool take(Parser *p, uint8_t c)
{
    return str_take_prefix(&p->rest, str_make(&c, 1));
}

static void skip_space(Parser *p)
{
    for (bool comment = false; p->rest.len; p->rest = str_skip(p->rest, 1)) {
        uint8_t c = p->rest.ptr[0];
        comment = c == '#' || (comment && c != '\n' && c != '\r');
        if (!comment && !ascii_is_space(c))
            return;
        p->line += c == '\n';
    }
}

static bool is_alphanumeric(uint8_t c)
{
    return ascii_is_digit(c) || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z');
}

static bool is_name_byte(uint8_t c)
{
    return is_alphanumeric(c) || c == '-' || c == '_';
}

static Str take_while(Parser *p, bool (*belongs)(uint8_t))
{
    size_t len = 0;
    while (len < p->rest.len && belongs(p->rest.ptr[len]))
        len++;
    Str word = str_slice(p->rest, 0, len);
    p->rest = str_skip(p->rest, len);
    return word;
}

/* Takes "name ::=", or nothing. */
static Str take_heading(Parser *p)
{
    Str start = p->rest;
    size_t line = p->line;
    Str name = take_while(p, is_name_byte);
    skip_space(p);
    if (name.len && str_take_prefix(&p->rest, STR("::=")))
        return name;
    p->rest = start;
    p->line = line;
    return (Str){ 0 };
}

static bool expected(Parser *p, const char *what)
{
    Str rest = p->rest;
    Str line = str_trim(str_take_until(&rest, '\n'));
    if (p->rest.len == 0)
        return fail_here(p, "expected %s, but the grammar ends", what);
    return fail_here(p, "expected %s at '%.*s'", what,
                     STR_ARG(str_slice(line, 0, MIN(line.len, (size_t)24))));
}

static bool take_code(Parser *p, size_t digits, uint32_t *out)
{
    Str hex;
    uint64_t code = 0;
    if (!str_take(&p->rest, digits, &hex) || !str_parse_hex(hex, &code))
        return fail_here(p, "an escape needs %zu hexadecimal digits", digits);
    if (code > CHAR_LAST)
        return fail_here(p, "U+%.*s is beyond Unicode", STR_ARG(hex));
    *out = (uint32_t)code;
    return true;
}

/* The text is not at its end. */
static bool take_char(Parser *p, uint32_t *out)
{
    bool escaped = p->rest.len > 1 && take(p, '\\');
    Utf8Char next = utf8_decode(p->rest);
    if (next.status != UTF8_OK)
        return fail_here(p, "the grammar is not valid UTF-8");
    p->rest = str_skip(p->rest, next.len);
    uint32_t c = *out = next.code;
    p->line += c == '\n';
    if (!escaped || c >= 0x80 || !is_alphanumeric((uint8_t)c))
        return true;
    if (c == 'x' || c == 'u' || c == 'U')
        return take_code(p, c == 'x' ? 2 : c == 'u' ? 4 : 8, out);
    *out = c == 'n' ? '\n' : c == 'r' ? '\r' : '\t';
    return c == 'n' || c == 'r' || c == 't' || fail_here(p, "unknown escape \\%c", (int)c);
}

/* ---- Rules ---- */

static bool parse_literal(Parser *p)
{
    size_t line = p->line;
    while (!take(p, '"')) {
        uint32_t c;
        if (p->rest.len == 0)
            return fail(p->err, "line %zu: a literal has no closing quote", line);
        if (!take_char(p, &c))
            return false;
        if (c >= SURROGATE_FIRST && c <= SURROGATE_LAST)
            return fail_here(p, "U+%X is a surrogate; write the character with \\U", c);
        add_bytes(p, c, c);
    }
    return true;
}

/* start is the text from the opening bracket on. */
static bool parse_class(Parser *p, Str start)
{
    size_t line = p->line;
    bool negated = take(p, '^');
    while (!take(p, ']')) {
        uint32_t first;
        if (p->rest.len == 0)
            return fail(p->err, "line %zu: a character class has no closing ]", line);
        if (!take_char(p, &first))
            return false;
        uint32_t last = first;
        if (p->rest.len > 1 && p->rest.ptr[1] != ']' && take(p, '-') && !take_char(p, &last))
            return false;
        if (last < first)
            return fail_here(p, "the range from U+%04X to U+%04X runs backwards", first, last);
        LIST_ADD(p->ranges, CharRange, first, last);
    }
    add_class(p, str_slice(start, 0, start.len - p->rest.len), negated);
    return true;
}

static bool parse_alternatives(Parser *p, uint32_t rule, int depth);

static bool parse_group(Parser *p, int depth)
{
    if (depth == NESTING_MAX)
        return fail_here(p, "parentheses are nested more than %d deep", NESTING_MAX);
    size_t line = p->line;
    uint32_t rule = new_rule(p, p->rule_name, true);
    if (!parse_alternatives(p, rule, depth + 1))
        return false;
    add_call(p, rule);
    return take(p, ')') || fail(p->err, "line %zu: a ( is never closed", line);
}

static bool parse_atom(Parser *p, int depth)
{
    Str start = p->rest;
    p->ranges.len = 0;
    if (take(p, '"'))
        return parse_literal(p);
    if (take(p, '['))
        return parse_class(p, start);
    if (take(p, '('))
        return parse_group(p, depth);
    if (take(p, '.')) {
        add_class(p, STR("."), true);
        return true;
    }
    if (next_is(p, '<') || str_starts_with(start, STR("!<")))
        return fail_here(p, "token terminals such as <[id]> and <name> are not supported");
    Str name = take_while(p, is_name_byte);
    if (name.len == 0)
        return expected(p, "a name, a literal, a class or a group");
    add_call(p, rule_named(p, name));
    return true;
}

static bool parse_count(Parser *p, uint32_t *out)
{
    uint64_t count = 0;
    skip_space(p);
    Str digits = take_while(p, ascii_is_digit);
    if (digits.len == 0)
        return expected(p, "a count");
    if (!str_parse_u64(digits, &count) || count > REPEAT_MAX)
        return fail_here(p, "a count of repeats is over %d", REPEAT_MAX);
    skip_space(p);
    *out = (uint32_t)count;
    return true;
}

static bool parse_braces(Parser *p, uint32_t *min, uint32_t *max)
{
    if (!parse_count(p, min))
        return false;
    *max = take(p, ',') ? REPEAT_FOREVER : *min;
    skip_space(p);
    if (*max == REPEAT_FOREVER && !next_is(p, '}') && !parse_count(p, max))
        return false;
    if (*max < *min)
        return fail_here(p, "the counts in {%u,%u} run backwards", *min, *max);
    return take(p, '}') || expected(p, "}");
}

static bool parse_item(Parser *p, int depth)
{
    size_t mark = p->open.len;
    if (!parse_atom(p, depth))
        return false;
    for (;;) {
        uint32_t min = 0, max = REPEAT_FOREVER;
        skip_space(p);
        if (take(p, '+'))
            min = 1;
        else if (take(p, '?'))
            max = 1;
        else if (!next_is(p, '{') && !next_is(p, '*'))
            return true;
        else if (!take(p, '*') && take(p, '{') && !parse_braces(p, &min, &max))
            return false;
        repeat(p, mark, min, max);
    }
}

static bool at_end_of_alternative(Parser *p)
{
    skip_space(p);
    Parser ahead = { .rest = p->rest };
    return p->rest.len == 0 || next_is(p, '|') || next_is(p, ')') || take_heading(&ahead).len;
}

static bool parse_alternatives(Parser *p, uint32_t rule, int depth)
{
    do {
        size_t mark = p->open.len;
        while (!at_end_of_alternative(p))
            if (!parse_item(p, depth))
                return false;
        close_alternative(p, rule, mark);
    } while (take(p, '|'));
    return true;
}

static Str shown(Str name)
{
    return str_slice(name, 0, MIN(name.len, (size_t)NAME_SHOWN));
}

static bool parse_rules(Parser *p)
{
    for (skip_space(p); p->rest.len && !is_full(p);) {
        Str name = take_heading(p);
        if (name.len == 0)
            return expected(p, "a rule's name and ::=");
        uint32_t rule = rule_named(p, name);
        p->rule_name = shown(name);
        DraftRule *draft = &LIST_ITEMS(p->draft.rules, DraftRule)[rule];
        if (draft->defined)
            return fail_here(p, "rule '%.*s' is defined twice", STR_ARG(p->rule_name));
        *draft = (DraftRule){ p->rule_name, p->line, true };
        if (!parse_alternatives(p, rule, 0))
            return false;
    }
    return true;
}

static bool check_defined(const Draft *draft, uint32_t root, Error *err)
{
    const DraftRule *rules = LIST_ITEMS(draft->rules, DraftRule);
    if (!rules[root].defined)
        return fail(err, "there is no rule named 'root'");
    for (uint32_t i = 0; i < LIST_COUNT(draft->rules, DraftRule); i++)
        if (!rules[i].defined)
            return fail(err, "line %zu: rule '%.*s' is not defined", rules[i].line,
                        STR_ARG(shown(rules[i].name)));
    return true;
}

bool grammar_compile(Str text, Arena *mem, const Grammar **out, Error *err)
{
    if (text.len > GRAMMAR_TEXT_MAX)
        return fail(err, "the grammar has %zu bytes; the limit is %zu", text.len, GRAMMAR_TEXT_MAX);
    Parser p = { .rest = text,
                 .line = 1,
                 .draft = { LIST_OF(mem, Element, ELEMENTS_MAX),
                            LIST_OF(mem, Alternative, ELEMENTS_MAX),
                            LIST_OF(mem, DraftRule, RULES_MAX) },
                 .open = LIST_OF(mem, Element, ELEMENTS_MAX),
                 .ranges = buffer_make(mem, SIZE_MAX),
                 .names = { .mem = mem },
                 .err = err };
    new_rule(&p, STR("root"), true);
    uint32_t root = rule_named(&p, STR("root"));
    add_call(&p, root);
    close_alternative(&p, 0, 0);
    bool parsed = parse_rules(&p);
    if (is_full(&p))
        return fail(err, "the grammar is too large: the limits are %d rules and %d elements",
                    RULES_MAX, ELEMENTS_MAX);
    return parsed && check_defined(&p.draft, root, err) && draft_finish(&p.draft, mem, out, err);
}

void grammar_write_literal(Buffer *gbnf, Str text)
{
    buffer_append_byte(gbnf, '"');
    for (size_t i = 0; i < text.len; i++) {
        uint8_t c = text.ptr[i];
        if (c < ' ' || c == 0x7F)
            buffer_printf(gbnf, "\\x%02X", c);
        else if (c == '"' || c == '\\')
            buffer_printf(gbnf, "\\%c", c);
        else
            buffer_append_byte(gbnf, c);
    }
    buffer_append_byte(gbnf, '"');
}
