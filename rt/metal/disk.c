/* Reads go through a window of DMA memory, because a caller's pages are scattered or not yet
 * backed. The window also serves the next read, if it can. */
#include "rt/metal/disk.h"

#include "rt/metal/virtio.h"
#include "rt/platform.h"

enum { BLOCK_SIZE = 4096, WINDOW_SIZE = 512 * 1024, PARTS = 3, STATUS_UNSET = 0xFF };

#define TIMEOUT_SECONDS 120

struct Disk {
    uint8_t window[WINDOW_SIZE];
    uint64_t window_start, window_end;
    struct {
        uint32_t type, unused; /* type 0 reads */
        uint64_t sector;
    } request;
    uint8_t status;

    uint64_t size;
    VirtioQueue *queue;
    Mutex lock;
    Event interrupted;
    bool silent; /* it still owns the window */
};

Disk *disk_open(size_t index, Error *err)
{
    Disk *disk = dma_allocate(sizeof *disk);
    if (!disk) {
        error_set(err, "too little memory for its buffer");
        return NULL;
    }
    VirtioDevice *device = virtio_open(VIRTIO_BLOCK, index, 0, err);
    if (!device || !(disk->queue = virtio_add_queue(device, 0, 4, err)) ||
        !virtio_start(device, &disk->interrupted, err))
        return NULL;
    if (virtio_queue_room(disk->queue) < PARTS) {
        error_set(err, "its queue is too short");
        return NULL;
    }
    uint64_t sectors = virtio_read_config(device, 0, 4) | (uint64_t)virtio_read_config(device, 4, 4)
                                                              << 32;
    disk->size = MIN(sectors, INT64_MAX / SECTOR_SIZE) * SECTOR_SIZE;
    return disk;
}

uint64_t disk_size(const Disk *disk)
{
    return disk->size;
}

/* In whole blocks, which suits a disk of either sector size. */
static bool move_window(Disk *disk, uint64_t offset, size_t len, Error *err)
{
    uint64_t start = offset / BLOCK_SIZE * BLOCK_SIZE;
    uint64_t end = MIN(MIN(round_up(offset + len, BLOCK_SIZE), start + WINDOW_SIZE), disk->size);
    const VirtioPart parts[PARTS] = { { &disk->request, sizeof disk->request, false },
                                      { disk->window, (uint32_t)(end - start), true },
                                      { &disk->status, 1, true } };
    disk->window_start = disk->window_end = start;
    if (!disk->silent) {
        disk->request.sector = start / SECTOR_SIZE;
        disk->status = STATUS_UNSET;
        virtio_queue_offer(disk->queue, parts, PARTS, disk);
        virtio_queue_notify(disk->queue);
    }
    for (uint32_t written; !disk->silent && !virtio_queue_take(disk->queue, &written);)
        disk->silent = !event_wait(&disk->interrupted, TIMEOUT_SECONDS * NS_PER_SECOND);
    if (disk->silent)
        return fail(err, "the disk gave no answer in %d seconds", TIMEOUT_SECONDS);
    if (disk->status)
        return fail(err, "the disk reports an error near byte %llu", (unsigned long long)offset);
    disk->window_end = end;
    return true;
}

bool disk_read(Disk *disk, uint64_t offset, void *bytes, size_t len, Error *err)
{
    ASSERT(offset <= disk->size && len <= disk->size - offset);
    bool ok = true;
    mutex_lock(&disk->lock);
    for (uint8_t *to = bytes; len;) {
        if ((offset < disk->window_start || offset >= disk->window_end) &&
            !(ok = move_window(disk, offset, len, err)))
            break;
        size_t part = MIN(len, disk->window_end - offset);
        memcpy(to, disk->window + (offset - disk->window_start), part);
        to += part;
        offset += part;
        len -= part;
    }
    mutex_unlock(&disk->lock);
    return ok;
}
