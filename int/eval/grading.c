#include "int/eval/grading.h"

#include "rt/str.h"

static uint8_t lower(uint8_t c)
{
    return c >= 'A' && c <= 'Z' ? c + ('a' - 'A') : c;
}

static bool is_word_byte(uint8_t c)
{
    return ascii_is_digit(c) || (lower(c) >= 'a' && lower(c) <= 'z');
}

static bool is_among(uint8_t c, Str set)
{
    return str_find_byte(set, c) != STR_NOT_FOUND;
}

static uint8_t byte_at(Str text, size_t at)
{
    return at < text.len ? text.ptr[at] : 0;
}

static Str skip_all(Str text, Str set)
{
    while (text.len && is_among(text.ptr[0], set))
        text = str_skip(text, 1);
    return text;
}

/* ---- Where a reply announces its answer ---- */

/* Moves *end back to the start of the last marker before it, and gives what follows the marker. */
static bool previous_marker(Str text, size_t *end, Str *after)
{
    static const Str markers[] = { STR_INIT("answer is"), STR_INIT("answer:"), STR_INIT("####"),
                                   STR_INIT("\\boxed{") };
    while (*end > 0) {
        Str rest = str_skip(text, --*end), head;
        for (size_t i = 0; i < COUNT_OF(markers); i++) {
            *after = rest;
            if (str_take(after, markers[i].len, &head) && str_equal_nocase(head, markers[i]) &&
                !(i == 0 && is_word_byte(byte_at(*after, 0))))
                return true;
        }
    }
    return false;
}

/* ---- Numbers ---- */

/* A comma and exactly three digits. */
static bool is_group(Str text, size_t at)
{
    return byte_at(text, at) == ',' && ascii_is_digit(byte_at(text, at + 1)) &&
           ascii_is_digit(byte_at(text, at + 2)) && ascii_is_digit(byte_at(text, at + 3)) &&
           !ascii_is_digit(byte_at(text, at + 4));
}

static bool is_point(Str text, size_t at)
{
    return byte_at(text, at) == '.' && ascii_is_digit(byte_at(text, at + 1));
}

/* The length of the number that starts there, or 0. A dash after a word or a number is no sign. */
static size_t number_length(Str text, size_t start)
{
    size_t at = start;
    bool follows_word = start && is_word_byte(text.ptr[start - 1]);
    if (byte_at(text, at) == '-' && !follows_word)
        at += byte_at(text, at + 1) == '$' ? 2 : 1;
    if (!ascii_is_digit(byte_at(text, at)) && (follows_word || !is_point(text, at)))
        return 0;
    while (ascii_is_digit(byte_at(text, at)) || is_group(text, at))
        at++;
    if (is_point(text, at))
        for (at++; ascii_is_digit(byte_at(text, at));)
            at++;
    return at - start;
}

static Str find_number(Str text, bool last)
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

static void write_number(Str number, Buffer *out)
{
    bool negative = str_take_prefix(&number, STR("-"));
    Str whole = skip_all(str_take_until(&number, '.'), STR("$0,")), fraction = number;
    while (str_ends_with(fraction, STR("0")))
        fraction.len--;
    buffer_append_c(out, negative && whole.len + fraction.len ? "-" : "");
    buffer_append_c(out, whole.len ? "" : "0");
    while (whole.len)
        buffer_append(out, str_take_until(&whole, ','));
    buffer_append_c(out, fraction.len ? "." : "");
    buffer_append(out, fraction);
}

/* The first in the sentence, or if that is a sum, the first after its last equals sign. */
static Str result_of_sentence(Str text)
{
    text = skip_all(text, STR(" \t\r\n:*$"));
    text = str_take_until(&text, '\n');
    text.len = MIN(text.len, str_find(text, STR(". ")));
    return find_number(str_skip(text, str_find_last_byte(text, '=') + 1), false);
}

/* "####" also begins a Markdown heading, so there the number must stand alone. */
static Str announced_number(Str text)
{
    Str after;
    for (size_t end = text.len; previous_marker(text, &end, &after); text.len = end) {
        Str number = result_of_sentence(after), line = str_trim(str_take_until(&after, '\n'));
        if (number.len && (text.ptr[end] != '#' || str_equal(skip_all(line, STR("$")), number)))
            return number;
    }
    return (Str){ 0 };
}

AnswerKind grading_kind_of(Str key)
{
    key = str_trim(key);
    Str last_line = str_skip(key, str_find_last_byte(key, '\n') + 1); /* not found wraps to 0 */
    if (str_take_prefix(&last_line, STR("####")))
        key = str_trim(last_line);
    return key.len && number_length(key, 0) == key.len ? ANSWER_NUMBER : ANSWER_TEXT;
}

/* ---- Texts ---- */

static Str inside_braces(Str text)
{
    size_t end = 0;
    for (size_t depth = 1; end < text.len; end++) {
        depth += text.ptr[end] == '{';
        if (text.ptr[end] == '}' && --depth == 0)
            break;
    }
    return str_slice(text, 0, end);
}

static Str announced_text(Str text)
{
    const Str wrapping = STR(" \t\r\n*\"`");
    Str after;
    size_t end = text.len;
    if (previous_marker(text, &end, &after)) {
        after = skip_all(after, STR(" \t\r\n:*"));
        text = text.ptr[end] == '\\' ? inside_braces(after) : str_take_until(&after, '\n');
    }
    text = skip_all(text, wrapping);
    while (text.len &&
           (is_among(text.ptr[text.len - 1], wrapping) || str_ends_with(text, STR("."))))
        text.len--;
    return text;
}

/* ---- Grids ---- */

static bool is_grid_line(Str line)
{
    return str_trim(line).len && !skip_all(line, STR("0123456789[], \t\r")).len;
}

/* The last run of lines that hold only cells and what separates them. */
static Str find_grid(Str text)
{
    Str found = { 0 };
    for (bool inside = false; text.len;) {
        Str line = str_take_until(&text, '\n');
        size_t opening = str_find(line, STR("[["));
        if (opening != STR_NOT_FOUND) {
            line = str_slice(line, opening, MAX(str_find_last_byte(line, ']') + 1, opening));
            inside = false;
        }
        bool counts = is_grid_line(line);
        if (counts)
            found = inside ? str_make(found.ptr, (size_t)(line.ptr - found.ptr) + line.len) : line;
        inside = counts;
    }
    return found;
}

static void write_grid(Str grid, Buffer *out)
{
    bool any = false, row_ended = false;
    for (size_t i = 0; i < grid.len; i++) {
        row_ended |= is_among(grid.ptr[i], STR("]\n"));
        if (!ascii_is_digit(grid.ptr[i]))
            continue;
        buffer_append_c(out, any && row_ended ? "\n" : "");
        buffer_append_byte(out, grid.ptr[i]);
        any = true;
        row_ended = false;
    }
}

void grading_canonical(AnswerKind kind, Str text, Buffer *out)
{
    if (kind == ANSWER_GRID) {
        write_grid(find_grid(text), out);
    } else if (kind == ANSWER_NUMBER) {
        Str number = announced_number(text);
        number = number.len ? number : find_number(text, true);
        if (number.len)
            write_number(number, out);
    } else {
        text = announced_text(text);
        for (size_t i = 0; i < text.len; i++)
            buffer_append_byte(out, lower(text.ptr[i]));
    }
}

/* ---- Choices ---- */

/* Unannounced, "A plant..." and "I think..." are words, so a space may not follow the letter. */
static size_t leading_letter(Str text, bool announced, size_t count)
{
    text = skip_all(text, STR(" \t\r\n:*$([{\"'"));
    uint8_t next = byte_at(text, 1);
    bool alone = announced ? !is_word_byte(next) : !next || is_among(next, STR(".):*]\r\n"));
    size_t index = (size_t)byte_at(text, 0) - 'A';
    return alone && index < count ? index : count;
}

size_t grading_choice(Str reply, const Str *choices, size_t count)
{
    Str spelled = announced_text(reply), after;
    size_t index = count;
    for (size_t end = reply.len; index == count && previous_marker(reply, &end, &after);)
        index = leading_letter(after, true, count);
    if (index == count)
        index = leading_letter(str_trim(reply), false, count);
    /* A choice's whole text outweighs a letter that is only its first word. */
    for (size_t i = 0; i < count && (index == count || spelled.len > 1); i++)
        if (spelled.len && str_equal_nocase(spelled, announced_text(choices[i])))
            return i;
    return index;
}
