/* /metrics, in Prometheus's text format. The counts are the process's, and only the event loop may
 * touch them. No label holds anything that a client chose, so the number of series is bounded. */
#ifndef NET_API_METRICS_H
#define NET_API_METRICS_H

#include "net/api/api.h"

#define METRICS_TYPE "text/plain; version=0.0.4; charset=utf-8"

typedef struct {
    int64_t start_seconds;
    uint64_t limit, open;
    uint64_t accepted, displaced, surplus; /* totals */
} ConnectionCounts;

extern ConnectionCounts metrics_connections;

/* route is NULL for an unknown path. */
void metrics_count_request(const Route *route, int status, uint64_t duration_ns);
void metrics_count_first_token(const Route *route, uint64_t wait_ns);

bool metrics_answer(Lookup *lookup, Buffer *out, ApiError *error);

#endif
