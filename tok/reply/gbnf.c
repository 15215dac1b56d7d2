#include "tok/reply/gbnf.h"

#include "rt/str.h"
#include "tok/grammar/grammar.h"
#include "tok/reply/pattern.h"

void gbnf_write_gap(Buffer *gbnf)
{
    buffer_printf(gbnf, "gap ::= [ \\t\\n]{0,%d}\n", GAP_MAX);
}

void gbnf_write_literal(Buffer *gbnf, Str text)
{
    buffer_append_byte(gbnf, ' ');
    grammar_write_literal(gbnf, text);
}

void gbnf_write_pattern(Buffer *gbnf, const char *pattern)
{
    while (*pattern) {
        size_t len = 0;
        while (pattern[len] && str_find_byte(STR(" #()"), (uint8_t)pattern[len]) == STR_NOT_FOUND)
            len++;
        if (len)
            gbnf_write_literal(gbnf, str_make(pattern, len));
        else if (*pattern == '#')
            buffer_printf(gbnf, " [0-9A-Za-z]{1,%d}", ID_MAX);
        else
            buffer_append_c(gbnf, *pattern == ' ' ? " gap" : *pattern == '(' ? " (" : " )?");
        pattern += MAX(len, 1);
    }
}

/* An alternative for each start of a tag; if `missed`, with a byte after it that goes on with
 * neither tag and begins none. */
static void write_starts(Buffer *gbnf, const Str tags[2], bool missed)
{
    const char *bar = "";
    for (size_t t = 0; t < 2; t++) {
        for (size_t len = 1; len < tags[t].len; len++) {
            Str start = str_slice(tags[t], 0, len);
            if (t == 1 && str_starts_with(tags[0], start))
                continue;
            buffer_append_c(gbnf, bar);
            bar = " |";
            gbnf_write_literal(gbnf, start);
            if (!missed)
                continue;
            buffer_printf(gbnf, " [^\\x%02x", start.ptr[0]);
            for (size_t i = 0; i < 2; i++)
                if (str_starts_with(tags[i], start))
                    buffer_printf(gbnf, "\\x%02x", tags[i].ptr[len]);
            buffer_append_byte(gbnf, ']');
        }
    }
    buffer_append_byte(gbnf, '\n');
}

/* Such a text is made of bytes that cannot start the tag, and of starts of the tag that are ended
 * by another start, by a wrong byte, or by the end. There is no recursion, so any length costs the
 * same. */
void gbnf_write_text_without_either(Buffer *gbnf, const char *rule, const char *tag,
                                    const char *other)
{
    const Str tags[2] = { str_from_c(tag), str_from_c(other) };
    buffer_printf(gbnf, "%s ::= ([^\\x%02x] | %s-start* %s-miss)* %s-start*\n", rule,
                  tags[0].ptr[0], rule, rule, rule);
    buffer_printf(gbnf, "%s-start ::=", rule);
    write_starts(gbnf, tags, false);
    buffer_printf(gbnf, "%s-miss ::=", rule);
    write_starts(gbnf, tags, true);
}

void gbnf_write_text_without(Buffer *gbnf, const char *rule, const char *tag)
{
    gbnf_write_text_without_either(gbnf, rule, tag, NULL);
}

void gbnf_write_line_without(Buffer *gbnf, const char *rule, const char *tag)
{
    buffer_printf(gbnf, "%s-rest ::= [^\\n]*\n%s ::=", rule, rule);
    for (size_t len = 0; tag[len]; len++) {
        buffer_append_c(gbnf, len ? " |" : "");
        gbnf_write_literal(gbnf, str_make(tag, len));
        buffer_printf(gbnf, " ([^\\n\\x%02x] %s-rest)?", (uint8_t)tag[len], rule);
    }
    buffer_append_byte(gbnf, '\n');
}

static bool is_rule_byte(uint8_t c)
{
    return ascii_is_letter_or_digit(c) || c == '-' || c == '_';
}

/* Of the name, literal, class, count, comment or other byte that the grammar starts with. */
static size_t item_length(Str grammar)
{
    size_t len = 1;
    if (is_rule_byte(grammar.ptr[0])) {
        while (len < grammar.len && is_rule_byte(grammar.ptr[len]))
            len++;
        return len;
    }
    size_t kind = str_find_byte(STR("\"[{#"), grammar.ptr[0]);
    if (kind == STR_NOT_FOUND)
        return len;
    bool is_comment = grammar.ptr[0] == '#';
    while (len < grammar.len && grammar.ptr[len] != STR("\"]}\n").ptr[kind] &&
           !(is_comment && grammar.ptr[len] == '\r'))
        len += grammar.ptr[len] == '\\' && !is_comment ? 2 : 1;
    return MIN(len + 1, grammar.len);
}

void gbnf_write_renamed(Buffer *gbnf, const char *prefix, Str grammar)
{
    for (Str item; grammar.len && str_take(&grammar, item_length(grammar), &item);) {
        if (is_rule_byte(item.ptr[0]))
            buffer_append_c(gbnf, prefix);
        buffer_append(gbnf, item);
    }
    buffer_append_byte(gbnf, '\n');
}
