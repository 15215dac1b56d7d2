/* An encoder's job: its inputs as passages, and room for their results. */
#ifndef INT_ENCODE_PASSAGES_H
#define INT_ENCODE_PASSAGES_H

#include "int/decode/request.h"
#include "int/decode/target.h"

/* All zero in a job that generates. */
typedef struct {
    Passage *items; /* their ids lie end to end, and are the job's prompt */
    size_t complete;
    bool ranked;
    Encoded results;
} Passages;

/* Refuses a request of a kind that the model does not answer. */
MUST_USE bool passages_check_kind(Pooling pooling, PromptKind kind, Refusal *refusal);

/* Checks and tokenizes the inputs, into *mem, which it creates and the caller destroys. The
 * passages have no outputs yet. */
MUST_USE bool passages_prepare(const Target *target, const Request *request, Arena *mem,
                               Passages *out, Tokens *all_ids, Refusal *refusal);

/* Arena bytes that are enough for passages_place. */
size_t passages_size(const Passages *prepared);
/* A copy with outputs, whose ids are those from all_ids on. */
Passages passages_place(const Passages *prepared, const int32_t *all_ids, Arena *mem);

#endif
