/* Opening, closing and resetting connections, and the table that holds them. */
#include "tests/rt/metal/net/script.h"

static TcpConnection *waiting_client(void)
{
    return tcp_waiting_client(script.tcp, tcp_listener_on(script.tcp, OUR_PORT));
}

TEST(tcp_handshake_offers_our_mss_and_window)
{
    script_start(4, 4096, false);
    Caller caller = caller_make(1);
    CHECK(caller_knock(&caller, 1460));
    CHECK_EQ(script_segment().mss, 1460);
    CHECK_EQ(script_segment().window, 4096);
    CHECK(!waiting_client());

    uint32_t first_answer = caller.our_base;
    CHECK(caller_knock(&caller, 1460));
    CHECK_EQ(caller.our_base, first_answer);
    for (int wrong = 0; wrong <= 2; wrong += 2) {
        caller_send(&caller, TCP_ACK, 0, wrong - 1, 0);
        EXPECT(&caller, TCP_RST, wrong - 1, 0, 0);
        CHECK(!waiting_client());
    }
    caller_send(&caller, TCP_ACK, 0, 0, 5); /* as when the bare acknowledgement is lost */
    EXPECT(&caller, TCP_ACK, 0, 5, 0);
    CHECK(waiting_client());
}

TEST(tcp_unfinished_handshake_is_retried_then_forgotten)
{
    script_start(4, 4096, false);
    Caller caller = caller_make(1);
    CHECK(caller_knock(&caller, 0));
    for (uint64_t wait = SECOND; wait <= 16 * SECOND; wait *= 2) {
        CHECK_EQ(script_await_packet(), wait);
        SEGMENT_IS(&caller, TCP_SYN | TCP_ACK, -1, 0, 0);
    }
    CHECK_EQ(script_await_packet(), 32 * SECOND);
    SEGMENT_IS(&caller, TCP_RST | TCP_ACK, 0, 0, 0);
    CHECK_EQ(script_await_packet(), OS_FOREVER);
    CHECK_EQ(script.tcp->used, 0);
}

TEST(tcp_strays_are_reset_but_resets_are_not)
{
    script_start(4, 4096, false);
    Caller caller = caller_make(1);
    caller_send(&caller, TCP_ACK, 3, 7, 2);
    EXPECT(&caller, TCP_RST, 7, 0, 0);
    caller_send(&caller, TCP_SYN | TCP_ACK, 3, 7, 0);
    EXPECT(&caller, TCP_RST, 7, 0, 0);
    caller_send(&caller, TCP_SYN | TCP_FIN, 3, 7, 0);
    caller_send(&caller, TCP_RST | TCP_ACK, 3, 7, 0);
    EXPECT_SILENCE();
    for (caller.route.to_port = 0; caller.route.to_port < 2; caller.route.to_port++) {
        caller_send(&caller, TCP_SYN, -1, 0, 0);
        EXPECT(&caller, TCP_RST | TCP_ACK, 0, 0, 0);
    }
    CHECK_EQ(script.tcp->used, 0);
}

TEST(tcp_listener_for_one_client_is_closed_to_others)
{
    script_start(4, 4096, false);
    tcp_listener_on(script.tcp, OUR_PORT)->only_client = GATEWAY_IP;
    Caller caller = caller_make(1);
    caller_send(&caller, TCP_SYN, -1, 0, 0);
    EXPECT(&caller, TCP_RST | TCP_ACK, 0, 0, 0);
    caller.route.from = GATEWAY_IP;
    CHECK(caller_knock(&caller, 0));
}

static uint32_t first_number(uint16_t port, uint8_t secret, uint64_t delay)
{
    script_start(4, 4096, false);
    script.tcp->secret.bytes[31] = secret;
    script.now += delay;
    Caller caller = caller_make(port);
    CHECK(caller_knock(&caller, 0));
    return caller.our_base;
}

TEST(tcp_first_numbers_follow_the_secret_the_ports_and_the_clock)
{
    CHECK_EQ(first_number(1, 0, SECOND) - first_number(1, 0, 0), 250000);
    int by_port = 0, by_secret = 0;
    for (uint8_t i = 1; i <= 32; i++) {
        by_port += __builtin_popcount(first_number(i, 0, 0) ^ first_number(i + 1, 0, 0));
        by_secret += __builtin_popcount(first_number(1, i, 0) ^ first_number(1, i + 1, 0));
    }
    CHECK(by_port > 440 && by_port < 584); /* half of 1024 bits, within 4.5 deviations */
    CHECK(by_secret > 440 && by_secret < 584);
}

TEST(tcp_only_an_exact_reset_is_believed)
{
    script_start(4, 4096, false);
    Caller caller = caller_connect(1);
    caller_send(&caller, TCP_RST, -1, 0, 0);
    caller_send(&caller, TCP_RST, 4096, 0, 0);
    EXPECT_SILENCE();
    caller_send(&caller, TCP_RST, 1, 0, 0);
    EXPECT(&caller, TCP_ACK, 0, 0, 0);
    caller_send(&caller, TCP_RST, 2, 0, 0);
    EXPECT_SILENCE(); /* too soon for another challenge */
    CHECK_EQ(tcp_readiness(caller.connection), SOCKET_WRITABLE);

    caller_send(&caller, TCP_RST, 0, 0, 0);
    EXPECT_SILENCE();
    size_t len;
    CHECK_EQ(tcp_readiness(caller.connection), SOCKET_READABLE | SOCKET_WRITABLE | SOCKET_HUNG_UP);
    CHECK_EQ(program_try_read(&caller), SOCKET_FAILED);
    CHECK_EQ(tcp_write(caller.connection, STR("x"), &len), SOCKET_FAILED);
}

TEST(tcp_blind_syns_and_data_are_challenged)
{
    script_start(4, 4096, false);
    Caller caller = caller_connect(1);
    const struct {
        uint8_t flags;
        int64_t seq, ack;
    } guesses[] = { { TCP_SYN, 0, 0 },    { TCP_SYN, 1 << 20, 0 },
                    { TCP_ACK, 0, 1 },    { TCP_ACK, 0, -SCRIPT_WINDOW - 1 },
                    { TCP_ACK, 5000, 0 }, { TCP_ACK, -9, 0 } };
    for (size_t i = 0; i < COUNT_OF(guesses); i++, script.now += SECOND) {
        caller_send(&caller, guesses[i].flags, guesses[i].seq, guesses[i].ack, 4);
        EXPECT(&caller, TCP_ACK, 0, 0, 0);
        CHECK_EQ(program_try_read(&caller), SOCKET_LATER);
    }
    caller_send(&caller, 0, 0, 0, 4);
    EXPECT_SILENCE();
    caller_send(&caller, TCP_ACK, 0, -SCRIPT_WINDOW, 4);
    program_read(&caller, 0, 4);
}

TEST(tcp_peer_that_closes_first_still_gets_its_reply)
{
    script_start(4, 4096, false);
    Caller caller = caller_connect(1);
    caller_send(&caller, TCP_ACK | TCP_FIN, 0, 0, 3);
    EXPECT(&caller, TCP_ACK, 0, 4, 0);
    CHECK(tcp_readiness(caller.connection) & SOCKET_HUNG_UP);
    program_read(&caller, 0, 3);
    CHECK_EQ(program_try_read(&caller), SOCKET_FAILED);
    program_write(&caller, 0, SCRIPT_MSS);
    tcp_close(script.tcp, caller.connection);
    EXPECT(&caller, TCP_ACK | TCP_FIN, 0, 4, SCRIPT_MSS);
    CHECK(tcp_is_sending(script.tcp));
    caller_send(&caller, TCP_ACK, 4, SCRIPT_MSS + 1, 0);
    EXPECT_SILENCE();
    CHECK_EQ(script.tcp->used, 0); /* with no TIME-WAIT */
}

static Caller reach_time_wait(uint16_t port)
{
    Caller caller = caller_connect(port);
    tcp_end_output(caller.connection);
    EXPECT(&caller, TCP_ACK | TCP_FIN, 0, 0, 0);
    caller_send(&caller, TCP_ACK | TCP_FIN, 0, 1, 2);
    EXPECT(&caller, TCP_ACK, 1, 3, 0);
    program_read(&caller, 0, 2);
    tcp_close(script.tcp, caller.connection);
    EXPECT_SILENCE();
    return caller;
}

TEST(tcp_time_wait_answers_a_repeated_fin_and_ends)
{
    script_start(4, 4096, false);
    Caller caller = reach_time_wait(1);
    uint64_t repeated_at = script.now += 59 * SECOND;
    caller_send(&caller, TCP_ACK | TCP_FIN, 2, 1, 0);
    EXPECT(&caller, TCP_ACK, 1, 3, 0);
    CHECK_EQ(script_await_packet(), OS_FOREVER);
    CHECK_EQ(script.now - repeated_at, 60 * SECOND);
    CHECK_EQ(script.tcp->used, 0);
}

TEST(tcp_time_wait_yields_only_to_a_newer_syn)
{
    script_start(4, 4096, false);
    Caller old = reach_time_wait(1), again = old;
    CHECK(!caller_knock(&again, 0));
    again.own_base += 100;
    CHECK(caller_knock(&again, 0));
    CHECK(seq_before(old.our_base + 1, again.our_base)); /* though the clock has stood still */
}

TEST(tcp_both_sides_may_close_at_once)
{
    script_start(4, 4096, false);
    Caller caller = caller_connect(1);
    tcp_close(script.tcp, caller.connection);
    EXPECT(&caller, TCP_ACK | TCP_FIN, 0, 0, 0);
    caller_send(&caller, TCP_ACK | TCP_FIN, 0, 0, 0);
    EXPECT(&caller, TCP_ACK, 1, 1, 0);
    script_await_packet();
    SEGMENT_IS(&caller, TCP_ACK | TCP_FIN, 0, 1, 0);
    caller_send(&caller, TCP_ACK, 1, 1, 0);
    CHECK_EQ(caller.connection->state, TCP_TIME_WAIT);
}

TEST(tcp_input_that_nobody_will_read_resets_the_peer)
{
    script_start(4, 4096, false);
    Caller unread = caller_connect(1), late = caller_connect(2), queued = caller_make(3);
    caller_send(&unread, TCP_ACK, 0, 0, 9);
    tcp_close(script.tcp, unread.connection);
    EXPECT(&unread, TCP_RST | TCP_ACK, 0, 9, 0);

    tcp_close(script.tcp, late.connection);
    EXPECT(&late, TCP_ACK | TCP_FIN, 0, 0, 0);
    caller_send(&late, TCP_ACK, 0, 1, 9);
    EXPECT(&late, TCP_RST, 1, 0, 0);

    CHECK(caller_knock(&queued, 0));
    caller_send(&queued, TCP_ACK, 0, 0, 0);
    tcp_stop_listening(script.tcp, tcp_listener_on(script.tcp, OUR_PORT));
    EXPECT(&queued, TCP_RST | TCP_ACK, 0, 0, 0);
    EXPECT_SILENCE();
    CHECK_EQ(script.tcp->used, 0);
}

TEST(tcp_peer_that_never_closes_is_forgotten)
{
    script_start(4, 4096, false);
    Caller caller = caller_connect(1);
    uint64_t start = script.now;
    tcp_close(script.tcp, caller.connection);
    EXPECT(&caller, TCP_ACK | TCP_FIN, 0, 0, 0);
    caller_send(&caller, TCP_ACK, 0, 1, 0);
    CHECK_EQ(script_await_packet(), OS_FOREVER);
    CHECK_EQ(script.now - start, 60 * SECOND);
    CHECK_EQ(script.tcp->used, 0);
}

TEST(tcp_keep_alive_spares_the_living_and_finds_the_dead)
{
    script_start(4, 4096, false);
    Caller caller = caller_connect(1);
    for (int i = 0; i < 20; i++) {
        CHECK_EQ(script_await_packet(), 120 * SECOND);
        SEGMENT_IS(&caller, TCP_ACK, -1, 0, 0);
        caller_send(&caller, TCP_ACK, 0, 0, 0);
    }
    caller_send(&caller, TCP_ACK, -1, 0, 0); /* the peer's own */
    EXPECT(&caller, TCP_ACK, 0, 0, 0);
    uint64_t start = script.now;
    do
        CHECK(script_await_packet() != OS_FOREVER);
    while (!(script_segment().flags & TCP_RST));
    CHECK_EQ(script.now - start, 300 * SECOND);
    CHECK_EQ(program_try_read(&caller), SOCKET_FAILED);
}

TEST(tcp_unfinished_handshakes_cannot_keep_clients_out)
{
    script_start(32, 4096, false);
    Caller early = caller_connect(1), honest = caller_make(2);
    for (uint16_t port = 100; port < 5000; port++, script.now += MS / 10) {
        Caller silent = caller_make(port);
        CHECK(caller_knock(&silent, 0));
        if (port == 3000)
            CHECK(caller_knock(&honest, 0));
        if (port == 3025)
            caller_send(&honest, TCP_ACK, 0, 0, 3);
    }
    honest.connection = tcp_accept(script.tcp, tcp_listener_on(script.tcp, OUR_PORT));
    CHECK(honest.connection && !waiting_client());
    program_read(&honest, 0, 3);
    caller_send(&early, TCP_ACK, 0, 0, 3);
    program_read(&early, 0, 3);
}

TEST(tcp_full_table_gives_up_the_finished_then_the_abandoned)
{
    script_start(3, 4096, false);
    Caller held = caller_connect(1), abandoned = caller_connect(2), last = caller_make(6);
    tcp_close(script.tcp, abandoned.connection);
    EXPECT(&abandoned, TCP_ACK | TCP_FIN, 0, 0, 0);
    Caller finished = reach_time_wait(3);
    CHECK(caller_connect(4).connection == finished.connection);
    CHECK(caller_connect(5).connection == abandoned.connection);
    CHECK(!caller_knock(&last, 0));

    caller_send(&held, TCP_RST, 0, 0, 0);
    CHECK(!caller_knock(&last, 0)); /* the program still holds it */
    tcp_close(script.tcp, held.connection);
    CHECK(caller_knock(&last, 0));
}

TEST(tcp_clients_are_accepted_in_order)
{
    script_start(4, 4096, false);
    Caller callers[] = { caller_make(1), caller_make(2), caller_make(3) };
    for (size_t i = 0; i < 3; i++)
        CHECK(caller_knock(&callers[i], 0));
    for (size_t i = 3; i--; script.now += MS)
        caller_send(&callers[i], TCP_ACK, 0, 0, 0);
    for (uint16_t port = 3; port; port--)
        CHECK_EQ(tcp_accept(script.tcp, tcp_listener_on(script.tcp, OUR_PORT))->route.to_port,
                 port);
}
