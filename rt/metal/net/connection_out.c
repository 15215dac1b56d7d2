/* What a connection sends, and its one timer. Data never waits for more to join it. */
#include "rt/metal/net/connection.h"

#define LINGER_NS     (60 * NS_PER_SECOND) /* TIME-WAIT, and FIN-WAIT-2 once the program has left */
#define IDLE_NS       (120 * NS_PER_SECOND)
#define KEEP_ALIVE_NS (15 * NS_PER_SECOND)

enum { HANDSHAKE_RETRIES = 5, RETRIES = 12, MAX_PROBE_DOUBLINGS = 9 };

/* ---- Segments ---- */

static TcpSegment make_segment(TcpConnection *connection, uint32_t seq, uint8_t flags)
{
    connection->acks_owed -= connection->acks_owed != 0;
    /* A duplicate acknowledgement counts as one only if its window is the same. */
    Receiver *in = &connection->in;
    bool holds_still = in->island_count && receiver_window(in);
    return (TcpSegment){ connection->route, seq, receiver_next(in), flags | TCP_ACK,
                         .window =
                             holds_still ? (uint16_t)receiver_window(in) : receiver_offer(in) };
}

/* For a segment without data. It must fall in the peer's window even if that has shrunk. */
static uint32_t bare_seq(const TcpConnection *connection)
{
    if (connection->state == TCP_HANDSHAKE)
        return connection->written;
    return connection->unacked +
           MIN(connection->highest - connection->unacked, connection->peer_window);
}

TcpSegment connection_abort(TcpConnection *connection)
{
    connection->broken = true;
    TcpSegment reset = { connection->route, bare_seq(connection), receiver_next(&connection->in),
                         .flags = TCP_RST | TCP_ACK };
    connection->state = TCP_CLOSED;
    return reset;
}

static void note_sent(TcpConnection *connection, const TcpSegment *segment, uint64_t now)
{
    uint32_t end = tcp_segment_end(segment);
    if (segment->seq != connection->highest) {
        connection->timing = false; /* Karn: the answer could be to either copy */
    } else if (!connection->timing) {
        connection->timing = true;
        connection->timed_end = end;
        connection->timed_at = now;
    }
    if (seq_before(connection->next, end))
        connection->next = end;
    if (seq_before(connection->highest, end))
        connection->highest = end;
    connection->closed_first |= (segment->flags & TCP_FIN) && !connection->in.ended;
    connection->sent_at = now;
}

/* `span` sequence numbers from seq on, of which the last may be the FIN's. */
static TcpSegment data_segment(TcpConnection *connection, uint32_t seq, uint32_t span,
                               uint8_t *data, uint64_t now)
{
    uint32_t left = connection->written - seq, len = MIN(span, left);
    TcpSegment segment = make_segment(connection, seq, len && len == left ? TCP_PSH : 0);
    segment.flags |= span > left ? TCP_FIN : 0;
    ring_get(connection->out, seq, data, len);
    segment.data = str_make(data, len);
    note_sent(connection, &segment, now);
    return segment;
}

/* How much of `available` one segment takes: a FIN needs no room in it. */
static uint32_t one_segment(const TcpConnection *connection, uint32_t seq, uint32_t available)
{
    uint32_t mss = connection->congestion.mss;
    return connection->written - seq <= mss ? available : MIN(available, mss);
}

/* The sequence numbers that the next segment in order may take; 0 if it must wait. */
static uint32_t sendable(TcpConnection *connection, uint64_t now)
{
    uint32_t flight = connection->next - connection->unacked;
    uint32_t waiting = connection_send_end(connection) - connection->next;
    if (!waiting)
        return 0;
    if (!flight && now - connection->sent_at > connection->trip.timeout_ns)
        congestion_on_idle(&connection->congestion);
    uint32_t allowance = congestion_allowance(&connection->congestion);
    uint32_t limit = MIN(allowance, connection->peer_window);
    uint32_t room = limit - MIN(limit, flight);
    uint32_t span = one_segment(connection, connection->next, MIN(waiting, room));

    /* No slivers into a window that is just opening (RFC 9293, 3.8.6.2.1). */
    bool worthwhile = span >= connection->congestion.mss ||
                      span >= connection->written - connection->next ||
                      span >= connection->largest_peer_window / 2;
    bool overdue = connection->probe_due || (!flight && connection->next != connection->highest);
    return worthwhile || overdue ? span : 0;
}

static bool next_with_data(TcpConnection *connection, uint64_t now, uint8_t *data, TcpSegment *out)
{
    uint32_t seq = connection->unacked, span = 0;
    if (connection->repeat_due)
        span =
            one_segment(connection, seq, MIN(connection->highest - seq, connection->peer_window));
    connection->repeat_due = false;
    if (!span) {
        seq = connection->next;
        span = sendable(connection, now);
    }
    if (span)
        *out = data_segment(connection, seq, span, data, now);
    return span;
}

static bool next_segment(TcpConnection *connection, uint64_t now, uint8_t *data, TcpSegment *out)
{
    if (connection->state == TCP_HANDSHAKE && connection->next == connection->unacked) {
        *out = make_segment(connection, connection->next, TCP_SYN);
        out->mss = connection->own_mss;
        note_sent(connection, out, now);
        return true;
    }
    /* Only a bare acknowledgement counts as a duplicate. */
    bool tells_of_gap = connection->acks_owed && connection->in.island_count;
    if (!tells_of_gap && next_with_data(connection, now, data, out)) {
        connection->probe_due = false;
    } else if (connection->acks_owed) {
        *out = make_segment(connection, bare_seq(connection), 0);
    } else if (connection->probe_due) {
        /* An old number draws an acknowledgement, and with it the window. */
        *out = make_segment(connection, connection->unacked - 1, 0);
        connection->probe_due = false;
    } else {
        return false;
    }
    return true;
}

/* ---- The timer ---- */

static TcpTimer needed_timer(const TcpConnection *connection)
{
    if (connection->state == TCP_TIME_WAIT ||
        (connection->owner == OWNER_NOBODY && connection_is_delivered(connection)))
        return TIMER_LINGER;
    if (connection->next != connection->unacked)
        return TIMER_RETRANSMIT;
    return connection->next != connection_send_end(connection) ? TIMER_PROBE : TIMER_KEEP_ALIVE;
}

static uint64_t timer_span(const TcpConnection *connection)
{
    switch (connection->timer) {
    case TIMER_PROBE:
        return MIN(connection->trip.timeout_ns << connection->probes, RTO_MAX_NS);
    case TIMER_KEEP_ALIVE:
        return connection->unanswered ? KEEP_ALIVE_NS : IDLE_NS;
    case TIMER_LINGER:
        return LINGER_NS;
    default:
        return connection->trip.timeout_ns;
    }
}

static void set_timer(TcpConnection *connection, uint64_t now)
{
    TcpTimer needed = needed_timer(connection);
    if (needed == connection->timer)
        return;
    if (needed != TIMER_PROBE)
        connection->probes = 0;
    connection->timer = needed;
    connection->deadline = now + timer_span(connection);
}

/* False if the peer has had its last chance. */
static bool try_again(TcpConnection *connection)
{
    if (connection->unanswered++ >=
        (connection->state == TCP_HANDSHAKE ? HANDSHAKE_RETRIES : RETRIES))
        return false;
    if (connection->timer == TIMER_RETRANSMIT) {
        congestion_on_timeout(&connection->congestion, connection->highest - connection->unacked);
        round_trip_back_off(&connection->trip);
        connection->next = connection->unacked;
        connection->repeat_due = false;
    } else {
        connection->probes += connection->probes < MAX_PROBE_DOUBLINGS;
        connection->probe_due = true;
    }
    connection->timer = TIMER_UNSET;
    return true;
}

bool connection_transmit(TcpConnection *connection, uint64_t now, uint8_t *data,
                         TcpSegment *segment)
{
    if (connection->state == TCP_CLOSED)
        return false;
    if (connection->timer == needed_timer(connection) && now >= connection->deadline) {
        if (connection->timer == TIMER_LINGER) {
            connection->state = TCP_CLOSED;
            return false;
        }
        if (!try_again(connection)) {
            *segment = connection_abort(connection);
            return true;
        }
    }
    bool found = next_segment(connection, now, data, segment);
    set_timer(connection, now);
    return found;
}
