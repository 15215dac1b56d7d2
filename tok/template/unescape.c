#include "tok/template/lexer.h"
#include "tok/template/text.h"

static uint32_t take_hex(Render *r, Str *rest, size_t digits)
{
    Str text;
    uint64_t code = 0;
    if (!str_take(rest, digits, &text) || !str_parse_hex(text, &code))
        render_fail(r, "an escape needs %zu hexadecimal digits", digits);
    if (code > 0x10FFFF || (code >= 0xD800 && code <= 0xDFFF))
        render_fail(r, "an escape for a surrogate or beyond U+10FFFF is unsupported");
    return (uint32_t)code;
}

static bool is_octal(Str rest)
{
    return rest.len && rest.ptr[0] >= '0' && rest.ptr[0] <= '7';
}

/* Takes what follows a backslash. Python keeps the backslash of an unknown escape. */
static uint32_t take_escape(Render *r, Str *rest)
{
    if (is_octal(*rest)) {
        uint32_t code = 0;
        for (int i = 0; i < 3 && is_octal(*rest); i++, *rest = str_skip(*rest, 1))
            code = code * 8 + (uint32_t)(rest->ptr[0] - '0');
        return code;
    }
    size_t named = str_find_byte(STR("\\'\"abfnrtv"), rest->ptr[0]);
    size_t hex = str_find_byte(STR("xuU"), rest->ptr[0]);
    if (rest->ptr[0] == 'N')
        render_fail(r, "the escape \\N is unsupported");
    if (named == STR_NOT_FOUND && hex == STR_NOT_FOUND)
        return '\\';
    *rest = str_skip(*rest, 1);
    if (named != STR_NOT_FOUND)
        return (uint8_t) "\\'\"\a\b\f\n\r\t\v"[named];
    return take_hex(r, rest, (size_t)2 << hex);
}

Str lex_unescape(Render *r, Str body)
{
    if (str_find_byte(body, '\\') == STR_NOT_FOUND)
        return body;
    uint8_t *decoded = render_alloc(r, body.len, 1); /* no escape is shorter than its character */
    size_t len = 0;
    for (uint8_t c; decoded && r->status == CHAT_OK && str_take_u8(&body, &c);) {
        if (c != '\\') {
            decoded[len++] = c;
        } else if (!str_take_prefix(&body, STR("\n"))) {
            uint8_t bytes[UTF8_MAX_BYTES];
            size_t count = utf8_encode(take_escape(r, &body), bytes);
            if (r->status != CHAT_OK)
                break;
            memcpy(decoded + len, bytes, count);
            len += count;
        }
    }
    return str_make(decoded, len);
}
