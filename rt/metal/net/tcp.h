/* A listening-only TCP. It does no I/O: segments are handed in and asked for, with the time.
 * All of its memory is taken by tcp_create. */
#ifndef RT_METAL_NET_TCP_H
#define RT_METAL_NET_TCP_H

#include "rt/metal/net/connection.h"
#include "rt/metal/net/secret.h"

enum { TCP_LISTENERS = 4 };

typedef struct {
    size_t connections;    /* in any state */
    uint32_t buffer_bytes; /* each way, for each: a power of two up to 32 KiB */
} TcpSizes;

typedef struct {
    uint16_t port;    /* 0 in a free entry */
    Ipv4 address;     /* 0 for whichever is ours */
    Ipv4 only_client; /* 0 for any; others find the port closed */
} TcpListener;

typedef struct {
    NetSecret secret;
    uint16_t mss; /* that the link allows */
    TcpListener listeners[TCP_LISTENERS];
    TcpConnection *connections;
    size_t capacity;
    size_t used; /* those from here on are free */
    size_t turn; /* the one that sends next */
    TcpSegment *resets;
    size_t reset_count;
} Tcp;

/* ---- For the network ---- */

size_t tcp_memory(TcpSizes sizes);
/* False if the arena has less than tcp_memory. */
MUST_USE bool tcp_create(Tcp *tcp, TcpSizes sizes, const NetSecret *secret, Arena *mem);

void tcp_receive(Tcp *tcp, const TcpSegment *segment, uint64_t now);
/* The next segment, with its data in data[tcp->mss]. Call it until it is false after anything else
 * here; then there is none until tcp_deadline. */
MUST_USE bool tcp_transmit(Tcp *tcp, uint64_t now, uint8_t *data, TcpSegment *segment);
uint64_t tcp_deadline(const Tcp *tcp);

/* Breaks every connection without a word, as when their address is no longer ours. */
void tcp_drop_all(Tcp *tcp);
/* Closes every listener and connection, as when the program ends. */
void tcp_close_all(Tcp *tcp);
/* Whether a peer has yet to acknowledge something. */
bool tcp_is_sending(const Tcp *tcp);

/* ---- For the program, with the meanings of the socket calls in rt/platform.h ---- */

/* NULL if nobody listens there. */
TcpListener *tcp_listener_on(Tcp *tcp, uint16_t port);
/* The port is free and not 0. NULL if there are too many listeners. */
MUST_USE TcpListener *tcp_listen(Tcp *tcp, TcpListener wanted);
/* Resets the clients that have not been accepted. */
void tcp_stop_listening(Tcp *tcp, TcpListener *listener);

/* The client that has waited longest, or NULL. The second makes it the program's until tcp_close.
 */
TcpConnection *tcp_waiting_client(Tcp *tcp, const TcpListener *listener);
MUST_USE TcpConnection *tcp_accept(Tcp *tcp, const TcpListener *listener);

MUST_USE SocketResult tcp_read(TcpConnection *connection, void *bytes, size_t cap, size_t *len);
MUST_USE SocketResult tcp_write(TcpConnection *connection, Str bytes, size_t *len);
void tcp_end_output(TcpConnection *connection);
/* SOCKET_READABLE and the like. */
uint8_t tcp_readiness(const TcpConnection *connection);
/* What was written is still delivered, unless input is left unread: that resets the peer. */
void tcp_close(Tcp *tcp, TcpConnection *connection);

#endif
