/* The table of paths. */
#ifndef NET_API_ROUTES_H
#define NET_API_ROUTES_H

#include "net/api/api.h"

enum { MAX_LOOKUP_REPLY = 4 << 20 };

extern const Route openai_routes[], ollama_routes[], anthropic_routes[], mcp_routes[],
    tokenizer_routes[], slot_routes[], page_routes[];

/* NULL if there is none. A slash at the end, or a doubled one at the start, makes no difference. */
const Route *route_find(Str path, Str *tail);
bool route_takes(const Route *route, Str method);
/* /health and /metrics. */
bool route_is_for_operators(const Route *route);
/* For the Allow header. */
const char *route_methods(const Route *route);
/* In the route's dialect. route may be NULL. */
void route_write_error(const Route *route, const ApiError *error, Buffer *out);

#endif
