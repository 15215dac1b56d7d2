#include "tok/spelling.h"

#include "rt/str.h"
#include "tok/vocab.h"

/* Printable Latin-1 characters stand for themselves. The other 68 bytes, in order, are U+0100 on:
 * 0x00 to 0x20, 0x7F to 0xA0, and the soft hyphen 0xAD. Returns -1 outside the alphabet. */
static int alphabet_byte(int code)
{
    if (code < 0x100)
        return (code > 0x20 && code < 0x7F) || (code > 0xA0 && code != 0xAD) ? code : -1;
    if (code <= 0x120)
        return code - 0x100;
    if (code <= 0x142)
        return code - 0x121 + 0x7F;
    return code == 0x143 ? 0xAD : -1;
}

bool spelling_decode_bpe(Str spelling, uint8_t *out, size_t *len)
{
    size_t count = 0;
    for (size_t i = 0; i < spelling.len; i++) {
        int code = spelling.ptr[i];
        if (code >= 0x80) { /* the whole alphabet takes at most two bytes of UTF-8 */
            if (code < 0xC2 || code > 0xDF || ++i == spelling.len || spelling.ptr[i] >> 6 != 2)
                return false;
            code = (code & 0x1F) << 6 | (spelling.ptr[i] & 0x3F);
        }
        int byte = alphabet_byte(code);
        if (byte < 0)
            return false;
        out[count++] = (uint8_t)byte;
    }
    *len = count;
    return true;
}

size_t spelling_decode_sentencepiece(Str spelling, uint8_t *out)
{
    size_t len = 0;
    for (size_t i = 0; i < spelling.len;) {
        bool is_mark = spelling.ptr[i] == SPACE_MARK.ptr[0] &&
                       str_starts_with(str_skip(spelling, i), SPACE_MARK);
        out[len++] = is_mark ? ' ' : spelling.ptr[i];
        i += is_mark ? SPACE_MARK.len : 1;
    }
    return len;
}

int spelling_byte_value(Str spelling)
{
    if (spelling.len != 6 || !str_starts_with(spelling, STR("<0x")) || spelling.ptr[5] != '>')
        return -1;
    int high = hex_digit_value(spelling.ptr[3]);
    int low = hex_digit_value(spelling.ptr[4]);
    return high < 0 || low < 0 ? -1 : high << 4 | low;
}
