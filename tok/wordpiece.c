/* BERT's tokenizer: normalizes, cuts into words, and takes each word's longest pieces in turn. */
#include "rt/str.h"
#include "rt/utf8.h"
#include "tok/encoder.h"
#include "tok/unicode.h"
#include "tok/wordpiece_table.h"

enum {
    MAX_WORD_CHARS = 100, /* a longer word is unknown */
    MAX_PARTS = 4,        /* that a character decomposes into */
    FIRST_SYLLABLE = 0xAC00,
    SYLLABLES = 11172,
    VOWELS = 21,
    FINALS = 28, /* the first is "none" */
};

/* A piece that starts a word has a space before it in the vocabulary, and so has the word here. */
typedef struct {
    Encoder *enc;
    size_t chars, len;
    uint8_t bytes[1 + MAX_WORD_CHARS * UTF8_MAX_BYTES];
} Word;

static WordClass word_class(uint32_t code)
{
    const WordpieceTable *table = &wordpiece_table;
    if (code < COUNT_OF(table->ascii))
        return (WordClass)table->ascii[code];
    return (WordClass)unicode_run_class(table->runs, table->run_count, code);
}

static size_t map_char(CharMap map, uint32_t code, uint32_t out[MAX_PARTS])
{
    size_t low = 0, count = 0;
    for (size_t high = map.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (map.changes[middle].from < code)
            low = middle + 1;
        else
            high = middle;
    }
    out[0] = code;
    for (; low < map.count && map.changes[low].from == code; low++)
        out[count++] = map.changes[low].to;
    return MAX(count, 1);
}

static size_t strip_accents(uint32_t code, uint32_t out[MAX_PARTS])
{
    uint32_t syllable = code - FIRST_SYLLABLE;
    if (syllable >= SYLLABLES)
        return word_class(code) == WORD_ACCENT ? 0
                                               : map_char(wordpiece_table.unaccented, code, out);
    out[0] = 0x1100 + syllable / (VOWELS * FINALS);
    out[1] = 0x1161 + syllable / FINALS % VOWELS;
    out[2] = 0x11A7 + syllable % FINALS;
    return syllable % FINALS ? 3 : 2;
}

/* The longest token that the text starts with, of at least `least` bytes. */
static int32_t longest_piece(Encoder *enc, Str text, size_t least)
{
    for (size_t len = MIN(text.len, enc->tok->longest_piece); len >= least; len--) {
        bool cuts_character = len < text.len && text.ptr[len] >> 6 == 2;
        int32_t id = cuts_character ? TOKEN_NONE : index_find(enc->tok, str_slice(text, 0, len));
        enc->report.steps += len;
        if (id != TOKEN_NONE)
            return id;
    }
    return TOKEN_NONE;
}

static bool emit_pieces(Encoder *enc, Str word)
{
    for (size_t least = 2; word.len; least = 1) {
        int32_t id = longest_piece(enc, word, least);
        if (id == TOKEN_NONE)
            return false;
        encoder_emit(enc, id);
        word = str_skip(word, enc->tok->tokens[id].len);
    }
    return true;
}

static void end_word(Word *word)
{
    Encoder *enc = word->enc;
    size_t before = enc->count;
    if (word->chars > MAX_WORD_CHARS ||
        (word->chars && !emit_pieces(enc, str_make(word->bytes, word->len)))) {
        enc->count = before;
        encoder_emit(enc, enc->tok->unknown);
    }
    word->chars = 0;
    word->len = 1;
}

static void add_normalized(Word *word, uint32_t code)
{
    bool alone = word_class(code) == WORD_PUNCTUATION;
    if (alone)
        end_word(word);
    if (++word->chars <= MAX_WORD_CHARS)
        word->len += utf8_encode(code, word->bytes + word->len);
    if (alone)
        end_word(word);
}

static void add_char(Word *word, uint32_t code)
{
    const Tokenizer *tok = word->enc->tok;
    if (code < 0x80) {
        add_normalized(word, tok->lowercase && code - 'A' < 26 ? code + ('a' - 'A') : code);
        return;
    }
    uint32_t parts[MAX_PARTS] = { code };
    size_t part_count = tok->strip_accents ? strip_accents(code, parts) : 1;
    for (size_t i = 0; i < part_count; i++) {
        if (parts[i] < 0x80) {
            add_char(word, parts[i]);
            continue;
        }
        uint32_t small[MAX_PARTS] = { parts[i] };
        size_t count = tok->lowercase ? map_char(wordpiece_table.lowered, parts[i], small) : 1;
        for (size_t k = 0; k < count; k++)
            add_normalized(word, small[k]);
    }
}

void encode_wordpiece(Encoder *enc, Str fragment)
{
    Word word = { enc, .len = 1, .bytes = " " };
    while (fragment.len) {
        Utf8Char next = utf8_decode(fragment);
        fragment = str_skip(fragment, next.len);
        WordClass kind = word_class(next.code);
        if (kind == WORD_SPACE || kind == WORD_IDEOGRAPH)
            end_word(&word);
        if (kind != WORD_SPACE && kind != WORD_DROPPED)
            add_char(&word, next.code);
        if (kind == WORD_IDEOGRAPH)
            end_word(&word);
        enc->report.steps++;
    }
    end_word(&word);
}
