/* Checks a request against a model, and turns its prompt into tokens. */
#ifndef INT_DECODE_PREPARE_H
#define INT_DECODE_PREPARE_H

#include "int/decode/request.h"
#include "int/decode/text_model.h"

/* What is worked out once about a model, for every request. */
typedef struct {
    const TextModel *model;
    size_t vocab, context;
    const uint8_t *roles;   /* a TokenRole for each logit */
    size_t max_token_bytes; /* of the longest token */
} Target;

/* Fills in *refusal and is false, like fail. */
#define refuse(refusal, its_kind, its_field, ...)                                                  \
    ((refusal)->kind = (its_kind), (refusal)->field = (its_field),                                 \
     fail(&(refusal)->error, __VA_ARGS__))

/* On success the prompt is not empty, is shorter than the context, and lives in *mem.
 * The caller destroys *mem, which starts zeroed, whatever the result. */
MUST_USE bool prepare_request(const Target *target, const Request *request, Arena *mem,
                              Tokens *prompt, Refusal *refusal);

#endif
