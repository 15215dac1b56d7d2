/* Loads machine code. */
#include "rt/nvidia/state.h"

/* The GPU fetches instructions ahead, past a kernel's end. */
enum { CODE_ALIGNMENT = 256, PREFETCH_BYTES = 4096 };

/* Into zeroed bytes that will be at `address`. */
static void lay_out(const GpuProgram *programs, size_t count, GpuAddress address, uint8_t *bytes,
                    GpuKernel *kernels)
{
    for (size_t i = 0, at = 0; i < count; i++) {
        copy_bytes(bytes + at, programs[i].code, programs[i].code_bytes);
        kernels[i] = (GpuKernel){ &programs[i], address + at };
        at += round_up(programs[i].code_bytes, CODE_ALIGNMENT);
    }
}

bool gpu_load(Gpu *gpu, const GpuProgram *programs, size_t count, GpuKernel *kernels, Error *err)
{
    size_t size = PREFETCH_BYTES;
    for (size_t i = 0; i < count; i++)
        size += round_up(programs[i].code_bytes, CODE_ALIGNMENT);
    uint8_t *bytes = os_reserve(size);
    if (!bytes)
        return fail(err, "out of memory for %zu bytes of GPU code", size);
    GpuMemory memory;
    bool loaded = gpu_allocate(gpu, size, &memory, err);
    if (loaded) {
        lay_out(programs, count, memory.address, bytes, kernels);
        loaded = gpu_upload(gpu, memory.address, bytes, size, err);
        gpu->queue.has_new_code = true;
    }
    if (!loaded)
        gpu_free(gpu, &memory);
    os_release(bytes, size);
    return loaded;
}
