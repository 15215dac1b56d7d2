#include "int/eval/grading.h"

#include "int/eval/numerals.h"
#include "int/eval/reply_text.h"

/* ---- Where a reply announces its answer ---- */

static bool take_marker(Str *text)
{
    static const Str symbols[] = { STR_INIT("####"), STR_INIT("\\boxed{") };
    static const Str endings[] = { STR_INIT(" is"), STR_INIT(":") };
    Str word;
    if (take_phrase(text, symbols, COUNT_OF(symbols)))
        return true;
    if (!str_take(text, sizeof "answer" - 1, &word) || !str_equal_nocase(word, STR("answer")))
        return false;
    *text = skip_all(*text, STR("*_"));
    return take_phrase(text, endings, COUNT_OF(endings));
}

/* Moves *end back to the start of the last marker before it, and gives what follows the marker. */
static bool previous_marker(Str text, size_t *end, Str *after)
{
    while (*end > 0) {
        *after = str_skip(text, --*end);
        if (take_marker(after))
            return true;
    }
    return false;
}

/* ---- Numbers ---- */

/* Parentheses after a number hold a remark on it, whose equals signs do not count. */
static Str after_last_equals(Str text)
{
    size_t start = 0, depth = 0;
    bool after_number = false;
    for (size_t i = 0; i < text.len; i++) {
        uint8_t c = text.ptr[i];
        after_number |= ascii_is_digit(c);
        depth += c == '(' && after_number;
        depth -= c == ')' && depth;
        if (c == '=' && !depth) {
            start = i + 1;
            after_number = false;
        }
    }
    return str_skip(text, start);
}

/* The first in the sentence, or if that is a sum, the first after its last equals sign. */
static Str result_of_sentence(Str text)
{
    text = skip_all(text, STR(" \t\r\n:*$"));
    text = str_take_until(&text, '\n');
    text.len = MIN(text.len, str_find(text, STR(". ")));
    return numeral_find(after_last_equals(text), false);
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
    return numeral_is_decimal(key) ? ANSWER_NUMBER : ANSWER_TEXT;
}

/* ---- Texts ---- */

static bool take_font(Str *text)
{
    static const Str fonts[] = { STR_INIT("\\text{"), STR_INIT("\\textbf{"), STR_INIT("\\textit{"),
                                 STR_INIT("\\mathrm{"), STR_INIT("\\mathbf{") };
    return take_phrase(text, fonts, COUNT_OF(fonts));
}

static Str trim_marks(Str text)
{
    const Str marks = STR(" \t\r\n*\"`");
    text = skip_all(text, marks);
    while (text.len && (is_among(text.ptr[text.len - 1], marks) || str_ends_with(text, STR("."))))
        text.len--;
    return text;
}

/* These go only in pairs: alone, one may be an apostrophe or a currency. */
static Str unwrap(Str text)
{
    static const Str pairs[][2] = {
        { STR_INIT("'"), STR_INIT("'") },
        { STR_INIT("$"), STR_INIT("$") },
        { STR_INIT("\\("), STR_INIT("\\)") },
        { STR_INIT("\xE2\x80\x98"), STR_INIT("\xE2\x80\x99") }, /* curly quotes */
        { STR_INIT("\xE2\x80\x9C"), STR_INIT("\xE2\x80\x9D") },
    };
    Str inner = text;
    if (take_font(&inner))
        return inside_braces(inner).len + 1 == inner.len ? inside_braces(inner) : text;
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        if (str_take_prefix(&inner, pairs[i][0]))
            return inner.len > pairs[i][1].len && str_ends_with(inner, pairs[i][1])
                       ? str_slice(inner, 0, inner.len - pairs[i][1].len)
                       : text;
    return text;
}

static Str announced_text(Str text)
{
    enum { MOST_WRAPPINGS = 4 };
    Str after;
    size_t end = text.len;
    if (previous_marker(text, &end, &after)) {
        after = skip_all(after, STR(" \t\r\n:*"));
        text = text.ptr[end] == '\\' ? inside_braces(after) : str_take_until(&after, '\n');
    }
    for (int i = 0; i < MOST_WRAPPINGS; i++)
        text = unwrap(trim_marks(text));
    return trim_marks(text);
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
        number = number.len ? number : numeral_find(text, true);
        if (number.len)
            numeral_write(number, out);
    } else {
        text = announced_text(text);
        for (size_t i = 0; i < text.len; i++)
            buffer_append_byte(out, lower(text.ptr[i]));
    }
}

/* ---- Choices ---- */

typedef struct {
    size_t index;  /* the count of choices if there is no letter */
    bool labelled; /* as in "option A", so it is no word */
    Str rest;
} Letter;

static Letter leading_letter(Str text, size_t count)
{
    static const Str labels[] = { STR_INIT("option"), STR_INIT("choice"), STR_INIT("letter") };
    static const Str fillers[] = { STR_INIT("I think"), STR_INIT("I believe"), STR_INIT("it is"),
                                   STR_INIT("it's"), STR_INIT("\\(") };
    bool labelled = false;
    for (size_t before = SIZE_MAX; text.len < before;) {
        before = text.len;
        text = skip_all(text, STR(" \t\r\n:*_`$([{\"'"));
        labelled |= take_phrase(&text, labels, COUNT_OF(labels));
        take_phrase(&text, fillers, COUNT_OF(fillers));
        take_font(&text);
    }
    size_t index = (size_t)str_byte_at(text, 0) - 'A';
    if (index >= count || is_word_byte(str_byte_at(text, 1)))
        return (Letter){ .index = count };
    return (Letter){ index, labelled, str_skip(text, 1) };
}

/* "A plant", "I see" and "I'm", but not "A because" or the letter before its own choice. */
static bool is_word(Letter letter, const Str *choices)
{
    static const Str sequels[] = { STR_INIT("because"), STR_INIT("since"), STR_INIT("as"),
                                   STR_INIT("is"),      STR_INIT("which"), STR_INIT("and"),
                                   STR_INIT("or"),      STR_INIT("but"),   STR_INIT("for"),
                                   STR_INIT("given"),   STR_INIT("based"), STR_INIT("due") };
    Str next = letter.rest;
    if (letter.labelled || !is_among((uint8_t)('A' + letter.index), STR("AI")))
        return false;
    if (str_take_prefix(&next, STR("'")) || str_take_prefix(&next, STR("\xE2\x80\x99")))
        return is_word_byte(str_byte_at(next, 0));
    return str_take_prefix(&next, STR(" ")) && is_word_byte(str_byte_at(next, 0)) &&
           !take_phrase(&next, sequels, COUNT_OF(sequels)) &&
           !take_phrase(&next, &choices[letter.index], 1);
}

/* "A or B" and "(A), (B)", but not "A, and B is wrong". */
static bool is_hedged(Letter letter, const Str *choices, size_t count)
{
    static const Str joints[] = { STR_INIT("or"), STR_INIT("and"), STR_INIT(","), STR_INIT("/"),
                                  STR_INIT("&") };
    Str rest = skip_all(letter.rest, STR(" *_`$)]}\"'\\"));
    size_t before = rest.len;
    while (take_phrase(&rest, joints, COUNT_OF(joints)))
        rest = skip_all(rest, STR(" "));
    Letter other = leading_letter(rest, count);
    return rest.len < before && other.index < count && other.index != letter.index &&
           !is_word(other, choices) &&
           !str_starts_with(skip_all(other.rest, STR("*)")), STR(" is "));
}

/* Unannounced, any letter may open a sentence, so a space may not follow it. */
static Letter find_letter(Str reply, const Str *choices, size_t count)
{
    Str after;
    for (size_t end = reply.len; previous_marker(reply, &end, &after);) {
        Letter letter = leading_letter(after, count);
        if (letter.index < count && !is_word(letter, choices))
            return letter;
    }
    Letter letter = leading_letter(str_trim(reply), count);
    bool alone = !letter.rest.len || is_among(letter.rest.ptr[0], STR(".):*]}\r\n"));
    return alone ? letter : (Letter){ .index = count };
}

size_t grading_choice(Str reply, const Str *choices, size_t count)
{
    Str spelled = announced_text(reply);
    Letter letter = find_letter(reply, choices, count);
    size_t index = is_hedged(letter, choices, count) ? count : letter.index;
    /* A choice's whole text outweighs a letter that is only its first word. */
    for (size_t i = 0; i < count && (index == count || spelled.len > 1); i++)
        if (spelled.len && str_equal_nocase(spelled, announced_text(choices[i])))
            return i;
    return index;
}
