#include "rt/metal/net/stack.h"

static void configure(NetStack *stack, Ipv4Config config)
{
    if (config.address != stack->config.address) {
        tcp_drop_all(&stack->tcp);
        link_set_address(&stack->link, config.address);
    }
    if (config.address)
        stack->tcp.mss = (uint16_t)(config.mtu - IPV4_HEADER - TCP_HEADER);
    stack->config = config;
}

size_t stack_memory(TcpSizes sizes)
{
    return sizeof(NetStack) + ARENA_BLOCK_OVERHEAD + tcp_memory(sizes);
}

NetStack *stack_create(const StackOptions *options, Arena *mem)
{
    NetStack *stack = ARENA_NEW(mem, NetStack);
    if (!stack || !tcp_create(&stack->tcp, options->sizes, &options->secret, mem))
        return NULL;
    stack->link.mac = options->mac;
    stack->dhcp = (Dhcp){ options->mac, options->host_name, .secret = options->secret };
    stack->uses_dhcp = !options->fixed.address;
    if (!stack->uses_dhcp)
        configure(stack, options->fixed);
    return stack;
}

/* The neighbour that takes a packet for the address; 0 if there is no way. */
static Ipv4 next_hop(const NetStack *stack, Ipv4 to)
{
    return to == IPV4_BROADCAST || ipv4_is_on_link(&stack->config, to) ? to : stack->config.gateway;
}

/* Writes the header before len bytes at IPV4_PAYLOAD_AT, and returns the packet's length. */
static size_t wrap(NetStack *stack, uint8_t *frame, Ipv4 to, uint8_t protocol, size_t len)
{
    Ipv4Packet packet = { stack->config.address, to, protocol,
                          str_make(frame + IPV4_PAYLOAD_AT, len) };
    return ipv4_packet_write(frame + ETHERNET_HEADER, &packet, &stack->packet_serial);
}

/* ---- Receiving ---- */

/* For us alone, from one other machine that we can answer. */
static bool is_private_word(const NetStack *stack, const EthernetFrame *frame,
                            const Ipv4Packet *packet)
{
    const Ipv4Config *config = &stack->config;
    Ipv4 mask = ipv4_is_on_link(config, packet->from) ? config->mask : UINT32_MAX;
    return config->address && packet->to == config->address && !mac_is_group(frame->to) &&
           packet->from != config->address && ipv4_is_host(packet->from, mask) &&
           next_hop(stack, packet->from);
}

static void answer_echo(NetStack *stack, const Ipv4Packet *packet, uint64_t now)
{
    uint8_t frame[FRAME_MAX];
    size_t len = icmp_answer_echo(frame + IPV4_PAYLOAD_AT, packet->payload);
    if (len)
        link_queue(&stack->link, frame, wrap(stack, frame, packet->from, PROTOCOL_ICMP, len),
                   next_hop(stack, packet->from), now);
}

/* An offer may be sent to an address that is not ours yet, so DHCP checks whom it is for. */
static void receive_udp(NetStack *stack, const Ipv4Packet *packet, uint64_t now)
{
    UdpDatagram datagram;
    if (!stack->uses_dhcp || !udp_parse(packet, &datagram) ||
        datagram.from_port != DHCP_SERVER_PORT || datagram.to_port != DHCP_CLIENT_PORT)
        return;
    dhcp_receive(&stack->dhcp, datagram.payload, now);
    configure(stack, stack->dhcp.lease);
}

void stack_receive(NetStack *stack, Str bytes, uint64_t now)
{
    EthernetFrame frame;
    Ipv4Packet packet;
    TcpSegment segment;
    if (!link_receive(&stack->link, bytes, now, &frame) ||
        !ipv4_packet_parse(frame.payload, &packet))
        return;
    if (packet.protocol == PROTOCOL_UDP)
        receive_udp(stack, &packet, now);
    if (!is_private_word(stack, &frame, &packet))
        return;
    if (packet.protocol == PROTOCOL_ICMP)
        answer_echo(stack, &packet, now);
    if (packet.protocol == PROTOCOL_TCP && tcp_segment_parse(&packet, &segment))
        tcp_receive(&stack->tcp, &segment, now);
}

/* ---- Sending ---- */

static void queue_dhcp(NetStack *stack, uint8_t *frame, uint64_t now)
{
    DhcpQuestion question;
    Ipv4 to;
    if (!stack->uses_dhcp || !dhcp_transmit(&stack->dhcp, now, &question, &to))
        return;
    configure(stack, stack->dhcp.lease); /* which may just have run out */
    if (!next_hop(stack, to))
        to = IPV4_BROADCAST;
    uint8_t *udp = frame + IPV4_PAYLOAD_AT, *text = udp + UDP_HEADER;
    UdpDatagram datagram = { DHCP_CLIENT_PORT, DHCP_SERVER_PORT,
                             str_make(text, dhcp_question_write(text, &question)) };
    size_t len = udp_write(udp, stack->config.address, to, &datagram);
    link_queue(&stack->link, frame, wrap(stack, frame, to, PROTOCOL_UDP, len), next_hop(stack, to),
               now);
}

size_t stack_transmit(NetStack *stack, uint8_t frame[FRAME_MAX], uint64_t now)
{
    uint8_t *payload = frame + IPV4_PAYLOAD_AT;
    TcpSegment segment;
    size_t len;
    queue_dhcp(stack, frame, now);
    while (!(len = link_transmit(&stack->link, frame, now)) &&
           tcp_transmit(&stack->tcp, now, payload + TCP_HEADER, &segment)) {
        Ipv4 to = segment.route.to, hop = next_hop(stack, to);
        len = wrap(stack, frame, to, PROTOCOL_TCP, tcp_segment_write(payload, &segment));
        if (hop && (len = link_finish(&stack->link, frame, len, hop, now)))
            break;
    }
    return len;
}

uint64_t stack_deadline(const NetStack *stack)
{
    uint64_t link = link_deadline(&stack->link), tcp = tcp_deadline(&stack->tcp);
    uint64_t dhcp = stack->uses_dhcp ? stack->dhcp.deadline : OS_FOREVER;
    return MIN(MIN(link, tcp), dhcp);
}
