/* Checks a request against a model, and turns its prompt into tokens. */
#ifndef INT_DECODE_PREPARE_H
#define INT_DECODE_PREPARE_H

#include "int/decode/refuse.h"
#include "int/decode/reply_plan.h"
#include "int/encode/passages.h"

/* A prompt of more bytes is refused unread if it cannot fit the context, with a lower bound in
 * place of its number of tokens. The second applies to a caller who wants only that number. */
#define PROMPT_EXACT_BYTES (1 * MIB)
#define COUNT_EXACT_BYTES  (4 * MIB)

typedef struct {
    Tokens prompt; /* not empty; unless it is of passages, shorter than the context */
    Passages passages;
    ReplyPlan reply;
    Arena text_mem, prompt_mem;
} Prepared;

static inline size_t request_context(const Target *target, const Request *request)
{
    size_t limit = request->encoder.limit ? request->encoder.limit : SIZE_MAX;
    return request->replay ? request->replay->context : MIN(target->context, limit);
}

/* The caller destroys *out, whatever the result. It points into the request. */
MUST_USE bool prepare_request(const Target *target, const Request *request, bool counting,
                              Prepared *out, Refusal *refusal);
void prepared_destroy(Prepared *prepared);

#endif
