#include "rt/metal/virtio_transport.h"

#include "rt/metal/interrupts.h"
#include "rt/metal/paging.h"
#include "rt/platform.h"
#include "rt/str.h"

enum { MAX_DEVICES = 64 };
enum { SEEN = 1, HAS_DRIVER = 2, DRIVER_READY = 4, FEATURES_AGREED = 8 };
enum { HAS_NEXT = 1, DEVICE_WRITES = 2, DO_NOT_NOTIFY = 1 };

/* A device behind an IOMMU insists on this. None is set up here, so addresses stay physical. */
#define ACCESS_PLATFORM  (UINT64_C(1) << 33)
#define RESET_TIMEOUT_NS (10 * NS_PER_SECOND)

typedef struct {
    uint64_t address;
    uint32_t len;
    uint16_t flags, next;
} Descriptor;

typedef struct {
    uint16_t flags, index, heads[];
} AvailableRing;

typedef struct {
    uint16_t flags, index;
    struct {
        uint32_t head, written;
    } items[];
} UsedRing;

/* Our own record of a descriptor, since the device can write the shared one. */
typedef struct {
    void *token; /* in the head of a request that is out */
    uint16_t next, parts;
} Slot;

struct VirtioQueue {
    const VirtioTransport *transport;
    QueueLayout layout;
    uint16_t first_free, room, offered, taken;
    Slot slots[];
};

static VirtioDevice devices[MAX_DEVICES];
static size_t device_count;

bool virtio_note_device(const VirtioDevice *device, Error *err)
{
    for (size_t i = 0; i < device_count; i++)
        if (device->registers && devices[i].registers == device->registers)
            return true; /* a monitor may name it both in ACPI and on the command line */
    if (device_count == MAX_DEVICES)
        return fail(err, "there are more than %d virtio devices", MAX_DEVICES);
    devices[device_count++] = *device;
    return true;
}

bool virtio_find_devices(const Acpi *acpi, const Words *settings, Error *err)
{
    const char *text;
    for (size_t i = 0; (text = words_value(settings, "virtio_mmio.device", i)); i++) {
        MmioPlace place;
        if (!mmio_place_parse(str_from_c(text), &place, err) || !virtio_mmio_find(place, err))
            return false;
    }
    for (size_t i = 0; i < acpi->virtio_count; i++)
        if (!virtio_mmio_find(acpi->virtio[i], err))
            return false;
    return words_value(settings, "pci", 0) || virtio_pci_find(err);
}

static VirtioDevice *nth_of_kind(VirtioKind kind, size_t nth)
{
    for (size_t i = 0; i < device_count; i++)
        if (devices[i].kind == kind && nth-- == 0)
            return &devices[i];
    return NULL;
}

size_t virtio_count(VirtioKind kind)
{
    size_t count = 0;
    while (nth_of_kind(kind, count))
        count++;
    return count;
}

static bool blame(const VirtioDevice *device, Error *err)
{
    return fail(err, "the virtio device at %s: %s", device->name, err->text);
}

static bool negotiate(VirtioDevice *device, uint64_t wanted, Error *err)
{
    const VirtioTransport *via = device->transport;
    via->set_status(device, 0);
    for (uint64_t start = os_monotonic_ns(); via->status(device); os_yield())
        if (os_monotonic_ns() - start > RESET_TIMEOUT_NS)
            return fail(err, "it does not reset");
    via->set_status(device, SEEN);
    via->set_status(device, SEEN | HAS_DRIVER);
    for (uint32_t half = 0; half < (device->legacy ? 1U : 2U); half++) {
        uint32_t taken = via->offered(device, half) &
                         (uint32_t)((wanted | VIRTIO_VERSION_1 | ACCESS_PLATFORM) >> 32 * half);
        via->accept(device, half, taken);
        device->features |= (uint64_t)taken << 32 * half;
    }
    if (device->legacy)
        return true;
    via->set_status(device, SEEN | HAS_DRIVER | FEATURES_AGREED);
    return via->status(device) & FEATURES_AGREED || fail(err, "it refuses our features");
}

VirtioDevice *virtio_open(VirtioKind kind, size_t index, uint64_t wanted, Error *err)
{
    VirtioDevice *device = nth_of_kind(kind, index);
    ASSERT(device);
    device->features = 0;
    if (device->transport->attach(device, err) && negotiate(device, wanted, err))
        return device;
    blame(device, err);
    return NULL;
}

uint64_t virtio_features(const VirtioDevice *device)
{
    return device->features;
}

uint32_t virtio_read_config(const VirtioDevice *device, size_t offset, size_t width)
{
    if (offset + width > device->config_size)
        return 0;
    volatile uint8_t *field = device->config + offset;
    return width == 4   ? *(volatile uint32_t *)field
           : width == 2 ? *(volatile uint16_t *)field
                        : *field;
}

static bool make_queue(VirtioDevice *device, uint16_t number, uint16_t size, VirtioQueue **out,
                       Error *err)
{
    uint32_t largest = device->transport->select_queue(device, number);
    if (!largest)
        return fail(err, "it has no queue %u", number);
    while (size > largest)
        size /= 2;
    size_t used_at = round_up(size * sizeof(Descriptor) + 2 * (3 + (size_t)size), PAGE_SIZE);
    uint8_t *shared = dma_allocate(used_at + 8 * (1 + (size_t)size));
    VirtioQueue *queue = *out = dma_allocate(sizeof *queue + size * sizeof(Slot));
    if (!shared || !queue)
        return fail(err, "too little memory for its queues");
    queue->transport = device->transport;
    queue->layout = (QueueLayout){ .number = number,
                                   .size = size,
                                   .descriptors = shared,
                                   .available = shared + size * sizeof(Descriptor),
                                   .used = shared + used_at };
    queue->room = size;
    for (uint16_t i = 0; i < size; i++)
        queue->slots[i].next = (uint16_t)(i + 1);
    return device->transport->enable_queue(device, &queue->layout, err);
}

VirtioQueue *virtio_add_queue(VirtioDevice *device, uint16_t number, uint16_t most, Error *err)
{
    VirtioQueue *queue = NULL;
    return make_queue(device, number, most, &queue, err) || blame(device, err) ? queue : NULL;
}

static void on_interrupt(void *context)
{
    VirtioDevice *device = context;
    if (device->transport->acknowledge)
        device->transport->acknowledge(device);
    event_signal(device->event);
}

bool virtio_start(VirtioDevice *device, Event *event, Error *err)
{
    const VirtioTransport *via = device->transport;
    uint8_t vector;
    device->event = event;
    if (!interrupt_allocate(on_interrupt, device, &vector, err) ||
        !via->connect(device, vector, err))
        return blame(device, err);
    via->set_status(device, via->status(device) | DRIVER_READY);
    return true;
}

size_t virtio_queue_room(const VirtioQueue *queue)
{
    return queue->room;
}

void virtio_queue_offer(VirtioQueue *queue, const VirtioPart *parts, size_t count, void *token)
{
    ASSERT(count && count <= queue->room && token);
    volatile Descriptor *descriptors = queue->layout.descriptors;
    volatile AvailableRing *available = queue->layout.available;
    uint16_t head = queue->first_free;
    for (size_t i = 0; i < count; i++) {
        uint16_t at = queue->first_free;
        queue->first_free = queue->slots[at].next;
        descriptors[at].address = (uintptr_t)parts[i].bytes;
        descriptors[at].len = parts[i].len;
        descriptors[at].flags =
            (i + 1 < count ? HAS_NEXT : 0) | (parts[i].device_writes ? DEVICE_WRITES : 0);
        descriptors[at].next = queue->first_free;
    }
    queue->slots[head].token = token;
    queue->slots[head].parts = (uint16_t)count;
    queue->room = (uint16_t)(queue->room - count);
    available->heads[queue->offered++ % queue->layout.size] = head;
    atomic_thread_fence(memory_order_release);
    available->index = queue->offered;
}

void virtio_queue_notify(VirtioQueue *queue)
{
    /* The new index must be out before the flag is read, or each side may wait for the other. */
    atomic_thread_fence(memory_order_seq_cst);
    if (!(((volatile UsedRing *)queue->layout.used)->flags & DO_NOT_NOTIFY))
        queue->transport->ring(&queue->layout);
}

void *virtio_queue_take(VirtioQueue *queue, uint32_t *written)
{
    volatile UsedRing *used = queue->layout.used;
    while (queue->taken != used->index) {
        size_t at = queue->taken++ % queue->layout.size;
        uint32_t head = used->items[at].head;
        if (head >= queue->layout.size || !queue->slots[head].token)
            continue; /* not a request of ours */
        *written = used->items[at].written;
        atomic_thread_fence(memory_order_acquire);
        Slot *first = &queue->slots[head], *last = first;
        for (size_t i = 1; i < first->parts; i++)
            last = &queue->slots[last->next];
        last->next = queue->first_free;
        queue->first_free = (uint16_t)head;
        queue->room = (uint16_t)(queue->room + first->parts);
        void *token = first->token;
        first->token = NULL;
        return token;
    }
    return NULL;
}
