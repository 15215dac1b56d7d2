#include "tok/reply/pattern.h"

#include "rt/str.h"
#include "tok/reply/tools.h"

static bool is_gap(uint8_t c)
{
    return c == ' ' || c == '\t' || c == '\n';
}

bool ascii_is_letter_or_digit(uint8_t c)
{
    return ascii_is_digit(c) || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z');
}

static Fit take_run(Str *in, bool (*belongs)(uint8_t), size_t least, size_t most)
{
    size_t len = 0;
    while (len < most && len < in->len && belongs(in->ptr[len]))
        len++;
    if (len == in->len)
        return FIT_SO_FAR;
    *in = str_skip(*in, len);
    return len >= least ? FIT_YES : FIT_NO;
}

static Fit take_byte(Str *in, char expected)
{
    uint8_t byte;
    if (!str_take_u8(in, &byte))
        return FIT_SO_FAR;
    return byte == (uint8_t)expected ? FIT_YES : FIT_NO;
}

Fit pattern_take(Str *in, const char *pattern)
{
    Str rest = *in, before_group = rest;
    bool in_group = false;
    for (; *pattern; pattern++) {
        Fit fit = FIT_YES;
        if (*pattern == '(' || *pattern == ')') {
            in_group = *pattern == '(';
            before_group = rest;
        } else if (*pattern == ' ') {
            fit = take_run(&rest, is_gap, 0, GAP_MAX);
        } else if (*pattern == '#') {
            fit = take_run(&rest, ascii_is_letter_or_digit, 1, ID_MAX);
        } else {
            fit = take_byte(&rest, *pattern);
        }
        if (fit == FIT_NO && in_group) {
            rest = before_group;
            while (pattern[1] != ')')
                pattern++;
        } else if (fit != FIT_YES) {
            return fit;
        }
    }
    *in = rest;
    return FIT_YES;
}

Fit literal_take(Str *in, const char *literal)
{
    Str rest = *in;
    for (; *literal; literal++) {
        Fit fit = take_byte(&rest, *literal);
        if (fit != FIT_YES)
            return fit;
    }
    *in = rest;
    return FIT_YES;
}

Fit name_take(Str *in, Str *name)
{
    Str rest = *in;
    Fit fit = take_run(&rest, is_name_byte, 1, NAME_BYTES_MAX);
    if (fit == FIT_YES) {
        *name = str_slice(*in, 0, in->len - rest.len);
        *in = rest;
    }
    return fit;
}
