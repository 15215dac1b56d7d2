#include "rt/metal/net/link.h"

#include "rt/platform.h"

#define FRESH_NS    (60 * NS_PER_SECOND)
#define ASK_NS      NS_PER_SECOND
#define ANNOUNCE_NS (2 * NS_PER_SECOND) /* RFC 5227, as is their number */

enum { MAX_ASKS = 3, ANNOUNCEMENTS = 2 };

/* ---- Held frames ---- */

static void release(Link *link, HeldFrame *held)
{
    held->order = 0;
    link->held_count--;
}

static void hold(Link *link, const uint8_t *frame, size_t len, Ipv4 awaited)
{
    HeldFrame *held = link->held;
    for (size_t i = 1; i < LINK_HELD_FRAMES; i++)
        if (link->held[i].order < held->order)
            held = &link->held[i];
    link->held_count += !held->order;
    held->order = ++link->last_order;
    held->awaited = awaited;
    held->len = len;
    memcpy(held->bytes, frame, len);
}

/* Addresses the frames that wait for the neighbour, or drops them if it stays unknown. */
static void settle_held(Link *link, const Neighbour *neighbour)
{
    for (HeldFrame *held = link->held; held < link->held + LINK_HELD_FRAMES; held++) {
        if (!held->order || !held->awaited || held->awaited != neighbour->address)
            continue;
        held->awaited = 0;
        memcpy(held->bytes, neighbour->mac.bytes, MAC_BYTES);
        if (!neighbour->known)
            release(link, held);
    }
}

static size_t take_held(Link *link, uint8_t *frame)
{
    HeldFrame *first = NULL;
    for (size_t i = 0; link->held_count && i < LINK_HELD_FRAMES; i++) {
        HeldFrame *held = &link->held[i];
        if (held->order && !held->awaited && (!first || held->order < first->order))
            first = held;
    }
    if (!first)
        return 0;
    release(link, first);
    memcpy(frame, first->bytes, first->len);
    return first->len;
}

/* ---- Neighbours ---- */

static void forget(Link *link, Neighbour *neighbour)
{
    neighbour->known = false;
    settle_held(link, neighbour);
    *neighbour = (Neighbour){ 0 };
}

static Neighbour *find_neighbour(Link *link, Ipv4 address)
{
    for (size_t i = 0; i < link->neighbours_used; i++)
        if (link->neighbours[i].address == address)
            return &link->neighbours[i];
    return NULL;
}

static Neighbour *add_neighbour(Link *link, Ipv4 address, uint64_t now)
{
    Neighbour *entry = find_neighbour(link, 0);
    if (!entry && link->neighbours_used < LINK_NEIGHBOURS)
        entry = &link->neighbours[link->neighbours_used++];
    if (!entry) {
        entry = link->neighbours;
        for (size_t i = 1; i < LINK_NEIGHBOURS; i++)
            if (link->neighbours[i].used_at < entry->used_at)
                entry = &link->neighbours[i];
        forget(link, entry);
    }
    *entry = (Neighbour){ .address = address, .ask_at = now, .used_at = now };
    return entry;
}

void link_set_address(Link *link, Ipv4 address)
{
    while (link->neighbours_used)
        forget(link, &link->neighbours[--link->neighbours_used]);
    link->address = address;
    link->announcements = address ? ANNOUNCEMENTS : 0;
    link->announce_at = 0;
    link->has_rival = false;
}

/* ---- Receiving ---- */

static size_t write_arp(const Link *link, uint8_t *frame, ArpMessage message)
{
    message.sender_mac = link->mac;
    message.sender = link->address;
    return ethernet_write(frame, message.is_reply ? message.target_mac : mac_broadcast, link->mac,
                          ETHERNET_ARP, arp_write(frame + ETHERNET_HEADER, &message));
}

static void learn(Link *link, const ArpMessage *message, uint64_t now)
{
    Neighbour *neighbour = find_neighbour(link, message->sender);
    if (!neighbour && message->target == link->address)
        neighbour = add_neighbour(link, message->sender, now);
    if (!neighbour)
        return;
    neighbour->mac = message->sender_mac;
    neighbour->known = true;
    neighbour->asking = false;
    neighbour->asked = 0;
    neighbour->ask_at = now + FRESH_NS;
    settle_held(link, neighbour);
}

static void receive_arp(Link *link, Str bytes, uint64_t now)
{
    ArpMessage message;
    if (!link->address || !arp_parse(bytes, &message) || mac_is_group(message.sender_mac) ||
        mac_equal(message.sender_mac, link->mac))
        return;
    if (message.sender == link->address) {
        link->has_rival = true;
        link->rival = message.sender_mac;
        return;
    }
    if (ipv4_is_unicast(message.sender)) /* a machine that probes for a free address has none */
        learn(link, &message, now);
    if (message.is_reply || message.target != link->address)
        return;
    uint8_t frame[FRAME_MAX];
    ArpMessage reply = { true, .target_mac = message.sender_mac, .target = message.sender };
    hold(link, frame, write_arp(link, frame, reply), 0);
}

bool link_receive(Link *link, Str bytes, uint64_t now, EthernetFrame *frame)
{
    if (!ethernet_parse(bytes, frame) ||
        !(mac_equal(frame->to, link->mac) || mac_equal(frame->to, mac_broadcast)))
        return false;
    if (frame->kind == ETHERNET_ARP)
        receive_arp(link, frame->payload, now);
    return frame->kind == ETHERNET_IPV4;
}

/* ---- Sending ---- */

size_t link_finish(Link *link, uint8_t frame[FRAME_MAX], size_t len, Ipv4 hop, uint64_t now)
{
    ASSERT(hop);
    if (hop == IPV4_BROADCAST)
        return ethernet_write(frame, mac_broadcast, link->mac, ETHERNET_IPV4, len);
    Neighbour *neighbour = find_neighbour(link, hop);
    if (!neighbour)
        neighbour = add_neighbour(link, hop, now);
    neighbour->used_at = now;
    neighbour->asking |= now >= neighbour->ask_at; /* a stale answer serves meanwhile */
    len = ethernet_write(frame, neighbour->mac, link->mac, ETHERNET_IPV4, len);
    if (neighbour->known)
        return len;
    hold(link, frame, len, hop);
    return 0;
}

void link_queue(Link *link, uint8_t frame[FRAME_MAX], size_t len, Ipv4 hop, uint64_t now)
{
    len = link_finish(link, frame, len, hop, now);
    if (len)
        hold(link, frame, len, 0);
}

size_t link_transmit(Link *link, uint8_t frame[FRAME_MAX], uint64_t now)
{
    if (link->announcements && now >= link->announce_at) {
        link->announcements--;
        link->announce_at = now + ANNOUNCE_NS;
        return write_arp(link, frame, (ArpMessage){ .target = link->address });
    }
    for (size_t i = 0; i < link->neighbours_used; i++) {
        Neighbour *neighbour = &link->neighbours[i];
        if (!neighbour->asking || now < neighbour->ask_at)
            continue;
        neighbour->ask_at = now + ASK_NS;
        if (neighbour->asked++ < MAX_ASKS)
            return write_arp(link, frame, (ArpMessage){ .target = neighbour->address });
        forget(link, neighbour);
    }
    return take_held(link, frame);
}

uint64_t link_deadline(const Link *link)
{
    uint64_t deadline = link->announcements ? link->announce_at : OS_FOREVER;
    for (size_t i = 0; i < link->neighbours_used; i++)
        if (link->neighbours[i].asking)
            deadline = MIN(deadline, link->neighbours[i].ask_at);
    return deadline;
}
