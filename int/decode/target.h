/* What is worked out once about a model, for every request. Any number of threads may share it. */
#ifndef INT_DECODE_TARGET_H
#define INT_DECODE_TARGET_H

#include "int/decode/text_model.h"
#include "tok/grammar/token_index.h"
#include "tok/reply/format.h"

typedef struct LazyIndex LazyIndex;

typedef struct Target {
    const TextModel *model;
    size_t vocab, context;
    const uint8_t *roles;   /* a TokenRole for each logit */
    size_t max_token_bytes; /* of the longest token */
    ReplyFormat reply;
    const Tokenizer *with_tags; /* the model's, in which the reply's tags have bytes */
    LazyIndex *index;
} Target;

/* Arena bytes that are enough for target_init. */
size_t target_size(const TextModel *model);

/* The model and mem outlive the target. Fails if the vocabulary is too large for the sampler, or if
 * mem is too small. */
MUST_USE bool target_init(Target *target, const TextModel *model, Arena *mem, Error *err);

/* The same for a model with no instance, whose logits come from elsewhere. */
MUST_USE bool target_init_sized(Target *target, const TextModel *model, size_t vocab,
                                size_t context, Arena *mem, Error *err);

/* Of with_tags. The first call builds it, so that a start-up with no grammar does not wait. */
const TokenIndex *target_token_index(const Target *target);

#endif
