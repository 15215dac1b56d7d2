#include "int/eval/numerals.h"

#include "int/eval/reply_text.h"

#define MINUS_SIGN     "\xE2\x88\x92"
#define FRACTION_SLASH "\xE2\x81\x84"

/* Each take_ function leaves the text as it was if it fails. */

static bool take_sign(Str *text)
{
    static const Str signs[] = { STR_INIT("-"), STR_INIT(MINUS_SIGN) };
    static const Str dollars[] = { STR_INIT("$"), STR_INIT("\\$") };
    if (!take_phrase(text, signs, COUNT_OF(signs)))
        return false;
    take_phrase(text, dollars, COUNT_OF(dollars));
    return true;
}

static size_t leading_digits(Str text)
{
    return text.len - skip_all(text, STR("0123456789")).len;
}

/* A separator and exactly three digits. */
static bool take_group(Str *text)
{
    static const Str separators[] = { STR_INIT(",\\!"), STR_INIT(","), STR_INIT("{,}"),
                                      STR_INIT("\\,") };
    Str rest = *text;
    if (!take_phrase(&rest, separators, COUNT_OF(separators)) || leading_digits(rest) != 3)
        return false;
    *text = str_skip(rest, 3);
    return true;
}

static bool take_unsigned(Str *text)
{
    size_t before = text->len, digits = leading_digits(*text);
    *text = str_skip(*text, digits);
    while (digits && take_group(text))
        continue;
    if (str_byte_at(*text, 0) == '.' && ascii_is_digit(str_byte_at(*text, 1)))
        *text = str_skip(*text, 1 + leading_digits(str_skip(*text, 1)));
    return text->len < before;
}

static bool take_denominator(Str *text)
{
    static const Str slashes[] = { STR_INIT("/"), STR_INIT(FRACTION_SLASH) };
    Str rest = skip_all(*text, STR(" "));
    if (!take_phrase(&rest, slashes, COUNT_OF(slashes)))
        return false;
    rest = skip_all(rest, STR(" "));
    take_sign(&rest);
    if (!take_unsigned(&rest))
        return false;
    *text = rest;
    return true;
}

/* \frac{3}{4}, or \frac34 */
static bool take_latex_fraction(Str *text)
{
    if (!str_take_prefix(text, STR("\\frac")) && !str_take_prefix(text, STR("\\dfrac")) &&
        !str_take_prefix(text, STR("\\tfrac")))
        return false;
    for (int part = 0; part < 2; part++) {
        *text = skip_all(*text, STR(" "));
        size_t length = str_take_prefix(text, STR("{")) ? inside_braces(*text).len + 1
                                                        : is_word_byte(str_byte_at(*text, 0));
        *text = str_skip(*text, MIN(length, text->len));
    }
    return true;
}

/* U+00BC to U+00BE, and U+2150 to U+215E. */
static bool take_fraction_character(Str *text)
{
    uint8_t second = str_byte_at(*text, 1), third = str_byte_at(*text, 2);
    bool is_latin = str_byte_at(*text, 0) == 0xC2 && second >= 0xBC && second <= 0xBE;
    if (!is_latin && !(str_starts_with(*text, STR("\xE2\x85")) && third >= 0x90 && third <= 0x9E))
        return false;
    *text = str_skip(*text, is_latin ? 2 : 3);
    return true;
}

static bool take_fraction(Str *text)
{
    Str rest = *text;
    if (!take_latex_fraction(&rest) && !take_fraction_character(&rest) &&
        !(take_unsigned(&rest) && take_denominator(&rest)))
        return false;
    *text = rest;
    return true;
}

/* The length of the number that starts there, or 0. A dash after a word or a number is no sign. */
static size_t number_length(Str text, size_t start)
{
    Str rest = str_skip(text, start);
    if (!start || !is_word_byte(text.ptr[start - 1]))
        take_sign(&rest);
    else if (str_byte_at(rest, 0) == '.')
        return 0;
    if (!take_fraction(&rest)) {
        if (!take_unsigned(&rest))
            return 0;
        Str mixed = skip_all(rest, STR(" ")); /* as in 2 1/2 */
        if (take_fraction(&mixed))
            rest = mixed;
    }
    return text.len - start - rest.len;
}

Str numeral_find(Str text, bool last)
{
    Str found = { 0 };
    for (size_t at = 0; at < text.len && (last || !found.len);) {
        size_t length = number_length(text, at);
        if (length)
            found = str_slice(text, at, at + length);
        at += MAX(length, 1);
    }
    return found;
}

bool numeral_is_decimal(Str text)
{
    take_sign(&text);
    return take_unsigned(&text) && !text.len;
}

void numeral_write(Str number, Buffer *out)
{
    if (!numeral_is_decimal(number)) {
        buffer_append(out, number);
        return;
    }
    bool negative = take_sign(&number);
    Str whole = skip_all(str_take_until(&number, '.'), STR("0,{}\\!")), decimals = number;
    while (str_ends_with(decimals, STR("0")))
        decimals.len--;
    buffer_append_c(out, negative && whole.len + decimals.len ? "-" : "");
    buffer_append_c(out, whole.len ? "" : "0");
    for (size_t i = 0; i < whole.len; i++)
        if (ascii_is_digit(whole.ptr[i]))
            buffer_append_byte(out, whole.ptr[i]);
    buffer_append_c(out, decimals.len ? "." : "");
    buffer_append(out, decimals);
}
