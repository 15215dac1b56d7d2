/* Ethernet, ARP, IPv4, ICMP echo and UDP as bytes. Parsers take untrusted input, check lengths and
 * checksums, and return views into it. Writers return the length, header included. */
#ifndef RT_METAL_NET_WIRE_H
#define RT_METAL_NET_WIRE_H

#include "rt/str.h"

enum {
    MAC_BYTES = 6,
    ETHERNET_HEADER = 14,
    ETHERNET_MTU = 1500,
    FRAME_MIN = 60,
    FRAME_MAX = ETHERNET_HEADER + ETHERNET_MTU,
    IPV4_HEADER = 20,
    IPV4_MIN_MTU = 576,
    IPV4_PAYLOAD_AT = ETHERNET_HEADER + IPV4_HEADER, /* in the frames that we write */
    UDP_HEADER = 8,
};

enum { ETHERNET_IPV4 = 0x0800, ETHERNET_ARP = 0x0806 };
enum { PROTOCOL_ICMP = 1, PROTOCOL_TCP = 6, PROTOCOL_UDP = 17 };

static inline uint16_t load_be16(const uint8_t *bytes)
{
    return (uint16_t)(bytes[0] << 8 | bytes[1]);
}

static inline uint32_t load_be32(const uint8_t *bytes)
{
    return (uint32_t)load_be16(bytes) << 16 | load_be16(bytes + 2);
}

static inline void store_be16(uint8_t *bytes, size_t value)
{
    bytes[0] = (uint8_t)(value >> 8);
    bytes[1] = (uint8_t)value;
}

static inline void store_be32(uint8_t *bytes, uint32_t value)
{
    store_be16(bytes, value >> 16);
    store_be16(bytes + 2, value);
}

/* ---- Addresses ---- */

typedef struct {
    uint8_t bytes[MAC_BYTES];
} Mac;

extern const Mac mac_broadcast;

static inline bool mac_equal(Mac a, Mac b)
{
    return memcmp(a.bytes, b.bytes, MAC_BYTES) == 0;
}

static inline bool mac_is_group(Mac mac)
{
    return mac.bytes[0] & 1;
}

typedef uint32_t Ipv4; /* 10.0.2.15 is 0x0A00020F */

#define IPV4_BROADCAST UINT32_MAX
#define IPV4_FORMAT    "%u.%u.%u.%u"
#define IPV4_ARG(a)    (a) >> 24, (a) >> 16 & 255, (a) >> 8 & 255, 255 & (a)

/* A machine's place in its network. An address or a gateway of 0 is none. */
typedef struct {
    Ipv4 address, mask, gateway;
    uint16_t mtu;
} Ipv4Config;

/* Not in 0/8, nor loopback, multicast or reserved. */
bool ipv4_is_unicast(Ipv4 address);
/* Unicast, and neither the number nor the broadcast address of its network. */
bool ipv4_is_host(Ipv4 address, Ipv4 mask);

static inline bool ipv4_is_on_link(const Ipv4Config *config, Ipv4 address)
{
    return !((address ^ config->address) & config->mask);
}

/* ---- Ethernet and ARP ---- */

typedef struct {
    Mac to, from;
    uint16_t kind;
    Str payload;
} EthernetFrame;

MUST_USE bool ethernet_parse(Str bytes, EthernetFrame *out);
/* In front of a payload that is already in place. Pads the frame to FRAME_MIN. */
size_t ethernet_write(uint8_t frame[FRAME_MAX], Mac to, Mac from, uint16_t kind, size_t len);

typedef struct {
    bool is_reply;
    Mac sender_mac, target_mac;
    Ipv4 sender, target;
} ArpMessage;

MUST_USE bool arp_parse(Str bytes, ArpMessage *out);
size_t arp_write(uint8_t *out, const ArpMessage *message);

/* ---- IPv4 and what it carries ---- */

typedef struct {
    Ipv4 from, to;
    uint8_t protocol;
    Str payload;
} Ipv4Packet;

/* Skips options, and refuses fragments. */
MUST_USE bool ipv4_packet_parse(Str bytes, Ipv4Packet *out);
/* In front of a payload that is already in place. Only a packet that a router may have to split
 * takes a number from *serial, so that small replies tell nothing about other traffic. */
size_t ipv4_packet_write(uint8_t *out, const Ipv4Packet *packet, uint16_t *serial);

/* RFC 1071's checksum, which is 0 over bytes that hold their own. */
uint16_t internet_checksum(Str bytes);
/* The same over the payload and the pseudo-header of TCP and UDP. */
uint16_t transport_checksum(const Ipv4Packet *packet);

/* Writes the answer, of the same length; 0 if the bytes are not an echo request. */
size_t icmp_answer_echo(uint8_t *out, Str request);

typedef struct {
    uint16_t from_port, to_port;
    Str payload;
} UdpDatagram;

MUST_USE bool udp_parse(const Ipv4Packet *packet, UdpDatagram *out);
/* In front of a payload that is already in place. */
size_t udp_write(uint8_t *out, Ipv4 from, Ipv4 to, const UdpDatagram *datagram);

#endif
