/* Hosts, ports and IP addresses as text. Nothing here asks a resolver. */
#ifndef NET_ADDRESS_H
#define NET_ADDRESS_H

#include "rt/platform.h"

extern const IpAddress ip_loopback_v4;

/* Dotted IPv4, or IPv6 without brackets or a zone. An IPv4-mapped address becomes IPv4. */
MUST_USE bool ip_parse(Str text, IpAddress *out);
bool ip_is_loopback(IpAddress address);
bool ip_is_wildcard(IpAddress address);
/* Private (RFC 1918, RFC 4193) or link-local. */
bool ip_is_private(IpAddress address);

/* "127.0.0.1:80" or "[::1]:80". */
typedef struct {
    char text[48];
} EndpointText;
EndpointText endpoint_text(IpAddress address, uint16_t port);

/* Splits "host", "host:port", "[v6]", "[v6]:port" or a bare IPv6 address. The host loses its
 * brackets; an absent port is empty. */
MUST_USE bool authority_split(Str text, Str *host, Str *port);

enum { DEFAULT_PORT = 11434, MAX_LISTENERS = 2 };

/* The first address must be bound; the second is left out on a machine that lacks it. */
typedef struct {
    IpAddress addresses[MAX_LISTENERS];
    size_t count;
    uint16_t port;
} ListenPlan;

/* Reads the forms of OLLAMA_HOST: a host, host:port, :port or an http:// URL, perhaps in quotes.
 * No host, or "localhost", means 127.0.0.1 and ::1. As in Ollama, no port means DEFAULT_PORT,
 * but 80 in a URL. */
MUST_USE bool listen_plan_parse(Str text, ListenPlan *out, Error *err);

#endif
