/* DHCP messages as bytes (RFC 2131, RFC 2132). A field that is 0 is absent. */
#ifndef RT_METAL_NET_DHCP_MESSAGE_H
#define RT_METAL_NET_DHCP_MESSAGE_H

#include "rt/metal/net/wire.h"

enum { DHCP_SERVER_PORT = 67, DHCP_CLIENT_PORT = 68, DHCP_MAX_NAME = 64 };
enum { DHCP_DISCOVER = 1, DHCP_OFFER = 2, DHCP_REQUEST = 3, DHCP_ACK = 5, DHCP_NAK = 6 };

typedef struct {
    uint8_t kind;
    uint32_t transaction;
    uint16_t seconds; /* since it began */
    Mac client;
    Ipv4 held, wanted, server;
    Str host_name; /* of DHCP_MAX_NAME bytes at most */
} DhcpQuestion;

/* Returns the length, which fits in a packet of IPV4_MIN_MTU. */
size_t dhcp_question_write(uint8_t *out, const DhcpQuestion *question);

typedef struct {
    uint8_t kind;
    uint32_t transaction;
    Mac client;
    Ipv4 server;
    Ipv4Config config;
    uint32_t lease_seconds, renew_seconds, rebind_seconds;
} DhcpAnswer;

/* Checks the form of untrusted bytes, but not the sense of the values. */
MUST_USE bool dhcp_answer_parse(Str bytes, DhcpAnswer *out);

#endif
