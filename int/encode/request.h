/* What a request asks of an encoder, and what comes back. docs/embeddings.md has the rules. */
#ifndef INT_ENCODE_REQUEST_H
#define INT_ENCODE_REQUEST_H

#include "tok/tokenizer.h"

enum {
    MAX_INPUTS = 2048,
    MAX_INPUT_BYTES = 1 << 20,  /* of one text */
    MAX_INPUT_TOKENS = 1 << 20, /* of all inputs together */
};

/* A text, which gets the model's opening and closing tokens; or ids, which are used as given. */
typedef struct {
    Str text;
    Tokens ids; /* ids.ids is NULL for a text */
} EncoderInput;

typedef struct {
    const EncoderInput *inputs; /* to rank, texts only */
    size_t count;
    const char *field;  /* static: the key to name if they are refused; may be NULL */
    size_t first_index; /* the number that a refusal gives the first of them */
    Str query;          /* to rank them against */
    size_t dimensions;  /* leading channels to keep; 0 for all */
    bool unnormalized;
    size_t limit;  /* of an input's tokens, if that is less than the context; or 0 */
    bool truncate; /* cut an input that is longer, and do not refuse it */
} EncoderRequest;

typedef struct {
    const uint32_t *values; /* F32 bits: each input's vector, or its one score, in turn */
    size_t count, per_input;
    size_t cut_tokens; /* that truncation took off */
} Encoded;

static inline const uint32_t *encoded_at(const Encoded *encoded, size_t index)
{
    return encoded->values + index * encoded->per_input;
}

static inline Str encoded_bytes(const Encoded *encoded, size_t index)
{
    return (Str){ (const uint8_t *)encoded_at(encoded, index),
                  encoded->per_input * sizeof(uint32_t) };
}

#endif
