#include "rt/nvidia/channel.h"

#include "rt/nvidia/fault.h"
#include "rt/nvidia/memory.h"

/* Each channel has a slice of one page of video memory: its ring, then its control block. */
enum { RING_ENTRIES = 1024, CONTROL_OFFSET = 0x2000, SLICE_BYTES = 0x3000 };
/* From clc86f.h and clc361.h. */
enum { CONTROL_GET = 0x88, CONTROL_PUT = 0x8C, ENTRY_LENGTH_SHIFT = 10, ENTRY_MAX_WORDS = 1 << 21 };
enum { USERMODE_BYTES = 0x10000, USERMODE_DOORBELL = 0x90 };
/* The copy engine that libcuda puts on a compute channel. */
enum { GRAPHICS_COPY_INDEX = 1 };

/* ---- Creation ---- */

static bool map_doorbell(Gpu *gpu, Error *err)
{
    RmUsermode usermode = { .through_bar1 = !gpu_has(gpu, GPU_BAR0_DOORBELL) };
    RmHandle handle;
    void *registers;
    if (!rm_allocate(&gpu->driver, gpu->driver.subdevice, gpu->chip->usermode_class,
                     RM_PARAMETERS(usermode), &handle, "give a doorbell", err) ||
        !memory_map_registers(gpu, handle, USERMODE_BYTES, &registers, err))
        return false;
    gpu->doorbell = (volatile uint32_t *)registers + USERMODE_DOORBELL / 4;
    return true;
}

/* Compute needs a share of its group's context, and that names the address space. */
static bool make_group(Driver *driver, uint32_t engine, Channel *channel, RmHandle *share,
                       Error *err)
{
    bool computes = engine == ENGINE_GRAPHICS;
    RmChannelGroup group = { .engine = engine, .address_space = computes ? 0 : driver->space };
    RmContextShare context = { .address_space = driver->space, .flags = CONTEXT_ASYNC };
    return rm_allocate(driver, driver->device, CLASS_CHANNEL_GROUP, RM_PARAMETERS(group),
                       &channel->group, "make a channel group", err) &&
           (!computes || rm_allocate(driver, channel->group, CLASS_CONTEXT_SHARE,
                                     RM_PARAMETERS(context), share, "make a context", err));
}

static bool make_channel(Gpu *gpu, const Mapped *rings, uint32_t engine, Channel *channel,
                         Error *err)
{
    size_t offset = (size_t)(channel - gpu->channels) * SLICE_BYTES;
    channel->entries = (volatile uint32_t *)(void *)(rings->bytes + offset);
    channel->put = channel->entries + (CONTROL_OFFSET + CONTROL_PUT) / 4;
    for (size_t i = 1; i < SLICE_BYTES / 4; i++)
        channel->entries[i] = 0;
    os_device_store(channel->entries, 0); /* the zeros land before the driver writes there */

    Mapped notifier;
    if (!memory_map_new(gpu, MAPPED_NOTIFIER, sizeof(RmNotification), &notifier, err))
        return false;
    memset(notifier.bytes, 0, notifier.memory.bytes);
    channel->notification = (void *)notifier.bytes;

    RmChannel parameters = { .notifier = notifier.memory.handle,
                             .ring = rings->memory.handle,
                             .ring_address = rings->memory.address + offset,
                             .entries = RING_ENTRIES,
                             .control_memory = { rings->memory.handle },
                             .control_offset = { offset + CONTROL_OFFSET },
                             .engine = engine == ENGINE_GRAPHICS ? 0 : engine };
    return make_group(&gpu->driver, engine, channel, &parameters.context_share, err) &&
           rm_allocate(&gpu->driver, channel->group, gpu->chip->channel_class,
                       RM_PARAMETERS(parameters), &channel->handle, "make a channel", err);
}

static bool add_copy_engine(Gpu *gpu, const Channel *channel, RmCopyEngine engine, Error *err)
{
    RmHandle handle;
    Str parameters = gpu_has(gpu, GPU_NULL_COPY_PARAMETERS) ? (Str){ 0 } : RM_PARAMETERS(engine);
    return rm_allocate(&gpu->driver, channel->handle, gpu->chip->copy_class, parameters, &handle,
                       "give a copy engine", err);
}

/* UVM maps the engines' contexts, so it must know the channel before that is scheduled. */
static bool start_channel(Gpu *gpu, Channel *channel, Error *err)
{
    const Driver *driver = &gpu->driver;
    UvmRegisterChannel request = { .uuid = driver->uuid,
                                   .channel = uvm_object(driver, channel->handle),
                                   .base = CONTEXT_START,
                                   .length = CONTEXT_BYTES };
    uint8_t enable[4] = { 1 };
    gpu->channel_count++;
    return UVM_ASK(driver, UVM_REGISTER_CHANNEL, request, "register a channel", err) &&
           rm_control(driver, channel->handle, CONTROL_TOKEN, &channel->token,
                      sizeof channel->token, "give a channel's token", err) &&
           rm_control(driver, channel->group, CONTROL_SCHEDULE, enable,
                      driver->branch->schedule_bytes, "schedule a channel", err);
}

static bool open_main_channel(Gpu *gpu, const Mapped *rings, Error *err)
{
    Channel *channel = &gpu->channels[0];
    RmHandle compute;
    return make_channel(gpu, rings, ENGINE_GRAPHICS, channel, err) &&
           rm_allocate(&gpu->driver, channel->handle, gpu->chip->compute_class, (Str){ 0 },
                       &compute, "give a compute engine", err) &&
           (gpu_has(gpu, GPU_COPY_CHANNEL) ||
            add_copy_engine(gpu, channel, (RmCopyEngine){ COPY_BY_INDEX, GRAPHICS_COPY_INDEX },
                            err)) &&
           start_channel(gpu, channel, err);
}

/* One that is scheduled apart from compute, and by preference is made for host memory. */
static bool find_copy_engine(const Driver *driver, uint32_t *engine, Error *err)
{
    _Alignas(uint64_t) uint8_t list[2 * 64 + 8] = { 0 };
    size_t count = driver->branch->copy_engines;
    if (!rm_control(driver, driver->subdevice, CONTROL_COPY_ENGINES, list, 2 * count + count / 8,
                    "list the copy engines", err))
        return false;
    *engine = 0;
    for (size_t i = 0; i < ENGINE_COPY_COUNT; i++) {
        bool is_present = list[2 * count + i / 8] >> i % 8 & 1;
        if (!is_present || list[2 * i] & COPY_SERVES_GRAPHICS)
            continue;
        *engine = ENGINE_FIRST_COPY + (uint32_t)i;
        if (list[2 * i] & COPY_REACHES_HOST)
            break;
    }
    return *engine || fail(err, "the GPU has no copy engine for a channel of its own");
}

static bool open_copy_channel(Gpu *gpu, const Mapped *rings, Error *err)
{
    Channel *channel = &gpu->channels[1];
    uint32_t engine;
    return find_copy_engine(&gpu->driver, &engine, err) &&
           make_channel(gpu, rings, engine, channel, err) &&
           add_copy_engine(gpu, channel, (RmCopyEngine){ COPY_BY_ENGINE, engine }, err) &&
           start_channel(gpu, channel, err);
}

bool channels_open(Gpu *gpu, Error *err)
{
    Mapped rings;
    return map_doorbell(gpu, err) && memory_map_new(gpu, MAPPED_VIDEO, GPU_PAGE, &rings, err) &&
           open_main_channel(gpu, &rings, err) &&
           (!gpu_has(gpu, GPU_COPY_CHANNEL) || open_copy_channel(gpu, &rings, err));
}

/* ---- Submission ---- */

void channel_add(Channel *channel, GpuAddress commands, size_t words)
{
    ASSERT(words > 0 && words < ENTRY_MAX_WORDS && commands >> 40 == 0);
    volatile uint32_t *entry = channel->entries + 2 * (size_t)channel->next_entry;
    entry[0] = (uint32_t)commands;
    entry[1] = (uint32_t)(commands >> 32 | words << ENTRY_LENGTH_SHIFT);
    channel->next_entry = (channel->next_entry + 1) % RING_ENTRIES;
}

void channel_ring(const Gpu *gpu, Channel *channel)
{
    os_device_store(channel->put, channel->next_entry);
    os_device_store(gpu->doorbell, channel->token);
}

static void time_out(Gpu *gpu, const Channel *channel)
{
    Error err;
    error_set(&err, "the GPU timed out after %llu ms, at entry %u of %u in its ring",
              (unsigned long long)(gpu->options.deadline_ns / NS_PER_MS),
              channel->entries[(CONTROL_OFFSET + CONTROL_GET) / 4], channel->next_entry);
    gpu_give_up(gpu, &err);
}

void channel_wait(Gpu *gpu, const Channel *channel, const volatile uint32_t *semaphore,
                  uint32_t value)
{
    /* It spins, as waking from sleep would add a tenth to a step. The clock is read before the
     * semaphore, so a process that was stopped meanwhile is not misled. */
    for (uint64_t start = os_device_clock_ns(), waited = 0;;
         waited = os_device_clock_ns() - start) {
        bool has_arrived = *semaphore == value;
        /* Results are read after the semaphore. So is a fault, as recovery may skip the work. */
        atomic_thread_fence(memory_order_seq_cst);
        if (fault_noticed(gpu) || has_arrived)
            return;
        if (waited >= gpu->options.deadline_ns) {
            time_out(gpu, channel);
            return;
        }
        os_device_pause();
    }
}
