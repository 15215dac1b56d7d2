/* ARP, routing, ICMP echo, and the frames that must be dropped. */
#include "tests/rt/metal/net/script.h"

/* An echo request with an odd length. 0x0800 + 0x1234 + 0x0001 + 0x6162 + 0x6300 is 0xDE97. */
static const uint8_t echo[] = { 8, 0, 0x21, 0x68, 0x12, 0x34, 0, 1, 'a', 'b', 'c' };

static Frame ping(Ipv4 from, Ipv4 to)
{
    return ipv4_frame(from, to, PROTOCOL_ICMP, str_make(echo, sizeof echo));
}

static void expect_question(Ipv4 target)
{
    ArpMessage asked;
    CHECK(script_next_frame() && frame_as_arp(&script.frame, &asked));
    CHECK(!asked.is_reply && asked.sender == OUR_IP);
    CHECK_EQ(asked.target, target);
    CHECK_BYTES(script.frame.bytes, mac_broadcast.bytes, MAC_BYTES);
}

static void expect_pong(Ipv4 to, Mac by_way_of)
{
    const uint8_t answer[] = { 0, 0, 0x29, 0x68, 0x12, 0x34, 0, 1, 'a', 'b', 'c' };
    Ipv4Packet packet;
    CHECK(script_next_frame() && frame_as_ipv4(&script.frame, PROTOCOL_ICMP, &packet));
    CHECK(packet.from == OUR_IP && packet.to == to && packet.payload.len == sizeof answer);
    CHECK_BYTES(packet.payload.ptr, answer, sizeof answer);
    CHECK_BYTES(script.frame.bytes, by_way_of.bytes, MAC_BYTES);
}

TEST(stack_checksum_is_rfc_1071s)
{
    CHECK_EQ(internet_checksum(STR("\x00\x01\xf2\x03\xf4\xf5\xf6\xf7")), 0xFFFF - 0xDDF2);
    CHECK_EQ(internet_checksum(STR("\xff\xff\xff\xff\x00\x01")), 0xFFFE); /* carries twice */
}

TEST(stack_announces_its_address_twice_and_then_rests)
{
    script = (Script){ .stack = sample_stack((TcpSizes){ 1, 1024 }, false, test_arena()) };
    expect_question(OUR_IP);
    CHECK(!script_next_frame());
    script.now = stack_deadline(script.stack);
    expect_question(OUR_IP);
    CHECK_EQ(stack_deadline(script.stack), OS_FOREVER);
}

TEST(stack_answers_arp_for_its_own_address_alone)
{
    script_start(1, 1024, false);
    script_deliver(arp_frame(CLIENT_IP, GATEWAY_IP, false));
    script_deliver(arp_frame(GATEWAY_IP, OUR_IP, true));
    CHECK(!script_next_frame());
    script_deliver(arp_frame(CLIENT_IP, OUR_IP, false));
    const uint8_t answer[FRAME_MIN] = "\x52\x55\x0a\x00\x02\x09\x52\x54\x00\x12\x34\x56\x08\x06"
                                      "\x00\x01\x08\x00\x06\x04\x00\x02"
                                      "\x52\x54\x00\x12\x34\x56\x0a\x00\x02\x0f"
                                      "\x52\x55\x0a\x00\x02\x09\x0a\x00\x02\x09";
    memset(script.frame.bytes, 0xEE, FRAME_MAX); /* must not show in the padding */
    CHECK(script_next_frame() && script.frame.len == FRAME_MIN);
    CHECK_BYTES(script.frame.bytes, answer, FRAME_MIN);
    script_deliver(ping(CLIENT_IP, OUR_IP));
    expect_pong(CLIENT_IP, mac_of(CLIENT_IP));
}

TEST(stack_holds_frames_until_the_gateway_is_found)
{
    script_start(1, 1024, false);
    script_deliver(ping(FAR_IP, OUR_IP));
    script_deliver(ping(FAR_IP + 1, OUR_IP));
    expect_question(GATEWAY_IP);
    CHECK(!script_next_frame());
    script_deliver(arp_frame(GATEWAY_IP, OUR_IP, true));
    expect_pong(FAR_IP, mac_of(GATEWAY_IP));
    expect_pong(FAR_IP + 1, mac_of(GATEWAY_IP));
    CHECK_EQ(stack_deadline(script.stack), OS_FOREVER);
}

TEST(stack_gives_up_on_a_silent_neighbour)
{
    script_start(1, 1024, false);
    script_deliver(ping(CLIENT_IP, OUR_IP));
    for (int i = 0; i < 3; i++, script.now = stack_deadline(script.stack))
        expect_question(CLIENT_IP);
    CHECK(!script_next_frame());
    script_deliver(arp_frame(CLIENT_IP, OUR_IP, true));
    CHECK_EQ(script_await_packet(), OS_FOREVER);
}

TEST(stack_follows_a_neighbour_to_a_new_card)
{
    script_start(1, 1024, false);
    script_deliver(arp_frame(CLIENT_IP, OUR_IP, true));
    script.now += 60 * SECOND;
    script_deliver(ping(CLIENT_IP, OUR_IP));
    expect_question(CLIENT_IP);
    expect_pong(CLIENT_IP, mac_of(CLIENT_IP));

    Frame moved = arp_frame(CLIENT_IP, CLIENT_IP, false);
    memcpy(moved.bytes + ETHERNET_HEADER + 8, mac_of(FAR_IP).bytes, MAC_BYTES);
    script_deliver(moved);
    script_deliver(ping(CLIENT_IP, OUR_IP));
    expect_pong(CLIENT_IP, mac_of(FAR_IP));
}

TEST(stack_outlasts_more_neighbours_than_it_has_room_for)
{
    script_start(1, 1024, false);
    script.stack->config.mask = 0xFF000000;
    for (Ipv4 from = OUR_IP + 1; from < OUR_IP + 4 * LINK_NEIGHBOURS; from++, script.now++)
        script_deliver(ping(from, OUR_IP));
    script_deliver(ping(CLIENT_IP, OUR_IP));
    script_deliver(arp_frame(CLIENT_IP, OUR_IP, true));
    ArpMessage asked;
    while (script_next_frame() && frame_as_arp(&script.frame, &asked))
        continue;
    CHECK_BYTES(script.frame.bytes, mac_of(CLIENT_IP).bytes, MAC_BYTES);
    for (; script.now != OS_FOREVER; script.now = stack_deadline(script.stack))
        while (script_next_frame())
            CHECK(frame_as_arp(&script.frame, &asked));
    CHECK_EQ(script.stack->link.held_count, 0);
}

TEST(stack_notices_a_rival_but_not_its_own_echo)
{
    script_start(1, 1024, false);
    Frame claim = arp_frame(OUR_IP, OUR_IP, false);
    script_deliver(claim);
    CHECK(!script.stack->link.has_rival);
    claim.bytes[ETHERNET_HEADER + 13]++;
    script_deliver(claim);
    CHECK(script.stack->link.has_rival);
}

TEST(stack_drops_packets_with_impossible_addresses)
{
    script_start(1, 1024, false);
    const Ipv4 senders[] = { 0, 0x7F000001, 0xE0000001, IPV4_BROADCAST, OUR_IP, OUR_IP | 255 };
    const Ipv4 receivers[] = { 0, 0x7F000001, CLIENT_IP, IPV4_BROADCAST, OUR_IP | 255 };
    for (size_t i = 0; i < COUNT_OF(senders); i++)
        script_deliver(ping(senders[i], OUR_IP));
    for (size_t i = 0; i < COUNT_OF(receivers); i++)
        script_deliver(ping(CLIENT_IP, receivers[i]));
    Frame misdirected = ping(CLIENT_IP, OUR_IP);
    memcpy(misdirected.bytes, mac_broadcast.bytes, MAC_BYTES);
    script_deliver(misdirected);
    memcpy(misdirected.bytes, mac_of(GATEWAY_IP).bytes, MAC_BYTES);
    script_deliver(misdirected);
    script.stack->config.gateway = 0;
    script_deliver(ping(FAR_IP, OUR_IP));
    CHECK(!script_next_frame());
}

static void renew_header_checksum(Frame *frame)
{
    uint8_t *header = frame->bytes + ETHERNET_HEADER;
    store_be16(header + 10, 0);
    store_be16(header + 10, internet_checksum(str_make(header, (header[0] & 15u) * 4)));
}

TEST(stack_skips_ip_options_and_drops_fragments)
{
    script_start(1, 1024, false);
    script_deliver(arp_frame(CLIENT_IP, OUR_IP, true));
    for (size_t bits = 1; bits <= 0x2000; bits *= 2) {
        Frame fragment = ping(CLIENT_IP, OUR_IP);
        store_be16(fragment.bytes + ETHERNET_HEADER + 6, bits);
        renew_header_checksum(&fragment);
        script_deliver(fragment);
    }
    CHECK(!script_next_frame());
    uint8_t longer[4 + sizeof echo] = { 1, 1, 1, 0 };
    memcpy(longer + 4, echo, sizeof echo);
    Frame frame = ipv4_frame(CLIENT_IP, OUR_IP, PROTOCOL_ICMP, str_make(longer, sizeof longer));
    frame.bytes[ETHERNET_HEADER]++;
    renew_header_checksum(&frame);
    script_deliver(frame);
    expect_pong(CLIENT_IP, mac_of(CLIENT_IP));
}

TEST(stack_drops_every_cut_and_every_flipped_bit)
{
    script_start(1, 1024, false);
    TcpSegment syn = { caller_make(1).route, .flags = TCP_SYN, .mss = 1460 };
    Frame frames[] = { tcp_frame(&syn), ping(CLIENT_IP, OUR_IP) };
    for (Frame *frame = frames; frame < frames + COUNT_OF(frames); frame++) {
        size_t len = ETHERNET_HEADER + load_be16(frame->bytes + ETHERNET_HEADER + 2);
        for (size_t cut = 0; cut < len; cut++)
            stack_receive(script.stack, test_exact(frame->bytes, cut), script.now);
        for (size_t bit = 8 * ETHERNET_HEADER; bit < 8 * len; bit++) {
            Frame damaged = *frame;
            damaged.bytes[bit / 8] ^= (uint8_t)(1 << bit % 8);
            script_deliver(damaged);
        }
        EXPECT_SILENCE();
        script_deliver(*frame);
        CHECK(script_next_packet());
    }
}

static bool parse_with_options(Str options, TcpSegment *segment)
{
    Frame frame = tcp_frame(&(TcpSegment){ caller_make(1).route, .data = options });
    uint8_t *header = frame.bytes + IPV4_PAYLOAD_AT;
    Ipv4Packet packet;
    CHECK(frame_as_ipv4(&frame, PROTOCOL_TCP, &packet));
    header[12] = (uint8_t)(packet.payload.len / 4 << 4);
    store_be16(header + 16, 0);
    store_be16(header + 16, transport_checksum(&packet));
    return tcp_segment_parse(&packet, segment);
}

TEST(stack_finds_the_mss_among_other_options)
{
    TcpSegment segment;
    CHECK(parse_with_options(STR("\x04\x02\x01\x03\x03\x07\x02\x04\x05\xb4\x00\x02"), &segment));
    CHECK(segment.mss == 1460 && !segment.data.len);
    CHECK(parse_with_options(STR("\x02\x03\x05\x00"), &segment) && !segment.mss);
    CHECK(!parse_with_options(STR("\x08\x00\x00\x00"), &segment));
    CHECK(!parse_with_options(STR("\x01\x02\x04\x05"), &segment));
}
