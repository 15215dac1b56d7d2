#include "rt/metal/net/card.h"

#include "rt/metal/virtio.h"
#include "rt/platform.h"

#define FEATURE_MAC    (UINT64_C(1) << 5)
#define FEATURE_STATUS (UINT64_C(1) << 16)

enum { RECEIVE_QUEUE = 0, SEND_QUEUE = 1, PARTS = 2 };
enum { HEADER_BYTES = 12, LEGACY_HEADER_BYTES = 10 };
enum { STATUS_AT = 6, STATUS_LINK_UP = 1 };
enum { MAC_GROUP_BIT = 1, MAC_LOCAL_BIT = 2 };

/* A legacy device wants the header in a descriptor of its own. Ours is all zeros. */
typedef struct {
    uint8_t header[HEADER_BYTES];
    uint8_t frame[FRAME_MAX];
} Packet;

typedef struct {
    VirtioQueue *queue;
    bool device_writes, has_news;
} Direction;

static struct {
    VirtioDevice *device;
    uint32_t header_bytes;
    Direction in, out;
    Packet *unused[CARD_MAX_FRAMES]; /* for sending */
    size_t unused_count;
} card = { .in.device_writes = true };

static void offer(Direction *direction, Packet *packet, size_t len)
{
    VirtioPart parts[PARTS] = { { packet->header, card.header_bytes, direction->device_writes },
                                { packet->frame, (uint32_t)len, direction->device_writes } };
    virtio_queue_offer(direction->queue, parts, PARTS, packet);
    direction->has_news = true;
}

static Mac read_mac(void)
{
    Mac mac;
    if (virtio_features(card.device) & FEATURE_MAC) {
        for (size_t i = 0; i < MAC_BYTES; i++)
            mac.bytes[i] = (uint8_t)virtio_read_config(card.device, i, 1);
    } else {
        os_entropy(mac.bytes, MAC_BYTES);
        mac.bytes[0] = (uint8_t)((mac.bytes[0] & ~MAC_GROUP_BIT) | MAC_LOCAL_BIT);
    }
    return mac;
}

static bool add_queue(Direction *direction, uint16_t number, Error *err)
{
    direction->queue = virtio_add_queue(card.device, number, PARTS * CARD_MAX_FRAMES, err);
    if (!direction->queue)
        return false;
    size_t count = virtio_queue_room(direction->queue) / PARTS;
    if (!count)
        return fail(err, "the network card's queues are too short for a frame");
    Packet *packets = dma_allocate(count * sizeof *packets);
    if (!packets)
        return fail(err, "too little memory for the network card's buffers");
    for (size_t i = 0; i < count; i++) {
        if (direction->device_writes)
            offer(direction, &packets[i], FRAME_MAX);
        else
            card.unused[card.unused_count++] = &packets[i];
    }
    return true;
}

bool card_is_present(void)
{
    return virtio_count(VIRTIO_NETWORK);
}

bool card_open(Event *event, Mac *mac, Error *err)
{
    if (!card_is_present())
        return fail(err,
                    "no network card: only virtio-net is supported, and this machine has none");
    card.device = virtio_open(VIRTIO_NETWORK, 0, FEATURE_MAC | FEATURE_STATUS, err);
    if (!card.device)
        return false;
    card.header_bytes =
        virtio_features(card.device) & VIRTIO_VERSION_1 ? HEADER_BYTES : LEGACY_HEADER_BYTES;
    card.unused_count = 0;
    *mac = read_mac();
    return add_queue(&card.in, RECEIVE_QUEUE, err) && add_queue(&card.out, SEND_QUEUE, err) &&
           virtio_start(card.device, event, err);
}

bool card_has_link(void)
{
    return !(virtio_features(card.device) & FEATURE_STATUS) ||
           (virtio_read_config(card.device, STATUS_AT, 2) & STATUS_LINK_UP);
}

bool card_receive(uint8_t frame[FRAME_MAX], size_t *len)
{
    uint32_t written;
    Packet *packet = virtio_queue_take(card.in.queue, &written);
    if (!packet)
        return false;
    bool fits = written >= card.header_bytes && written - card.header_bytes <= FRAME_MAX;
    *len = fits ? written - card.header_bytes : 0;
    memcpy(frame, packet->frame, *len);
    offer(&card.in, packet, FRAME_MAX);
    return true;
}

uint8_t *card_next_frame(void)
{
    uint32_t written;
    for (Packet *sent; (sent = virtio_queue_take(card.out.queue, &written));) {
        ASSERT(card.unused_count < CARD_MAX_FRAMES);
        card.unused[card.unused_count++] = sent;
    }
    return card.unused_count ? card.unused[card.unused_count - 1]->frame : NULL;
}

void card_send(size_t len)
{
    ASSERT(card.unused_count && len <= FRAME_MAX);
    offer(&card.out, card.unused[--card.unused_count], len);
}

static void notify(Direction *direction)
{
    if (direction->has_news)
        virtio_queue_notify(direction->queue);
    direction->has_news = false;
}

void card_notify(void)
{
    notify(&card.in);
    notify(&card.out);
}
