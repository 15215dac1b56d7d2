/* Data of any size, through the pinned memory. */
#include "rt/nvidia/gpu.h"

bool gpu_upload(Gpu *gpu, GpuAddress to, const void *from, size_t bytes, Error *err)
{
    GpuPinned pinned = gpu_pinned(gpu);
    for (size_t done = 0; gpu_finish(gpu, err); done += pinned.size) {
        if (done >= bytes)
            return true;
        size_t part = MIN(bytes - done, pinned.size);
        memcpy(pinned.bytes, (const uint8_t *)from + done, part);
        gpu_copy(gpu, to + done, pinned.address, part);
    }
    return false;
}

bool gpu_download(Gpu *gpu, void *to, GpuAddress from, size_t bytes, Error *err)
{
    GpuPinned pinned = gpu_pinned(gpu);
    if (!gpu_finish(gpu, err))
        return false;
    for (size_t done = 0; done < bytes; done += pinned.size) {
        size_t part = MIN(bytes - done, pinned.size);
        gpu_copy(gpu, pinned.address, from + done, part);
        if (!gpu_finish(gpu, err))
            return false;
        memcpy((uint8_t *)to + done, pinned.bytes, part);
    }
    return true;
}
