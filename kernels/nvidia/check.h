/* gpu-check: tries a GPU one step at a time, each stage in a process of its own. */
#ifndef KERNELS_NVIDIA_CHECK_H
#define KERNELS_NVIDIA_CHECK_H

#include "rt/nvidia/gpu.h"

typedef struct {
    GpuOptions gpu;
    uint64_t stage_limit_ns;
    bool small;  /* sizes that suit a simulator */
    bool search; /* try a failed stage's fallbacks, and keep what mends it */
    const char *model;
} CheckSettings;

/* What a stage's line says after its verdict. */
typedef Error CheckNote;

typedef struct Probe Probe;

typedef struct {
    const char *name, *about;
    /* One of these: a probe is handed an open GPU. */
    bool (*run)(const CheckSettings *settings, CheckNote *note, Error *err);
    bool (*probe)(Probe *probe, Error *err);
    uint32_t fallbacks; /* the switches that might mend it */
    bool is_basic;      /* while it fails, no switch will mend a later stage */
} CheckStage;

enum {
    CHECK_LAUNCH_FALLBACKS = GPU_PREFETCH_LAUNCH | GPU_MINIMAL_DESCRIPTOR | GPU_HOST_DESCRIPTORS |
                             GPU_MAPPED_DESCRIPTORS | GPU_EXTRA_SETUP | GPU_UNCACHED_HOST,
    CHECK_SHARED_FALLBACKS = GPU_PADDED_SHARED | GPU_SMALL_SHARED_CONFIG | GPU_SPARE_BARRIER,
    CHECK_ORDER_FALLBACKS = GPU_FLUSH_BARRIERS | GPU_DRAIN_BARRIERS | GPU_COPY_CHANNEL |
                            GPU_HOST_DESCRIPTORS | GPU_UNCACHED_HOST,
};

/* Those that need no model, in order. Returns how many. */
size_t check_stages(const CheckStage **stages);

/* Prints a line for each stage, and returns how many failed. A search leaves the switches that it
 * kept in settings->gpu. */
size_t check_run(CheckSettings *settings, const CheckStage *stages, size_t count);

#endif
