/* One comparison of the self-test. Each returns the operation that differed, or NULL. */
#ifndef KERNELS_NVIDIA_SELF_TEST_TRIAL_H
#define KERNELS_NVIDIA_SELF_TEST_TRIAL_H

#include "kernels/nvidia/launch.h"
#include "kernels/probe.h"

typedef struct {
    Probe probe; /* with the scalar kernels */
    const GpuKernels *gpu;
    GpuAddress next, end; /* of the video memory */
} GpuTrial;

/* None of these says if the GPU has failed: gpu_failure does. */

GpuAddress trial_room(GpuTrial *t, size_t size);
/* 0 for NULL. */
GpuAddress trial_send(GpuTrial *t, const void *bytes, size_t size);
void *trial_fetch(GpuTrial *t, GpuAddress from, size_t size);
bool trial_matches(GpuTrial *t, GpuAddress actual, const void *expected, size_t size);

Norm trial_norm(GpuTrial *t, size_t width, bool centred, GpuNorm *sent);
Operand trial_operand(GpuTrial *t, size_t tokens, size_t columns);

enum { ROW_TRIALS = 4, PRODUCT_TRIALS = 2 * (LAYOUT_COUNT + 1), ATTENTION_TRIALS = 4 };

const char *try_rows(GpuTrial *t, size_t variant);
const char *try_product(GpuTrial *t, size_t variant);
const char *try_attention(GpuTrial *t, size_t variant);

#endif
