/* An NVIDIA GPU, driven through the kernel driver's ioctls: memory, copies and launches.
 *
 * Copies, launches and barriers are only queued. gpu_finish submits them and waits. After the first
 * fault or time-out the GPU has failed for good: nothing more is queued, and every wait fails at
 * once. Threads that share a Gpu hold gpu_lock around each use. */
#ifndef RT_NVIDIA_GPU_H
#define RT_NVIDIA_GPU_H

#include "rt/nvidia/switches.h"
#include "rt/platform.h"

typedef struct Gpu Gpu;
typedef uint64_t GpuAddress;

/* Video memory is taken in multiples of this, and aligned to it. */
#define GPU_PAGE (2 * MIB)

typedef struct {
    size_t index;          /* among the cards that this process may open */
    size_t pinned_bytes;   /* a multiple of GPU_PAGE */
    uint64_t memory_limit; /* of video memory, the shim's own included; 0 for all that is free */
    uint64_t deadline_ns;  /* of each wait; 0 for the default */
    uint32_t switches;     /* GpuSwitch bits; 0 for the usual */
    bool trace;            /* log every ioctl, and the first submissions, on stderr */
} GpuOptions;

typedef struct {
    char name[64], driver[32];
    const char *architecture; /* of its machine code, as "sm_90" */
} GpuInfo;

/* Opens every file that the Gpu will ever need, so the sandbox may follow. Refuses a driver branch
 * or a chip that it has no table for. */
MUST_USE bool gpu_open(const GpuOptions *options, Gpu **out, Error *err);
/* Accepts NULL. */
void gpu_close(Gpu *gpu);

const GpuInfo *gpu_info(const Gpu *gpu);
/* What the sandbox must grant. Returns how many. */
size_t gpu_files(const Gpu *gpu, const OsFile **files);

void gpu_lock(Gpu *gpu);
void gpu_unlock(Gpu *gpu);

/* ---- Memory ---- */

typedef struct {
    GpuAddress address; /* 0 if nothing is allocated */
    uint64_t bytes;
    uint32_t handle;
} GpuMemory;

/* The most video memory that gpu_allocate would now give: a multiple of GPU_PAGE. */
uint64_t gpu_available(Gpu *gpu);
/* Its contents are arbitrary. */
MUST_USE bool gpu_allocate(Gpu *gpu, uint64_t bytes, GpuMemory *out, Error *err);
/* Nothing queued may use it. Zeroes *memory, and is harmless on a zeroed one. If the driver
 * refuses, the GPU has failed. */
void gpu_free(Gpu *gpu, GpuMemory *memory);

/* Host memory that both sides reach. It is all the caller's, but for gpu_upload and gpu_download.
 */
typedef struct {
    uint8_t *bytes;
    GpuAddress address;
    size_t size;
} GpuPinned;

GpuPinned gpu_pinned(const Gpu *gpu);

/* These finish what is queued, and then copy any amount through the pinned memory, overwriting it.
 */
MUST_USE bool gpu_upload(Gpu *gpu, GpuAddress to, const void *from, size_t bytes, Error *err);
MUST_USE bool gpu_download(Gpu *gpu, void *to, GpuAddress from, size_t bytes, Error *err);

/* ---- Work ---- */

/* One kernel's machine code, which needs no relocation and no stack. */
typedef struct {
    const char *name;
    const uint8_t *code;
    uint32_t code_bytes;
    uint32_t registers, barriers;
    uint32_t shared_bytes; /* as its .nv.shared section has it; 0 without one */
    uint32_t parameter_bytes;
} GpuProgram;

typedef struct {
    const GpuProgram *program;
    GpuAddress code;
} GpuKernel;

/* Puts the programs in video memory until gpu_close, and fills in a kernel for each. */
MUST_USE bool gpu_load(Gpu *gpu, const GpuProgram *programs, size_t count, GpuKernel *kernels,
                       Error *err);

typedef struct {
    uint32_t blocks[3]; /* each at least 1; the second and third at most 65,535 */
    uint32_t threads;   /* of a block, along x: at most 1,024 */
} GpuGrid;

enum { GPU_MAX_PARAMETERS = 512, GPU_MAX_SHARED = 48 << 10 };

/* The parameters are copied, and are the program's parameter_bytes long. */
void gpu_launch(Gpu *gpu, const GpuKernel *kernel, GpuGrid grid, const void *parameters,
                size_t size);
/* Between pinned and video memory in either direction, or within video memory. */
void gpu_copy(Gpu *gpu, GpuAddress to, GpuAddress from, uint64_t bytes);
/* What is queued after this starts when all before it has ended, and sees its writes. Work with no
 * barrier between may run in any order, or at once. */
void gpu_barrier(Gpu *gpu);
/* One submission and one wait, which is also a barrier. Only work that outgrows the queue, of some
 * thousands of launches, takes more. */
MUST_USE bool gpu_finish(Gpu *gpu, Error *err);

/* NULL until it has failed. */
const Error *gpu_failure(const Gpu *gpu);
/* Makes it fail, as when a caller finds its results wrong. The first cause is kept. */
void gpu_give_up(Gpu *gpu, const Error *cause);

#endif
