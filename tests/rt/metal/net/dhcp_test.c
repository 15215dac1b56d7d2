/* The DHCP client, through the whole stack, against answers that are spelled out in bytes. */
#include "tests/rt/metal/net/script.h"

#define SERVER     "\x36\x04\x0a\x00\x02\x02"
#define NETWORK    "\x01\x04\xff\xff\xff\x00\x03\x08\x0a\x00\x02\x02\x0a\x00\x02\x03"
#define LEASE_800S "\x33\x04\x00\x00\x03\x20"
#define USUAL      STR(SERVER NETWORK LEASE_800S)

enum { OPTIONS_AT = 240 };

typedef struct {
    Ipv4Packet packet;
    uint32_t transaction;
    Ipv4 held;
    Str options;
} Question;

static Question last_question(void)
{
    Question question;
    UdpDatagram datagram;
    CHECK(frame_as_ipv4(&script.frame, PROTOCOL_UDP, &question.packet));
    CHECK(udp_parse(&question.packet, &datagram));
    CHECK(datagram.from_port == 68 && datagram.to_port == 67 && datagram.payload.len >= 300);
    CHECK_BYTES(datagram.payload.ptr + 28, mac_of(OUR_IP).bytes, MAC_BYTES);
    question.transaction = load_be32(datagram.payload.ptr + 4);
    question.held = load_be32(datagram.payload.ptr + 12);
    question.options = str_skip(datagram.payload, OPTIONS_AT);
    return question;
}

static void expect_discovery(void)
{
    Question question = last_question();
    CHECK(!question.packet.from && question.packet.to == IPV4_BROADCAST && !question.held);
    CHECK(str_starts_with(question.options, STR("\x35\x01\x01\x0c\x05metal\x37")));
}

/* RFC 2131, 4.3.2: it names neither a server nor a wanted address. */
static void expect_renewal(Ipv4 to)
{
    Question question = last_question();
    CHECK(question.packet.from == OUR_IP && question.packet.to == to && question.held == OUR_IP);
    CHECK(str_starts_with(question.options, STR("\x35\x01\x03\x0c")));
}

typedef struct {
    uint8_t bytes[400];
} Answer;

static Answer answer_to(uint32_t transaction, uint8_t kind, Ipv4 address, Str options)
{
    Answer answer = { { 2, 1, 6, [236] = 99, 130, 83, 99, 0, 53, 1, kind } };
    store_be32(answer.bytes + 4, transaction);
    store_be32(answer.bytes + 16, address);
    memcpy(answer.bytes + 28, mac_of(OUR_IP).bytes, MAC_BYTES);
    copy_bytes(answer.bytes + OPTIONS_AT + 4, options.ptr, options.len);
    return answer;
}

static void deliver(Answer answer)
{
    UdpDatagram datagram = { 67, 68, str_make(answer.bytes, sizeof answer.bytes) };
    script_deliver(udp_frame(GATEWAY_IP, OUR_IP, &datagram));
}

static void reply(uint8_t kind, Ipv4 address, Str options)
{
    deliver(answer_to(last_question().transaction, kind, address, options));
}

static void start_discovery(void)
{
    script_start(2, 4096, true);
    CHECK_EQ(script_await_packet(), 0);
    expect_discovery();
}

static void take_offer(Str options)
{
    reply(DHCP_OFFER, OUR_IP, options);
    CHECK_EQ(script_await_packet(), 0);
    Question question = last_question();
    CHECK(!question.packet.from && question.packet.to == IPV4_BROADCAST && !question.held);
    CHECK(str_starts_with(question.options, STR("\x35\x01\x03\x32\x04\x0a\x00\x02\x0f" SERVER)));
    CHECK_EQ(script.stack->config.address, 0);
}

static void get_lease(Str options)
{
    start_discovery();
    take_offer(options);
    reply(DHCP_ACK, OUR_IP, options);
    CHECK_EQ(script.stack->config.address, OUR_IP);
}

TEST(dhcp_lease_sets_the_network_and_the_mss)
{
    get_lease(STR(SERVER NETWORK LEASE_800S "\x1a\x02\x05\xb4"));
    CHECK_EQ(script.stack->config.mask, MASK_24);
    CHECK_EQ(script.stack->config.gateway, GATEWAY_IP);
    Caller caller = caller_make(1);
    CHECK(caller_knock(&caller, 1460));
    CHECK_EQ(script_segment().mss, 1420);
}

TEST(dhcp_fills_in_what_the_server_leaves_out)
{
    get_lease(STR(SERVER "\x33\x04\xff\xff\xff\xff\x1a\x02\x00\x01"));
    Ipv4Config config = script.stack->config;
    CHECK(config.mask == 0xFF000000 && !config.gateway && config.mtu == ETHERNET_MTU);
    CHECK_EQ(script_await_packet(), OS_FOREVER); /* an endless lease needs no timer */
}

TEST(dhcp_reads_options_that_overflow_into_the_file_name)
{
    start_discovery();
    take_offer(USUAL);
    Answer answer = answer_to(last_question().transaction, DHCP_ACK, OUR_IP, STR("\x34\x01\x03"));
    memcpy(answer.bytes + 108, NETWORK, sizeof NETWORK - 1);
    memcpy(answer.bytes + 44, LEASE_800S, sizeof LEASE_800S - 1);
    deliver(answer);
    CHECK_EQ(script.stack->config.gateway, GATEWAY_IP);
}

TEST(dhcp_asks_again_ever_more_slowly)
{
    start_discovery();
    for (int i = 0; i < 9; i++) {
        uint64_t wait = script_await_packet(), usual = MIN(2 * SECOND << i, 64 * SECOND);
        CHECK(wait >= usual - SECOND / 2 && wait <= usual + SECOND / 2);
        expect_discovery();
    }
    take_offer(USUAL);
    for (int i = 0; i < 4; i++)
        script_await_packet();
    expect_discovery();
}

TEST(dhcp_ignores_answers_for_others_and_senseless_ones)
{
    start_discovery();
    uint32_t transaction = last_question().transaction;
    deliver(answer_to(transaction + 1, DHCP_OFFER, OUR_IP, USUAL));
    deliver(answer_to(transaction, DHCP_ACK, OUR_IP, USUAL));
    Answer other_card = answer_to(transaction, DHCP_OFFER, OUR_IP, USUAL);
    other_card.bytes[33]++;
    deliver(other_card);
    CHECK_EQ(script.stack->dhcp.refuser, 0);
    reply(DHCP_OFFER, OUR_IP, STR(NETWORK LEASE_800S));
    reply(DHCP_OFFER, OUR_IP, STR(SERVER "\x0c\xff"));
    reply(DHCP_OFFER, OUR_IP, STR(SERVER "\x01\x04\xff\x00\xff\x00"));
    reply(DHCP_OFFER, OUR_IP | 255, USUAL);
    reply(DHCP_OFFER, 0x7F000001, USUAL);
    CHECK_EQ(script.stack->dhcp.state, DHCP_SELECTING);
    CHECK_EQ(script.stack->dhcp.refuser, GATEWAY_IP);

    take_offer(USUAL);
    reply(DHCP_ACK, OUR_IP, STR("\x36\x04\x0a\x00\x02\x03" NETWORK LEASE_800S));
    reply(DHCP_ACK, OUR_IP, STR(SERVER NETWORK));
    CHECK_EQ(script.stack->config.address, 0);
}

TEST(dhcp_renews_at_half_time_and_keeps_connections)
{
    get_lease(USUAL);
    for (int i = 0; i < 3; i++) {
        CHECK_EQ(script_await_packet(), 400 * SECOND);
        expect_renewal(GATEWAY_IP);
        uint32_t transaction = last_question().transaction;
        Caller caller = caller_connect(1);
        deliver(answer_to(transaction, DHCP_ACK, OUR_IP, USUAL));
        CHECK_EQ(program_try_read(&caller), SOCKET_LATER);
        caller_send(&caller, TCP_RST, 0, 0, 0);
        tcp_close(script.tcp, caller.connection);
    }
}

TEST(dhcp_keeps_the_servers_own_times)
{
    get_lease(STR(SERVER NETWORK LEASE_800S "\x3a\x04\x00\x00\x00\x0a\x3b\x04\x00\x00\x00\x1e"));
    CHECK_EQ(script_await_packet(), 10 * SECOND);
    expect_renewal(GATEWAY_IP);
    CHECK_EQ(script_await_packet(), 20 * SECOND);
    expect_renewal(IPV4_BROADCAST);
    reply(DHCP_ACK, OUR_IP, STR("\x36\x04\x0a\x00\x02\x03" NETWORK LEASE_800S));
    CHECK_EQ(script_await_packet(), 400 * SECOND);
    expect_renewal(GATEWAY_IP + 1);
}

TEST(dhcp_unanswered_lease_runs_out)
{
    get_lease(USUAL);
    const uint64_t waits[] = { 400, 150, 75, 60, 15, 60 };
    for (size_t i = 0; i < COUNT_OF(waits); i++) {
        CHECK_EQ(script_await_packet(), waits[i] * SECOND);
        expect_renewal(i < 4 ? GATEWAY_IP : IPV4_BROADCAST);
    }
    Caller caller = caller_connect(1);
    CHECK_EQ(script_await_packet(), 40 * SECOND);
    expect_discovery();
    CHECK_EQ(program_try_read(&caller), SOCKET_FAILED);
    caller = caller_make(2);
    CHECK(!caller_knock(&caller, 0));
}

TEST(dhcp_refusal_starts_over_after_a_pause_and_the_port_stays_open)
{
    get_lease(USUAL);
    script_await_packet();
    reply(DHCP_NAK, 0, STR(SERVER));
    CHECK_EQ(script.stack->config.address, 0);
    CHECK_EQ(script_await_packet(), 2 * SECOND);
    expect_discovery();
    take_offer(USUAL);
    reply(DHCP_ACK, OUR_IP, USUAL);
    CHECK(caller_connect(1).connection);
}
