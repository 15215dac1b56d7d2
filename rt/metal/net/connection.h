/* One TCP connection that a peer has opened (RFC 9293). Only the files of TCP look inside.
 *
 *     unacked ... in flight ... next ... to go again ... highest ... unsent ... written, FIN */
#ifndef RT_METAL_NET_CONNECTION_H
#define RT_METAL_NET_CONNECTION_H

#include "rt/metal/net/pace.h"
#include "rt/metal/net/receiver.h"
#include "rt/metal/net/segment.h"

/* RFC 9293's states from ESTABLISHED to LAST-ACK are all TCP_OPEN: they differ in whether each
 * side's FIN has been sent and acknowledged, which the two halves know. */
typedef enum { TCP_CLOSED, TCP_HANDSHAKE, TCP_OPEN, TCP_TIME_WAIT } TcpState;

typedef enum { OWNER_NOBODY, OWNER_LISTENER, OWNER_PROGRAM } TcpOwner;

typedef enum {
    TIMER_UNSET,
    TIMER_RETRANSMIT,
    TIMER_PROBE,
    TIMER_KEEP_ALIVE,
    TIMER_LINGER
} TcpTimer;

typedef struct {
    TcpState state;
    TcpOwner owner;
    TcpRoute route; /* of the segments that we send */
    bool broken;    /* reset or timed out */
    uint64_t since; /* the SYN, the end of the handshake, or the start of TIME-WAIT */

    Receiver in;
    uint16_t own_mss;
    uint32_t acks_owed; /* more than one if they are to tell of a gap */
    uint64_t challenge_after;

    SequenceRing out;
    uint32_t unacked, next, highest, written;
    bool output_ended;
    bool closed_first; /* our FIN left before the peer's came, so TIME-WAIT is ours */
    uint32_t peer_window, largest_peer_window;
    uint32_t window_seq; /* SND.WL1 */
    bool repeat_due, probe_due;
    uint64_t sent_at;
    Congestion congestion;

    RoundTrip trip;
    bool timing;
    uint32_t timed_end;
    uint64_t timed_at;

    TcpTimer timer;
    uint64_t deadline;
    uint32_t unanswered; /* time-outs in a row */
    uint32_t probes;     /* of one closed window */
} TcpConnection;

/* Keeps the two rings, and forgets the rest. */
void connection_open(TcpConnection *connection, const TcpSegment *syn, uint32_t first_seq,
                     uint16_t own_mss, uint64_t now);

/* True if the segment must be answered with a reset. */
MUST_USE bool connection_receive(TcpConnection *connection, const TcpSegment *segment,
                                 uint64_t now);

/* Runs the timer, and gives the next segment with its data in `data`. After false there is none
 * until connection->deadline, another segment or a call from the program. */
MUST_USE bool connection_transmit(TcpConnection *connection, uint64_t now, uint8_t *data,
                                  TcpSegment *segment);

/* Breaks it, and returns the reset that tells the peer. */
TcpSegment connection_abort(TcpConnection *connection);

/* The sequence number after all that there is to send. */
static inline uint32_t connection_send_end(const TcpConnection *connection)
{
    return connection->written + connection->output_ended;
}

static inline bool connection_is_delivered(const TcpConnection *connection)
{
    return connection->output_ended && connection->unacked == connection_send_end(connection);
}

static inline void connection_owe_ack(TcpConnection *connection)
{
    connection->acks_owed += !connection->acks_owed;
}

#endif
