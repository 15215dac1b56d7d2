/* The table of paths. */
#ifndef NET_API_ROUTES_H
#define NET_API_ROUTES_H

#include "net/api/api.h"

enum { MAX_MODEL_NAME = 255, MAX_LOOKUP_REPLY = 4 << 10 };

/* What a route that answers at once may know. */
typedef struct {
    const Served *served;
    const char *sha256; /* of the model's file; NULL while it is not known */
    Str tail;           /* what the '*' of the route's path matched */
} Lookup;

typedef struct {
    const char *path; /* a final '*' matches the rest */
    ErrorWriter *write_error;
    /* POST: generation in this dialect. */
    const Dialect *dialect;
    /* GET and HEAD: writes up to MAX_LOOKUP_REPLY bytes, without waiting for anything. */
    bool (*answer)(const Lookup *lookup, Buffer *out, ApiError *error);
    const char *content_type;
    bool while_loading; /* otherwise it gives 503 until the model has loaded */
} Route;

/* NULL if there is none. A slash at the end, or a doubled one at the start, makes no difference. */
const Route *route_find(Str path, Str *tail);
bool route_takes(const Route *route, Str method);
/* For the Allow header. */
const char *route_methods(const Route *route);
/* In the route's dialect. route may be NULL. */
void route_write_error(const Route *route, const ApiError *error, Buffer *out);

#endif
