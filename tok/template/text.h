/* Strings whose every byte remembers whether the template wrote it. Offsets are in bytes. */
#ifndef TOK_TEMPLATE_TEXT_H
#define TOK_TEMPLATE_TEXT_H

#include "rt/str.h"
#include "rt/utf8.h"
#include "tok/template/render.h"

typedef struct {
    Buffer bytes, marks;
} TextBuilder;

typedef struct {
    Str str;
    const uint8_t *marks; /* 1 for each byte of the template's own; NULL if there is none */
    TextBuilder *home;    /* where a concatenation made it, so that the next one can extend it */
} Text;

static inline Text text_unmarked(Str str)
{
    return (Text){ .str = str };
}

static inline bool text_is_own(Text text, size_t at)
{
    return text.marks && text.marks[at];
}

TextBuilder text_builder(Render *r);
Text text_built(const TextBuilder *builder);
void text_append(Render *r, TextBuilder *to, Text text);
void text_append_str(Render *r, TextBuilder *to, Str bytes, bool own);

/* A copy that counts as the template's. */
Text text_own(Render *r, Str bytes);
Text text_concat(Render *r, Text left, Text right);
Text text_slice(Text text, size_t begin, size_t end);
Text text_skip(Text text, size_t begin);

Utf8Char text_char_at(Text text, size_t at);
/* Where the character that ends at `end`, which is above 0, begins. */
size_t text_previous(Text text, size_t end);

/* The first match at or after `from`, and the last that ends by `end`; or STR_NOT_FOUND. */
size_t text_find(Render *r, Text text, Str needle, size_t from);
size_t text_find_last(Render *r, Text text, Str needle, size_t end);

typedef enum { SIDE_LEFT = 1, SIDE_RIGHT = 2, SIDE_BOTH = 3 } Side;
/* Strips the characters of *set, or white space if set is NULL. */
Text text_strip(Render *r, Text text, Side side, const Str *set);

/* Replaces the first `count` matches, or all if count is negative. */
Text text_replace(Render *r, Text text, Str old, Text replacement, int64_t count);
/* Takes a line, as Python's splitlines defines one, from a text that is not empty. */
Text text_take_line(Text *rest, bool keep_end);
Text text_escape_html(Render *r, Text text);

#endif
