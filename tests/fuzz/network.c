/* The whole stack. The input is a list of steps by peers, the program and the clock; a peer's
 * checksums and secret numbers are filled in, so that it gets past them. After each step whatever
 * leaves must be well formed, and in the end every connection and timer must be gone. */
#include "tests/rt/metal/net/frames.h"

enum { PORTS = 4, BUFFER = 1024, MAX_FRAMES_AT_ONCE = 1000, MAX_STEPS = 400 };

typedef struct {
    uint32_t expected, sent; /* from the stack's last segment */
    TcpConnection *connection;
} Peer;

static Str input;
static NetStack *stack;
static uint64_t now;
static Peer peers[PORTS];

static uint8_t next_byte(void)
{
    uint8_t byte = 0;
    return str_take_u8(&input, &byte) ? byte : 0;
}

/* Mostly small, of either sign. */
static uint32_t next_offset(void)
{
    uint8_t scale = next_byte();
    return (uint32_t)(int8_t)next_byte() << scale % 25;
}

static Str next_bytes(size_t most)
{
    Str bytes = { 0 };
    size_t len = next_byte() * 4u;
    len = MIN(len, MIN(most, input.len));
    ASSERT(!len || str_take(&input, len, &bytes));
    return bytes;
}

/* Each byte of either stream is its sequence number's low bits, so misplaced ones show. */
static void fill(uint8_t *bytes, uint32_t seq, size_t len)
{
    for (size_t i = 0; i < len; i++)
        bytes[i] = (uint8_t)(seq + i);
}

static void check_bytes(Str bytes, uint32_t seq)
{
    for (size_t i = 0; i < bytes.len; i++)
        ASSERT(bytes.ptr[i] == (uint8_t)(seq + i));
}

static void deliver(Frame frame)
{
    stack_receive(stack, frame_str(&frame), now);
}

static Peer *peer_at(TcpRoute route)
{
    return route.to == CLIENT_IP && route.to_port < PORTS ? &peers[route.to_port] : NULL;
}

static void check_frame(const Frame *frame)
{
    ArpMessage arp;
    Ipv4Packet packet;
    TcpSegment segment;
    ASSERT(frame->len >= FRAME_MIN && frame->len <= FRAME_MAX);
    if (frame_as_tcp(frame, &segment)) {
        check_bytes(segment.data, segment.seq);
        ASSERT(segment.window <= BUFFER && segment.route.from);
        Peer *peer = peer_at(segment.route);
        if (peer && !(segment.flags & TCP_RST)) {
            peer->expected = segment.ack;
            peer->sent = tcp_segment_end(&segment);
        }
    } else if (!frame_as_arp(frame, &arp)) {
        ASSERT(frame_as_ipv4(frame, PROTOCOL_UDP, &packet) ||
               frame_as_ipv4(frame, PROTOCOL_ICMP, &packet));
    } else if (!arp.is_reply && arp.target == CLIENT_IP) {
        deliver(arp_frame(CLIENT_IP, arp.sender, true));
    }
}

static void drain(void)
{
    Frame frame;
    for (size_t count = 0; (frame.len = stack_transmit(stack, frame.bytes, now)); count++) {
        ASSERT(count < MAX_FRAMES_AT_ONCE);
        check_frame(&frame);
    }
    ASSERT(stack_deadline(stack) > now);
}

static void send_segment(uint16_t port)
{
    uint8_t data[UINT8_MAX * 5];
    TcpSegment segment = { .route = { CLIENT_IP, stack->config.address, port, OUR_PORT } };
    segment.flags = next_byte();
    segment.seq = peers[port].expected + next_offset();
    segment.ack = peers[port].sent + next_offset();
    segment.window = (uint16_t)next_offset();
    segment.mss = segment.flags & TCP_SYN ? (uint16_t)next_offset() : 0;
    segment.data = str_make(data, next_byte() * 5u);
    fill(data, segment.seq, segment.data.len);
    deliver(tcp_frame(&segment));
}

static void send_lease(void)
{
    uint8_t bytes[ETHERNET_MTU] = { 2, 1, MAC_BYTES, [236] = 99, 130, 83, 99 };
    store_be32(bytes + 4, stack->dhcp.transaction);
    store_be32(bytes + 16, OUR_IP + next_offset());
    memcpy(bytes + 28, stack->link.mac.bytes, MAC_BYTES);
    Str options = next_bytes(200);
    copy_bytes(bytes + 240, options.ptr, options.len);
    UdpDatagram datagram = { DHCP_SERVER_PORT, DHCP_CLIENT_PORT,
                             str_make(bytes, 240 + options.len) };
    deliver(udp_frame(GATEWAY_IP, IPV4_BROADCAST, &datagram));
}

/* Anything but a segment, whose data would not keep to the pattern. */
static void send_raw_frame(void)
{
    Str frame = next_bytes(FRAME_MAX);
    if (frame.len < IPV4_PAYLOAD_AT || frame.ptr[ETHERNET_HEADER + 9] != PROTOCOL_TCP)
        stack_receive(stack, frame, now);
}

static void use_connection(Peer *peer)
{
    uint8_t bytes[UINT8_MAX * 5 + 1], call = next_byte() % 4;
    size_t len = next_byte() * 5u + 1;
    TcpConnection *connection = peer->connection;
    if (!connection)
        return;
    uint32_t read = connection->in.read;
    if (call == 0 && tcp_read(connection, bytes, len, &len) == SOCKET_DONE)
        check_bytes(str_make(bytes, len), read);
    fill(bytes, connection->written, len);
    if (call == 1 && tcp_write(connection, str_make(bytes, len), &len) == SOCKET_LATER)
        ASSERT(!(tcp_readiness(connection) & SOCKET_WRITABLE));
    if (call == 2)
        tcp_end_output(connection);
    if (call == 3) {
        tcp_close(&stack->tcp, connection);
        peer->connection = NULL;
    }
}

static void take_step(void)
{
    uint8_t step = next_byte();
    uint16_t port = step / 8 % PORTS;
    Peer *peer = &peers[port];
    switch (step % 8) {
    case 0:
        send_segment(port);
        break;
    case 1:
        if (!peer->connection)
            peer->connection = tcp_accept(&stack->tcp, stack->tcp.listeners);
        break;
    case 2:
        use_connection(peer);
        break;
    case 3:
        now += next_byte() * 10 * NS_PER_MS;
        break;
    case 4:
        drain();
        now = MIN(stack_deadline(stack), now + 1000 * NS_PER_SECOND);
        break;
    case 5:
        send_lease();
        break;
    case 6:
        deliver(ipv4_frame(CLIENT_IP + next_offset(), OUR_IP, PROTOCOL_ICMP, next_bytes(1000)));
        break;
    default:
        send_raw_frame();
    }
    if (step < 128)
        drain();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static Arena mem;
    Error err;
    ASSERT(mem.base || arena_create(&mem, MIB, &err));
    arena_rewind(&mem, 0);
    input = str_make(data, size);
    memset(peers, 0, sizeof peers);
    now = 0;
    stack = sample_stack((TcpSizes){ PORTS - 1, BUFFER }, next_byte() & 1, &mem);
    for (size_t i = 0; input.len && i < MAX_STEPS; i++)
        take_step();

    tcp_close_all(&stack->tcp);
    uint64_t limit = now + 3600 * NS_PER_SECOND;
    for (drain(); tcp_deadline(&stack->tcp) != OS_FOREVER; drain()) {
        now = tcp_deadline(&stack->tcp);
        ASSERT(now < limit);
    }
    ASSERT(!stack->tcp.used);
    return 0;
}
