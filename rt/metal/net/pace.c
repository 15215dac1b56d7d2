#include "rt/metal/net/pace.h"

/* Longer than a peer delays its acknowledgements. RFC 6298's floor of a second would stall a
 * stream of tokens for that long at each loss. */
#define RTO_MARGIN_NS (200 * NS_PER_MS)

enum { FIRST_SEGMENTS = 10, DUPLICATES_FOR_LOSS = 3 };

void round_trip_sample(RoundTrip *trip, uint64_t ns)
{
    ns = MIN(ns, RTO_MAX_NS);
    uint64_t error = MAX(ns, trip->mean_ns) - MIN(ns, trip->mean_ns);
    trip->deviation_ns = trip->measured ? (3 * trip->deviation_ns + error) / 4 : ns / 2;
    trip->mean_ns = trip->measured ? (7 * trip->mean_ns + ns) / 8 : ns;
    trip->measured = true;
    uint64_t margin = MAX(4 * trip->deviation_ns, RTO_MARGIN_NS);
    trip->timeout_ns = MIN(trip->mean_ns + margin, RTO_MAX_NS);
}

void round_trip_back_off(RoundTrip *trip)
{
    trip->timeout_ns = MIN(2 * trip->timeout_ns, RTO_MAX_NS);
}

Congestion congestion_make(uint32_t mss, bool handshake_was_lost)
{
    return (Congestion){ mss, .window = handshake_was_lost ? mss : FIRST_SEGMENTS * mss,
                         .threshold = UINT32_MAX };
}

/* Each duplicate tells of a segment that has left the network. */
uint32_t congestion_allowance(const Congestion *congestion)
{
    return congestion->window + congestion->duplicates * congestion->mss;
}

/* Only a window that is in use grows, which also keeps it within twice the buffer and a step. */
static void grow(Congestion *congestion, uint32_t acked, uint32_t flight)
{
    if (2 * flight < congestion->window)
        return;
    if (congestion->window < congestion->threshold) {
        congestion->window += MIN(acked, congestion->mss);
    } else if ((congestion->credit += acked) >= congestion->window) {
        congestion->credit -= congestion->window;
        congestion->window += congestion->mss;
    }
}

bool congestion_on_ack(Congestion *congestion, uint32_t acked, uint32_t flight)
{
    uint32_t mss = congestion->mss;
    congestion->suspect -= MIN(acked, congestion->suspect);
    if (congestion->recovering && congestion->suspect) {
        /* Another hole. All but one of the segments before it had been counted as duplicates. */
        uint32_t counted = (acked - 1) / mss;
        congestion->duplicates -= MIN(counted, congestion->duplicates);
        return true;
    }
    if (congestion->recovering)
        congestion->window = MIN(congestion->threshold, MAX(flight - acked, mss) + mss);
    else
        grow(congestion, acked, flight);
    congestion->recovering = false;
    congestion->duplicates = 0;
    return false;
}

static void note_loss(Congestion *congestion, uint32_t flight)
{
    congestion->threshold = MAX(MIN(flight, congestion->window) / 2, 2 * congestion->mss);
    congestion->suspect = flight;
    congestion->credit = 0;
}

bool congestion_on_duplicate(Congestion *congestion, uint32_t flight)
{
    if (congestion->suspect && !congestion->recovering) /* the echo of our own repeats */
        return false;
    /* No more segments can have left than are in flight. */
    uint32_t most = MAX(flight / congestion->mss, (uint32_t)DUPLICATES_FOR_LOSS);
    congestion->duplicates += congestion->duplicates < most;
    if (congestion->recovering || congestion->duplicates < DUPLICATES_FOR_LOSS)
        return false;
    note_loss(congestion, flight);
    congestion->window = congestion->threshold;
    congestion->recovering = true;
    return true;
}

void congestion_on_timeout(Congestion *congestion, uint32_t flight)
{
    if (!congestion->suspect) /* one flight halves the threshold once */
        note_loss(congestion, flight);
    congestion->suspect = flight;
    congestion->window = congestion->mss;
    congestion->duplicates = 0;
    congestion->recovering = false;
}

void congestion_on_idle(Congestion *congestion)
{
    congestion->window = MIN(congestion->window, FIRST_SEGMENTS * congestion->mss);
}
