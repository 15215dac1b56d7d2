#include "tests/rt/metal/net/client.h"

#define RETRY_NS (300 * MS)

bool sim_client_is_done(const SimClient *client)
{
    return client->acked > client->send_len && client->received > client->receive_len;
}

static int64_t window_of(const SimClient *client)
{
    return client->consumed + client->capacity - MIN(client->received, client->receive_len);
}

static void emit(SimClient *client, uint8_t flags, int64_t at, int64_t len)
{
    uint8_t data[ETHERNET_MTU];
    for (int64_t i = 0; i < len; i++)
        data[i] = stream_byte((uint64_t)(at + i));
    client->closed_windows += !window_of(client);
    client->emit(&(TcpSegment){ client->route, client->own_base + (uint32_t)at,
                                client->our_base + (uint32_t)client->received, flags,
                                (uint16_t)window_of(client), flags & TCP_SYN ? client->mss : 0,
                                str_make(data, (size_t)len) });
}

static void acknowledge(SimClient *client)
{
    emit(client, TCP_ACK, MIN(client->highest, client->limit + 1), 0);
}

void sim_client_check(SimClient *client, const TcpSegment *segment)
{
    if (sim_client_is_done(client)) /* late copies of its segments may earn anything */
        return;
    CHECK_MSG(!(segment->flags & TCP_RST), "the stack reset a live connection");
    if (!client->saw_syn)
        client->our_base = segment->seq + 1;
    client->saw_syn = true;
    int64_t at = (int32_t)(segment->seq - client->our_base), len = (int64_t)segment->data.len;
    int64_t ack = (int32_t)(segment->ack - client->own_base);
    CHECK(ack >= client->acked && ack <= client->highest);
    CHECK_MSG(ack + segment->window >= client->our_edge, "the stack's window shrank");
    client->our_edge = ack + segment->window;
    client->our_closed_windows += !segment->window;
    if (segment->flags & TCP_FIN)
        CHECK_EQ(at + len, client->receive_len);
    if (!len)
        return;
    CHECK(len <= client->mss && at >= 0 && at + len <= client->receive_len);
    CHECK_MSG(at + len <= client->consumed + client->capacity, "data beyond the client's window");
    bool intact = true;
    for (int64_t i = 0; i < len; i++)
        intact &= segment->data.ptr[i] == stream_byte((uint64_t)(at + i));
    CHECK_MSG(intact, "the stack sent wrong bytes at %lld", (long long)at);
    client->repeats += at < client->our_highest;
    client->our_highest = MAX(client->our_highest, at + len);
}

void sim_client_receive(SimClient *client, const TcpSegment *segment, uint64_t now)
{
    if ((segment->flags & TCP_RST) || (!client->connected && !(segment->flags & TCP_SYN)) ||
        ((segment->flags & TCP_SYN) && segment->seq + 1 != client->our_base))
        return;
    client->connected = true;
    int64_t ack = (int32_t)(segment->ack - client->own_base);
    if (ack > client->acked) {
        client->acked = ack;
        client->next = MAX(client->next, ack);
        client->deadline = now + RETRY_NS;
    }
    client->limit = MAX(client->limit, ack + segment->window);

    int64_t at = (int32_t)(segment->seq - client->our_base);
    int64_t end = (int32_t)(tcp_segment_end(segment) - client->our_base);
    for (int64_t i = MAX(at, 0); i < end; i++)
        client->has[i] = true;
    bool is_old = at < client->received;
    while (client->received <= client->receive_len && client->has[client->received])
        client->received++;
    if (end > at || is_old)
        acknowledge(client);
}

static void send_more(SimClient *client, bool must_send)
{
    bool may_close = !client->closes_last || client->received > client->receive_len;
    int64_t limit = MAX(client->limit, client->next + must_send); /* one byte probes a window */
    for (;;) {
        int64_t len = MIN(MIN(client->send_len, limit) - client->next, client->mss);
        bool closes = len >= 0 && client->next + len == client->send_len && may_close;
        if (len <= 0 && !closes)
            return;
        client->highest = MAX(client->highest, client->next + len + closes);
        emit(client, closes ? TCP_ACK | TCP_FIN : TCP_ACK, client->next, len);
        client->next += len + closes;
    }
}

void sim_client_run(SimClient *client, bool may_read, uint64_t now)
{
    int64_t readable = MIN(client->received, client->receive_len);
    if (may_read && client->consumed < readable) {
        client->consumed = readable;
        if (!client->is_secretive)
            acknowledge(client);
    }
    bool timed_out = now >= client->deadline;
    if (timed_out) {
        client->deadline = sim_client_is_done(client) ? OS_FOREVER : now + RETRY_NS;
        client->next = client->acked;
    }
    if (client->connected)
        send_more(client, timed_out);
    else if (timed_out)
        emit(client, TCP_SYN, -1, 0);
}
