/* For the code that checks a request. */
#ifndef INT_DECODE_REFUSE_H
#define INT_DECODE_REFUSE_H

#include "int/decode/request.h"

/* Fills in *refusal and is false, like fail. */
#define refuse(refusal, its_kind, its_field, ...)                                                  \
    ((refusal)->kind = (its_kind), (refusal)->field = (its_field),                                 \
     fail(&(refusal)->error, __VA_ARGS__))

/* Lays the blame on the client for the error that *refusal already holds, and is false. */
static inline bool refuse_field(Refusal *refusal, const char *field)
{
    refusal->kind = REFUSAL_INVALID;
    refusal->field = field;
    return false;
}

/* arena_create, for a request that can be tried again when there is more memory. */
MUST_USE static inline bool reserve_or_refuse(Arena *mem, size_t size, Refusal *refusal)
{
    refusal->kind = REFUSAL_BUSY;
    return arena_create(mem, size, &refusal->error);
}

#endif
