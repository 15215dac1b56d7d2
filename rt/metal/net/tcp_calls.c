/* Listening, accepting, reading and writing. Nothing leaves until tcp_transmit. */
#include "rt/metal/net/tcp.h"

static TcpListener *entry_with(Tcp *tcp, uint16_t port)
{
    for (size_t i = 0; i < TCP_LISTENERS; i++)
        if (tcp->listeners[i].port == port)
            return &tcp->listeners[i];
    return NULL;
}

TcpListener *tcp_listener_on(Tcp *tcp, uint16_t port)
{
    return port ? entry_with(tcp, port) : NULL;
}

TcpListener *tcp_listen(Tcp *tcp, TcpListener wanted)
{
    ASSERT(wanted.port && !entry_with(tcp, wanted.port));
    TcpListener *listener = entry_with(tcp, 0);
    if (listener)
        *listener = wanted;
    return listener;
}

TcpConnection *tcp_waiting_client(Tcp *tcp, const TcpListener *listener)
{
    TcpConnection *first = NULL;
    for (size_t i = 0; i < tcp->used; i++) {
        TcpConnection *connection = &tcp->connections[i];
        if (connection->owner == OWNER_LISTENER && connection->state == TCP_OPEN &&
            connection->route.from_port == listener->port &&
            (!first || connection->since < first->since))
            first = connection;
    }
    return first;
}

TcpConnection *tcp_accept(Tcp *tcp, const TcpListener *listener)
{
    TcpConnection *connection = tcp_waiting_client(tcp, listener);
    if (connection)
        connection->owner = OWNER_PROGRAM;
    return connection;
}

SocketResult tcp_read(TcpConnection *connection, void *bytes, size_t cap, size_t *len)
{
    Receiver *in = &connection->in;
    if (connection->broken)
        return SOCKET_FAILED;
    if (!receiver_unread(in))
        return in->ended ? SOCKET_FAILED : SOCKET_LATER;
    *len = receiver_read(in, bytes, cap);
    if (receiver_has_news(in))
        connection_owe_ack(connection);
    return SOCKET_DONE;
}

/* While output has not ended. */
static uint32_t room_to_write(const TcpConnection *connection)
{
    return connection->out.size - (connection->written - connection->unacked);
}

SocketResult tcp_write(TcpConnection *connection, Str bytes, size_t *len)
{
    if (connection->broken || connection->output_ended)
        return SOCKET_FAILED;
    if (!room_to_write(connection))
        return SOCKET_LATER;
    *len = MIN(bytes.len, room_to_write(connection));
    ring_put(connection->out, connection->written, bytes.ptr, *len);
    connection->written += (uint32_t)*len;
    return SOCKET_DONE;
}

void tcp_end_output(TcpConnection *connection)
{
    connection->output_ended = true;
}

uint8_t tcp_readiness(const TcpConnection *connection)
{
    bool hung_up = connection->broken || connection->in.ended;
    /* Waiting for a quarter of the buffer keeps the writes, and so the segments, large. */
    bool writable = connection->broken || connection->output_ended ||
                    room_to_write(connection) >= connection->out.size / 4;
    return (uint8_t)((hung_up || receiver_unread(&connection->in) ? SOCKET_READABLE : 0) |
                     (writable ? SOCKET_WRITABLE : 0) | (hung_up ? SOCKET_HUNG_UP : 0));
}
