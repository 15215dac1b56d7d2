/* Small steps through a reply's text, for the graders. */
#ifndef INT_EVAL_REPLY_TEXT_H
#define INT_EVAL_REPLY_TEXT_H

#include "rt/str.h"

static inline uint8_t lower(uint8_t c)
{
    return c >= 'A' && c <= 'Z' ? c + ('a' - 'A') : c;
}

static inline bool is_word_byte(uint8_t c)
{
    return ascii_is_digit(c) || (lower(c) >= 'a' && lower(c) <= 'z');
}

static inline bool is_among(uint8_t c, Str set)
{
    return str_find_byte(set, c) != STR_NOT_FOUND;
}

static inline Str skip_all(Str text, Str set)
{
    while (text.len && is_among(text.ptr[0], set))
        text = str_skip(text, 1);
    return text;
}

/* The text follows an opening brace. */
static inline Str inside_braces(Str text)
{
    size_t end = 0;
    for (size_t depth = 1; end < text.len; end++) {
        depth += text.ptr[end] == '{';
        if (text.ptr[end] == '}' && --depth == 0)
            break;
    }
    return str_slice(text, 0, end);
}

/* Takes the first of the phrases that the text begins with, in either case. One that ends in a
 * letter must end a word. */
static inline bool take_phrase(Str *text, const Str *phrases, size_t count)
{
    for (const Str *phrase = phrases; phrase < phrases + count; phrase++) {
        Str rest = *text, head;
        if (phrase->len && str_take(&rest, phrase->len, &head) && str_equal_nocase(head, *phrase) &&
            !(is_word_byte(phrase->ptr[phrase->len - 1]) && is_word_byte(str_byte_at(rest, 0)))) {
            *text = rest;
            return true;
        }
    }
    return false;
}

#endif
