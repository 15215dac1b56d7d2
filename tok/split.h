/* Split rules: how byte-level BPE cuts text into the pieces that it merges one by one.
 * Each is a hand-written equivalent of the regular expressions in docs/tokenizers.md. */
#ifndef TOK_SPLIT_H
#define TOK_SPLIT_H

#include "rt/base.h"

typedef enum {
    SPLIT_GPT2,
    SPLIT_QWEN2,
    SPLIT_QWEN35,
    SPLIT_LLAMA3,
    SPLIT_GPT4O,
    SPLIT_SMOLLM,
    SPLIT_DEFAULT,
} SplitRule;

/* What one value of tokenizer.ggml.pre means. */
typedef struct {
    const char *name;
    SplitRule rule;
    bool whole_pieces; /* a piece that is a token is taken without merging */
    bool add_bos;      /* when the file does not say */
} SplitName;

/* NULL if unknown. */
const SplitName *split_find_name(Str name);

/* One name for each rule, for messages. */
#define SPLIT_MAIN_NAMES "gpt-2, gpt-4o, qwen2, qwen35, llama-bpe, smollm, default"

/* Returns false to stop the split. */
typedef bool PieceSink(void *context, Str piece);

/* Hands sink the pieces in order: none is empty, and joined they are the text. Adds the number
 * of characters examined, a small multiple of text.len, to *steps. False if sink stopped it. */
MUST_USE bool split_text(SplitRule rule, Str text, PieceSink *sink, void *context, uint64_t *steps);

#endif
