/* A DHCP client (RFC 2131): gets a lease, renews it, and starts over if it is lost. */
#ifndef RT_METAL_NET_DHCP_H
#define RT_METAL_NET_DHCP_H

#include "rt/metal/net/dhcp_message.h"
#include "rt/metal/net/secret.h"

typedef enum { DHCP_SELECTING, DHCP_REQUESTING, DHCP_BOUND, DHCP_RENEWING } DhcpState;

/* Starts as { mac, host_name, secret }. */
typedef struct {
    Mac mac;
    Str host_name;
    NetSecret secret;

    DhcpState state;
    Ipv4Config lease; /* all 0 while there is none */
    Ipv4 server, offered;
    Ipv4 refuser; /* the last server that answered with nothing usable */
    uint32_t transaction;
    uint32_t tries; /* in this state */
    uint64_t draws;
    uint64_t began_at, asked_at, deadline, rebind_at, expires_at;
} Dhcp;

void dhcp_receive(Dhcp *dhcp, Str bytes, uint64_t now);

/* True if a question is due, for the address *to. Otherwise none is until dhcp->deadline. */
MUST_USE bool dhcp_transmit(Dhcp *dhcp, uint64_t now, DhcpQuestion *question, Ipv4 *to);

#endif
