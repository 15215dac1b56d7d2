/* From nothing to GPU kernels that have passed their self-test. */
#ifndef KERNELS_NVIDIA_START_H
#define KERNELS_NVIDIA_START_H

#include "kernels/nvidia/launch.h"

/* They live in mem. Close (*out)->gpu to end them. */
MUST_USE bool gpu_start(const GpuOptions *options, Arena *mem, const GpuKernels **out, Error *err);

#endif
