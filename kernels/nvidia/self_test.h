/* Compares every GPU operation with the scalar kernels, before any is trusted. */
#ifndef KERNELS_NVIDIA_SELF_TEST_H
#define KERNELS_NVIDIA_SELF_TEST_H

#include "kernels/nvidia/launch.h"

/* Names the first operation that differs. Needs one GPU_PAGE of video memory while it runs. */
MUST_USE bool gpu_self_test(const GpuKernels *kernels, Error *err);

#endif
