/* For unit tests: a simulated GPU, opened through rt/nvidia/gpu.h, with two small kernels. Their
 * PTX is written out here and their machine code is made up, so no GPU tools are needed. */
#ifndef TESTS_NVIDIA_DRIVER_RIG_H
#define TESTS_NVIDIA_DRIVER_RIG_H

#include "rt/nvidia/gpu.h"
#include "tests/harness.h"
#include "tests/nvidia/driver/simulator.h"

/* On RIG_WORDS words: k_step makes out[i] = 3 * in[i] + add, and k_mirror, through shared memory,
 * out[i] = in[i ^ 63] + add. */
enum { RIG_STEP, RIG_MIRROR, RIG_KERNELS };
enum { RIG_THREADS = 64, RIG_WORDS = 2 * RIG_THREADS, RIG_BYTES = 4 * RIG_WORDS };

typedef struct {
    Gpu *gpu;
    GpuKernel kernels[RIG_KERNELS];
    GpuPinned pinned;
    GpuMemory video; /* one page */
} Rig;

/* Leaves the simulator's settings as they are, and nothing open if it fails. */
MUST_USE bool rig_try_open(Rig *rig, GpuOptions options, Error *err);
Rig rig_open(const char *settings, GpuOptions options);
/* Checks that nothing has leaked. */
void rig_close(Rig *rig);

void rig_launch(const Rig *rig, size_t kernel, GpuAddress out, GpuAddress in, uint32_t add);
void rig_finish(const Rig *rig);
/* Copies in, runs both kernels and copies out, in one submission, and checks the words. */
MUST_USE bool rig_round_trip(const Rig *rig, Error *err);

/* Runs it in a child, which must end in a breach whose one line holds the part. */
void rig_expect_breach(void (*body)(void), const char *part);

#endif
