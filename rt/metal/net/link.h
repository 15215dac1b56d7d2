/* The Ethernet link: finds neighbours with ARP (RFC 826), and holds frames until it has. */
#ifndef RT_METAL_NET_LINK_H
#define RT_METAL_NET_LINK_H

#include "rt/metal/net/wire.h"

enum { LINK_NEIGHBOURS = 256, LINK_HELD_FRAMES = 64 };

typedef struct {
    Ipv4 address; /* 0 in a free entry */
    Mac mac;
    bool known, asking;
    uint8_t asked;
    uint64_t ask_at; /* while not asking: when the answer grows stale */
    uint64_t used_at;
} Neighbour;

typedef struct {
    uint64_t order; /* 0 in a free entry */
    Ipv4 awaited;   /* the neighbour whose MAC is missing; 0 once the frame can go */
    size_t len;
    uint8_t bytes[FRAME_MAX];
} HeldFrame;

/* Starts as { mac }. A full table gives up its oldest entry. */
typedef struct {
    Mac mac;
    Ipv4 address;
    uint8_t announcements; /* still to be made */
    uint64_t announce_at;
    bool has_rival; /* another machine has claimed the address */
    Mac rival;
    size_t neighbours_used, held_count;
    uint64_t last_order;
    Neighbour neighbours[LINK_NEIGHBOURS];
    HeldFrame held[LINK_HELD_FRAMES];
} Link;

/* Forgets the neighbours, and announces the address unless it is 0. */
void link_set_address(Link *link, Ipv4 address);

/* True if the frame is IPv4 for this machine, or for all. ARP is answered here. */
MUST_USE bool link_receive(Link *link, Str bytes, uint64_t now, EthernetFrame *frame);

/* Both take an IPv4 packet of len bytes at frame + ETHERNET_HEADER, for a neighbour or for
 * IPV4_BROADCAST. The first returns the finished frame's length, or 0 if it has to be held.
 * The second always leaves it to link_transmit. */
MUST_USE size_t link_finish(Link *link, uint8_t frame[FRAME_MAX], size_t len, Ipv4 hop,
                            uint64_t now);
void link_queue(Link *link, uint8_t frame[FRAME_MAX], size_t len, Ipv4 hop, uint64_t now);

/* The next frame's length; 0 if there is none until link_deadline. */
MUST_USE size_t link_transmit(Link *link, uint8_t frame[FRAME_MAX], uint64_t now);
uint64_t link_deadline(const Link *link);

#endif
