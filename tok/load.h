/* The steps of tokenizer_load. Each needs the ones above it. */
#ifndef TOK_LOAD_H
#define TOK_LOAD_H

#include "tok/vocab.h"

#define TOKENIZER_KEY(name) "tokenizer.ggml." name

typedef struct {
    const Gguf *file;
    Tokenizer *tok;
    Arena *mem;
    Error *err;
} Loader;

/* Each token's kind and flags, and the BOS, EOS and unknown ids. */
MUST_USE bool load_roles(Loader *loader);
/* For WordPiece: its markers and its normalizer. */
MUST_USE bool load_wordpiece_settings(Loader *loader);
/* The sorted list of user-defined and control tokens. */
MUST_USE bool load_specials(Loader *loader);
/* Each token's output bytes, the index of them, and the byte tokens. */
MUST_USE bool load_bytes(Loader *loader);
/* The order of merging: from the merges for BPE, from the scores for SentencePiece. */
MUST_USE bool load_priorities(Loader *loader);

/* Adds to the tokenizer's warning. */
PRINTF_LIKE(2, 3) void load_warn(Loader *loader, const char *format, ...);
/* Zeroed memory; or NULL, with the error set. */
MUST_USE void *load_array(Loader *loader, size_t count, size_t size);
/* Fails unless the array under this key has an entry for every token. */
MUST_USE bool load_check_length(Loader *loader, const char *key, const GgufArray *array);

#endif
