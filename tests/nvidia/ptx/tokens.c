/* A token is a word, which may hold dots, or any other one character. */
#include "rt/format.h"
#include "rt/str.h"
#include "tests/nvidia/ptx/parser.h"

static bool is_in_word(uint8_t c)
{
    return (uint8_t)((c | 0x20) - 'a') < 26 || ascii_is_digit(c) || c == '.' || c == '%' ||
           c == '_' || c == '$';
}

Str ptx_next(Parser *p)
{
    const uint8_t *text = p->rest.ptr;
    size_t at = 0, len = p->rest.len;
    for (bool in_comment = false; at < len; at++) {
        if (text[at] == '\n') {
            p->line++;
            in_comment = false;
        } else if (text[at] == '/' && at + 1 < len && text[at + 1] == '/') {
            in_comment = true;
        } else if (!in_comment && !ascii_is_space(text[at])) {
            break;
        }
    }
    size_t end = at;
    while (end < len && is_in_word(text[end]))
        end++;
    if (end == at && at < len)
        end++;
    Str taken = p->token;
    p->token = len ? str_make(text + at, end - at) : p->rest;
    p->rest = len ? str_make(text + end, len - end) : p->rest;
    return taken;
}

bool ptx_accept(Parser *p, const char *token)
{
    if (!p->token.len || p->token.ptr[0] != (uint8_t)token[0] ||
        (token[1] ? !str_equal_c(p->token, token) : p->token.len != 1))
        return false;
    ptx_next(p);
    return true;
}

bool ptx_expect(Parser *p, const char *token)
{
    return ptx_accept(p, token) ||
           ptx_refuse(p, "expected '%s', not '%.*s'", token, STR_ARG(p->token));
}

bool ptx_take_number(Parser *p, uint64_t *value)
{
    bool negative = ptx_accept(p, "-");
    Str digits = p->token;
    if (digits.len && digits.ptr[digits.len - 1] == 'U')
        digits.len--;
    /* A leading zero would mean octal, or a float's bits. */
    if (str_take_prefix(&digits, STR("0x"))
            ? !str_parse_hex(digits, value)
            : !str_parse_u64(digits, value) || (digits.len > 1 && digits.ptr[0] == '0'))
        return ptx_refuse(p, "'%.*s' is no integer", STR_ARG(p->token));
    if (negative)
        *value = 0 - *value;
    ptx_next(p);
    return true;
}

bool ptx_refuse(Parser *p, const char *format, ...)
{
    Error what;
    va_list args;
    va_start(args, format);
    format_vtext(what.text, sizeof what.text, format, args);
    va_end(args);
    return fail(p->err, "ptx: line %u: %s", p->line, what.text);
}
