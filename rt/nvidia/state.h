/* What the files of the shim share: an open GPU's state, and its plan of addresses. */
#ifndef RT_NVIDIA_STATE_H
#define RT_NVIDIA_STATE_H

#include "rt/nvidia/driver.h"
#include "rt/nvidia/gpu.h"
#include "rt/sync.h"

/* All lie below 2^40, which is as far as a ring entry or a launch reaches. A kernel's access inside
 * a window goes to local or shared memory, so nothing is mapped there. The CPU reserves the
 * buffers' range too, and has each that it maps at the GPU's address. */
#define LOCAL_WINDOW  UINT64_C(0xFF000000)
#define SHARED_WINDOW UINT64_C(0x100000000)
#define BUFFERS_START UINT64_C(0x200000000)
#define BUFFERS_BYTES (256 * GIB)
#define CONTEXT_START UINT64_C(0x8000000000)
#define CONTEXT_BYTES GIB

enum { MAX_RANGES = 4096 };

/* Addresses in use. */
typedef struct {
    GpuMemory memory;
    bool is_reserved; /* with UVM */
} AddressRange;

/* Memory that the CPU reaches too. */
typedef struct {
    uint8_t *bytes;
    GpuMemory memory;
} Mapped;

typedef struct {
    RmHandle group, handle;
    uint32_t token; /* what the doorbell takes */
    volatile uint32_t *entries, *put;
    uint32_t next_entry;
    const volatile RmNotification *notification;
} Channel;

typedef enum { ENGINE_NONE, ENGINE_COMPUTE, ENGINE_COPY } Engine;

/* Work that has not been submitted. */
typedef struct {
    Mapped commands;
    size_t words;
    /* Each launch's descriptor and constants are written to `records`, and read from
     * `records_home`, to which the submission first copies them if that is elsewhere. */
    Mapped records;
    GpuAddress records_home;
    size_t record_bytes;
    Engine last_engine;
    bool barrier_due, has_new_code;
    uint32_t signals;     /* each wait is for a new value */
    uint32_t submissions; /* counted only as far as they are traced */
} Queue;

struct Gpu {
    Mutex lock;
    GpuOptions options;
    GpuInfo info;
    Driver driver;
    const Chip *chip;
    OsFile granted[2];
    bool has_addresses, is_registered, has_space;

    AddressRange ranges[MAX_RANGES]; /* by rising address */
    size_t range_count;
    uint64_t video_bytes; /* counted against the limit */
    Mapped pinned;

    volatile uint32_t *doorbell;
    Channel channels[2]; /* the second only with GPU_COPY_CHANNEL */
    size_t channel_count;
    Queue queue;

    bool has_failed;
    Error failure;
};

static inline bool gpu_has(const Gpu *gpu, uint32_t any_of)
{
    return gpu->options.switches & any_of;
}

#endif
