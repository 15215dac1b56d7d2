/* Several clients exchange streams with the whole stack over a simulated network that loses,
 * copies, delays and damages frames. The clock jumps from one deadline to the next, so a timer
 * that the stack fails to report stalls the test. */
#include "tests/rt/metal/net/client.h"

enum { ROUNDS = 25, CLIENTS = 3, LONGEST_STREAM = 40000, MAX_TRAVELLING = 4096 };

typedef struct {
    int lose, copy, delay, damage; /* in percent of the frames, each way */
    bool stalls;                   /* readers pause for seconds */
    bool wraps;                    /* both sides' numbers pass 2^32 */
} Weather;

typedef struct {
    uint64_t due;
    bool inbound;
    Frame *frame;
} Traveller;

/* A client, and the program's end of its connection. */
typedef struct {
    SimClient client;
    TcpConnection *connection;
    int64_t read, written;
    bool input_ended, closed;
    uint64_t client_reads_at, program_reads_at;
} Pair;

static Weather weather;
static Pair pairs[CLIENTS];
static Traveller travellers[MAX_TRAVELLING];
static size_t traveller_count;
static struct {
    size_t repeats, closed_windows, our_closed_windows, wraps;
} seen;

static bool chance(int percent)
{
    return test_random_range(0, 99) < percent;
}

static void launch(Frame frame, bool inbound)
{
    ArpMessage arp;
    /* Only Ethernet's own check guards its header and ARP, and the card makes that one. */
    if (chance(weather.damage) && !frame_as_arp(&frame, &arp))
        frame.bytes[test_random_range(ETHERNET_HEADER, (int64_t)frame.len - 1)] ^=
            (uint8_t)(1 << test_random_range(0, 7));
    for (int copies = !chance(weather.lose) + chance(weather.copy); copies; copies--) {
        uint64_t delay = chance(weather.delay) ? (uint64_t)test_random_range(0, 400) * MS : 0;
        if (traveller_count == MAX_TRAVELLING)
            return;
        Frame *copy = ARENA_NEW(test_arena(), Frame);
        *copy = frame;
        size_t at = traveller_count++; /* the latest comes first */
        uint64_t due = script.now + 5 * MS + delay;
        for (; at && travellers[at - 1].due <= due; at--)
            travellers[at] = travellers[at - 1];
        travellers[at] = (Traveller){ due, inbound, copy };
    }
}

static void launch_segment(const TcpSegment *segment)
{
    launch(tcp_frame(segment), true);
}

static void arrive(Traveller traveller)
{
    ArpMessage asked;
    TcpSegment segment;
    if (traveller.inbound)
        script_deliver(*traveller.frame);
    else if (frame_as_arp(traveller.frame, &asked))
        launch(arp_frame(asked.target, OUR_IP, true), true);
    else if (frame_as_tcp(traveller.frame, &segment))
        sim_client_receive(&pairs[segment.route.to_port - 1].client, &segment, script.now);
}

/* Whether a reader is awake; it may then doze off. */
static bool reads_now(uint64_t *reads_at)
{
    if (script.now < *reads_at)
        return false;
    if (weather.stalls && chance(10))
        *reads_at = script.now + (uint64_t)test_random_range(1, 5000) * MS;
    return true;
}

static void read_some(Pair *pair)
{
    uint8_t bytes[3000];
    size_t len;
    SocketResult result =
        tcp_read(pair->connection, bytes, (size_t)test_random_range(1, sizeof bytes), &len);
    CHECK(result != SOCKET_LATER);
    pair->input_ended = result == SOCKET_FAILED;
    if (pair->input_ended) {
        CHECK_EQ(pair->read, pair->client.send_len);
        return;
    }
    bool intact = true;
    for (size_t i = 0; i < len; i++)
        intact &= bytes[i] == stream_byte((uint64_t)pair->read++);
    CHECK_MSG(intact, "the program read wrong bytes before %lld", (long long)pair->read);
}

static void write_some(Pair *pair)
{
    uint8_t bytes[3000];
    int64_t wish = test_random_range(1, sizeof bytes);
    size_t len = (size_t)MIN(wish, pair->client.receive_len - pair->written);
    for (size_t i = 0; i < len; i++)
        bytes[i] = stream_byte((uint64_t)pair->written + i);
    CHECK_EQ(tcp_write(pair->connection, str_make(bytes, len), &len), SOCKET_DONE);
    pair->written += (int64_t)len;
}

static void run_program(Pair *pair)
{
    if (!pair->connection || pair->closed)
        return;
    bool reads = reads_now(&pair->program_reads_at);
    while (reads && !pair->input_ended && (tcp_readiness(pair->connection) & SOCKET_READABLE))
        read_some(pair);
    int64_t total = pair->client.receive_len;
    while (pair->written < total && (tcp_readiness(pair->connection) & SOCKET_WRITABLE))
        write_some(pair);
    if (pair->written == total)
        tcp_end_output(pair->connection);
    pair->closed = pair->written == total && pair->input_ended;
    if (pair->closed)
        tcp_close(script.tcp, pair->connection);
}

static uint64_t sooner(uint64_t next, uint64_t time)
{
    return time > script.now ? MIN(next, time) : next;
}

/* Everything that happens at one moment; returns the next. */
static uint64_t take_turn(void)
{
    while (traveller_count && travellers[traveller_count - 1].due <= script.now)
        arrive(travellers[--traveller_count]);
    for (TcpConnection *accepted; (accepted = tcp_accept(script.tcp, script.tcp->listeners));) {
        Pair *pair = &pairs[accepted->route.to_port - 1];
        CHECK_MSG(!pair->connection, "one client was accepted twice");
        pair->connection = accepted;
    }
    uint64_t next = OS_FOREVER;
    for (Pair *pair = pairs; pair < pairs + CLIENTS; pair++) {
        run_program(pair);
        sim_client_run(&pair->client, reads_now(&pair->client_reads_at), script.now);
        next = sooner(sooner(sooner(next, pair->client.deadline), pair->client_reads_at),
                      pair->program_reads_at);
    }
    for (TcpSegment segment; script_next_frame(); launch(script.frame, false))
        if (frame_as_tcp(&script.frame, &segment))
            sim_client_check(&pairs[segment.route.to_port - 1].client, &segment);
    CHECK(stack_deadline(script.stack) > script.now);
    next = sooner(next, stack_deadline(script.stack));
    return traveller_count ? sooner(next, travellers[traveller_count - 1].due) : next;
}

/* The first number follows the clock, so we wait for the one that we want. */
static void wait_until_numbers_wrap(const SimClient *client)
{
    Caller scout = caller_make(client->route.from_port);
    CHECK(caller_knock(&scout, 0));
    caller_send(&scout, TCP_RST, 0, 0, 0);
    uint32_t wanted = -(uint32_t)test_random_range(1, client->receive_len + 1);
    script.now += (wanted - scout.our_base) * UINT64_C(4000) - 5 * MS;
}

static int64_t random_length(void)
{
    return test_random_range(1, chance(20) ? 10 : LONGEST_STREAM);
}

static void start_round(void)
{
    script_start(CLIENTS, 1024u << test_random_range(0, 5), false);
    test_random_fill(&script.tcp->secret, sizeof script.tcp->secret);
    for (int i = 0; i < CLIENTS; i++) {
        SimClient *client = &pairs[i].client;
        pairs[i] = (Pair){ 0 };
        client->route =
            (TcpRoute){ i == 1 ? FAR_IP : CLIENT_IP, OUR_IP, (uint16_t)(i + 1), OUR_PORT };
        client->mss = (uint16_t)test_random_range(300, 1460);
        client->capacity = test_random_range(500, chance(50) ? 5000 : UINT16_MAX);
        client->send_len = random_length();
        client->receive_len = random_length();
        client->own_base = weather.wraps ? -(uint32_t)test_random_range(0, client->send_len)
                                         : (uint32_t)test_random();
        client->closes_last = chance(50);
        client->is_secretive = weather.stalls && chance(50);
        client->emit = launch_segment;
        client->has = ARENA_ARRAY(test_arena(), bool, (size_t)client->receive_len + 1);
    }
    if (weather.wraps)
        wait_until_numbers_wrap(&pairs[0].client);
}

static void endure(Weather chosen)
{
    weather = chosen;
    for (int round = 0; round < ROUNDS; round++) {
        size_t mark = arena_mark(test_arena());
        start_round();
        uint64_t start = script.now;
        for (uint64_t next; (next = take_turn()) != OS_FOREVER; script.now = next)
            CHECK_MSG(next - start < 3600 * SECOND, "round %d is stuck", round);
        for (const Pair *pair = pairs; pair < pairs + CLIENTS; pair++) {
            const SimClient *client = &pair->client;
            CHECK_MSG(pair->closed && sim_client_is_done(client), "round %d ended early", round);
            seen.repeats += client->repeats;
            seen.closed_windows += client->closed_windows;
            seen.our_closed_windows += client->our_closed_windows;
            seen.wraps += client->our_base + (uint32_t)client->receive_len < client->our_base;
        }
        CHECK_EQ(script.tcp->used, 0);
        arena_rewind(test_arena(), mark);
    }
}

TEST(tcp_repeats_nothing_on_a_perfect_network)
{
    endure((Weather){ 0 });
    CHECK_EQ(seen.repeats, 0);
}

TEST(tcp_endures_loss)
{
    endure((Weather){ .lose = 10 });
    CHECK(seen.repeats > 100);
}

TEST(tcp_endures_duplication)
{
    endure((Weather){ .copy = 30 });
}

TEST(tcp_endures_reordering)
{
    endure((Weather){ .delay = 30 });
    CHECK(seen.repeats > 10);
}

TEST(tcp_endures_corruption)
{
    endure((Weather){ .damage = 10 });
    CHECK(seen.repeats > 100);
}

TEST(tcp_endures_zero_windows)
{
    endure((Weather){ .stalls = true });
    CHECK(seen.closed_windows > 20 && seen.our_closed_windows > 20);
}

TEST(tcp_endures_wrap_around)
{
    endure((Weather){ .lose = 3, .delay = 10, .wraps = true });
    CHECK(seen.wraps > ROUNDS / 2);
}

TEST(tcp_endures_everything_at_once)
{
    endure((Weather){ 7, 10, 20, 3, true, true });
}
