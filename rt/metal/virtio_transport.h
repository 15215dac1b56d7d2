/* What differs between virtio over PCI and over MMIO. */
#ifndef RT_METAL_VIRTIO_TRANSPORT_H
#define RT_METAL_VIRTIO_TRANSPORT_H

#include "rt/metal/parse/acpi.h"
#include "rt/metal/virtio.h"

/* In one block, laid out as a legacy device expects: `used` is on the page after the others. */
typedef struct {
    uint16_t number, size;
    void *descriptors, *available, *used;
    volatile void *doorbell;
} QueueLayout;

typedef struct {
    bool (*attach)(VirtioDevice *device, Error *err);
    uint8_t (*status)(const VirtioDevice *device);
    void (*set_status)(VirtioDevice *device, uint8_t status);
    /* Each for 32 features: half is 0 or 1. */
    uint32_t (*offered)(VirtioDevice *device, uint32_t half);
    void (*accept)(VirtioDevice *device, uint32_t half, uint32_t features);
    /* Selects the queue, and returns its largest size; 0 if there is no such queue. */
    uint32_t (*select_queue)(VirtioDevice *device, uint16_t number);
    /* The selected one. Sets the doorbell. */
    bool (*enable_queue)(VirtioDevice *device, QueueLayout *queue, Error *err);
    void (*ring)(const QueueLayout *queue);
    bool (*connect)(VirtioDevice *device, uint8_t vector, Error *err);
    void (*acknowledge)(VirtioDevice *device); /* an interrupt; may be NULL */
} VirtioTransport;

struct VirtioDevice {
    const VirtioTransport *transport;
    uint32_t kind;
    char name[40]; /* for messages */
    bool legacy;
    uint64_t features;
    volatile uint8_t *registers, *config;
    size_t config_size;
    Event *event;

    uint32_t interrupt; /* MMIO */

    uint32_t function; /* PCI, and so are the rest */
    volatile uint8_t *doorbells;
    uint32_t doorbells_size, doorbell_spacing;
    volatile uint32_t *message;
};

static inline void virtio_write_address(volatile uint32_t halves[2], const void *address)
{
    halves[0] = (uint32_t)(uintptr_t)address;
    halves[1] = (uint32_t)((uintptr_t)address >> 32);
}

/* Once, before any other call. Disks are in the order of the command line, of ACPI, then of PCI. */
MUST_USE bool virtio_find_devices(const Acpi *acpi, const Words *settings, Error *err);

MUST_USE bool virtio_note_device(const VirtioDevice *device, Error *err);
MUST_USE bool virtio_pci_find(Error *err);
/* An empty slot is no failure. */
MUST_USE bool virtio_mmio_find(MmioPlace place, Error *err);

#endif
