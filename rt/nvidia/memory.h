/* The shim's own memory. Each mapping for the CPU opens a file, so only gpu_open makes them, and
 * they last until gpu_close. */
#ifndef RT_NVIDIA_MEMORY_H
#define RT_NVIDIA_MEMORY_H

#include "rt/nvidia/state.h"

typedef enum {
    MAPPED_VIDEO, /* slow for the CPU to read */
    MAPPED_HOST,
    MAPPED_NOTIFIER, /* host memory that the driver writes, and the GPU cannot reach */
} MappedKind;

/* Its contents are arbitrary. */
MUST_USE bool memory_map_new(Gpu *gpu, MappedKind kind, size_t bytes, Mapped *out, Error *err);
/* Maps an object that is a card's registers. */
MUST_USE bool memory_map_registers(Gpu *gpu, RmHandle object, size_t bytes, void **registers,
                                   Error *err);
/* What the card has free, for all processes. */
MUST_USE bool memory_free_on_card(const Gpu *gpu, uint64_t *bytes, Error *err);
/* Takes everything out of the GPU's address space. */
void memory_unmap_all(Gpu *gpu);

#endif
