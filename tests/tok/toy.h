/* Small vocabularies, written as GGUF files in memory, and shorthands for using them. */
#ifndef TESTS_TOK_TOY_H
#define TESTS_TOK_TOY_H

#include "rt/buffer.h"
#include "rt/str.h"
#include "tests/harness.h"
#include "tok/tokenizer.h"

#define KEY(name) "tokenizer.ggml." name

enum { NORMAL = 1, UNKNOWN, CONTROL, USER_DEFINED, UNUSED, BYTE };
enum { TOY_MAX_TOKENS = 1024, TOY_MAX_MERGES = 256, TOY_MAX_KEYS = 16 };

typedef struct {
    const char *key;
    Str value; /* its type and bytes, as in the file; empty to leave the key out */
} ToyEntry;

typedef struct {
    const char *spellings[TOY_MAX_TOKENS];
    int32_t types[TOY_MAX_TOKENS];
    float scores[TOY_MAX_TOKENS];
    int32_t count;
    const char *merges[TOY_MAX_MERGES];
    size_t merge_count;
    ToyEntry entries[TOY_MAX_KEYS]; /* these replace the arrays above */
    size_t entry_count;
} Toy;

/* Ids 0 to 255 are the bytes. */
Toy *toy_bpe(const char *split_rule);
/* <unk>, <s>, </s>, the bytes from id 3 on if asked for, then "▁" and the letters a to z. */
Toy *toy_sentencepiece(bool byte_fallback);

/* Returns the id. */
int32_t toy_token(Toy *toy, const char *spelling, int32_t type);
int32_t toy_scored(Toy *toy, const char *spelling, float score);
/* Adds the merge "left right", and the token that it makes if that is new. */
void toy_merge(Toy *toy, const char *merge);

void toy_set_string(Toy *toy, const char *key, const char *value);
void toy_set_int(Toy *toy, const char *key, int64_t value);
void toy_set_bool(Toy *toy, const char *key, bool value);
void toy_set_ints(Toy *toy, const char *key, const int32_t *values, size_t count);
void toy_remove(Toy *toy, const char *key);

/* The file stays open for the rest of the test. */
const Gguf *toy_open(const Toy *toy);
/* Loads into an arena of exactly tokenizer_load_size bytes. */
const Tokenizer *toy_load(const Toy *toy);
/* One vocabulary for each split rule, then a SentencePiece one. Runs of "a", " " and "1" merge up
 * to 64 long. <|im_start|> and <|im_end|> are control tokens, <think> and ~ user-defined. */
enum { TOY_KINDS = 6 };
const Tokenizer *toy_load_kind(size_t kind);
/* The message that loading fails with. */
const char *toy_refusal(const Toy *toy);
/* The warning that loading succeeds with. */
const char *toy_warning(const Toy *toy);
/* $DATA/tokenizers/ggml-vocab-NAME.gguf */
const Tokenizer *load_published(const char *name);

/* Encodes in an arena of exactly tokenizer_encode_size bytes. */
Tokens encode_with(const Tokenizer *tok, Str text, EncodeOptions options);
Str decode_all(const Tokenizer *tok, Tokens tokens);
/* The spellings, separated by spaces. */
Str spell(const Tokenizer *tok, Tokens tokens);
/* spell of the text encoded with control tokens parsed, and with no BOS or EOS added. */
Str spell_text(const Tokenizer *tok, const char *text);

#endif
