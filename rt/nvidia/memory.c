#include "rt/nvidia/memory.h"

/* Left free on the card for the page tables of what is allocated. */
#define TABLE_ROOM (4 * GPU_PAGE)

/* ---- Addresses ---- */

/* The first gap that fits, with an unmapped page on either side so that an overrun faults. The
 * result is good until the next change to the ranges. */
static bool take_range(Gpu *gpu, uint64_t bytes, AddressRange **out, Error *err)
{
    uint64_t start = BUFFERS_START, span = round_up(bytes, GPU_PAGE) + GPU_PAGE;
    size_t i = 0;
    for (; i < gpu->range_count && gpu->ranges[i].memory.address - start < span; i++) {
        const GpuMemory *taken = &gpu->ranges[i].memory;
        start = taken->address + round_up(taken->bytes, GPU_PAGE) + GPU_PAGE;
    }
    if (gpu->range_count == MAX_RANGES || BUFFERS_START + BUFFERS_BYTES - start < span)
        return fail(err, "no GPU addresses are left for %llu MiB, beside %zu other buffers",
                    (unsigned long long)(bytes / MIB), gpu->range_count);
    memmove(&gpu->ranges[i + 1], &gpu->ranges[i], (gpu->range_count++ - i) * sizeof *gpu->ranges);
    gpu->ranges[i] = (AddressRange){ .memory = { .address = start, .bytes = bytes } };
    *out = &gpu->ranges[i];
    return true;
}

/* After a refusal the driver's books and ours would differ, so nothing more may be allocated. */
static void release_range(Gpu *gpu, AddressRange *range)
{
    const Driver *driver = &gpu->driver;
    const GpuMemory *memory = &range->memory;
    Error err;
    if (range->is_reserved && !uvm_release(driver, memory->address, memory->bytes, &err)) {
        gpu_give_up(gpu, &err);
        return; /* gpu_close tries again */
    }
    if (memory->handle && !rm_free(driver, driver->device, memory->handle, &err))
        gpu_give_up(gpu, &err);
    size_t after = --gpu->range_count - (size_t)(range - gpu->ranges);
    memmove(range, range + 1, after * sizeof *range);
}

void memory_unmap_all(Gpu *gpu)
{
    Error ignored; /* what stays is freed with the files */
    for (const AddressRange *range = gpu->ranges; range < gpu->ranges + gpu->range_count; range++)
        if (range->is_reserved)
            uvm_release(&gpu->driver, range->memory.address, range->memory.bytes, &ignored);
    gpu->range_count = 0;
}

/* ---- The budget ---- */

bool memory_free_on_card(const Gpu *gpu, uint64_t *bytes, Error *err)
{
    const Driver *driver = &gpu->driver;
    RmMemoryInfo info = { .count = 1, .list = { { .index = INFO_FREE_KIB } } };
    if (!rm_control(driver, driver->subdevice, CONTROL_MEMORY_INFO, &info,
                    driver->branch->memory_info_bytes, "tell the free video memory", err))
        return false;
    *bytes = info.list[0].value * KIB;
    return true;
}

static uint64_t whole_pages_left(uint64_t total, uint64_t taken)
{
    return (total - MIN(total, taken)) / GPU_PAGE * GPU_PAGE;
}

static uint64_t left_by_limit(const Gpu *gpu)
{
    uint64_t limit = gpu->options.memory_limit;
    return whole_pages_left(limit ? limit : UINT64_MAX, gpu->video_bytes);
}

uint64_t gpu_available(Gpu *gpu)
{
    uint64_t on_card = 0;
    Error err;
    if (!gpu->has_failed && !memory_free_on_card(gpu, &on_card, &err))
        gpu_give_up(gpu, &err);
    return MIN(whole_pages_left(on_card, TABLE_ROOM), left_by_limit(gpu));
}

static bool check_room(const Gpu *gpu, uint64_t bytes, Error *err)
{
    unsigned long long wanted_mib = bytes / MIB + (bytes % MIB != 0);
    if (gpu->options.memory_limit && bytes > left_by_limit(gpu))
        return fail(err,
                    "%llu MiB more of GPU memory would pass the limit of %llu MiB, of which "
                    "%llu are in use",
                    wanted_mib, (unsigned long long)(gpu->options.memory_limit / MIB),
                    (unsigned long long)(gpu->video_bytes / MIB));
    uint64_t on_card;
    if (!memory_free_on_card(gpu, &on_card, err))
        return false;
    on_card = whole_pages_left(on_card, TABLE_ROOM);
    return bytes <= on_card || fail(err, "%llu MiB of GPU memory are needed, and %llu are free",
                                    wanted_mib, (unsigned long long)(on_card / MIB));
}

/* ---- Allocation ---- */

static RmMemory describe(const Gpu *gpu, MappedKind kind, uint64_t bytes)
{
    RmMemory memory = { .owner = gpu->driver.client,
                        .flags = MEMORY_ANY_BANK | MEMORY_HANDLE_GIVEN | MEMORY_NOT_MAPPED,
                        .attributes = MEMORY_SCATTERED,
                        .size = bytes };
    if (kind == MAPPED_VIDEO) {
        memory.flags |= MEMORY_ALIGNED | MEMORY_PERSISTENT;
        memory.alignment = GPU_PAGE;
        return memory;
    }
    memory.attributes |= MEMORY_OVER_PCI;
    if (!gpu_has(gpu, GPU_UNCACHED_HOST))
        memory.attributes |= MEMORY_CPU_CACHED;
    if (kind == MAPPED_NOTIFIER)
        memory.type = MEMORY_NOTIFIER;
    else /* the GPU's cache would miss the CPU's writes */
        memory.gpu_attributes = MEMORY_NOT_GPU_CACHED;
    return memory;
}

static bool map_for_gpu(const Driver *driver, AddressRange *range, Error *err)
{
    const GpuMemory *memory = &range->memory;
    range->is_reserved = uvm_reserve(driver, memory->address, memory->bytes, err);
    return range->is_reserved &&
           uvm_map(driver, memory->handle, memory->address, memory->bytes, err);
}

/* Maps it for the CPU too unless cpu_bytes is NULL. */
static bool allocate(Gpu *gpu, MappedKind kind, uint64_t bytes, GpuMemory *out, void **cpu_bytes,
                     Error *err)
{
    Driver *driver = &gpu->driver;
    bool is_video = kind == MAPPED_VIDEO;
    if (is_video && !check_room(gpu, bytes, err))
        return false;
    bytes = round_up(bytes, kind == MAPPED_NOTIFIER ? os_page_size() : GPU_PAGE);
    AddressRange *range;
    if (!take_range(gpu, bytes, &range, err))
        return false;
    GpuMemory *memory = &range->memory;
    RmMemory parameters = describe(gpu, kind, bytes);
    if (!rm_allocate(driver, driver->device, is_video ? CLASS_VIDEO_MEMORY : CLASS_HOST_MEMORY,
                     RM_PARAMETERS(parameters), &memory->handle,
                     is_video ? "allocate video memory" : "pin host memory", err) ||
        (cpu_bytes &&
         !rm_map(driver, memory->handle, !is_video, memory->address, bytes, cpu_bytes, err)) ||
        (kind != MAPPED_NOTIFIER && !map_for_gpu(driver, range, err))) {
        release_range(gpu, range);
        return false;
    }
    gpu->video_bytes += is_video ? bytes : 0;
    *out = *memory;
    return true;
}

bool memory_map_new(Gpu *gpu, MappedKind kind, size_t bytes, Mapped *out, Error *err)
{
    void *cpu_bytes;
    if (!allocate(gpu, kind, bytes, &out->memory, &cpu_bytes, err))
        return false;
    out->bytes = cpu_bytes;
    return true;
}

bool memory_map_registers(Gpu *gpu, RmHandle object, size_t bytes, void **registers, Error *err)
{
    AddressRange *range;
    return take_range(gpu, bytes, &range, err) &&
           rm_map(&gpu->driver, object, false, range->memory.address, bytes, registers, err);
}

bool gpu_allocate(Gpu *gpu, uint64_t bytes, GpuMemory *out, Error *err)
{
    *out = (GpuMemory){ 0 };
    if (gpu->has_failed)
        return fail(err, "%s", gpu->failure.text);
    return allocate(gpu, MAPPED_VIDEO, MAX(bytes, 1), out, NULL, err);
}

void gpu_free(Gpu *gpu, GpuMemory *memory)
{
    if (!memory->address)
        return;
    size_t i = 0;
    while (i < gpu->range_count && gpu->ranges[i].memory.address != memory->address)
        i++;
    ASSERT(i < gpu->range_count && gpu->ranges[i].memory.handle == memory->handle);
    gpu->video_bytes -= gpu->ranges[i].memory.bytes;
    release_range(gpu, &gpu->ranges[i]);
    *memory = (GpuMemory){ 0 };
}

GpuPinned gpu_pinned(const Gpu *gpu)
{
    return (GpuPinned){ gpu->pinned.bytes, gpu->pinned.memory.address, gpu->pinned.memory.bytes };
}
