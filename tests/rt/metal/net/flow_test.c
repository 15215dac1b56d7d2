/* Moving data: windows, retransmission and congestion, one segment at a time. */
#include "tests/rt/metal/net/script.h"

enum { M = SCRIPT_MSS };

static size_t count_packets(void)
{
    size_t count = 0;
    while (script_next_packet())
        count++;
    return count;
}

/* With a first flight of ten segments on its way. */
static Caller start_sending(void)
{
    script_start(4, 32768, false);
    Caller caller = caller_connect(1);
    program_write(&caller, 0, 32 * M);
    for (int i = 0; i < 10; i++)
        EXPECT(&caller, TCP_ACK, i * M, 0, M);
    EXPECT_SILENCE();
    return caller;
}

TEST(tcp_segments_keep_to_the_peers_mss)
{
    const uint16_t cases[][2] = { { 0, 536 }, { 1, 64 }, { 700, 700 }, { 9000, 1460 } };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        script_start(4, 4096, false);
        Caller caller = caller_make(1);
        CHECK(caller_knock(&caller, cases[i][0]));
        caller_send(&caller, TCP_ACK, 0, 0, 0);
        caller.connection = tcp_accept(script.tcp, tcp_listener_on(script.tcp, OUR_PORT));
        program_write(&caller, 0, 4096);
        EXPECT(&caller, TCP_ACK, 0, 0, cases[i][1]);
        size_t len;
        CHECK_EQ(tcp_write(caller.connection, STR("x"), &len), SOCKET_LATER);
        CHECK_EQ(tcp_readiness(caller.connection), 0);
    }
}

TEST(tcp_small_writes_leave_at_once)
{
    script_start(4, 4096, false);
    Caller caller = caller_connect(1);
    for (int i = 0; i < 20; i++) {
        program_write(&caller, (size_t)i, 1);
        EXPECT(&caller, TCP_ACK, i, 0, 1);
        CHECK(script_segment().flags & TCP_PSH);
    }
}

TEST(tcp_time_out_follows_rfc_6298)
{
    RoundTrip trip = { .timeout_ns = RTO_FIRST_NS };
    round_trip_sample(&trip, 800 * MS);
    CHECK_EQ(trip.timeout_ns, (800 + 4 * 400) * MS);
    round_trip_sample(&trip, 1600 * MS);
    CHECK_EQ(trip.timeout_ns, (900 + 4 * 500) * MS);
    for (int i = 0; i < 200; i++)
        round_trip_sample(&trip, MS);
    CHECK_EQ(trip.timeout_ns, 201 * MS);
}

TEST(tcp_retransmission_backs_off_and_gives_up)
{
    Caller caller = start_sending();
    for (int i = 0; i < 12; i++) {
        CHECK_EQ(script_await_packet(), MIN(200 * MS << i, 60 * SECOND));
        SEGMENT_IS(&caller, TCP_ACK, 0, 0, M);
    }
    CHECK_EQ(script_await_packet(), 60 * SECOND);
    SEGMENT_IS(&caller, TCP_RST | TCP_ACK, 10 * M, 0, 0);
    CHECK_EQ(program_try_read(&caller), SOCKET_FAILED);
}

TEST(tcp_repeated_segments_are_not_timed)
{
    script_start(4, 4096, false);
    Caller caller = caller_connect(1);
    program_write(&caller, 0, 1);
    CHECK_EQ(script_await_packet(), 0);
    CHECK_EQ(script_await_packet(), 200 * MS);
    caller_send(&caller, TCP_ACK, 0, 1, 0);
    program_write(&caller, 1, 1);
    CHECK_EQ(script_await_packet(), 0);
    CHECK_EQ(stack_deadline(script.stack) - script.now, 400 * MS);

    script.now += 80 * MS;
    caller_send(&caller, TCP_ACK, 0, 2, 0);
    program_write(&caller, 2, 1);
    CHECK_EQ(script_await_packet(), 0);
    CHECK_EQ(script_await_packet(), (80 / 8 + 200) * MS);
}

TEST(tcp_slow_start_gives_way_to_congestion_avoidance)
{
    Caller caller = start_sending();
    script_await_packet(); /* the time-out leaves one segment, and a threshold of five */
    EXPECT_SILENCE();
    const size_t released[] = { 2, 2, 2, 2, 1, 1, 1, 1, 2, 1, 1, 1, 1, 1, 2 };
    for (size_t i = 0; i < COUNT_OF(released); i++) {
        caller_send(&caller, TCP_ACK, 0, (int64_t)(i + 1) * M, 0);
        CHECK_MSG(count_packets() == released[i], "acknowledgement %zu", i);
    }
}

TEST(tcp_three_duplicates_repair_two_holes_without_a_time_out)
{
    Caller caller = start_sending(); /* of which segments 0 and 4 are lost */
    for (int i = 10; i < 12; i++) {
        caller_send(&caller, TCP_ACK, 0, 0, 0);
        EXPECT(&caller, TCP_ACK, i * M, 0, M);
        EXPECT_SILENCE();
    }
    caller_send(&caller, TCP_ACK, 0, 0, 0);
    EXPECT(&caller, TCP_ACK, 0, 0, M);
    for (int i = 3; i < 10; i++) { /* nothing new until the flight is down to five */
        caller_send(&caller, TCP_ACK, 0, 0, 0);
        CHECK_EQ(count_packets(), i >= 7);
    }
    caller_send(&caller, TCP_ACK, 0, 4 * M, 0);
    EXPECT(&caller, TCP_ACK, 4 * M, 0, M);
    CHECK_EQ(count_packets(), 1);
    caller_send(&caller, TCP_ACK, 0, 13 * M, 0);
    CHECK_EQ(count_packets(), 1);
    CHECK_EQ(congestion_allowance(&caller.connection->congestion), 4 * M);
}

TEST(tcp_window_updates_and_data_are_not_duplicates)
{
    Caller caller = start_sending();
    for (int i = 0; i < 4; i++) {
        caller.window++;
        caller_send(&caller, TCP_ACK, i, 0, 0);
        caller_send(&caller, TCP_ACK, i, 0, 1);
        EXPECT(&caller, TCP_ACK, 10 * M, i + 1, 0);
        EXPECT_SILENCE();
    }
}

TEST(tcp_idle_connection_starts_small_again)
{
    Caller caller = start_sending();
    for (int i = 1; i <= 32; i++, count_packets())
        caller_send(&caller, TCP_ACK, 0, i * M, 0);
    CHECK(congestion_allowance(&caller.connection->congestion) > 20 * M);
    script.now += SECOND;
    program_write(&caller, 32 * M, 32 * M);
    CHECK_EQ(count_packets(), 10);
}

static Caller meet_closed_window(void)
{
    script_start(4, 4096, false);
    Caller caller = caller_connect(1);
    caller.window = 0;
    caller_send(&caller, TCP_ACK, 0, 0, 0);
    program_write(&caller, 0, 3 * M);
    return caller;
}

TEST(tcp_closed_window_is_probed_for_as_long_as_the_peer_answers)
{
    Caller caller = meet_closed_window();
    for (int i = 0; i < 30; i++) {
        CHECK_EQ(script_await_packet(), MIN(200 * MS << i, 60 * SECOND));
        SEGMENT_IS(&caller, TCP_ACK, -1, 0, 0);
        caller_send(&caller, TCP_ACK, 0, 0, 0);
    }
    caller.window = M + 10;
    caller_send(&caller, TCP_ACK, 0, 0, 0);
    EXPECT(&caller, TCP_ACK, 0, 0, M);
    EXPECT_SILENCE();
    caller.window = 10;
    caller_send(&caller, TCP_ACK, 0, M, 0);
    CHECK_EQ(script_await_packet(), 200 * MS); /* a sliver waits, but not for ever */
    SEGMENT_IS(&caller, TCP_ACK, M, 0, 10);
}

TEST(tcp_closed_window_cannot_hold_an_abandoned_connection)
{
    Caller caller = meet_closed_window();
    tcp_close(script.tcp, caller.connection);
    for (int i = 0; i < 12; i++) {
        script_await_packet();
        caller_send(&caller, TCP_ACK, 0, 0, 0);
    }
    script_await_packet();
    SEGMENT_IS(&caller, TCP_RST | TCP_ACK, 0, 0, 0);
}

TEST(tcp_survives_a_window_that_shrinks)
{
    Caller caller = start_sending();
    caller.window = 0;
    caller_send(&caller, TCP_ACK, 0, M, 0);
    for (int i = 0; i < 20; i++) {
        script_await_packet();
        SEGMENT_IS(&caller, TCP_ACK, M - 1, 0, 0);
        caller_send(&caller, TCP_ACK, 0, M, 0);
    }
    caller.window = SCRIPT_WINDOW;
    caller_send(&caller, TCP_ACK, 0, M, 0);
    EXPECT(&caller, TCP_ACK, M, 0, M);
}

TEST(tcp_our_window_closes_and_opens_in_whole_segments)
{
    script_start(4, 4096, false);
    Caller caller = caller_connect(1);
    for (int i = 0; i < 5; i++)
        caller_send(&caller, TCP_ACK, i * M, 0, M);
    EXPECT(&caller, TCP_ACK, 0, 4096, 0);
    CHECK_EQ(script_segment().window, 0);
    program_read(&caller, 0, M - 1);
    EXPECT_SILENCE();
    caller_send(&caller, TCP_ACK, 4096, 0, 1);
    EXPECT(&caller, TCP_ACK, 0, 4096, 0);
    CHECK_EQ(script_segment().window, 0);

    program_write(&caller, 0, 5); /* is acknowledged, though the window is shut */
    EXPECT(&caller, TCP_ACK, 0, 4096, 5);
    caller_send(&caller, TCP_ACK, 4097, 5, 0);
    CHECK(!tcp_is_sending(script.tcp));

    program_read(&caller, M - 1, 1);
    EXPECT(&caller, TCP_ACK, 5, 4096, 0);
    CHECK_EQ(script_segment().window, M);
}

TEST(tcp_each_early_segment_is_kept_and_earns_a_duplicate)
{
    script_start(4, 4096, false);
    Caller caller = caller_connect(1);
    caller_send(&caller, TCP_ACK | TCP_FIN, 3000, 0, 500);
    caller_send(&caller, TCP_ACK, 1000, 0, 500);
    caller_send(&caller, TCP_ACK, 1400, 0, 1000);
    for (int i = 0; i < 3; i++)
        EXPECT(&caller, TCP_ACK, 0, 0, 0);
    CHECK_EQ(tcp_readiness(caller.connection), SOCKET_WRITABLE);
    caller_send(&caller, TCP_ACK, 0, 0, 1000);
    EXPECT(&caller, TCP_ACK, 0, 2400, 0);
    caller_send(&caller, TCP_ACK, 2000, 0, 1000);
    EXPECT(&caller, TCP_ACK, 0, 3501, 0);
    program_read(&caller, 0, 3500);
}

TEST(tcp_more_gaps_than_are_remembered_lose_nothing)
{
    script_start(4, 4096, false);
    Caller caller = caller_connect(1);
    for (int i = 99; i > 0; i -= 2)
        caller_send(&caller, TCP_ACK, i, 0, 1);
    for (int i = 0; i < 100; i += 2)
        caller_send(&caller, TCP_ACK, i, 0, 1);
    program_read(&caller, 0, 2 * RECEIVER_ISLANDS + 1);
    CHECK_EQ(program_try_read(&caller), SOCKET_LATER);
    caller_send(&caller, TCP_ACK, 0, 0, 100);
    program_read(&caller, 2 * RECEIVER_ISLANDS + 1, 99 - 2 * RECEIVER_ISLANDS);
}
