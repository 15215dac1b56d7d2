#include "rt/metal/net/receiver.h"

#include "rt/metal/net/segment.h"

Receiver receiver_make(SequenceRing ring, uint32_t first, uint32_t mss)
{
    ASSERT(ring.size <= UINT16_MAX); /* windows are not scaled */
    return (Receiver){ ring, .read = first, .expected = first, .edge = first + ring.size,
                       .step = MIN(ring.size / 2, mss) };
}

/* Joins the range with the islands that it touches. If they are then too many, the farthest is
 * forgotten, and the peer will send it again. */
static void add_range(Receiver *receiver, SequenceRange range)
{
    SequenceRange all[RECEIVER_ISLANDS + 1];
    const SequenceRange *old = receiver->islands, *old_end = old + receiver->island_count;
    size_t count = 0;
    while (old < old_end && seq_before(old->end, range.begin))
        all[count++] = *old++;
    for (; old < old_end && !seq_before(range.end, old->begin); old++) {
        range.begin = seq_before(old->begin, range.begin) ? old->begin : range.begin;
        range.end = seq_before(range.end, old->end) ? old->end : range.end;
    }
    if (range.begin == receiver->expected)
        receiver->expected = range.end;
    else
        all[count++] = range;
    while (old < old_end)
        all[count++] = *old++;
    receiver->island_count = MIN(count, (size_t)RECEIVER_ISLANDS);
    copy_bytes(receiver->islands, all, receiver->island_count * sizeof *all);
}

void receiver_take(Receiver *receiver, uint32_t seq, Str data, bool is_last)
{
    if (receiver->ended)
        return;
    SequenceRange range = { seq, seq + (uint32_t)data.len };
    if (is_last && seq_within(range.end, receiver->expected, receiver->edge)) {
        receiver->end_is_known = true;
        receiver->end = range.end;
    }
    if (seq_before(range.begin, receiver->expected))
        range.begin = receiver->expected;
    if (seq_before(receiver->edge, range.end))
        range.end = receiver->edge;
    if (seq_before(range.begin, range.end)) {
        ring_put(receiver->ring, range.begin, data.ptr + (range.begin - seq),
                 range.end - range.begin);
        add_range(receiver, range);
    }
    if (seq_before(receiver->end, receiver->expected)) /* data beyond a FIN disproves it */
        receiver->end_is_known = false;
    receiver->ended = receiver->end_is_known && receiver->end == receiver->expected;
}

size_t receiver_read(Receiver *receiver, uint8_t *bytes, size_t cap)
{
    size_t len = MIN(cap, receiver_unread(receiver));
    ring_get(receiver->ring, receiver->read, bytes, len);
    receiver->read += (uint32_t)len;
    return len;
}

/* Small steps would invite small segments (RFC 9293, 3.8.6.2.2). */
static bool edge_can_move(const Receiver *receiver)
{
    return receiver->read + receiver->ring.size - receiver->edge >= receiver->step;
}

bool receiver_has_news(const Receiver *receiver)
{
    return !receiver->ended && edge_can_move(receiver) &&
           receiver_window(receiver) <= receiver->ring.size / 2;
}

uint16_t receiver_offer(Receiver *receiver)
{
    if (edge_can_move(receiver))
        receiver->edge = receiver->read + receiver->ring.size;
    return (uint16_t)receiver_window(receiver);
}
