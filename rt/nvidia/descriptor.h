/* What the GPU reads to launch a kernel: a descriptor, which NVIDIA calls a QMD, and the kernel's
 * constant bank 0. We keep the two together as one record. */
#ifndef RT_NVIDIA_DESCRIPTOR_H
#define RT_NVIDIA_DESCRIPTOR_H

#include "rt/nvidia/gpu.h"
#include "rt/nvidia/tables.h"

enum { DESCRIPTOR_BYTES = 384, RECORD_ALIGNMENT = 256, RECORD_BANK_OFFSET = 512 };
enum { RECORD_MAX_BYTES = 1792 };

typedef struct {
    const GpuKernel *kernel;
    GpuGrid grid;
    const void *parameters;
} Launch;

/* Whether one block fits a multiprocessor. */
MUST_USE bool launch_fits(const Chip *chip, const Launch *launch, Error *err);
/* Writes the record as the GPU will find it at `address`, and returns its size. Both are multiples
 * of RECORD_ALIGNMENT. */
size_t launch_write(const Chip *chip, uint32_t switches, const Launch *launch, GpuAddress address,
                    uint32_t record[RECORD_MAX_BYTES / 4]);

#endif
