/* rules.mk compiles this with the code arrays and their list, GPU_PROGRAMS, or else with a
 * GPU_LACKS_ macro for each thing that was missing. */
#include "kernels/nvidia/image.h"

#ifdef GPU_PROGRAMS

#define PROGRAM(kernel, register_count, barrier_count, shared, parameters)                         \
    { .name = #kernel,                                                                             \
      .code = (const uint8_t *)gpu_code_##kernel,                                                  \
      .code_bytes = sizeof gpu_code_##kernel,                                                      \
      .registers = (register_count),                                                               \
      .barriers = (barrier_count),                                                                 \
      .shared_bytes = (shared),                                                                    \
      .parameter_bytes = (parameters) },

static const GpuProgram programs[] = { GPU_PROGRAMS(PROGRAM) };
_Static_assert(COUNT_OF(programs) <= MAX_GPU_PROGRAMS, "raise MAX_GPU_PROGRAMS");

bool gpu_image_read(GpuImage *image, Error *err)
{
    (void)err;
    *image = (GpuImage){ .architecture = "sm_90", .count = COUNT_OF(programs) };
    memcpy(image->programs, programs, sizeof programs);
    return true;
}

#else

#if defined(GPU_LACKS_X86)
#define CAUSE "only the x86-64 engine has them"
#elif defined(GPU_LACKS_CLANG) && defined(GPU_LACKS_PTXAS)
#define CAUSE "this engine was built without Clang 14 or later, and without NVIDIA's ptxas"
#elif defined(GPU_LACKS_CLANG)
#define CAUSE "this engine was built without Clang 14 or later"
#elif defined(GPU_LACKS_PTXAS)
#define CAUSE "this engine was built without NVIDIA's ptxas"
#else
#define CAUSE "this build leaves them out"
#endif

bool gpu_image_read(GpuImage *image, Error *err)
{
    *image = (GpuImage){ 0 };
    return fail(err, "no GPU kernels: " CAUSE);
}

#endif
