/* Other ways to do the steps that no card has yet confirmed. docs/gpu-check.md explains each. */
#ifndef RT_NVIDIA_SWITCHES_H
#define RT_NVIDIA_SWITCHES_H

#include "rt/base.h"

typedef enum {
    GPU_DEFAULT_UVM = 1 << 0,
    GPU_BAR0_DOORBELL = 1 << 1,
    GPU_UNCACHED_HOST = 1 << 2,
    GPU_NULL_COPY_PARAMETERS = 1 << 3,
    GPU_COPY_CHANNEL = 1 << 4,
    GPU_PREFETCH_LAUNCH = 1 << 5,
    GPU_MINIMAL_DESCRIPTOR = 1 << 6,
    GPU_HOST_DESCRIPTORS = 1 << 7,
    GPU_MAPPED_DESCRIPTORS = 1 << 8,
    GPU_EXTRA_SETUP = 1 << 9,
    GPU_PADDED_SHARED = 1 << 10,
    GPU_SMALL_SHARED_CONFIG = 1 << 11,
    GPU_SPARE_BARRIER = 1 << 12,
    GPU_FLUSH_BARRIERS = 1 << 13,
    GPU_DRAIN_BARRIERS = 1 << 14,
    GPU_INTEGER_MOVES = 1 << 15, /* for whoever loads the kernels: see kernels/nvidia/image.h */
} GpuSwitch;

enum { GPU_SWITCH_COUNT = 16 };

/* Name i is that of bit i. */
extern const char *const gpu_switch_names[GPU_SWITCH_COUNT];

/* Names with commas between, or "none". Refuses two that contradict each other. */
MUST_USE bool gpu_switches_parse(Str list, uint32_t *switches, Error *err);
/* Writes what gpu_switches_parse reads. */
enum { GPU_SWITCHES_TEXT_SIZE = 320 };
void gpu_switches_format(uint32_t switches, char text[GPU_SWITCHES_TEXT_SIZE]);
/* Adds one, and drops any that contradicts it. */
uint32_t gpu_switches_with(uint32_t switches, uint32_t added);

#endif
