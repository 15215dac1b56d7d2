/* The whole network stack, from Ethernet frames to TCP. It does no I/O and reads no clock: frames
 * are handed in and asked for, with a time in nanoseconds that never goes back. */
#ifndef RT_METAL_NET_STACK_H
#define RT_METAL_NET_STACK_H

#include "rt/metal/net/dhcp.h"
#include "rt/metal/net/link.h"
#include "rt/metal/net/tcp.h"

typedef struct {
    Mac mac;
    Ipv4Config fixed; /* with an address of 0, DHCP finds one */
    Str host_name;    /* for the DHCP server; must outlive the stack */
    NetSecret secret;
    TcpSizes sizes;
} StackOptions;

typedef struct {
    Ipv4Config config; /* all 0 while DHCP has no lease */
    bool uses_dhcp;
    uint16_t packet_serial;
    Dhcp dhcp;
    Tcp tcp;
    Link link;
} NetStack;

size_t stack_memory(TcpSizes sizes);
/* NULL if the arena has less than stack_memory. */
MUST_USE NetStack *stack_create(const StackOptions *options, Arena *mem);

/* The frame is untrusted. Whatever is not understood is dropped. */
void stack_receive(NetStack *stack, Str frame, uint64_t now);
/* The next frame's length. Call it until it gives 0 after receiving or using TCP; then there is
 * none until stack_deadline, which may be OS_FOREVER. */
MUST_USE size_t stack_transmit(NetStack *stack, uint8_t frame[FRAME_MAX], uint64_t now);
uint64_t stack_deadline(const NetStack *stack);

#endif
