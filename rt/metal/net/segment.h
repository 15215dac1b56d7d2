/* TCP segments as bytes, and the order of sequence numbers. */
#ifndef RT_METAL_NET_SEGMENT_H
#define RT_METAL_NET_SEGMENT_H

#include "rt/metal/net/wire.h"

enum { TCP_HEADER = 20 };
enum { TCP_FIN = 1, TCP_SYN = 2, TCP_RST = 4, TCP_PSH = 8, TCP_ACK = 16 };

typedef struct {
    Ipv4 from, to;
    uint16_t from_port, to_port;
} TcpRoute;

typedef struct {
    TcpRoute route;
    uint32_t seq, ack;
    uint8_t flags;
    uint16_t window;
    uint16_t mss; /* 0 if the option is absent; other options are skipped */
    Str data;
} TcpSegment;

/* The input is untrusted. out->data points into it. */
MUST_USE bool tcp_segment_parse(const Ipv4Packet *packet, TcpSegment *out);
/* Returns the length. The data may already be in place, at out + TCP_HEADER. */
size_t tcp_segment_write(uint8_t *out, const TcpSegment *segment);

static inline TcpRoute tcp_route_back(TcpRoute route)
{
    return (TcpRoute){ route.to, route.from, route.to_port, route.from_port };
}

/* The sequence number that follows it: SYN and FIN take one each. */
static inline uint32_t tcp_segment_end(const TcpSegment *segment)
{
    return segment->seq + (uint32_t)segment->data.len + !!(segment->flags & TCP_SYN) +
           !!(segment->flags & TCP_FIN);
}

/* Sequence numbers wrap, so this orders only those within 2^31 of each other. */
static inline bool seq_before(uint32_t a, uint32_t b)
{
    return (int32_t)(a - b) < 0;
}

/* low <= seq <= high, going round from low. */
static inline bool seq_within(uint32_t seq, uint32_t low, uint32_t high)
{
    return seq - low <= high - low;
}

#endif
