/* What an arriving segment does to a connection: RFC 9293, 3.10.7.4, with RFC 5961's checks. */
#include "rt/metal/net/connection.h"

#define CHALLENGE_NS      (100 * NS_PER_MS)
#define RTO_AFTER_LOSS_NS (3 * NS_PER_SECOND) /* RFC 6298, 5.7 */

enum { DEFAULT_MSS = 536, LEAST_MSS = 64, MAX_ACKS_OWED = 32 };

void connection_open(TcpConnection *connection, const TcpSegment *syn, uint32_t first_seq,
                     uint16_t own_mss, uint64_t now)
{
    uint32_t peer_mss = syn->mss ? MAX(syn->mss, LEAST_MSS) : DEFAULT_MSS;
    uint32_t mss = MIN(peer_mss, own_mss);
    *connection = (TcpConnection){
        .state = TCP_HANDSHAKE,
        .owner = OWNER_LISTENER,
        .route = tcp_route_back(syn->route),
        .since = now,
        .in = receiver_make(connection->in.ring, syn->seq + 1, mss),
        .own_mss = own_mss,
        .out = connection->out,
        .unacked = first_seq,
        .next = first_seq,
        .highest = first_seq,
        .written = first_seq + 1,
        .window_seq = syn->seq,
        .congestion = congestion_make(mss, false),
        .trip = { .timeout_ns = RTO_FIRST_NS },
    };
}

/* Tells a peer that is out of step where we are. The limit ends a duel of such answers, and is per
 * connection because a shared one would let a stranger count them. */
static void challenge(TcpConnection *connection, uint64_t now)
{
    if (now < connection->challenge_after)
        return;
    connection->challenge_after = now + CHALLENGE_NS;
    connection_owe_ack(connection);
}

static void receive_reset(TcpConnection *connection, const TcpSegment *segment, uint64_t now)
{
    const Receiver *in = &connection->in;
    /* After its FIN a peer may number a reset with either side of it. */
    if (segment->seq == receiver_next(in) || segment->seq == in->expected) {
        connection->broken = connection->state != TCP_TIME_WAIT;
        connection->state = TCP_CLOSED;
    } else if (segment->seq - receiver_next(in) < receiver_window(in)) {
        challenge(connection, now);
    }
}

static void receive_syn(TcpConnection *connection, const TcpSegment *segment, uint64_t now)
{
    if (connection->state == TCP_HANDSHAKE && segment->seq + 1 == connection->in.expected)
        connection->next = connection->unacked; /* our answer was lost */
    else
        challenge(connection, now);
}

/* Wider than the RFC's test, since a peer that has filled or probed the window numbers its
 * acknowledgements just past it. */
static bool touches_window(const Receiver *in, const TcpSegment *segment)
{
    return seq_within(segment->seq, receiver_next(in), in->edge + 1) ||
           seq_within(receiver_next(in), segment->seq, tcp_segment_end(segment));
}

/* ---- Acknowledgements ---- */

static void advance(TcpConnection *connection, uint32_t ack, uint64_t now)
{
    if (connection->timing && !seq_before(ack, connection->timed_end)) {
        round_trip_sample(&connection->trip, now - connection->timed_at);
        connection->timing = false;
    }
    connection->unacked = ack;
    if (seq_before(connection->next, ack))
        connection->next = ack;
    connection->unanswered = 0;
    connection->timer = TIMER_UNSET;
}

static void finish_handshake(TcpConnection *connection, uint64_t now)
{
    if (connection->unanswered) {
        connection->congestion = congestion_make(connection->congestion.mss, true);
        connection->trip.timeout_ns = RTO_AFTER_LOSS_NS;
    }
    advance(connection, connection->written, now);
    connection->state = TCP_OPEN;
    connection->since = now;
}

static void receive_ack(TcpConnection *connection, const TcpSegment *segment, uint64_t now)
{
    uint32_t flight = connection->highest - connection->unacked;
    uint32_t acked = segment->ack - connection->unacked;
    if (acked > flight) /* overtaken by a later one */
        return;
    if (acked) {
        connection->repeat_due = congestion_on_ack(&connection->congestion, acked, flight);
        advance(connection, segment->ack, now);
    } else if (flight && tcp_segment_end(segment) == segment->seq && segment->window &&
               segment->window == connection->peer_window) {
        connection->repeat_due |= congestion_on_duplicate(&connection->congestion, flight);
    }
    if (acked || !seq_before(segment->seq, connection->window_seq)) {
        connection->peer_window = segment->window;
        connection->largest_peer_window = MAX(connection->largest_peer_window, segment->window);
        /* A peer that has probed past our edge may go back to it. */
        uint32_t edge = connection->in.edge;
        connection->window_seq = seq_before(edge, segment->seq) ? edge : segment->seq;
    }
}

/* A peer may keep its window shut while it answers, but not once the program has left. */
static void note_sign_of_life(TcpConnection *connection)
{
    if (connection->timer == TIMER_KEEP_ALIVE) {
        connection->timer = TIMER_UNSET;
        connection->unanswered = 0;
    } else if (connection->timer == TIMER_PROBE &&
               (connection->owner != OWNER_NOBODY || connection->peer_window)) {
        connection->unanswered = 0;
    }
}

/* ---- Data ---- */

static void receive_data(TcpConnection *connection, const TcpSegment *segment)
{
    Receiver *in = &connection->in;
    if (tcp_segment_end(segment) == segment->seq)
        return;
    uint32_t before = in->expected;
    receiver_take(in, segment->seq, segment->data, segment->flags & TCP_FIN);
    if (seq_before(before, segment->seq))
        connection->acks_owed += connection->acks_owed < MAX_ACKS_OWED;
    else if (in->expected != before || !connection->acks_owed)
        connection->acks_owed = 1;
}

static void close_if_done(TcpConnection *connection, uint64_t now)
{
    if (connection->state != TCP_OPEN || !connection->in.ended ||
        !connection_is_delivered(connection))
        return;
    connection->state = connection->closed_first ? TCP_TIME_WAIT : TCP_CLOSED;
    connection->timer = TIMER_UNSET;
    connection->since = now;
}

/* For a segment that is neither a reset nor a SYN, and is in the window. */
static bool receive_in_step(TcpConnection *connection, const TcpSegment *segment, uint64_t now)
{
    if (connection->state == TCP_HANDSHAKE) {
        if (segment->ack != connection->written || connection->highest != connection->written)
            return true;
        finish_handshake(connection, now);
    }
    if (!seq_within(segment->ack, connection->unacked - connection->largest_peer_window,
                    connection->highest)) {
        challenge(connection, now);
        return false;
    }
    if (connection->state == TCP_TIME_WAIT && (segment->flags & TCP_FIN))
        connection->timer = TIMER_UNSET; /* our last acknowledgement was lost: wait anew */
    receive_ack(connection, segment, now);
    note_sign_of_life(connection);
    receive_data(connection, segment);
    if (connection->owner == OWNER_NOBODY && receiver_unread(&connection->in)) {
        (void)connection_abort(connection); /* nobody will read it (RFC 9293, 3.6.1) */
        return true;
    }
    close_if_done(connection, now);
    return false;
}

bool connection_receive(TcpConnection *connection, const TcpSegment *segment, uint64_t now)
{
    if (segment->flags & TCP_RST)
        receive_reset(connection, segment, now);
    else if (segment->flags & TCP_SYN)
        receive_syn(connection, segment, now);
    else if (touches_window(&connection->in, segment))
        return (segment->flags & TCP_ACK) && receive_in_step(connection, segment, now);
    else if (segment->data.len)
        connection_owe_ack(connection);
    else
        challenge(connection, now);
    return false;
}
