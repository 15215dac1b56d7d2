/* What the service and its scheduler note about a job. It starts zeroed. */
#ifndef INT_DECODE_TICKET_H
#define INT_DECODE_TICKET_H

#include "int/decode/service.h"

typedef struct {
    /* Under the service's lock. */
    Service *service;
    Job *next;
    uint64_t queued_ns;
    bool seated, cancelled, released;
    /* For any thread: the positions that it had as its latest step began, plus 1; or 0. */
    _Atomic size_t reached;
} Ticket;

#endif
