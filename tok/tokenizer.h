/* Text to tokens and back, for the vocabulary in a GGUF file. docs/tokenizers.md has the rules.
 * A loaded Tokenizer is never written to, so any number of threads may share it. */
#ifndef TOK_TOKENIZER_H
#define TOK_TOKENIZER_H

#include "gguf/gguf.h"
#include "rt/arena.h"
#include "rt/base.h"

typedef struct Tokenizer Tokenizer;

enum { TOKEN_NONE = -1 };

typedef struct {
    int32_t *ids;
    size_t count;
} Tokens;

/* Loading */

/* Arena bytes that are enough for tokenizer_load on this file, whatever it holds. */
size_t tokenizer_load_size(const Gguf *file);

/* Input:   untrusted. A non-empty split_rule replaces the file's tokenizer.ggml.pre.
 * Memory:  the tables live in mem; spellings point into the file, which must stay open.
 * Failure: *out is untouched, and the caller rewinds mem. */
MUST_USE bool tokenizer_load(const Gguf *file, Str split_rule, Arena *mem, const Tokenizer **out,
                             Error *err);

/* What the loader let pass but the user should know, as one line to log. Usually empty. */
Str tokenizer_warning(const Tokenizer *tok);

/* The vocabulary */

int32_t tokenizer_vocab_size(const Tokenizer *tok);
int32_t tokenizer_bos(const Tokenizer *tok); /* or TOKEN_NONE */
int32_t tokenizer_eos(const Tokenizer *tok); /* or TOKEN_NONE */
bool tokenizer_adds_bos(const Tokenizer *tok);
bool tokenizer_adds_eos(const Tokenizer *tok);

/* The five below take any id. One outside the vocabulary gives false or an empty string. */

/* Markup such as BOS or <|im_end|>, which is not shown to a reader. */
bool tokenizer_is_control(const Tokenizer *tok, int32_t id);
/* The file's EOS, EOT and EOM ids, and the known spellings of such tokens. */
bool tokenizer_is_end_of_generation(const Tokenizer *tok, int32_t id);
/* False for unused or suppressed entries, and for rows of the model beyond the vocabulary. */
bool tokenizer_is_sampleable(const Tokenizer *tok, int32_t id);
/* The bytes that the token adds to the output: leading space kept, maybe part of a character.
 * Empty for control tokens and padding. */
Str tokenizer_bytes(const Tokenizer *tok, int32_t id);
/* The token as the file spells it; for a control token, also how a prompt spells it. */
Str tokenizer_spelling(const Tokenizer *tok, int32_t id);

/* Encoding */

typedef struct {
    size_t lost_bytes; /* that the vocabulary could not express */
    uint64_t steps;    /* characters examined, bytes hashed, heap moves: the work done */
} EncodeReport;

typedef struct {
    bool add_special;     /* add BOS and EOS if the file asks, unless the text supplies them */
    bool parse_control;   /* read the spellings of control tokens as those tokens */
    EncodeReport *report; /* filled on success, unless NULL */
} EncodeOptions;

/* Arena bytes that are enough to encode any text of text_len bytes. */
size_t tokenizer_encode_size(size_t text_len);

/* Input:   any bytes, valid UTF-8 or not. User-defined tokens are recognised everywhere. A byte
 *          that the vocabulary cannot express is left out.
 * Memory:  the ids stay in mem; working space is taken from it and given back.
 * Failure: only if mem is too small or the text is over 1 GiB. mem is then as it was. */
MUST_USE bool tokenizer_encode(const Tokenizer *tok, Str text, EncodeOptions options, Arena *mem,
                               Tokens *out, Error *err);

/* Encodes a rendered chat. from_template has one byte per byte of text, non-zero where the
 * template itself wrote it. A control token is recognised only if all of its spelling is so
 * marked, which keeps a message from forging a turn. Otherwise the same as tokenizer_encode. */
MUST_USE bool tokenizer_encode_marked(const Tokenizer *tok, Str text, const uint8_t *from_template,
                                      bool add_special, Arena *mem, Tokens *out, Error *err);

/* Decoding */

/* The inverse of encoding a whole text: it drops the spaces that SentencePiece's encoder adds.
 * To continue a text, join tokenizer_bytes instead. Control tokens are spelled out if
 * show_control, else left out. Fails on an id outside the vocabulary, or if mem is too small. */
MUST_USE bool tokenizer_decode(const Tokenizer *tok, const int32_t *ids, size_t count,
                               bool show_control, Arena *mem, Str *out, Error *err);

#endif
