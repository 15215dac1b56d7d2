/* How fast a connection may send: the retransmission time-out (RFC 6298) and NewReno's congestion
 * window (RFC 5681, 6582, 3042 and 6928). `flight` is the bytes sent and not yet acknowledged. */
#ifndef RT_METAL_NET_PACE_H
#define RT_METAL_NET_PACE_H

#include "rt/platform.h"

#define RTO_FIRST_NS NS_PER_SECOND
#define RTO_MAX_NS   (60 * NS_PER_SECOND)

/* Starts with a time-out of RTO_FIRST_NS. */
typedef struct {
    uint64_t timeout_ns;
    bool measured;
    uint64_t mean_ns, deviation_ns;
} RoundTrip;

void round_trip_sample(RoundTrip *trip, uint64_t ns);
/* Doubles the time-out, until the next sample. */
void round_trip_back_off(RoundTrip *trip);

typedef struct {
    uint32_t mss, window, threshold;
    uint32_t credit; /* bytes acknowledged towards the next step of congestion avoidance */
    uint32_t duplicates;
    uint32_t suspect; /* what is left of the flight in which a loss was found */
    bool recovering;  /* from a loss that duplicates showed, not a time-out */
} Congestion;

Congestion congestion_make(uint32_t mss, bool handshake_was_lost);
/* The most that may be in flight. */
uint32_t congestion_allowance(const Congestion *congestion);

/* Each is true if the first unacknowledged segment must go again now. `flight` is from before. */
MUST_USE bool congestion_on_ack(Congestion *congestion, uint32_t acked, uint32_t flight);
MUST_USE bool congestion_on_duplicate(Congestion *congestion, uint32_t flight);

void congestion_on_timeout(Congestion *congestion, uint32_t flight);
/* What was learnt before a pause may no longer hold. */
void congestion_on_idle(Congestion *congestion);

#endif
