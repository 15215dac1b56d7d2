/* Virtio over MMIO, in version 2 and in the legacy version 1. */
#include "rt/format.h"
#include "rt/metal/interrupts.h"
#include "rt/metal/paging.h"
#include "rt/metal/virtio_transport.h"

enum {
    MAGIC = 0x00,
    VERSION = 0x04,
    KIND = 0x08,
    OFFERED = 0x10,
    OFFERED_HALF = 0x14,
    ACCEPTED = 0x20,
    ACCEPTED_HALF = 0x24,
    LEGACY_PAGE_SIZE = 0x28,
    QUEUE_SELECT = 0x30,
    QUEUE_LARGEST = 0x34,
    QUEUE_SIZE = 0x38,
    LEGACY_ALIGNMENT = 0x3C,
    LEGACY_QUEUE_PAGE = 0x40,
    QUEUE_READY = 0x44,
    DOORBELL = 0x50,
    INTERRUPT_CAUSES = 0x60,
    INTERRUPT_ACKNOWLEDGE = 0x64,
    STATUS = 0x70,
    QUEUE_DESCRIPTORS = 0x80,
    QUEUE_AVAILABLE = 0x90,
    QUEUE_USED = 0xA0,
    CONFIG = 0x100,
    ALL_REGISTERS = 0x200,
};
enum { MAGIC_VALUE = 0x74726976 };

#define REGISTER(device, offset) (*(volatile uint32_t *)((device)->registers + (offset)))

static bool attach(VirtioDevice *device, Error *err)
{
    uint32_t version = REGISTER(device, VERSION);
    device->legacy = version == 1;
    return version == 1 || version == 2 || fail(err, "it has the unknown version %u", version);
}

static uint8_t status(const VirtioDevice *device)
{
    return (uint8_t)REGISTER(device, STATUS);
}

static void set_status(VirtioDevice *device, uint8_t value)
{
    REGISTER(device, STATUS) = value;
}

static uint32_t offered(VirtioDevice *device, uint32_t half)
{
    REGISTER(device, OFFERED_HALF) = half;
    return REGISTER(device, OFFERED);
}

static void accept(VirtioDevice *device, uint32_t half, uint32_t features)
{
    REGISTER(device, ACCEPTED_HALF) = half;
    REGISTER(device, ACCEPTED) = features;
}

static uint32_t select_queue(VirtioDevice *device, uint16_t number)
{
    REGISTER(device, QUEUE_SELECT) = number;
    return REGISTER(device, QUEUE_LARGEST);
}

static bool enable_queue(VirtioDevice *device, QueueLayout *queue, Error *err)
{
    (void)err;
    queue->doorbell = &REGISTER(device, DOORBELL);
    REGISTER(device, QUEUE_SIZE) = queue->size;
    if (device->legacy) {
        REGISTER(device, LEGACY_PAGE_SIZE) = PAGE_SIZE;
        REGISTER(device, LEGACY_ALIGNMENT) = PAGE_SIZE;
        REGISTER(device, LEGACY_QUEUE_PAGE) = (uint32_t)((uintptr_t)queue->descriptors / PAGE_SIZE);
        return true;
    }
    virtio_write_address(&REGISTER(device, QUEUE_DESCRIPTORS), queue->descriptors);
    virtio_write_address(&REGISTER(device, QUEUE_AVAILABLE), queue->available);
    virtio_write_address(&REGISTER(device, QUEUE_USED), queue->used);
    REGISTER(device, QUEUE_READY) = 1;
    return true;
}

static void ring(const QueueLayout *queue)
{
    *(volatile uint32_t *)queue->doorbell = queue->number;
}

static bool connect(VirtioDevice *device, uint8_t vector, Error *err)
{
    return interrupt_route((InterruptLine){ .number = device->interrupt }, vector, err);
}

/* The line is taken by its edges, so it must be left low. */
static void acknowledge(VirtioDevice *device)
{
    for (uint32_t causes; (causes = REGISTER(device, INTERRUPT_CAUSES) & 3);)
        REGISTER(device, INTERRUPT_ACKNOWLEDGE) = causes;
}

bool virtio_mmio_find(MmioPlace place, Error *err)
{
    static const VirtioTransport mmio = { attach,  status,       set_status,   offered,
                                          accept,  select_queue, enable_queue, ring,
                                          connect, acknowledge };
    VirtioDevice device = { .transport = &mmio,
                            .registers = paging_map_device(place.address, ALL_REGISTERS),
                            .config_size = ALL_REGISTERS - CONFIG,
                            .interrupt = place.interrupt };
    format_text(device.name, sizeof device.name, "0x%llx", (unsigned long long)place.address);
    if (!device.registers || REGISTER(&device, MAGIC) != MAGIC_VALUE)
        return fail(err, "there is no virtio device at %s", device.name);
    device.kind = REGISTER(&device, KIND);
    device.config = device.registers + CONFIG;
    return !device.kind || virtio_note_device(&device, err);
}
