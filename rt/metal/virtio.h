/* Virtio devices over PCI or MMIO, with split queues. One thread at a time may use a device.
 * A driver calls virtio_open, virtio_add_queue for each queue, then virtio_start. */
#ifndef RT_METAL_VIRTIO_H
#define RT_METAL_VIRTIO_H

#include "rt/base.h"
#include "rt/sync.h"

typedef enum { VIRTIO_NETWORK = 1, VIRTIO_BLOCK = 2 } VirtioKind;

/* Taken whenever it is offered. Only a legacy MMIO device lacks it. */
#define VIRTIO_VERSION_1 (UINT64_C(1) << 32)

typedef struct VirtioDevice VirtioDevice;
typedef struct VirtioQueue VirtioQueue;

/* Zeroed, page-aligned memory that a device can reach, for good. NULL if there is not enough. */
MUST_USE void *dma_allocate(size_t size);

size_t virtio_count(VirtioKind kind);
/* Resets device number index < virtio_count(kind), and takes those of the wanted features that it
 * offers. NULL on failure. */
MUST_USE VirtioDevice *virtio_open(VirtioKind kind, size_t index, uint64_t wanted, Error *err);
uint64_t virtio_features(const VirtioDevice *device);
/* Reads the configuration that belongs to the device's kind, in fields of 1, 2 or 4 bytes. */
uint32_t virtio_read_config(const VirtioDevice *device, size_t offset, size_t width);

/* A queue of as many descriptors as the device allows, up to `most`, a power of two. */
MUST_USE VirtioQueue *virtio_add_queue(VirtioDevice *device, uint16_t number, uint16_t most,
                                       Error *err);
/* From now on each interrupt of the device signals *event, which must be static. To wait for an
 * interrupt, another thread's event_signal or a time-out, call event_wait. */
MUST_USE bool virtio_start(VirtioDevice *device, Event *event, Error *err);

typedef struct {
    void *bytes; /* inside memory from dma_allocate */
    uint32_t len;
    bool device_writes; /* such parts come last */
} VirtioPart;

/* Descriptors that are free; a request takes one for each part. */
size_t virtio_queue_room(const VirtioQueue *queue);
/* Offers a request, for which there must be room. token is not NULL. */
void virtio_queue_offer(VirtioQueue *queue, const VirtioPart *parts, size_t count, void *token);
/* Tells the device of the offers so far, unless it has asked not to be told. */
void virtio_queue_notify(VirtioQueue *queue);
/* The token of the next finished request, or NULL. *written is the device's word: check it. */
MUST_USE void *virtio_queue_take(VirtioQueue *queue, uint32_t *written);

#endif
