#include "rt/base.h"

#include "rt/format.h"
#include "rt/str.h"
#include "rt/utf8.h"

void rt_panic(const char *file, int line, const char *condition)
{
    print_err("engine: internal error at %s:%d: %s\n", file, line, condition);
    __builtin_trap();
}

void error_set(Error *err, const char *format, ...)
{
    static const char ellipsis[] = "...";
    char text[sizeof err->text];
    va_list args;
    va_start(args, format);
    size_t len = format_vtext(text, sizeof text, format, args);
    va_end(args);

    if (len >= sizeof text) {
        len = sizeof text - 1;
        memcpy(text + sizeof text - sizeof ellipsis, ellipsis, sizeof ellipsis);
    }
    for (size_t i = 0; i < len;) {
        Utf8Char c = utf8_decode(str_make(text + i, len - i));
        bool is_control = c.code < 0x20 || (c.code >= 0x7F && c.code < 0xA0);
        if (c.status != UTF8_OK || is_control)
            memset(text + i, '?', c.len);
        i += c.len;
    }
    memcpy(err->text, text, len + 1);
}
