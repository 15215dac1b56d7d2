/* What differs between driver branches and between chips. Any other is refused. */
#ifndef RT_NVIDIA_TABLES_H
#define RT_NVIDIA_TABLES_H

#include "rt/base.h"

typedef struct {
    uint32_t number;
    /* The sizes of controls. */
    uint32_t name_bytes, schedule_bytes, memory_info_bytes;
    /* Of the two-byte entries in the list of copy engines, which a mask of as many bits follows. */
    uint32_t copy_engines;
    uint32_t uvm_gpus; /* the entries of a request to map memory */
    bool frees_by_length;
} DriverBranch;

typedef struct {
    const char *family, *architecture;
    uint32_t compute_class, copy_class, channel_class, usermode_class;
    uint32_t sass_version;
    uint32_t parameter_offset; /* in constant bank 0 */
    uint32_t reserved_shared;  /* bytes at the start of every block's shared memory */
    /* What one multiprocessor holds. */
    uint32_t max_threads, max_blocks, registers;
    const uint16_t *shared_kib; /* the sizes that its shared memory can be set to, rising */
    size_t shared_steps;
} Chip;

/* For a version such as "580.65.06". */
MUST_USE bool branch_find(Str version, const DriverBranch **branch, Error *err);
/* For the classes of object that a card offers. */
MUST_USE bool chip_find(const uint32_t *classes, size_t count, const char *card_name,
                        const Chip **chip, Error *err);

#endif
