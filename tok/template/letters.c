#include "tok/template/letters.h"

enum { CAPITAL_SIGMA = 0x3A3, FINAL_SIGMA = 0x3C2, TABLE_SEARCH_STEPS = 16 };

bool letter_ends_line(uint32_t code)
{
    return (code >= '\n' && code <= '\r') || (code >= 0x1C && code <= 0x1E) || code == 0x85 ||
           code == 0x2028 || code == 0x2029;
}

bool letter_is_space(uint32_t code)
{
    return code == ' ' || code == '\t' || letter_ends_line(code) || code == 0x1F || code == 0xA0 ||
           code == 0x1680 || (code >= 0x2000 && code <= 0x200A) || code == 0x202F ||
           code == 0x205F || code == 0x3000;
}

bool letter_is_printable(uint32_t code)
{
    /* Controls, format characters, private use, and separators other than the space. */
    static const uint32_t hidden[][2] = {
        { 0x0, 0x1F },        { 0x7F, 0xA0 },        { 0xAD, 0xAD },       { 0x600, 0x605 },
        { 0x61C, 0x61C },     { 0x6DD, 0x6DD },      { 0x70F, 0x70F },     { 0x890, 0x891 },
        { 0x8E2, 0x8E2 },     { 0x1680, 0x1680 },    { 0x180E, 0x180E },   { 0x2000, 0x200F },
        { 0x2028, 0x202F },   { 0x205F, 0x206F },    { 0x3000, 0x3000 },   { 0xE000, 0xF8FF },
        { 0xFEFF, 0xFEFF },   { 0xFFF9, 0xFFFB },    { 0x110BD, 0x110BD }, { 0x110CD, 0x110CD },
        { 0x13430, 0x1343F }, { 0x1BCA0, 0x1BCA3 },  { 0x1D173, 0x1D17A }, { 0xE0001, 0xE0001 },
        { 0xE0020, 0xE007F }, { 0xF0000, 0x10FFFF },
    };
    for (size_t i = 0; i < COUNT_OF(hidden) && hidden[i][0] <= code; i++)
        if (code <= hidden[i][1])
            return false;
    return true;
}

/* Returns how many characters the code maps to: 0 if the map does not hold it. */
static size_t look_up(const CaseMap *map, uint32_t code, uint32_t to[3])
{
    for (size_t i = 0; i < map->range_count && map->ranges[i].first <= code; i++) {
        const CaseRange *range = &map->ranges[i];
        if (code <= range->last && (code - range->first) % range->stride == 0) {
            to[0] = code + (uint32_t)range->delta;
            return 1;
        }
    }
    for (size_t i = 0; i < map->expansion_count && map->expansions[i].code <= code; i++) {
        if (map->expansions[i].code == code) {
            for (size_t k = 0; k < 3; k++)
                to[k] = map->expansions[i].to[k];
            return to[2] ? 3 : 2;
        }
    }
    return 0;
}

static bool has_case(uint32_t code)
{
    uint32_t to[3];
    return look_up(&letters_lower, code, to) || look_up(&letters_upper, code, to);
}

static bool separates_words(uint32_t code)
{
    return letter_is_space(code) || code == '-' || code == '(' || code == '{' || code == '[' ||
           code == '<';
}

/* `previous` is a space at the start of the text. */
static const CaseMap *choose_map(CaseStyle style, size_t at, uint32_t previous)
{
    if (style == CASE_UPPER || (style == CASE_TITLE_WORDS && separates_words(previous)))
        return &letters_upper;
    if ((style == CASE_CAPITALIZE && at == 0) || (style == CASE_TITLE && !has_case(previous)))
        return &letters_title;
    return &letters_lower;
}

Text letters_change_case(Render *r, Text text, CaseStyle style)
{
    TextBuilder out = text_builder(r);
    uint32_t previous = ' ';
    for (size_t at = 0; at < text.str.len;) {
        Utf8Char c = text_char_at(text, at);
        if (!render_spend(r, c.len > 1 ? TABLE_SEARCH_STEPS : 1))
            break;
        size_t next = at + c.len;
        const CaseMap *map = choose_map(style, at, previous);
        uint32_t to[3];
        size_t count = look_up(map, c.code, to);
        if (count == 0 && map == &letters_title)
            count = look_up(&letters_upper, c.code, to);
        if (c.code == CAPITAL_SIGMA && map == &letters_lower && has_case(previous) &&
            (next == text.str.len || !has_case(text_char_at(text, next).code)))
            to[0] = FINAL_SIGMA;
        if (count == 0)
            text_append(r, &out, text_slice(text, at, next));
        for (size_t i = 0; i < count; i++) {
            uint8_t bytes[UTF8_MAX_BYTES];
            size_t len = utf8_encode(to[i], bytes);
            text_append_str(r, &out, str_make(bytes, len), text_is_own(text, at));
        }
        previous = c.code;
        at = next;
    }
    return text_built(&out);
}
