/* The GPU machine code that the build put into this binary. */
#ifndef KERNELS_NVIDIA_IMAGE_H
#define KERNELS_NVIDIA_IMAGE_H

#include "rt/nvidia/gpu.h"

enum { MAX_GPU_PROGRAMS = 64 };

typedef struct {
    const char *architecture; /* as in GpuInfo */
    size_t count;
    GpuProgram programs[MAX_GPU_PROGRAMS]; /* named as in kernels/nvidia/device/, "k_..." */
} GpuImage;

/* Fails, saying what the build lacked, if it holds none. */
MUST_USE bool gpu_image_read(GpuImage *image, Error *err);

/* ptxas loads some constants with a half-float instruction that computes nothing, -0 * 0 +
 * constant. This replaces the image's code with copies that use an integer move there, and counts
 * those in *rewritten. The scheduling bits are kept, and only hardware can say that they still
 * hold. */
MUST_USE bool gpu_image_rewrite_half_moves(GpuImage *image, Arena *mem, size_t *rewritten,
                                           Error *err);

#endif
