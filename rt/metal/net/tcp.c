/* The table of connections: which one a segment is for, and whose place a new one takes. */
#include "rt/metal/net/tcp.h"

enum {
    NS_PER_SEQUENCE_TICK = 4000,
    HANDSHAKE_SHARE = 16, /* unfinished handshakes may push others out of 1/16 of the table */
};

size_t tcp_memory(TcpSizes sizes)
{
    return sizes.connections *
               (sizeof(TcpConnection) + sizeof(TcpSegment) + 2 * (size_t)sizes.buffer_bytes) +
           3 * ARENA_BLOCK_OVERHEAD;
}

bool tcp_create(Tcp *tcp, TcpSizes sizes, const NetSecret *secret, Arena *mem)
{
    uint32_t size = sizes.buffer_bytes;
    ASSERT(size && !(size & (size - 1)));
    *tcp = (Tcp){ .secret = *secret,
                  .mss = ETHERNET_MTU - IPV4_HEADER - TCP_HEADER,
                  .capacity = sizes.connections };
    tcp->connections = ARENA_ARRAY(mem, TcpConnection, tcp->capacity);
    tcp->resets = ARENA_ARRAY(mem, TcpSegment, tcp->capacity);
    uint8_t *buffers = arena_array(mem, 2 * tcp->capacity, size);
    if (!tcp->connections || !tcp->resets || !buffers)
        return false;
    for (size_t i = 0; i < tcp->capacity; i++) {
        tcp->connections[i].in.ring = (SequenceRing){ buffers + 2 * i * size, size };
        tcp->connections[i].out = (SequenceRing){ buffers + (2 * i + 1) * size, size };
    }
    return true;
}

/* ---- Resets ---- */

/* One that finds no room is as if lost: the peer's next segment earns another. */
static void queue_reset(Tcp *tcp, TcpSegment reset)
{
    if (tcp->reset_count < tcp->capacity)
        tcp->resets[tcp->reset_count++] = reset;
}

static void refuse(Tcp *tcp, const TcpSegment *segment)
{
    TcpRoute back = tcp_route_back(segment->route);
    if (segment->flags & TCP_ACK)
        queue_reset(tcp, (TcpSegment){ back, .seq = segment->ack, .flags = TCP_RST });
    else
        queue_reset(
            tcp, (TcpSegment){ back, .ack = tcp_segment_end(segment), .flags = TCP_RST | TCP_ACK });
}

/* ---- Places ---- */

static bool is_free(const TcpConnection *connection)
{
    return connection->state == TCP_CLOSED && connection->owner != OWNER_PROGRAM;
}

/* In the order in which they give up their places. */
typedef enum { CLAIM_FINISHED, CLAIM_HANDSHAKE, CLAIM_ABANDONED, CLAIM_IN_USE } Claim;

static Claim claim_of(const TcpConnection *connection)
{
    if (connection->state == TCP_HANDSHAKE)
        return CLAIM_HANDSHAKE;
    if (connection->owner != OWNER_NOBODY)
        return CLAIM_IN_USE;
    return connection_is_delivered(connection) ? CLAIM_FINISHED : CLAIM_ABANDONED;
}

/* NULL if every connection is in use; the client will ask again. */
static TcpConnection *find_place(Tcp *tcp)
{
    TcpConnection *oldest[CLAIM_IN_USE + 1] = { 0 };
    size_t handshakes = 0;
    for (size_t i = 0; i < tcp->used; i++) {
        TcpConnection *connection = &tcp->connections[i];
        if (is_free(connection))
            return connection;
        Claim claim = claim_of(connection);
        handshakes += claim == CLAIM_HANDSHAKE;
        if (!oldest[claim] || connection->since < oldest[claim]->since)
            oldest[claim] = connection;
    }
    if (tcp->used < tcp->capacity)
        return &tcp->connections[tcp->used++];
    if (oldest[CLAIM_FINISHED])
        return oldest[CLAIM_FINISHED];
    if (!oldest[CLAIM_ABANDONED] || handshakes > tcp->capacity / HANDSHAKE_SHARE)
        return oldest[CLAIM_HANDSHAKE];
    queue_reset(tcp, connection_abort(oldest[CLAIM_ABANDONED]));
    return oldest[CLAIM_ABANDONED];
}

/* ---- Receiving ---- */

static TcpConnection *find_connection(Tcp *tcp, TcpRoute back)
{
    for (size_t i = 0; i < tcp->used; i++) {
        TcpConnection *connection = &tcp->connections[i];
        if (connection->state != TCP_CLOSED && !memcmp(&connection->route, &back, sizeof back))
            return connection;
    }
    return NULL;
}

static bool is_welcome(Tcp *tcp, TcpRoute route)
{
    const TcpListener *listener = tcp_listener_on(tcp, route.to_port);
    return listener && (!listener->address || listener->address == route.to) &&
           (!listener->only_client || listener->only_client == route.from);
}

/* `old` is the same pair of ports in TIME-WAIT, or NULL. The first number is RFC 6528's, unless
 * the old connection outran that clock. */
static void open_connection(Tcp *tcp, const TcpSegment *syn, TcpConnection *old, uint64_t now)
{
    uint32_t offset = secret_number(&tcp->secret, &syn->route, sizeof syn->route);
    uint32_t first = offset + (uint32_t)(now / NS_PER_SEQUENCE_TICK);
    if (old && seq_before(first, old->highest))
        first = old->highest + secret_number(&tcp->secret, &first, sizeof first) % UINT16_MAX;
    if (old)
        old->state = TCP_CLOSED;
    TcpConnection *place = find_place(tcp);
    if (place)
        connection_open(place, syn, first, tcp->mss, now);
}

void tcp_receive(Tcp *tcp, const TcpSegment *segment, uint64_t now)
{
    TcpConnection *connection = find_connection(tcp, tcp_route_back(segment->route));
    bool is_syn = (segment->flags & ~TCP_PSH) == TCP_SYN;
    bool welcome = is_welcome(tcp, segment->route);
    bool is_new = !connection || (connection->state == TCP_TIME_WAIT &&
                                  !seq_before(segment->seq, receiver_next(&connection->in)));
    if (is_syn && is_new && welcome)
        open_connection(tcp, segment, connection, now);
    else if (connection ? connection_receive(connection, segment, now)
                        : !(segment->flags & TCP_RST) && (!welcome || (segment->flags & TCP_ACK)))
        refuse(tcp, segment);
}

/* ---- Sending ---- */

bool tcp_transmit(Tcp *tcp, uint64_t now, uint8_t *data, TcpSegment *segment)
{
    if (tcp->reset_count) {
        *segment = tcp->resets[--tcp->reset_count];
        return true;
    }
    for (size_t left = tcp->used; left; left--, tcp->turn++) {
        if (tcp->turn >= tcp->used)
            tcp->turn = 0;
        if (connection_transmit(&tcp->connections[tcp->turn], now, data, segment))
            return true;
    }
    while (tcp->used && is_free(&tcp->connections[tcp->used - 1]))
        tcp->used--;
    return false;
}

uint64_t tcp_deadline(const Tcp *tcp)
{
    uint64_t deadline = OS_FOREVER;
    for (size_t i = 0; i < tcp->used; i++)
        if (tcp->connections[i].state != TCP_CLOSED)
            deadline = MIN(deadline, tcp->connections[i].deadline);
    return deadline;
}

bool tcp_is_sending(const Tcp *tcp)
{
    for (size_t i = 0; i < tcp->used; i++) {
        const TcpConnection *connection = &tcp->connections[i];
        if (connection->state == TCP_OPEN && connection->unacked != connection_send_end(connection))
            return true;
    }
    return false;
}

/* ---- Closing ---- */

void tcp_close(Tcp *tcp, TcpConnection *connection)
{
    bool is_unheard = connection->owner == OWNER_LISTENER || receiver_unread(&connection->in);
    connection->owner = OWNER_NOBODY;
    tcp_end_output(connection);
    if (is_unheard && (connection->state == TCP_OPEN || connection->state == TCP_HANDSHAKE))
        queue_reset(tcp, connection_abort(connection));
    connection->in.read = connection->in.expected;
}

void tcp_stop_listening(Tcp *tcp, TcpListener *listener)
{
    for (size_t i = 0; i < tcp->used; i++) {
        TcpConnection *connection = &tcp->connections[i];
        if (connection->owner == OWNER_LISTENER && connection->route.from_port == listener->port)
            tcp_close(tcp, connection);
    }
    *listener = (TcpListener){ 0 };
}

void tcp_close_all(Tcp *tcp)
{
    memset(tcp->listeners, 0, sizeof tcp->listeners);
    for (size_t i = 0; i < tcp->used; i++)
        tcp_close(tcp, &tcp->connections[i]);
}

void tcp_drop_all(Tcp *tcp)
{
    tcp->reset_count = 0;
    for (size_t i = 0; i < tcp->used; i++)
        (void)connection_abort(&tcp->connections[i]);
}
