#include "tests/rt/metal/net/frames.h"

Mac mac_of(Ipv4 address)
{
    Mac mac = { { 0x52, 0x55 } };
    store_be32(mac.bytes + 2, address);
    return address == OUR_IP ? (Mac){ { 0x52, 0x54, 0, 0x12, 0x34, 0x56 } } : mac;
}

NetStack *sample_stack(TcpSizes sizes, bool uses_dhcp, Arena *mem)
{
    StackOptions options = { mac_of(OUR_IP), .host_name = STR("metal"), .sizes = sizes };
    if (!uses_dhcp)
        options.fixed = (Ipv4Config){ OUR_IP, MASK_24, GATEWAY_IP, ETHERNET_MTU };
    NetStack *stack = stack_create(&options, mem);
    ASSERT(stack && tcp_listen(&stack->tcp, (TcpListener){ .port = OUR_PORT }));
    return stack;
}

Frame arp_frame(Ipv4 sender, Ipv4 target, bool is_reply)
{
    Frame frame;
    Mac to = is_reply ? mac_of(target) : mac_broadcast;
    ArpMessage message = { is_reply, mac_of(sender), to, sender, target };
    size_t len = arp_write(frame.bytes + ETHERNET_HEADER, &message);
    frame.len = ethernet_write(frame.bytes, to, mac_of(sender), ETHERNET_ARP, len);
    return frame;
}

Frame ipv4_frame(Ipv4 from, Ipv4 to, uint8_t protocol, Str payload)
{
    Frame frame;
    uint16_t serial = 0;
    ASSERT(payload.len <= FRAME_MAX - IPV4_PAYLOAD_AT);
    copy_bytes(frame.bytes + IPV4_PAYLOAD_AT, payload.ptr, payload.len);
    Ipv4Packet packet = { from, to, protocol, payload };
    size_t len = ipv4_packet_write(frame.bytes + ETHERNET_HEADER, &packet, &serial);
    frame.len = ethernet_write(frame.bytes, mac_of(OUR_IP), mac_of(from), ETHERNET_IPV4, len);
    return frame;
}

Frame tcp_frame(const TcpSegment *segment)
{
    uint8_t bytes[FRAME_MAX];
    return ipv4_frame(segment->route.from, segment->route.to, PROTOCOL_TCP,
                      str_make(bytes, tcp_segment_write(bytes, segment)));
}

Frame udp_frame(Ipv4 from, Ipv4 to, const UdpDatagram *datagram)
{
    uint8_t bytes[FRAME_MAX];
    copy_bytes(bytes + UDP_HEADER, datagram->payload.ptr, datagram->payload.len);
    return ipv4_frame(from, to, PROTOCOL_UDP,
                      str_make(bytes, udp_write(bytes, from, to, datagram)));
}

bool frame_as_arp(const Frame *frame, ArpMessage *message)
{
    EthernetFrame outer;
    return ethernet_parse(frame_str(frame), &outer) && outer.kind == ETHERNET_ARP &&
           arp_parse(outer.payload, message);
}

bool frame_as_ipv4(const Frame *frame, uint8_t protocol, Ipv4Packet *packet)
{
    EthernetFrame outer;
    return ethernet_parse(frame_str(frame), &outer) && outer.kind == ETHERNET_IPV4 &&
           ipv4_packet_parse(outer.payload, packet) && packet->protocol == protocol;
}

bool frame_as_tcp(const Frame *frame, TcpSegment *segment)
{
    Ipv4Packet packet;
    return frame_as_ipv4(frame, PROTOCOL_TCP, &packet) && tcp_segment_parse(&packet, segment);
}
