/* The read-only files: boot modules, disks, and the members of those that are tar archives. */
#ifndef RT_METAL_FILES_H
#define RT_METAL_FILES_H

#include "rt/metal/disk.h"
#include "rt/metal/parse/boot_info.h"

enum { PATH_SIZE = 1024 };

typedef struct {
    Disk *disk;     /* NULL for memory */
    uint64_t start; /* on the disk, or an address */
    uint64_t size;
} Extent;

typedef struct {
    Str path; /* as path_normalize leaves it, and terminated */
    Extent extent;
    int64_t modified_s;
} File;

/* Once, after virtio_find_devices. */
MUST_USE bool files_mount(const BootInfo *boot, const Words *settings, Error *err);

/* Sorted by path, with no two the same. A folder exists if a path leads through it. */
const File *files_all(size_t *count);

/* The range must be inside the extent. */
MUST_USE bool extent_read(const Extent *extent, uint64_t offset, void *bytes, size_t len,
                          Error *err);

/* From the root, with no empty, "." or ".." parts. False if it is too long. */
MUST_USE bool path_normalize(Str path, char text[PATH_SIZE], Str *out);

#endif
