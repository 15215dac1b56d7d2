/* Every parser of the network stack on the same bytes, and on what the one before it found.
 * What parses is written again, and must read the same. */
#include "rt/metal/net/plan.h"
#include "tests/rt/metal/net/frames.h"

static void try_tcp(const Ipv4Packet *packet)
{
    TcpSegment segment, again;
    if (!tcp_segment_parse(packet, &segment))
        return;
    Frame frame = tcp_frame(&segment);
    ASSERT(frame_as_tcp(&frame, &again));
    ASSERT(!memcmp(&segment.route, &again.route, sizeof again.route));
    ASSERT(segment.seq == again.seq && segment.ack == again.ack && segment.flags == again.flags);
    ASSERT(segment.window == again.window && segment.mss == again.mss);
    ASSERT(str_equal(segment.data, again.data));
}

static void try_udp(const Ipv4Packet *packet)
{
    UdpDatagram datagram, again;
    DhcpAnswer answer;
    Ipv4Packet outer;
    if (!udp_parse(packet, &datagram))
        return;
    Frame frame = udp_frame(packet->from, packet->to, &datagram);
    ASSERT(frame_as_ipv4(&frame, PROTOCOL_UDP, &outer) && udp_parse(&outer, &again));
    ASSERT(str_equal(datagram.payload, again.payload));
    if (dhcp_answer_parse(datagram.payload, &answer))
        ASSERT(answer.transaction == load_be32(datagram.payload.ptr + 4));
}

static void try_payload(const Ipv4Packet *packet)
{
    uint8_t answer[ETHERNET_MTU];
    size_t len = icmp_answer_echo(answer, packet->payload);
    ASSERT(!len || !internet_checksum(str_make(answer, len)));
    try_tcp(packet);
    try_udp(packet);
}

/* The pseudo-header's addresses can make up for any sum, so the bytes pass as they are. */
static void try_with_checksum_forgiven(Str payload)
{
    Ipv4Packet packet = { .protocol = PROTOCOL_TCP, .payload = payload };
    packet.from = transport_checksum(&packet);
    try_payload(&packet);
}

static void try_settings(Str text)
{
    char words[4][64] = { 0 };
    const char *given[4] = { 0 };
    for (size_t i = 0; i < 4 && text.len; i++) {
        Str word = str_take_until(&text, ' ');
        copy_bytes(words[i], word.ptr, MIN(word.len, sizeof words[i] - 1));
        given[i] = word.len ? words[i] : NULL;
    }
    NetworkPlan plan;
    Error err;
    if (network_plan_parse((NetworkWords){ given[0], given[1], given[2], given[3] }, &plan, &err))
        ASSERT(!plan.fixed.address || ipv4_is_host(plan.fixed.address, plan.fixed.mask));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Str input = str_make(data, size);
    EthernetFrame frame;
    ArpMessage arp;
    Ipv4Packet packet;
    DhcpAnswer answer;
    if (ethernet_parse(input, &frame) && !arp_parse(frame.payload, &arp) &&
        ipv4_packet_parse(frame.payload, &packet))
        try_payload(&packet);
    if (size <= FRAME_MAX - IPV4_PAYLOAD_AT)
        try_with_checksum_forgiven(input);
    if (dhcp_answer_parse(input, &answer))
        ASSERT(answer.transaction == load_be32(data + 4));
    try_settings(input);
    return 0;
}
