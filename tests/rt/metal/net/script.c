#include "tests/rt/metal/net/script.h"

Script script;

void script_start(size_t connections, uint32_t buffer_bytes, bool uses_dhcp)
{
    NetStack *stack =
        sample_stack((TcpSizes){ connections, buffer_bytes }, uses_dhcp, test_arena());
    script = (Script){ stack, &stack->tcp, .now = SECOND };
    if (!uses_dhcp)
        CHECK_EQ(script_await_packet(), OS_FOREVER);
}

void script_deliver(Frame frame)
{
    stack_receive(script.stack, frame_str(&frame), script.now);
}

bool script_next_frame(void)
{
    script.frame.len = stack_transmit(script.stack, script.frame.bytes, script.now);
    return script.frame.len;
}

bool script_next_packet(void)
{
    ArpMessage asked;
    while (script_next_frame() && frame_as_arp(&script.frame, &asked))
        if (!asked.is_reply && asked.target != asked.sender)
            script_deliver(arp_frame(asked.target, asked.sender, true));
    return script.frame.len;
}

uint64_t script_await_packet(void)
{
    uint64_t start = script.now;
    while (!script_next_packet()) {
        uint64_t deadline = stack_deadline(script.stack);
        if (deadline == OS_FOREVER)
            return OS_FOREVER;
        CHECK(deadline > script.now);
        script.now = deadline;
    }
    return script.now - start;
}

TcpSegment script_segment(void)
{
    TcpSegment segment;
    CHECK(frame_as_tcp(&script.frame, &segment));
    return segment;
}

uint8_t stream_byte(uint64_t offset)
{
    return (uint8_t)((offset + 1) * UINT64_C(0x9E3779B97F4A7C15) >> 56);
}

static Str stream_part(uint64_t offset, size_t len)
{
    uint8_t *bytes = arena_array(test_arena(), len, 1);
    for (size_t i = 0; i < len; i++)
        bytes[i] = stream_byte(offset + i);
    return str_make(bytes, len);
}

Caller caller_make(uint16_t port)
{
    /* Its numbers soon wrap. */
    return (Caller){ { CLIENT_IP, OUR_IP, port, OUR_PORT }, -1500u, .window = SCRIPT_WINDOW };
}

void caller_send(const Caller *caller, uint8_t flags, int64_t seq, int64_t ack, size_t len)
{
    script_deliver(tcp_frame(&(TcpSegment){ caller->route, caller->own_base + (uint32_t)seq,
                                            caller->our_base + (uint32_t)ack, flags, caller->window,
                                            .data = stream_part((uint64_t)seq, len) }));
}

bool caller_knock(Caller *caller, uint16_t mss)
{
    script_deliver(tcp_frame(&(TcpSegment){ caller->route, caller->own_base - 1, .flags = TCP_SYN,
                                            .window = caller->window, .mss = mss }));
    while (script_next_packet()) {
        TcpSegment answer = script_segment();
        if (answer.route.to_port == caller->route.from_port && (answer.flags & TCP_SYN)) {
            caller->our_base = answer.seq + 1;
            SEGMENT_IS(caller, TCP_SYN | TCP_ACK, -1, 0, 0);
            return true;
        }
    }
    return false;
}

Caller caller_connect(uint16_t port)
{
    Caller caller = caller_make(port);
    CHECK(caller_knock(&caller, SCRIPT_MSS));
    caller_send(&caller, TCP_ACK, 0, 0, 0);
    caller.connection = tcp_accept(script.tcp, tcp_listener_on(script.tcp, OUR_PORT));
    CHECK(caller.connection);
    EXPECT_SILENCE();
    return caller;
}

void program_write(const Caller *caller, size_t offset, size_t len)
{
    size_t taken;
    CHECK_EQ(tcp_write(caller->connection, stream_part(offset, len), &taken), SOCKET_DONE);
    CHECK_EQ(taken, len);
}

void program_read(const Caller *caller, size_t offset, size_t len)
{
    uint8_t *bytes = test_alloc(len);
    size_t got;
    CHECK_EQ(tcp_read(caller->connection, bytes, len, &got), SOCKET_DONE);
    CHECK_EQ(got, len);
    CHECK_BYTES(bytes, stream_part(offset, len).ptr, len);
}

SocketResult program_try_read(const Caller *caller)
{
    uint8_t byte;
    size_t got;
    return tcp_read(caller->connection, &byte, 1, &got);
}

void segment_is(const char *file, int line, const Caller *caller, uint8_t flags, int64_t seq,
                int64_t ack, size_t len)
{
    TcpSegment got = script_segment();
    test_check_equal(file, line, "the port", got.route.to_port, caller->route.from_port);
    test_check_equal(file, line, "flags", got.flags & ~TCP_PSH, flags);
    test_check_equal(file, line, "seq", (int32_t)(got.seq - caller->our_base), seq);
    if (flags & TCP_ACK)
        test_check_equal(file, line, "ack", (int32_t)(got.ack - caller->own_base), ack);
    test_check_equal(file, line, "the length", (int64_t)got.data.len, (int64_t)len);
    test_check_bytes(file, line, "data", got.data.ptr, stream_part((uint64_t)seq, len).ptr, len);
}
