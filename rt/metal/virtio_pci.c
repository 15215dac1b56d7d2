/* Virtio 1.0 over PCI, at the addresses that firmware has assigned, with one MSI-X interrupt. */
#include "rt/format.h"
#include "rt/metal/interrupts.h"
#include "rt/metal/paging.h"
#include "rt/metal/virtio_transport.h"
#include "rt/metal/x86.h"

enum { ADDRESS_PORT = 0xCF8, DATA_PORT = 0xCFC, FUNCTIONS = 1 << 16, PER_DEVICE = 8 };
enum { IDS = 0x00, COMMAND = 0x04, HEADER = 0x0C, BARS = 0x10, SUBSYSTEM = 0x2C, LIST = 0x34 };
enum { MEMORY_ON = 2, BUS_MASTER = 4, MANY_FUNCTIONS = 1 << 23, MAX_CAPABILITIES = 48 };
enum { VIRTIO_VENDOR = 0x1AF4, FIRST_TRANSITIONAL = 0x1000, FIRST_MODERN = 0x1040, LAST = 0x107F };
enum { VENDOR_CAPABILITY = 0x09, MSI_X = 0x11, MSI_X_MASKED = 1 << 30 };
enum { COMMON_PART = 1, DOORBELL_PART = 2, DEVICE_PART = 4, NO_VECTOR = 0xFFFF };

#define TOP_BIT 0x80000000 /* enables configuration access, and MSI-X */

typedef volatile struct {
    uint32_t offered_half, offered, accepted_half, accepted;
    uint16_t config_vector, queue_count;
    uint8_t status, generation;
    uint16_t queue_select, queue_size, queue_vector, queue_enable, queue_doorbell;
    uint32_t descriptors[2], available[2], used[2];
} Common;

static SpinLock lock; /* of the two ports */

static uint32_t config_read(uint32_t function, uint32_t offset)
{
    spin_lock(&lock);
    port_write_32(ADDRESS_PORT, TOP_BIT | function << 8 | (offset & 0xFC));
    uint32_t value = port_read_32(DATA_PORT);
    spin_unlock(&lock);
    return value;
}

static void config_write(uint32_t function, uint32_t offset, uint32_t value)
{
    spin_lock(&lock);
    port_write_32(ADDRESS_PORT, TOP_BIT | function << 8 | (offset & 0xFC));
    port_write_32(DATA_PORT, value);
    spin_unlock(&lock);
}

/* NULL unless it is a memory BAR with an address. */
static volatile void *map_in_bar(uint32_t function, uint32_t bar, uint32_t offset, uint32_t size)
{
    enum { IS_PORTS = 1, IS_WIDE = 4, FLAGS = 15 };
    uint64_t base = bar < 6 ? config_read(function, BARS + 4 * bar) : IS_PORTS;
    if (base & IS_WIDE)
        base |= (uint64_t)config_read(function, BARS + 4 * bar + 4) << 32;
    if (base & IS_PORTS || base <= FLAGS)
        return NULL;
    return paging_map_device((base & ~(uint64_t)FLAGS) + offset, size);
}

/* Of several capabilities for one part, the first usable one counts. */
static void adopt_part(VirtioDevice *device, uint32_t at)
{
    uint32_t function = device->function, part = config_read(function, at) >> 24;
    uint32_t size = config_read(function, at + 12);
    if (part != COMMON_PART && part != DOORBELL_PART && part != DEVICE_PART)
        return;
    volatile uint8_t *place = map_in_bar(function, config_read(function, at + 4) & 0xFF,
                                         config_read(function, at + 8), size);
    if (part == COMMON_PART && !device->registers && size >= sizeof(Common)) {
        device->registers = place;
    } else if (part == DOORBELL_PART && !device->doorbells) {
        device->doorbells = place;
        device->doorbells_size = size;
        device->doorbell_spacing = config_read(function, at + 16);
    } else if (part == DEVICE_PART && !device->config && place) {
        device->config = place;
        device->config_size = size;
    }
}

static bool attach(VirtioDevice *device, Error *err)
{
    uint32_t function = device->function, at = config_read(function, LIST) & 0xFC;
    config_write(function, COMMAND,
                 (config_read(function, COMMAND) & 0xFFFF) | MEMORY_ON | BUS_MASTER);
    for (int i = 0; at && i < MAX_CAPABILITIES; i++) {
        uint32_t head = config_read(function, at), table = config_read(function, at + 4);
        if ((head & 0xFF) == VENDOR_CAPABILITY)
            adopt_part(device, at);
        if ((head & 0xFF) == MSI_X) {
            device->message = map_in_bar(function, table & 7, table & ~7U, 16);
            config_write(function, at, (head | TOP_BIT) & ~(uint32_t)MSI_X_MASKED);
        }
        at = head >> 8 & 0xFC;
    }
    if (!device->registers || !device->doorbells)
        return fail(err, "it offers only the legacy interface, or firmware gave it no address");
    return device->message || fail(err, "it has no MSI-X interrupts");
}

static Common *common_of(const VirtioDevice *device)
{
    return (Common *)device->registers;
}

static uint8_t status(const VirtioDevice *device)
{
    return common_of(device)->status;
}

static void set_status(VirtioDevice *device, uint8_t value)
{
    common_of(device)->status = value;
}

static uint32_t offered(VirtioDevice *device, uint32_t half)
{
    common_of(device)->offered_half = half;
    return common_of(device)->offered;
}

static void accept(VirtioDevice *device, uint32_t half, uint32_t features)
{
    common_of(device)->accepted_half = half;
    common_of(device)->accepted = features;
}

static uint32_t select_queue(VirtioDevice *device, uint16_t number)
{
    common_of(device)->queue_select = number;
    return common_of(device)->queue_size;
}

static bool enable_queue(VirtioDevice *device, QueueLayout *queue, Error *err)
{
    Common *common = common_of(device);
    uint64_t offset = (uint64_t)common->queue_doorbell * device->doorbell_spacing;
    common->queue_size = queue->size;
    common->queue_vector = 0;
    if (common->queue_vector == NO_VECTOR || offset + 2 > device->doorbells_size)
        return fail(err, "queue %u has no interrupt or no doorbell", queue->number);
    queue->doorbell = device->doorbells + offset;
    virtio_write_address(common->descriptors, queue->descriptors);
    virtio_write_address(common->available, queue->available);
    virtio_write_address(common->used, queue->used);
    common->queue_enable = 1;
    return true;
}

static void ring(const QueueLayout *queue)
{
    *(volatile uint16_t *)queue->doorbell = queue->number;
}

static bool connect(VirtioDevice *device, uint8_t vector, Error *err)
{
    (void)err;
    const uint32_t entry[] = { interrupt_message_address(), 0, vector, 0 /* not masked */ };
    common_of(device)->config_vector = 0;
    for (size_t i = 0; i < COUNT_OF(entry); i++)
        device->message[i] = entry[i];
    return true;
}

static bool note_function(uint32_t function, uint32_t ids, Error *err)
{
    static const VirtioTransport pci = { attach,       status,       set_status, offered, accept,
                                         select_queue, enable_queue, ring,       connect, NULL };
    uint32_t product = ids >> 16;
    if ((ids & 0xFFFF) != VIRTIO_VENDOR || product < FIRST_TRANSITIONAL || product > LAST)
        return true;
    VirtioDevice device = { .transport = &pci,
                            .kind = product >= FIRST_MODERN
                                        ? product - FIRST_MODERN
                                        : config_read(function, SUBSYSTEM) >> 16,
                            .function = function };
    format_text(device.name, sizeof device.name, "PCI %02x:%02x.%u", function >> 8,
                function >> 3 & 31, function % PER_DEVICE);
    return virtio_note_device(&device, err);
}

/* Every bus is asked, since only AML tells which of them hang off a host bridge. */
bool virtio_pci_find(Error *err)
{
    port_write_32(ADDRESS_PORT, TOP_BIT);
    if (port_read_32(ADDRESS_PORT) != TOP_BIT)
        return true;
    for (uint32_t first = 0; first < FUNCTIONS; first += PER_DEVICE) {
        if (config_read(first, IDS) == UINT32_MAX)
            continue;
        uint32_t count = config_read(first, HEADER) & MANY_FUNCTIONS ? PER_DEVICE : 1;
        for (uint32_t function = first; function < first + count; function++)
            if (!note_function(function, config_read(function, IDS), err))
                return false;
    }
    return true;
}
