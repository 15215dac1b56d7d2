/* A rule is a list of stages, each cutting up the pieces of the one before. A stage returns the
 * length of the first piece of its text: a match, or all that comes before the first match. */
#include "tok/split.h"

#include "rt/str.h"
#include "rt/utf8.h"
#include "tok/unicode.h"

typedef struct {
    Str text;
    uint64_t *steps;
} Scanner;

/* Sets of character classes. The end of the text belongs to none. */
enum {
    UPPER = 1 << CHAR_UPPER,
    LOWER = 1 << CHAR_LOWER,
    MARK = 1 << CHAR_MARK,
    LETTER = UPPER | LOWER | 1 << CHAR_LETTER,
    CASELESS = MARK | 1 << CHAR_LETTER,
    NUMBER = 1 << CHAR_NUMBER,
    SPACE = 1 << CHAR_SPACE,
    PUNCTUATION = 1 << CHAR_PUNCTUATION,
    SYMBOL = PUNCTUATION | MARK | 1 << CHAR_OTHER, /* [^\s\p{L}\p{N}] */
    ANY = LETTER | NUMBER | SPACE | SYMBOL,
};

typedef struct {
    uint32_t code;
    unsigned set;
    size_t end; /* where the next character starts */
} Char;

static inline Char char_at(Scanner s, size_t at)
{
    ++*s.steps;
    if (at >= s.text.len)
        return (Char){ 0, 0, at };
    uint8_t byte = s.text.ptr[at];
    if (byte < COUNT_OF(unicode_ascii_classes))
        return (Char){ byte, 1U << unicode_ascii_classes[byte], at + 1 };
    Utf8Char c = utf8_decode(str_skip(s.text, at));
    if (c.status != UTF8_OK)
        return (Char){ UTF8_REPLACEMENT, 1U << CHAR_OTHER, at + 1 };
    return (Char){ c.code, 1U << unicode_class(c.code), at + c.len };
}

static bool is_newline(Char c)
{
    return c.code == '\r' || c.code == '\n';
}

/* The end of the run of at most `limit` characters of the set. */
static size_t skip_at_most(Scanner s, size_t at, unsigned set, size_t limit)
{
    for (; limit > 0; limit--) {
        Char c = char_at(s, at);
        if (!(c.set & set))
            break;
        at = c.end;
    }
    return at;
}

static size_t skip_all(Scanner s, size_t at, unsigned set)
{
    return skip_at_most(s, at, set, SIZE_MAX);
}

static uint32_t fold_case(uint32_t code)
{
    enum { LONG_S = 0x17F }; /* the only other character that folds to one of "dlmrstve" */
    if (code == LONG_S)
        return 's';
    return code >= 'A' && code <= 'Z' ? code - 'A' + 'a' : code;
}

/* 's|'t|'re|'ve|'m|'ll|'d, or 0. */
static size_t match_contraction(Scanner s, bool any_case)
{
    if (s.text.len == 0 || s.text.ptr[0] != '\'')
        return 0;
    Char first = char_at(s, 1);
    Char second = char_at(s, first.end);
    uint32_t a = any_case ? fold_case(first.code) : first.code;
    uint32_t b = any_case ? fold_case(second.code) : second.code;
    if (a == 's' || a == 't' || a == 'm' || a == 'd')
        return first.end;
    if (((a == 'r' || a == 'v') && b == 'e') || (a == 'l' && b == 'l'))
        return second.end;
    return 0;
}

/* \s+(?!\S)|\s+, after trying \s*[\r\n]+ if cut_at_newline. A run is scanned at most three
 * times: for its newlines, for the spaces after them, and for its last character. */
static size_t match_spaces(Scanner s, bool cut_at_newline)
{
    size_t last = 0;
    size_t end = 0;
    size_t newline_end = 0;
    for (Char c = char_at(s, 0); c.set & SPACE; c = char_at(s, end)) {
        last = end;
        end = c.end;
        if (is_newline(c))
            newline_end = end;
    }
    if (cut_at_newline && newline_end)
        return newline_end;
    return end == s.text.len || last == 0 ? end : last;
}

static size_t stage_gpt2(Scanner s)
{
    size_t contraction = match_contraction(s, false);
    if (contraction)
        return contraction;
    Char c = char_at(s, s.text.ptr[0] == ' ' ? 1 : 0);
    if (c.set & (LETTER | NUMBER))
        return skip_all(s, c.end, c.set & LETTER ? LETTER : NUMBER);
    if (c.set & SYMBOL)
        return skip_all(s, c.end, SYMBOL);
    return match_spaces(s, false);
}

/* Qwen and Llama 3 differ only in how many digits go together, and in whether marks are letters. */
static inline size_t match_word_or_digits(Scanner s, size_t max_digits, unsigned letters)
{
    unsigned symbols = SYMBOL & ~letters;
    size_t contraction = match_contraction(s, true);
    if (contraction)
        return contraction;
    Char first = char_at(s, 0);
    if (first.set & NUMBER)
        return skip_at_most(s, 0, NUMBER, max_digits);
    Char second = char_at(s, first.end);
    if ((first.set & letters) || ((second.set & letters) && !is_newline(first)))
        return skip_all(s, first.end, letters);
    if ((first.set & symbols) || (first.code == ' ' && (second.set & symbols))) {
        size_t end = skip_all(s, first.end, symbols);
        while (is_newline(char_at(s, end)))
            end++;
        return end;
    }
    return match_spaces(s, true);
}

static size_t stage_qwen2(Scanner s)
{
    return match_word_or_digits(s, 1, LETTER);
}

static size_t stage_qwen35(Scanner s)
{
    return match_word_or_digits(s, 1, LETTER | MARK);
}

static size_t stage_llama3(Scanner s)
{
    return match_word_or_digits(s, 3, LETTER);
}

/* Where GPT-4o's two kinds of word would end; 0 for one that does not match. A caseless character
 * counts as either case. */
typedef struct {
    size_t lower, upper; /* upper* lower+; and if that fails, upper+ */
} WordEnds;

static WordEnds match_cased_word(Scanner s, size_t at)
{
    WordEnds ends = { 0 };
    Char c = char_at(s, at);
    for (; c.set & (UPPER | CASELESS); c = char_at(s, c.end)) {
        ends.upper = c.end;
        ends.lower = c.set & CASELESS ? c.end : ends.lower;
    }
    if (c.set & LOWER)
        ends.lower = skip_all(s, c.end, LOWER | CASELESS);
    return ends;
}

/* A word may begin with one character that is no letter. If that is a mark, it is also a word of
 * the first kind by itself, which goes before the second kind. */
static size_t match_gpt4o_word(Scanner s, Char first)
{
    if (is_newline(first))
        return 0;
    WordEnds ends = match_cased_word(s, first.set & LETTER ? 0 : first.end);
    return ends.lower ? ends.lower : first.set & MARK ? first.end : ends.upper;
}

static size_t stage_gpt4o(Scanner s)
{
    Char first = char_at(s, 0);
    if (first.set & NUMBER)
        return skip_at_most(s, 0, NUMBER, 3);
    size_t end = match_gpt4o_word(s, first);
    if (end)
        return end + match_contraction((Scanner){ str_skip(s.text, end), s.steps }, true);
    if (!(first.set & SYMBOL) && !(first.code == ' ' && (char_at(s, 1).set & SYMBOL)))
        return match_spaces(s, true);
    end = skip_all(s, first.end, SYMBOL);
    for (Char c = char_at(s, end); is_newline(c) || c.code == '/'; c = char_at(s, end))
        end = c.end;
    return end;
}

/* \p{N} */
static size_t stage_single_numbers(Scanner s)
{
    Char first = char_at(s, 0);
    return first.set & NUMBER ? first.end : skip_all(s, first.end, ANY & ~NUMBER);
}

/* \p{N}+ */
static size_t stage_number_runs(Scanner s)
{
    Char first = char_at(s, 0);
    return skip_all(s, first.end, first.set & NUMBER ? NUMBER : ANY & ~NUMBER);
}

static bool is_punctuation_or_operator(Char c)
{
    return (c.set & PUNCTUATION) || c.code == '$' || c.code == '+' || c.code == '<' ||
           c.code == '=' || c.code == '>' || c.code == '^' || c.code == '~' || c.code == '|';
}

/* [\p{P}$+<=>^~|]+ */
static size_t stage_punctuation_runs(Scanner s)
{
    Char c = char_at(s, 0);
    bool matching = is_punctuation_or_operator(c);
    size_t end = 0;
    while (c.set && is_punctuation_or_operator(c) == matching) {
        end = c.end;
        c = char_at(s, end);
    }
    return end;
}

/* [0-9][0-9][0-9] */
static size_t stage_digit_triples(Scanner s)
{
    size_t digits = 0;
    for (Char c = char_at(s, 0); c.set; c = char_at(s, c.end)) {
        digits = c.code >= '0' && c.code <= '9' ? digits + 1 : 0;
        if (digits == 3)
            return c.end == 3 ? 3 : c.end - 3;
    }
    return s.text.len;
}

typedef size_t Stage(Scanner s);
enum { MAX_STAGES = 4 };

static Stage *const rules[][MAX_STAGES] = {
    [SPLIT_GPT2] = { stage_gpt2 },
    [SPLIT_QWEN2] = { stage_qwen2 },
    [SPLIT_QWEN35] = { stage_qwen35 },
    [SPLIT_LLAMA3] = { stage_llama3 },
    [SPLIT_GPT4O] = { stage_gpt4o },
    [SPLIT_SMOLLM] = { stage_single_numbers, stage_gpt2 },
    [SPLIT_DEFAULT] = { stage_punctuation_runs, stage_gpt2, stage_number_runs,
                        stage_digit_triples },
};

bool split_text(SplitRule rule, Str text, PieceSink *sink, void *context, uint64_t *steps)
{
    Stage *const *stages = rules[rule];
    Str uncut[MAX_STAGES] = { text }; /* what each stage has still to do */
    size_t depth = 0;
    while (depth > 0 || uncut[0].len > 0) {
        if (uncut[depth].len == 0) {
            depth--;
            continue;
        }
        size_t len = stages[depth]((Scanner){ uncut[depth], steps });
        ASSERT(len > 0);
        Str piece = str_slice(uncut[depth], 0, len);
        uncut[depth] = str_skip(uncut[depth], len);
        if (depth + 1 < MAX_STAGES && stages[depth + 1])
            uncut[++depth] = piece;
        else if (!sink(context, piece))
            return false;
    }
    return true;
}
