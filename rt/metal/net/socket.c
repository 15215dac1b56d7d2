/* The platform's socket calls. A handle numbers a listener, or after those a connection. */
#include "rt/metal/net/network.h"
#include "rt/metal/stop.h"

enum { FIRST_FREE_PORT = 49152 };

static Tcp *tcp;

static bool is_listener(OsSocket socket)
{
    return socket.handle < TCP_LISTENERS;
}

static TcpListener *listener_of(OsSocket socket)
{
    ASSERT(socket.handle >= 0 && is_listener(socket));
    return &tcp->listeners[socket.handle];
}

static TcpConnection *connection_of(OsSocket socket)
{
    size_t index = (size_t)socket.handle - TCP_LISTENERS;
    ASSERT(index < tcp->used && tcp->connections[index].owner == OWNER_PROGRAM);
    return &tcp->connections[index];
}

static ListenResult start_listener(IpAddress address, uint16_t *port, OsSocket *socket, Error *err)
{
    NetworkPlan plan;
    TcpListener wanted;
    if (!network_read_plan(&plan, err))
        return LISTEN_FAILED;
    if (!network_plan_listener(&plan, address, &wanted, err))
        return LISTEN_NO_SUCH_ADDRESS;
    NetStack *stack = network_start(&plan, err);
    if (!stack)
        return LISTEN_FAILED;
    tcp = &stack->tcp;
    if (wanted.address && wanted.address != stack->config.address) {
        error_set(err, "this machine's address is " IPV4_FORMAT, IPV4_ARG(stack->config.address));
        return LISTEN_NO_SUCH_ADDRESS;
    }
    if (tcp_listener_on(tcp, *port)) {
        error_set(err, "the port is taken");
        return LISTEN_PORT_TAKEN;
    }
    for (wanted.port = *port ? *port : FIRST_FREE_PORT; tcp_listener_on(tcp, wanted.port);)
        wanted.port++;
    TcpListener *listener = tcp_listen(tcp, wanted);
    if (!listener) {
        error_set(err, "%d ports are open already", TCP_LISTENERS);
        return LISTEN_FAILED;
    }
    *port = wanted.port;
    socket->handle = (int)(listener - tcp->listeners);
    return LISTEN_OK;
}

ListenResult os_socket_listen(IpAddress address, uint16_t *port, const char *name,
                              OsSocket *listener, Error *err)
{
    ListenResult result = start_listener(address, port, listener, err);
    if (result != LISTEN_OK)
        error_set(err, "cannot listen on %s: %s", name, err->text);
    return result;
}

SocketResult os_socket_accept(OsSocket listener, OsSocket *socket)
{
    TcpConnection *connection = tcp_accept(tcp, listener_of(listener));
    if (!connection)
        return SOCKET_LATER;
    socket->handle = TCP_LISTENERS + (int)(connection - tcp->connections);
    return SOCKET_DONE;
}

SocketResult os_socket_read(OsSocket socket, void *bytes, size_t cap, size_t *len)
{
    return tcp_read(connection_of(socket), bytes, cap, len);
}

SocketResult os_socket_write(OsSocket socket, Str bytes, size_t *len)
{
    return tcp_write(connection_of(socket), bytes, len);
}

void os_socket_end_output(OsSocket socket)
{
    tcp_end_output(connection_of(socket));
}

void os_socket_close(OsSocket socket)
{
    if (is_listener(socket))
        tcp_stop_listening(tcp, listener_of(socket));
    else
        tcp_close(tcp, connection_of(socket));
}

static uint8_t readiness(OsSocket socket)
{
    if (is_listener(socket))
        return tcp_waiting_client(tcp, listener_of(socket)) ? SOCKET_READABLE : 0;
    return tcp_readiness(connection_of(socket));
}

static bool exchange_and_look(SocketWatch *watches, size_t count)
{
    bool any = false;
    network_exchange();
    for (size_t i = 0; i < count; i++) {
        watches[i].ready = watches[i].wanted & readiness(watches[i].socket);
        any |= watches[i].ready != 0;
    }
    return any;
}

/* Whatever ends the sleep ends the wait, since it may have been os_socket_wake. */
void os_socket_wait(SocketWatch *watches, size_t count, uint64_t timeout_ns)
{
    ASSERT(count <= SOCKET_MAX_WATCHES);
    if (exchange_and_look(watches, count) || !timeout_ns || metal_stop_is_new())
        return;
    network_sleep(timeout_ns);
    exchange_and_look(watches, count);
}

void os_socket_wake(void)
{
    network_wake();
}
