/* What the kernel command line and the size of the machine decide about the network. */
#ifndef RT_METAL_NET_PLAN_H
#define RT_METAL_NET_PLAN_H

#include "rt/metal/net/tcp.h"

/* The values of the settings with these names; NULL if one is not given. */
typedef struct {
    const char *ip, *gateway, *loopback, *dhcp_wait;
} NetworkWords;

typedef struct {
    Ipv4Config fixed; /* with an address of 0, DHCP finds one */
    Ipv4 loopback;    /* the client that counts as this machine; 0 if none does */
    uint32_t dhcp_wait_seconds;
} NetworkPlan;

MUST_USE bool network_plan_parse(NetworkWords words, NetworkPlan *plan, Error *err);

/* The listener that stands for the address, but for its port. Whether an address that is neither
 * loopback nor the wildcard is ours, the caller checks. */
MUST_USE bool network_plan_listener(const NetworkPlan *plan, IpAddress address,
                                    TcpListener *listener, Error *err);

/* A place for each socket that a program can watch and a backlog, whatever the memory. */
TcpSizes network_plan_sizes(uint64_t memory);

#endif
