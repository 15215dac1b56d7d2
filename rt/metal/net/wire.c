#include "rt/metal/net/wire.h"

enum {
    ARP_BYTES = 28,
    ARP_REQUEST = 1,
    ARP_REPLY = 2,
    DONT_FRAGMENT = 0x4000,
    FRAGMENT_BITS = 0x3FFF, /* "more fragments" and the offset */
    TIME_TO_LIVE = 64,
    ICMP_HEADER = 8,
    ICMP_ECHO_REPLY = 0,
    ICMP_ECHO_REQUEST = 8,
};

const Mac mac_broadcast = { { 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF } };

/* Ethernet and IPv4, then the lengths of their addresses. */
static const uint8_t arp_preamble[] = { 0, 1, 8, 0, MAC_BYTES, sizeof(Ipv4) };

bool ipv4_is_unicast(Ipv4 address)
{
    uint32_t first = address >> 24;
    return first != 0 && first != 127 && first < 224;
}

bool ipv4_is_host(Ipv4 address, Ipv4 mask)
{
    bool has_broadcast = ~mask > 1; /* RFC 3021 */
    Ipv4 host = address & ~mask;
    return ipv4_is_unicast(address) && !(has_broadcast && (host == 0 || host == ~mask));
}

/* ---- Ethernet and ARP ---- */

bool ethernet_parse(Str bytes, EthernetFrame *out)
{
    if (bytes.len < ETHERNET_HEADER || bytes.len > FRAME_MAX)
        return false;
    memcpy(out->to.bytes, bytes.ptr, MAC_BYTES);
    memcpy(out->from.bytes, bytes.ptr + 6, MAC_BYTES);
    out->kind = load_be16(bytes.ptr + 12);
    out->payload = str_skip(bytes, ETHERNET_HEADER);
    return true;
}

size_t ethernet_write(uint8_t frame[FRAME_MAX], Mac to, Mac from, uint16_t kind, size_t len)
{
    ASSERT(len <= ETHERNET_MTU);
    memcpy(frame, to.bytes, MAC_BYTES);
    memcpy(frame + 6, from.bytes, MAC_BYTES);
    store_be16(frame + 12, kind);
    for (len += ETHERNET_HEADER; len < FRAME_MIN; len++)
        frame[len] = 0;
    return len;
}

bool arp_parse(Str bytes, ArpMessage *out)
{
    if (bytes.len < ARP_BYTES || memcmp(bytes.ptr, arp_preamble, sizeof arp_preamble) != 0)
        return false;
    uint16_t operation = load_be16(bytes.ptr + 6);
    out->is_reply = operation == ARP_REPLY;
    memcpy(out->sender_mac.bytes, bytes.ptr + 8, MAC_BYTES);
    out->sender = load_be32(bytes.ptr + 14);
    memcpy(out->target_mac.bytes, bytes.ptr + 18, MAC_BYTES);
    out->target = load_be32(bytes.ptr + 24);
    return operation == ARP_REQUEST || operation == ARP_REPLY;
}

size_t arp_write(uint8_t *out, const ArpMessage *message)
{
    memcpy(out, arp_preamble, sizeof arp_preamble);
    store_be16(out + 6, message->is_reply ? ARP_REPLY : ARP_REQUEST);
    memcpy(out + 8, message->sender_mac.bytes, MAC_BYTES);
    store_be32(out + 14, message->sender);
    memcpy(out + 18, message->target_mac.bytes, MAC_BYTES);
    store_be32(out + 24, message->target);
    return ARP_BYTES;
}

/* ---- Checksums ---- */

/* Bound: the sum starts below 2^34, and at most 2^15 words add less than 2^31. */
static uint16_t finish_checksum(uint64_t sum, Str bytes)
{
    for (size_t i = 0; i + 1 < bytes.len; i += 2)
        sum += load_be16(bytes.ptr + i);
    if (bytes.len % 2)
        sum += (uint64_t)bytes.ptr[bytes.len - 1] << 8;
    while (sum > UINT16_MAX)
        sum = (sum & UINT16_MAX) + (sum >> 16);
    return (uint16_t)~sum;
}

uint16_t internet_checksum(Str bytes)
{
    return finish_checksum(0, bytes);
}

uint16_t transport_checksum(const Ipv4Packet *packet)
{
    return finish_checksum((uint64_t)packet->from + packet->to + packet->protocol +
                               packet->payload.len,
                           packet->payload);
}

/* ---- IPv4 and what it carries ---- */

bool ipv4_packet_parse(Str bytes, Ipv4Packet *out)
{
    if (bytes.len < IPV4_HEADER || bytes.ptr[0] >> 4 != 4)
        return false;
    size_t header = (bytes.ptr[0] & 15u) * 4, total = load_be16(bytes.ptr + 2);
    if (header < IPV4_HEADER || total < header || total > bytes.len ||
        internet_checksum(str_slice(bytes, 0, header)) ||
        (load_be16(bytes.ptr + 6) & FRAGMENT_BITS))
        return false;
    *out = (Ipv4Packet){ .from = load_be32(bytes.ptr + 12),
                         .to = load_be32(bytes.ptr + 16),
                         .protocol = bytes.ptr[9],
                         .payload = str_slice(bytes, header, total) };
    return true;
}

size_t ipv4_packet_write(uint8_t *out, const Ipv4Packet *packet, uint16_t *serial)
{
    size_t total = IPV4_HEADER + packet->payload.len;
    memset(out, 0, IPV4_HEADER);
    out[0] = 4 << 4 | IPV4_HEADER / 4;
    store_be16(out + 2, total);
    if (total > IPV4_MIN_MTU)
        store_be16(out + 4, ++*serial);
    else
        store_be16(out + 6, DONT_FRAGMENT);
    out[8] = TIME_TO_LIVE;
    out[9] = packet->protocol;
    store_be32(out + 12, packet->from);
    store_be32(out + 16, packet->to);
    store_be16(out + 10, internet_checksum(str_make(out, IPV4_HEADER)));
    return total;
}

size_t icmp_answer_echo(uint8_t *out, Str request)
{
    if (request.len < ICMP_HEADER || request.ptr[0] != ICMP_ECHO_REQUEST || request.ptr[1] ||
        internet_checksum(request))
        return 0;
    memcpy(out, request.ptr, request.len);
    out[0] = ICMP_ECHO_REPLY;
    store_be16(out + 2, 0);
    store_be16(out + 2, internet_checksum(str_make(out, request.len)));
    return request.len;
}

bool udp_parse(const Ipv4Packet *packet, UdpDatagram *out)
{
    Str bytes = packet->payload;
    size_t len = bytes.len < UDP_HEADER ? 0 : load_be16(bytes.ptr + 4);
    if (len < UDP_HEADER || len > bytes.len)
        return false;
    Ipv4Packet covered = *packet;
    covered.payload.len = len;
    if (load_be16(bytes.ptr + 6) && transport_checksum(&covered)) /* 0 means that none was made */
        return false;
    *out = (UdpDatagram){ load_be16(bytes.ptr), load_be16(bytes.ptr + 2),
                          str_slice(bytes, UDP_HEADER, len) };
    return true;
}

size_t udp_write(uint8_t *out, Ipv4 from, Ipv4 to, const UdpDatagram *datagram)
{
    size_t len = UDP_HEADER + datagram->payload.len;
    store_be16(out, datagram->from_port);
    store_be16(out + 2, datagram->to_port);
    store_be16(out + 4, len);
    store_be16(out + 6, 0);
    uint16_t sum = transport_checksum(&(Ipv4Packet){ from, to, PROTOCOL_UDP, str_make(out, len) });
    store_be16(out + 6, sum ? sum : UINT16_MAX);
    return len;
}
