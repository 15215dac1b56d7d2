#include "tok/template/lexer.h"

#include "rt/decimal.h"
#include "tok/template/text.h"

typedef struct {
    Render *r;
    Str source;
    size_t at;
    Lexeme *lexemes;
    size_t count, room;
} Lexer;

static Str rest_of(const Lexer *lx)
{
    return str_skip(lx->source, lx->at);
}

static void advance(Lexer *lx, size_t len)
{
    for (; len > 0; len--)
        lx->r->line += lx->source.ptr[lx->at++] == '\n';
}

static bool take(Lexer *lx, const char *spelling)
{
    Str text = str_from_c(spelling);
    if (!str_starts_with(rest_of(lx), text))
        return false;
    advance(lx, text.len);
    return true;
}

static Str strip(Lexer *lx, Str text, Side side)
{
    return text_strip(lx->r, text_unmarked(text), side, NULL).str;
}

static void skip_space(Lexer *lx)
{
    advance(lx, rest_of(lx).len - strip(lx, rest_of(lx), SIDE_LEFT).len);
}

static void emit(Lexer *lx, LexemeKind kind, Str text)
{
    if (lx->count == lx->room) {
        size_t room = MAX(2 * lx->room, 64);
        Lexeme *grown = arena_grow(lx->r->mem, lx->lexemes, lx->room, room, sizeof *grown);
        if (!grown) {
            render_out_of_memory(lx->r);
            return;
        }
        lx->lexemes = grown;
        lx->room = room;
    }
    lx->lexemes[lx->count++] = (Lexeme){ kind, lx->r->line, text };
}

static bool is_name_byte(uint8_t c)
{
    return ascii_is_digit(c) || c == '_' || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z');
}

static size_t skip_digits(Str text, size_t at)
{
    while (ascii_is_digit(str_byte_at(text, at)) ||
           (str_byte_at(text, at) == '_' && ascii_is_digit(str_byte_at(text, at + 1))))
        at++;
    return at;
}

static size_t lex_number(Lexer *lx)
{
    Str rest = rest_of(lx);
    size_t whole = skip_digits(rest, 0), len = whole;
    if (lx->source.ptr[lx->at - 1] != '.') { /* in a.0.1 these are two indices */
        if (str_byte_at(rest, len) == '.' && ascii_is_digit(str_byte_at(rest, len + 1)))
            len = skip_digits(rest, len + 1);
        size_t digit =
            len + 1 + (str_byte_at(rest, len + 1) == '+' || str_byte_at(rest, len + 1) == '-');
        if ((str_byte_at(rest, len) | 0x20) == 'e' && ascii_is_digit(str_byte_at(rest, digit)))
            len = skip_digits(rest, digit);
    }
    Text number = text_unmarked(str_slice(rest, 0, len));
    number = text_replace(lx->r, number, STR("_"), (Text){ 0 }, -1);
    if (len == whole && rest.ptr[0] == '0' && decimal_sign(number.str) != 0)
        render_fail(lx->r, "an integer has a leading zero");
    emit(lx, LEXEME_NUMBER, number.str);
    return len;
}

static size_t lex_string(Lexer *lx)
{
    Str rest = rest_of(lx);
    size_t end = 1;
    while (end < rest.len && rest.ptr[end] != rest.ptr[0])
        end += rest.ptr[end] == '\\' ? 2 : 1;
    if (end >= rest.len) {
        render_fail(lx->r, "a string is not closed");
        return 0;
    }
    emit(lx, LEXEME_STRING, lex_unescape(lx->r, str_slice(rest, 1, end)));
    return end + 1;
}

static size_t lex_name(Lexer *lx)
{
    Str rest = rest_of(lx);
    size_t len = 1;
    while (is_name_byte(str_byte_at(rest, len)))
        len++;
    emit(lx, LEXEME_NAME, str_slice(rest, 0, len));
    return len;
}

static size_t lex_symbol(Lexer *lx, int *open_brackets)
{
    Str rest = rest_of(lx);
    uint8_t first = rest.ptr[0], second = str_byte_at(rest, 1);
    bool two = (second == '=' && str_find_byte(STR("=!<>"), first) != STR_NOT_FOUND) ||
               (second == first && (first == '*' || first == '/'));
    if (!two && str_find_byte(STR("+-*/%~()[]{}<>=.:|,"), first) == STR_NOT_FOUND) {
        render_fail(lx->r, "unexpected '%.*s'", (int)utf8_decode(rest).len, (const char *)rest.ptr);
        return 0;
    }
    *open_brackets += first == '(' || first == '[' || first == '{';
    *open_brackets -= first == ')' || first == ']' || first == '}';
    emit(lx, LEXEME_SYMBOL, str_slice(rest, 0, two ? 2 : 1));
    return two ? 2 : 1;
}

/* Takes a closer such as "%}", with its sign and the white space that it swallows. */
static bool take_closer(Lexer *lx, const char *closer)
{
    bool is_print = closer[0] == '}';
    uint8_t sign = str_byte_at(lx->source, lx->at);
    bool has_sign = sign == '-' || (sign == '+' && !is_print);
    if (!str_starts_with(str_skip(rest_of(lx), has_sign), str_from_c(closer)))
        return false;
    advance(lx, has_sign ? 3 : 2);
    if (sign == '-')
        skip_space(lx);
    else if (!has_sign && !is_print)
        take(lx, "\n");
    return true;
}

static void lex_code(Lexer *lx, bool is_print)
{
    const char *closer = is_print ? "}}" : "%}";
    int first_line = lx->r->line, open_brackets = 0;
    emit(lx, is_print ? LEXEME_BEGIN_PRINT : LEXEME_BEGIN_TAG, is_print ? STR("{{") : STR("{%"));
    for (skip_space(lx); lx->at < lx->source.len && lx->r->status == CHAT_OK; skip_space(lx)) {
        int line = lx->r->line;
        if (open_brackets <= 0 && take_closer(lx, closer)) {
            emit(lx, is_print ? LEXEME_END_PRINT : LEXEME_END_TAG, str_from_c(closer));
            if (lx->r->status == CHAT_OK)
                lx->lexemes[lx->count - 1].line = line;
            return;
        }
        uint8_t c = lx->source.ptr[lx->at];
        if (ascii_is_digit(c))
            advance(lx, lex_number(lx));
        else if (is_name_byte(c))
            advance(lx, lex_name(lx));
        else if (c == '\'' || c == '"')
            advance(lx, lex_string(lx));
        else
            advance(lx, lex_symbol(lx, &open_brackets));
    }
    lx->r->line = first_line;
    render_fail(lx->r, "a tag is not closed by '%s', or its brackets do not match", closer);
}

static void skip_comment(Lexer *lx)
{
    int first_line = lx->r->line;
    for (; lx->at < lx->source.len; advance(lx, 1))
        if (take_closer(lx, "#}"))
            return;
    lx->r->line = first_line;
    render_fail(lx->r, "a comment is not closed");
}

/* Emits the text from `begin` to the opener at lx->at, or to the end, and takes the opener. */
static void emit_text_before_opener(Lexer *lx, size_t begin)
{
    Str text = str_slice(lx->source, begin, lx->at);
    if (lx->at < lx->source.len) {
        bool is_print = lx->source.ptr[lx->at + 1] == '{';
        advance(lx, 2);
        if (take(lx, "-")) {
            text = strip(lx, text, SIDE_RIGHT);
        } else if (!take(lx, "+") && !is_print) {
            size_t newline = str_find_last_byte(text, '\n');
            size_t line = newline == STR_NOT_FOUND ? 0 : newline + 1;
            bool begins_line = line > 0 || begin == 0 || lx->source.ptr[begin - 1] == '\n';
            if (begins_line && strip(lx, str_skip(text, line), SIDE_LEFT).len == 0)
                text.len = line;
        }
    }
    if (text.len)
        emit(lx, LEXEME_TEXT, text);
}

/* Whether a tag that holds only this word follows, the opener and its sign being `skip` bytes. */
static bool tag_follows(Lexer *lx, size_t skip, Str word)
{
    Str rest = strip(lx, str_skip(rest_of(lx), skip), SIDE_LEFT);
    if (!str_take_prefix(&rest, word))
        return false;
    rest = strip(lx, rest, SIDE_LEFT);
    return str_starts_with(rest, STR("%}")) || str_starts_with(rest, STR("-%}")) ||
           str_starts_with(rest, STR("+%}"));
}

static void take_word(Lexer *lx, const char *word)
{
    skip_space(lx);
    take(lx, word);
    skip_space(lx);
}

static void lex_raw(Lexer *lx)
{
    int first_line = lx->r->line;
    take_word(lx, "raw");
    if (!take(lx, "%}")) /* trim_blocks does not apply to this one tag */
        take_closer(lx, "%}");
    for (size_t begin = lx->at; lx->at < lx->source.len; advance(lx, 1)) {
        uint8_t sign = str_byte_at(lx->source, lx->at + 2);
        if (str_starts_with(rest_of(lx), STR("{%")) &&
            tag_follows(lx, sign == '-' || sign == '+' ? 3 : 2, STR("endraw"))) {
            emit_text_before_opener(lx, begin);
            take_word(lx, "endraw");
            take_closer(lx, "%}");
            return;
        }
    }
    lx->r->line = first_line;
    render_fail(lx->r, "'raw' is not closed by 'endraw'");
}

/* The second byte of the opener here, or 0. */
static uint8_t opener_here(const Lexer *lx)
{
    uint8_t second = str_byte_at(lx->source, lx->at + 1);
    bool opens = second == '{' || second == '%' || second == '#';
    return opens && lx->source.ptr[lx->at] == '{' ? second : 0;
}

/* A copy with "\n" for every line ending and without the last. A byte order mark is an editor's,
 * so it is dropped too. */
static Str normalize(Render *r, Str source)
{
    if (str_starts_with(source, STR("\xEF\xBB\xBF")))
        source = str_skip(source, 3);
    uint8_t *copy = render_alloc(r, source.len, 1);
    size_t len = 0;
    for (size_t i = 0; copy && i < source.len; i++)
        if (source.ptr[i] != '\r' || str_byte_at(source, i + 1) != '\n')
            copy[len++] = source.ptr[i] == '\r' ? '\n' : source.ptr[i];
    return str_make(copy, len && copy[len - 1] == '\n' ? len - 1 : len);
}

const Lexeme *lex_template(Render *r, Str source)
{
    Lexer lx = { .r = r, .source = normalize(r, source) };
    r->line = 1;
    size_t valid = utf8_valid_prefix(lx.source);
    if (valid < lx.source.len) {
        advance(&lx, valid);
        render_fail(r, "the text is not valid UTF-8");
    }
    while (lx.at < lx.source.len && r->status == CHAT_OK) {
        size_t begin = lx.at;
        while (lx.at < lx.source.len && !opener_here(&lx))
            advance(&lx, 1);
        uint8_t opener = opener_here(&lx);
        emit_text_before_opener(&lx, begin);
        if (opener == '#')
            skip_comment(&lx);
        else if (opener == '%' && tag_follows(&lx, 0, STR("raw")))
            lex_raw(&lx);
        else if (opener)
            lex_code(&lx, opener == '{');
    }
    emit(&lx, LEXEME_END, STR(""));
    return r->status == CHAT_OK ? lx.lexemes : NULL;
}
