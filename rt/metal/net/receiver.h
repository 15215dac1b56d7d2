/* The incoming half of a connection: puts bytes in order, and offers a window that never shrinks.
 *
 *     read ... unread ... expected ... gaps and islands ... edge ... read + ring.size */
#ifndef RT_METAL_NET_RECEIVER_H
#define RT_METAL_NET_RECEIVER_H

#include "rt/metal/net/ring.h"

enum { RECEIVER_ISLANDS = 8 };

typedef struct {
    uint32_t begin, end;
} SequenceRange;

typedef struct {
    SequenceRing ring;
    uint32_t read, expected, edge; /* these count data alone, not the FIN */
    uint32_t step;                 /* the least that the edge moves */
    bool end_is_known, ended;
    uint32_t end;
    size_t island_count;
    SequenceRange islands[RECEIVER_ISLANDS]; /* in order, and apart */
} Receiver;

Receiver receiver_make(SequenceRing ring, uint32_t first, uint32_t mss);

/* Keeps the part that is new and inside the window. seq is within 2^30 of `expected`. */
void receiver_take(Receiver *receiver, uint32_t seq, Str data, bool is_last);
size_t receiver_read(Receiver *receiver, uint8_t *bytes, size_t cap);

/* Whether reading has freed enough that the peer should be told. */
bool receiver_has_news(const Receiver *receiver);
/* The window to put in a segment. */
uint16_t receiver_offer(Receiver *receiver);

/* RCV.NXT */
static inline uint32_t receiver_next(const Receiver *receiver)
{
    return receiver->expected + receiver->ended;
}

static inline uint32_t receiver_window(const Receiver *receiver)
{
    return receiver->edge - receiver->expected;
}

static inline uint32_t receiver_unread(const Receiver *receiver)
{
    return receiver->expected - receiver->read;
}

#endif
