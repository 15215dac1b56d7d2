/* The inside of a Tokenizer, shared by the loader and the encoder. */
#ifndef TOK_VOCAB_H
#define TOK_VOCAB_H

#include "tok/index.h"
#include "tok/split.h"
#include "tok/tokenizer.h"

/* The longest spelling. It bounds the work done at one place in the text. */
enum { TOKEN_MAX_BYTES = 1024 };

typedef enum { MODEL_BPE, MODEL_SENTENCEPIECE, MODEL_WORDPIECE } TokenizerModel;

typedef enum {
    TOKEN_TEXT,         /* made by merging */
    TOKEN_BYTE,         /* <0xNN>, for what no text token covers */
    TOKEN_USER_DEFINED, /* matched by its spelling, anywhere */
    TOKEN_CONTROL,      /* matched by its spelling, where the caller allows it */
    TOKEN_PADDING,      /* never produced */
} TokenKind;

typedef struct {
    uint32_t offset; /* of its output bytes, in Tokenizer.pool */
    uint16_t len;
    uint8_t kind; /* a TokenKind */
    bool ends_generation : 1;
    bool swallows_space : 1; /* when matched by its spelling */
    bool suppressed : 1;
} Token;

/* Merges go in rising order of priority. */
enum { PRIORITY_NEVER = 0 };

typedef struct {
    Str spelling;
    int32_t id;
} Special;

struct Tokenizer {
    TokenizerModel model;
    int32_t count;
    const Str *spellings;
    Token *tokens;
    uint8_t *pool;
    TokenIndex index;         /* from output bytes to the token that merging makes of them */
    int32_t byte_tokens[256]; /* or TOKEN_NONE */

    /* User-defined and control tokens, sorted by spelling, then by id. */
    Special *specials;
    size_t special_count;
    bool starts_special[256];

    /* BPE. The merge that makes a token from its first n bytes and the rest has the priority
     * cut_priorities[token.offset + n], so finding the token finds the merge too. */
    const SplitName *split;
    uint32_t *cut_priorities;

    /* SentencePiece. Bit b % 8 of adjacent[a][b / 8] says that some token has byte b after a. */
    uint32_t *token_priorities;
    uint8_t (*adjacent)[256 / 8];
    bool add_space_prefix;

    /* WordPiece, whose BOS and EOS are [CLS] and [SEP]. */
    bool lowercase, strip_accents;
    size_t longest_piece;

    int32_t bos, eos, unknown;
    bool add_bos, add_eos;
    char warning[512];
};

/* How SentencePiece spells a space: U+2581. */
#define SPACE_MARK STR("\xE2\x96\x81")

static inline Str token_bytes(const Tokenizer *tok, int32_t id)
{
    return (Str){ tok->pool + tok->tokens[id].offset, tok->tokens[id].len };
}

#endif
