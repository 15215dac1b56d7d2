#include "kernels/nvidia/start.h"

#include "kernels/nvidia/self_test.h"
#include "rt/nvidia/switches.h"

bool gpu_start(const GpuOptions *options, Arena *mem, const GpuKernels **out, Error *err)
{
    GpuImage *image = ARENA_NEW(mem, GpuImage);
    GpuKernels *kernels = ARENA_NEW(mem, GpuKernels);
    ASSERT(image && kernels);
    Gpu *gpu = NULL;
    size_t rewritten;
    if (gpu_image_read(image, err) &&
        (!(options->switches & GPU_INTEGER_MOVES) ||
         gpu_image_rewrite_half_moves(image, mem, &rewritten, err)) &&
        gpu_open(options, &gpu, err) && gpu_kernels_load(gpu, image, kernels, err) &&
        gpu_self_test(kernels, err)) {
        *out = kernels;
        return true;
    }
    gpu_close(gpu);
    return false;
}
