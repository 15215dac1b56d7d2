/* Only one submission is ever under way, so each starts at the front of the buffers.
 *
 * Every multiprocessor reads a launch's constants, and from host memory each miss would cross the
 * bus. So records are written to host memory, which is cheap for the CPU, and one copy at the start
 * of the submission moves them to video memory. */
#include "rt/nvidia/queue.h"

#include "rt/nvidia/channel.h"
#include "rt/nvidia/commands.h"
#include "rt/nvidia/descriptor.h"
#include "rt/nvidia/memory.h"
#include "rt/nvidia/trace.h"

#define COMMAND_BYTES GPU_PAGE
#define RECORD_BYTES  (4 * GPU_PAGE)
#define LONGEST_COPY  GIB

/* After the commands come two words that the GPU writes, each on a cache line of its own. */
enum { DONE_OFFSET = COMMAND_BYTES - CACHE_LINE, SCRATCH_OFFSET = DONE_OFFSET - CACHE_LINE };
/* More than one piece of work, its barrier, and all that a submission adds: 21 + 12 + 33. */
enum { SPARE_WORDS = 128 };
enum { TRACED_SUBMISSIONS = 24, TRACED_WORDS = 240, TRACED_RECORDS = 2 };

_Static_assert(RECORD_BYTES / RECORD_MAX_BYTES >= 4096, "a step is one submission");

static GpuAddress command_address(const Queue *queue, size_t offset)
{
    return queue->commands.memory.address + offset;
}

/* ---- Submission ---- */

static void drain(Queue *queue, Engine engine, size_t offset, uint32_t value)
{
    if (engine == ENGINE_COPY)
        command_end_copies(queue, command_address(queue, SCRATCH_OFFSET));
    command_drain(queue, command_address(queue, offset), value);
}

static Channel *channel_of(Gpu *gpu, Engine engine)
{
    return &gpu->channels[engine == ENGINE_COPY ? gpu->channel_count - 1 : 0];
}

static bool is_traced(const Gpu *gpu)
{
    return gpu->options.trace && gpu->queue.submissions < TRACED_SUBMISSIONS;
}

static void add_words(Gpu *gpu, Channel *channel, size_t first, size_t end)
{
    GpuAddress address = command_address(&gpu->queue, 4 * first);
    channel_add(channel, address, end - first);
    if (is_traced(gpu))
        trace_memory(
            "commands", address,
            str_make(gpu->queue.commands.bytes + 4 * first, 4 * MIN(end - first, TRACED_WORDS)));
}

static void ring_and_wait(Gpu *gpu, Channel *channel, uint32_t value)
{
    channel_ring(gpu, channel);
    channel_wait(gpu, channel, (void *)(gpu->queue.commands.bytes + DONE_OFFSET), value);
}

/* Its commands come last in the buffer, since only now is the size known, but first in the ring. */
static void send_records_home(Gpu *gpu)
{
    Queue *queue = &gpu->queue;
    Channel *channel = channel_of(gpu, ENGINE_COPY);
    bool is_apart = channel != channel_of(gpu, ENGINE_COMPUTE);
    uint32_t value = is_apart ? ++queue->signals : 0;
    size_t first = queue->words;
    command_copy(queue, queue->records_home, queue->records.memory.address,
                 (uint32_t)queue->record_bytes);
    drain(queue, ENGINE_COPY, is_apart ? DONE_OFFSET : SCRATCH_OFFSET, value);
    add_words(gpu, channel, first, queue->words);
    if (is_apart)
        ring_and_wait(gpu, channel, value);
}

static void submit(Gpu *gpu)
{
    Queue *queue = &gpu->queue;
    uint32_t value = ++queue->signals;
    drain(queue, queue->last_engine, DONE_OFFSET, value);
    size_t end = queue->words;
    if (queue->record_bytes && queue->records_home != queue->records.memory.address)
        send_records_home(gpu);
    if (!gpu->has_failed) {
        Channel *channel = channel_of(gpu, queue->last_engine);
        add_words(gpu, channel, 0, end);
        ring_and_wait(gpu, channel, value);
    }
    queue->submissions += queue->submissions < TRACED_SUBMISSIONS;
    queue->words = queue->record_bytes = 0;
    queue->last_engine = ENGINE_NONE;
}

bool gpu_finish(Gpu *gpu, Error *err)
{
    if (!gpu->has_failed && gpu->queue.words)
        submit(gpu);
    return !gpu->has_failed || fail(err, "%s", gpu->failure.text);
}

/* ---- Work ---- */

/* Makes room for one piece of work, and sends the barrier before it. A drain waits only for the
 * engine that was used last, so every change of engine is a barrier. False if the GPU has failed.
 */
static bool begin_work(Gpu *gpu, Engine engine)
{
    Queue *queue = &gpu->queue;
    bool is_full = 4 * (queue->words + SPARE_WORDS) > SCRATCH_OFFSET ||
                   queue->record_bytes + RECORD_MAX_BYTES > RECORD_BYTES;
    bool changes_channel =
        queue->words && channel_of(gpu, engine) != channel_of(gpu, queue->last_engine);
    if (!gpu->has_failed && (is_full || changes_channel))
        submit(gpu);
    if (gpu->has_failed)
        return false;

    Engine last = queue->last_engine;
    if (last == engine && !queue->barrier_due)
        return true;
    if (last == ENGINE_COMPUTE && engine == ENGINE_COMPUTE && !gpu_has(gpu, GPU_DRAIN_BARRIERS))
        command_wait_for_kernels(queue, gpu_has(gpu, GPU_FLUSH_BARRIERS));
    else if (last != ENGINE_NONE)
        drain(queue, last, SCRATCH_OFFSET, 0);
    if (engine == ENGINE_COMPUTE) {
        command_forget_caches(queue, queue->has_new_code);
        queue->has_new_code = false;
    }
    queue->last_engine = engine;
    queue->barrier_due = false;
    return true;
}

void gpu_barrier(Gpu *gpu)
{
    gpu->queue.barrier_due = true;
}

void gpu_copy(Gpu *gpu, GpuAddress to, GpuAddress from, uint64_t bytes)
{
    for (uint64_t done = 0; done < bytes && begin_work(gpu, ENGINE_COPY); done += LONGEST_COPY)
        command_copy(&gpu->queue, to + done, from + done,
                     (uint32_t)MIN(bytes - done, LONGEST_COPY));
}

void gpu_launch(Gpu *gpu, const GpuKernel *kernel, GpuGrid grid, const void *parameters,
                size_t size)
{
    ASSERT(size == kernel->program->parameter_bytes && size <= GPU_MAX_PARAMETERS);
    Queue *queue = &gpu->queue;
    Launch launch = { kernel, grid, parameters };
    Error err;
    if (!launch_fits(gpu->chip, &launch, &err))
        gpu_give_up(gpu, &err);
    if (!begin_work(gpu, ENGINE_COMPUTE))
        return;

    /* Built apart, as the records may be in memory that is slow to read. */
    uint32_t record[RECORD_MAX_BYTES / 4];
    GpuAddress address = queue->records_home + queue->record_bytes;
    size_t bytes = launch_write(gpu->chip, gpu->options.switches, &launch, address, record);
    if (is_traced(gpu) && queue->record_bytes < TRACED_RECORDS * bytes) {
        trace_memory("descriptor", address, str_make(record, DESCRIPTOR_BYTES));
        trace_memory("constants", address + RECORD_BANK_OFFSET,
                     str_skip(str_make(record, bytes), RECORD_BANK_OFFSET));
    }
    memcpy(queue->records.bytes + queue->record_bytes, record, bytes);
    queue->record_bytes += bytes;
    command_launch(queue, address, gpu_has(gpu, GPU_PREFETCH_LAUNCH));
}

/* ---- The start ---- */

bool queue_allocate(Gpu *gpu, Error *err)
{
    Queue *queue = &gpu->queue;
    if (!memory_map_new(gpu, MAPPED_HOST, COMMAND_BYTES, &queue->commands, err) ||
        !memory_map_new(gpu, gpu_has(gpu, GPU_MAPPED_DESCRIPTORS) ? MAPPED_VIDEO : MAPPED_HOST,
                        RECORD_BYTES, &queue->records, err))
        return false;
    memset(queue->commands.bytes + SCRATCH_OFFSET, 0, COMMAND_BYTES - SCRATCH_OFFSET);
    GpuMemory home = queue->records.memory;
    if (!gpu_has(gpu, GPU_HOST_DESCRIPTORS | GPU_MAPPED_DESCRIPTORS) &&
        !gpu_allocate(gpu, RECORD_BYTES, &home, err))
        return false;
    queue->records_home = home.address;
    return true;
}

static bool set_up_as_libcuda(Gpu *gpu, Error *err)
{
    RmInfo tpcs = { .index = INFO_TPC_COUNT };
    RmGraphicsInfo request = { .count = 1, .list = &tpcs };
    if (!rm_control(&gpu->driver, gpu->driver.subdevice, CONTROL_GRAPHICS_INFO, &request,
                    sizeof request, "count the multiprocessors", err))
        return false;
    command_set_up_as_libcuda(&gpu->queue, gpu->chip, tpcs.value);
    return true;
}

static bool submit_set_up(Gpu *gpu, Engine engine, const char *what, Error *err)
{
    gpu->queue.last_engine = engine;
    submit(gpu);
    return !gpu->has_failed || fail(err, "%s failed: %s", what, gpu->failure.text);
}

/* In three submissions, so that a failure names its part. */
bool queue_start(Gpu *gpu, Error *err)
{
    if (!submit_set_up(gpu, ENGINE_NONE, "the GPU's first signal", err))
        return false;
    command_set_up_compute(&gpu->queue, gpu->chip);
    if ((gpu_has(gpu, GPU_EXTRA_SETUP) && !set_up_as_libcuda(gpu, err)) ||
        !submit_set_up(gpu, ENGINE_COMPUTE, "setting up the GPU's compute engine", err))
        return false;
    command_set_up_copy(&gpu->queue, gpu->chip);
    return submit_set_up(gpu, ENGINE_COPY, "setting up the GPU's copy engine", err);
}
