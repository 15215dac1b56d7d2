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
} Ticket;

#endif
