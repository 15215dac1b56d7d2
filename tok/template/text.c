#include "tok/template/text.h"

#include "tok/template/letters.h"

TextBuilder text_builder(Render *r)
{
    Buffer empty = buffer_make(r->mem, RENDER_MAX_TEXT);
    return (TextBuilder){ empty, empty };
}

Text text_built(const TextBuilder *builder)
{
    return (Text){ .str = buffer_str(&builder->bytes), .marks = builder->marks.ptr };
}

/* Returns the place for the new bytes' marks, or NULL if there are none to fill. */
static uint8_t *append_bytes(Render *r, TextBuilder *to, Str bytes)
{
    if (!render_spend_bytes(r, bytes.len) || bytes.len == 0)
        return NULL;
    if (bytes.len > RENDER_MAX_TEXT - to->bytes.len) {
        render_stop(r, CHAT_TOO_LARGE, "a text is longer than %d bytes", RENDER_MAX_TEXT);
        return NULL;
    }
    uint8_t *marks = buffer_extend(&to->marks, bytes.len);
    if (marks)
        buffer_append(&to->bytes, bytes);
    if (!marks || to->bytes.overflow)
        render_out_of_memory(r);
    return marks;
}

void text_append_str(Render *r, TextBuilder *to, Str bytes, bool own)
{
    uint8_t *marks = append_bytes(r, to, bytes);
    if (marks)
        memset(marks, own, bytes.len);
}

void text_append(Render *r, TextBuilder *to, Text text)
{
    if (!text.marks) {
        text_append_str(r, to, text.str, false);
        return;
    }
    uint8_t *marks = append_bytes(r, to, text.str);
    if (marks)
        memcpy(marks, text.marks, text.str.len);
}

Text text_own(Render *r, Str bytes)
{
    TextBuilder out = text_builder(r);
    text_append_str(r, &out, bytes, true);
    return text_built(&out);
}

/* Templates gather text with `s = s + more`. Extending in place keeps that linear, and leaves the
 * earlier strings, which are prefixes, as they were. */
Text text_concat(Render *r, Text left, Text right)
{
    TextBuilder *home = left.home;
    if (!home || home->bytes.len != left.str.len) {
        home = render_alloc(r, 1, sizeof *home);
        if (!home)
            return left;
        *home = text_builder(r);
        text_append(r, home, left);
    }
    text_append(r, home, right);
    Text joined = text_built(home);
    joined.home = home;
    return joined;
}

Text text_slice(Text text, size_t begin, size_t end)
{
    return (Text){ .str = str_slice(text.str, begin, end),
                   .marks = text.marks ? text.marks + begin : NULL };
}

Text text_skip(Text text, size_t begin)
{
    return text_slice(text, begin, text.str.len);
}

Utf8Char text_char_at(Text text, size_t at)
{
    return utf8_decode(str_skip(text.str, at));
}

size_t text_previous(Text text, size_t end)
{
    for (size_t len = MIN(end, UTF8_MAX_BYTES); len > 1; len--)
        if (utf8_decode(str_slice(text.str, end - len, end)).len == len)
            return end - len;
    return end - 1;
}

static bool matches_at(Render *r, Text text, Str needle, size_t at)
{
    size_t same = 0;
    while (same < needle.len && text.str.ptr[at + same] == needle.ptr[same])
        same++;
    if (same >= RENDER_BYTES_PER_STEP || at % RENDER_BYTES_PER_STEP == 0)
        render_spend_bytes(r, same);
    return same == needle.len;
}

size_t text_find(Render *r, Text text, Str needle, size_t from)
{
    for (size_t at = from; at + needle.len <= text.str.len && r->status == CHAT_OK; at++)
        if (matches_at(r, text, needle, at))
            return at;
    return STR_NOT_FOUND;
}

size_t text_find_last(Render *r, Text text, Str needle, size_t end)
{
    for (size_t after = end + 1; after > needle.len && r->status == CHAT_OK; after--)
        if (matches_at(r, text, needle, after - 1 - needle.len))
            return after - 1 - needle.len;
    return STR_NOT_FOUND;
}

static bool is_stripped(Render *r, Text character, const Str *set)
{
    if (!render_spend(r, 1))
        return false;
    if (!set)
        return letter_is_space(text_char_at(character, 0).code);
    return text_find(r, text_unmarked(*set), character.str, 0) != STR_NOT_FOUND;
}

Text text_strip(Render *r, Text text, Side side, const Str *set)
{
    while ((side & SIDE_LEFT) && text.str.len) {
        size_t len = text_char_at(text, 0).len;
        if (!is_stripped(r, text_slice(text, 0, len), set))
            break;
        text = text_skip(text, len);
    }
    while ((side & SIDE_RIGHT) && text.str.len) {
        size_t last = text_previous(text, text.str.len);
        if (!is_stripped(r, text_skip(text, last), set))
            break;
        text = text_slice(text, 0, last);
    }
    return text;
}

Text text_replace(Render *r, Text text, Str old, Text replacement, int64_t count)
{
    TextBuilder out = text_builder(r);
    size_t copied = 0, from = 0;
    for (int64_t done = 0; done != count; done++) {
        size_t at = text_find(r, text, old, from);
        if (at == STR_NOT_FOUND)
            break;
        text_append(r, &out, text_slice(text, copied, at));
        text_append(r, &out, replacement);
        from = copied = at + old.len;
        if (old.len == 0) /* it matches between characters */
            from += at < text.str.len ? text_char_at(text, at).len : 1;
    }
    if (from == 0)
        return text;
    text_append(r, &out, text_skip(text, copied));
    return text_built(&out);
}

Text text_take_line(Text *rest, bool keep_end)
{
    size_t end = 0, next = 0;
    while (end == next && next < rest->str.len) {
        Utf8Char c = text_char_at(*rest, next);
        next += str_starts_with(str_skip(rest->str, next), STR("\r\n")) ? 2 : c.len;
        if (!letter_ends_line(c.code))
            end = next;
    }
    Text line = text_slice(*rest, 0, keep_end ? next : end);
    *rest = text_skip(*rest, next);
    return line;
}

Text text_escape_html(Render *r, Text text)
{
    static const char *const entities[] = { "&amp;", "&lt;", "&gt;", "&#39;", "&#34;" };
    TextBuilder out = text_builder(r);
    for (size_t at = 0; at < text.str.len && r->status == CHAT_OK; at++) {
        size_t special = str_find_byte(STR("&<>'\""), text.str.ptr[at]);
        if (special == STR_NOT_FOUND)
            text_append(r, &out, text_slice(text, at, at + 1));
        else
            text_append_str(r, &out, str_from_c(entities[special]), text_is_own(text, at));
    }
    return text_built(&out);
}
