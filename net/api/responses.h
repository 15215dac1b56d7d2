/* /v1/responses: what its reader leaves for its writers. */
#ifndef NET_API_RESPONSES_H
#define NET_API_RESPONSES_H

#include "net/api/api.h"

typedef struct {
    Str settings;      /* the members of a response that repeat the request, as JSON */
    uint64_t sequence; /* events sent */
    size_t items_done;
} ResponseNotes;

MUST_USE bool responses_read(const Incoming *in, Call *out, ApiError *error);

#endif
