/* Small models with seeded weights, made in integers so that their bytes are the same everywhere.
 * Between them they have every tensor type, short groups, padded heads and strips, biases, head
 * norms and both kinds of RoPE. The vocabulary is the 256 bytes, a few merges, ChatML's control
 * tokens and some padding. The audit's suites and old receipts depend on these bytes: a new kind of
 * model is a new entry, and changes none of these. */
#ifndef GGUF_GENERATED_H
#define GGUF_GENERATED_H

#include "gguf/pooling.h"
#include "gguf/writer.h"

enum { GENERATED_VOCABULARY = 275, GENERATED_CONTEXT = 1024, GENERATED_LAYERS = 2 };

typedef struct {
    const char *architecture;
    size_t width, hidden, heads, kv_heads, head_size;
    size_t experts, window;
    bool low_bit; /* its matrices are Q2_K, Q3_K, IQ4_NL, IQ4_XS and MXFP4, which no other has */
    Pooling pooling;
    /* For bad files: a key or tensor to leave out, and a call that may add keys. */
    const char *omit;
    void (*add_keys)(GgufWriter *writer, const void *context);
    const void *context;
    /* A tensor to add, as F32 filled with one pattern. */
    struct {
        const char *name;
        uint64_t columns, rows;
        uint32_t fill;
    } extra;
} Generated;

/* llama, qwen2, qwen3, gpt2 or low-bit; NULL for any other name. */
const Generated *generated_model(const char *name);

/* The vocabulary of `bert`: markers, a few pieces, each ASCII character, and some numbers. */
void generated_put_wordpiece(GgufWriter *writer);

/* Writes to the path, or if that is NULL to the buffer. */
MUST_USE bool generated_write(const Generated *model, const char *path, Buffer *buffer, Error *err);

#endif
