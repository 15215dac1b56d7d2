#include "rt/utf8.h"

#include "rt/str.h"

Utf8Char utf8_decode(Str s)
{
    ASSERT(s.len > 0);
    uint8_t lead = s.ptr[0];
    if (lead < 0x80)
        return (Utf8Char){ lead, 1, UTF8_OK };
    if (lead < 0xC2 || lead > 0xF4)
        return (Utf8Char){ UTF8_REPLACEMENT, 1, UTF8_INVALID };

    /* Narrowing the second byte's range rules out overlong forms, surrogates and large codes. */
    uint32_t len = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
    uint8_t low = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
    uint8_t high = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
    uint32_t code = lead & (0x7FU >> len);
    for (uint32_t i = 1; i < len; i++) {
        if (i == s.len)
            return (Utf8Char){ UTF8_REPLACEMENT, i, UTF8_INCOMPLETE };
        if (s.ptr[i] < low || s.ptr[i] > high)
            return (Utf8Char){ UTF8_REPLACEMENT, i, UTF8_INVALID };
        code = code << 6 | (s.ptr[i] & 0x3FU);
        low = 0x80;
        high = 0xBF;
    }
    return (Utf8Char){ code, len, UTF8_OK };
}

size_t utf8_encode(uint32_t code, uint8_t out[UTF8_MAX_BYTES])
{
    static const uint8_t lead_marks[] = { [1] = 0x00, [2] = 0xC0, [3] = 0xE0, [4] = 0xF0 };
    if (code > 0x10FFFF || (code >= 0xD800 && code <= 0xDFFF))
        code = UTF8_REPLACEMENT;
    size_t len = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
    for (size_t i = len - 1; i > 0; i--) {
        out[i] = (uint8_t)(0x80 | (code & 0x3F));
        code >>= 6;
    }
    out[0] = (uint8_t)(lead_marks[len] | code);
    return len;
}

size_t utf8_valid_prefix(Str s)
{
    size_t at = 0;
    while (at < s.len) {
        Utf8Char c = utf8_decode(str_make(s.ptr + at, s.len - at));
        if (c.status != UTF8_OK)
            break;
        at += c.len;
    }
    return at;
}

bool utf8_is_valid(Str s)
{
    return utf8_valid_prefix(s) == s.len;
}

size_t utf8_count(Str s)
{
    size_t count = 0;
    for (size_t at = 0; at < s.len; count++)
        at += utf8_decode(str_make(s.ptr + at, s.len - at)).len;
    return count;
}
