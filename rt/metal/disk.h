/* virtio-blk disks, to read. */
#ifndef RT_METAL_DISK_H
#define RT_METAL_DISK_H

#include "rt/base.h"

enum { SECTOR_SIZE = 512 };

typedef struct Disk Disk;

/* index < virtio_count(VIRTIO_BLOCK). NULL on failure. */
MUST_USE Disk *disk_open(size_t index, Error *err);
uint64_t disk_size(const Disk *disk);
/* Any range inside the disk, from any thread. */
MUST_USE bool disk_read(Disk *disk, uint64_t offset, void *bytes, size_t len, Error *err);

#endif
