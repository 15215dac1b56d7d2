/* A small network for the stack's tests and fuzzers, and the frames that its machines send. */
#ifndef TESTS_RT_METAL_NET_FRAMES_H
#define TESTS_RT_METAL_NET_FRAMES_H

#include "rt/metal/net/stack.h"

#define OUR_IP     0x0A00020Fu /* 10.0.2.15, in a /24 */
#define GATEWAY_IP 0x0A000202u
#define CLIENT_IP  0x0A000209u
#define FAR_IP     0xC0000207u /* 192.0.2.7, beyond the gateway */
#define MASK_24    0xFFFFFF00u

enum { OUR_PORT = 80 };

typedef struct {
    size_t len;
    uint8_t bytes[FRAME_MAX];
} Frame;

static inline Str frame_str(const Frame *frame)
{
    return str_make(frame->bytes, frame->len);
}

/* Each machine's MAC is made from its address. OUR_IP's is the one that QEMU gives its guest. */
Mac mac_of(Ipv4 address);

/* With the address OUR_IP, or with DHCP. It listens on OUR_PORT. */
NetStack *sample_stack(TcpSizes sizes, bool uses_dhcp, Arena *mem);

Frame arp_frame(Ipv4 sender, Ipv4 target, bool is_reply);
/* To our MAC, whatever the addresses. */
Frame ipv4_frame(Ipv4 from, Ipv4 to, uint8_t protocol, Str payload);
Frame tcp_frame(const TcpSegment *segment);
Frame udp_frame(Ipv4 from, Ipv4 to, const UdpDatagram *datagram);

/* Each is false for any other kind of frame. The results point into the frame. */
bool frame_as_arp(const Frame *frame, ArpMessage *message);
bool frame_as_ipv4(const Frame *frame, uint8_t protocol, Ipv4Packet *packet);
bool frame_as_tcp(const Frame *frame, TcpSegment *segment);

#endif
