/* Checks a launch descriptor (QMD 4.0) against its kernel and the chip, and runs the kernel. */
#include "rt/str.h"
#include "tests/nvidia/driver/channel.h"
#include "tests/nvidia/driver/kernels.h"

/* Hopper's limits. */
enum { MAX_THREADS = 1024, MAX_THREADS_Z = 64, WARP = 32, MAX_BARRIERS = 16, SASS_90 = 0x90 };
enum { MAX_REGISTERS = 255, REGISTER_STEP = 8, WARP_REGISTERS = 512, SCHEDULERS = 4 };
enum { CODE_ALIGNMENT = 128, BANK_ALIGNMENT = 256, SHARED_STEP = 128, PREFETCH_BYTES = 4096 };

static Span descriptor_span(const Task *task)
{
    return (Span){ task->from, (abi_extent(QMD_LAST).first_bit + 1) / 8 };
}

static Span take_bank(Record *qmd)
{
    return (Span){ (abi_take(qmd, QMD_BANK_HIGH) << 32 | abi_take(qmd, QMD_BANK_LOW)) << 6,
                   abi_take(qmd, QMD_BANK_SIZE) << 4 };
}

static void open_descriptor(const Channel *channel, const Task *task, Record *qmd)
{
    Span span = descriptor_span(task);
    abi_open_bits(qmd, "the QMD", sim_channel_reach(channel, span, "a QMD", NULL), span.size);
}

/* One in video memory may be yet to be copied there, so nothing is checked until it runs. */
void sim_launch_watch(const Channel *channel, Task *task)
{
    Record qmd;
    open_descriptor(channel, task, &qmd);
    if (simulator.tamper)
        simulator.tamper(SEEN_DESCRIPTOR, 0, qmd.bytes, qmd.size);
    task->watches[0] = sim_watch_begin(channel, descriptor_span(task));
    if (task->watches[0].memory)
        task->watches[1] = sim_watch_begin(channel, take_bank(&qmd));
}

static void take_fixed_fields(Record *qmd)
{
    abi_expect(qmd, QMD_TYPE, QMD_GRID);
    abi_expect(qmd, QMD_MAJOR, 4);
    abi_expect(qmd, QMD_BANK_VALID, 1);
    abi_expect(qmd, QMD_ANY_DEPTH, 1);
    uint64_t sass = abi_take(qmd, QMD_SASS), fence = abi_take(qmd, QMD_FENCE);
    REQUIRE(sass == SASS_90 || sass == 0, "the QMD has SASS version 0x%llX", LONG(sass));
    REQUIRE(fence == FENCE_NONE || fence == FENCE_SYSTEM || fence == FENCE_DEVICE,
            "the QMD has an unknown CWD_MEMBAR_TYPE");
    (void)abi_take(qmd, QMD_DROP_HEADERS);
    (void)abi_take(qmd, QMD_DROP_SAMPLERS);
    (void)abi_take(qmd, QMD_DROP_TEXTURES);
}

static const SimulatorKernel *take_kernel(const Channel *channel, const Task *task, Record *qmd,
                                          const PtxKernel **ptx)
{
    uint64_t address = abi_take(qmd, QMD_CODE_HIGH) << 32 | abi_take(qmd, QMD_CODE_LOW);
    REQUIRE(address % CODE_ALIGNMENT == 0, "the code at 0x%llX is unaligned", LONG(address));
    Memory *memory;
    const uint8_t *code =
        sim_channel_reach(channel, (Span){ address, 1 }, "a kernel's code", &memory);
    size_t offset = (size_t)(code - memory->bytes);
    const Kernel *kernel = sim_kernel_match(str_make(code, memory->size - offset));
    REQUIRE(kernel, "the bytes at 0x%llX are the code of no kernel", LONG(address));
    size_t size = kernel->facts.code.len;
    sim_channel_reach(channel, (Span){ address, size + PREFETCH_BYTES },
                      "a kernel's code, with what is prefetched after it", NULL);

    if (!abi_take(qmd, QMD_DROP_CODE))
        for (size_t page = offset / SMALL_PAGE; page * SMALL_PAGE < offset + size; page++)
            REQUIRE(memory->written_in[page] < task->code_epoch,
                    "%.*s runs, but the instruction cache was not invalidated after its upload",
                    STR_ARG(kernel->facts.name));
    *ptx = kernel->ptx;
    return &kernel->facts;
}

static void check_caches(const Task *task, Record *qmd, Str name)
{
    bool drops_data = abi_take(qmd, QMD_DROP_DATA), drops_bank = abi_take(qmd, QMD_DROP_BANK);
    bool drops_constants = abi_take(qmd, QMD_DROP_CONSTANTS);
    REQUIRE(drops_data || !task->stale_data,
            "%.*s runs, but the data cache was not invalidated after earlier writes",
            STR_ARG(name));
    REQUIRE(drops_bank || drops_constants || !task->stale_constants,
            "%.*s runs, but the constant cache was not invalidated after earlier writes",
            STR_ARG(name));
}

static void take_shape(Record *qmd, const SimulatorKernel *kernel, PtxLaunch *launch)
{
    static const Place blocks[] = { QMD_BLOCKS_X, QMD_BLOCKS_Y, QMD_BLOCKS_Z };
    static const Place threads[] = { QMD_THREADS_X, QMD_THREADS_Y, QMD_THREADS_Z };
    uint64_t size = 1;
    for (size_t axis = 0; axis < 3; axis++) {
        launch->blocks[axis] = (uint32_t)abi_take(qmd, blocks[axis]);
        launch->threads[axis] = (uint32_t)abi_take(qmd, threads[axis]);
        size *= launch->threads[axis];
        REQUIRE(launch->blocks[axis] && launch->blocks[axis] <= INT32_MAX,
                "%.*s has %u blocks along axis %zu", STR_ARG(kernel->name), launch->blocks[axis],
                axis);
    }
    REQUIRE(size && size <= MAX_THREADS && launch->threads[2] <= MAX_THREADS_Z,
            "%.*s has blocks of %llu threads", STR_ARG(kernel->name), LONG(size));

    uint64_t registers = abi_take(qmd, QMD_REGISTERS), barriers = abi_take(qmd, QMD_BARRIERS);
    REQUIRE(registers >= kernel->registers && registers <= MAX_REGISTERS,
            "%.*s is given %llu registers, and uses %u", STR_ARG(kernel->name), LONG(registers),
            kernel->registers);
    REQUIRE(barriers >= kernel->barriers && barriers <= MAX_BARRIERS,
            "%.*s is given %llu barriers, and uses %u", STR_ARG(kernel->name), LONG(barriers),
            kernel->barriers);
    /* A block's warps are dealt to four schedulers, each with its own file of registers. */
    size_t warps_each = round_up(size, WARP * SCHEDULERS) / (WARP * SCHEDULERS);
    REQUIRE(warps_each * round_up(registers, REGISTER_STEP) <= WARP_REGISTERS,
            "a block of %.*s, %llu threads of %llu registers, does not fit an SM",
            STR_ARG(kernel->name), LONG(size), LONG(registers));
}

/* In bytes. It is written as KiB / 4 + 1. */
static uint64_t take_shared_split(Record *qmd, Place field)
{
    static const uint8_t splits_kib[] = { 0, 8, 16, 32, 64, 100, 132, 164, 196, 228 };
    uint64_t code = abi_take(qmd, field);
    for (size_t i = 0; i < COUNT_OF(splits_kib); i++)
        if (code == splits_kib[i] / 4u + 1)
            return splits_kib[i] * KIB;
    sim_breach("%s is %llu, which is no size that an SM has", abi_extent(field).name, LONG(code));
}

static uint32_t take_shared(Record *qmd, const SimulatorKernel *kernel)
{
    uint64_t size = abi_take(qmd, QMD_SHARED_BYTES);
    if (!size && !kernel->shared_bytes) /* and then its splits must be zero too */
        return 0;
    uint32_t needed = MAX(kernel->shared_bytes, (uint32_t)PTX_RESERVED_SHARED);
    REQUIRE(size >= needed && size % SHARED_STEP == 0,
            "%.*s is given %llu bytes of shared memory, and needs %u in steps of %d",
            STR_ARG(kernel->name), LONG(size), needed, SHARED_STEP);
    uint64_t least = take_shared_split(qmd, QMD_SHARED_MIN);
    uint64_t target = take_shared_split(qmd, QMD_SHARED_TARGET);
    uint64_t most = take_shared_split(qmd, QMD_SHARED_MAX);
    REQUIRE(size <= least && least <= target && target <= most,
            "%.*s has a shared size, minimum, target and maximum that do not rise",
            STR_ARG(kernel->name));
    return (uint32_t)size;
}

static Str take_constants(const Channel *channel, Record *qmd, const SimulatorKernel *kernel,
                          const PtxLaunch *launch)
{
    Span bank = take_bank(qmd);
    REQUIRE(bank.address % BANK_ALIGNMENT == 0 && bank.size >= kernel->bank_bytes,
            "%.*s has a constant bank of %llu bytes at 0x%llX, and needs %u aligned to %d",
            STR_ARG(kernel->name), LONG(bank.size), LONG(bank.address), kernel->bank_bytes,
            BANK_ALIGNMENT);
    const uint8_t *bytes = sim_channel_reach(channel, bank, "a constant bank", NULL);
    REQUIRE(memcmp(bytes, launch->threads, sizeof launch->threads) == 0 &&
                memcmp(bytes + sizeof launch->threads, launch->blocks, sizeof launch->blocks) == 0,
            "%.*s has sizes in its constant bank that are not those of its QMD",
            STR_ARG(kernel->name));
    /* Machine code passes this to every global access, though PTX never shows it. */
    uint64_t memory_descriptor;
    memcpy(&memory_descriptor, bytes + PTX_PARAMETERS_AT - 8, 8);
    REQUIRE(!memory_descriptor, "%.*s has a memory descriptor that is not zero in its bank",
            STR_ARG(kernel->name));
    return str_make(bytes, bank.size);
}

static bool find_region(void *context, uint64_t address, PtxRegion *out)
{
    const Channel *channel = context;
    const Range *range = sim_uvm_range_of(channel->uvm, (Span){ address, 1 });
    if (range)
        *out = (PtxRegion){ range->span.address, range->span.size, range->memory->bytes, false };
    return range != NULL;
}

static void observe(void *context, uint64_t address, size_t size, bool is_store)
{
    (void)context;
    sim_races_touch((Span){ address, size }, is_store);
}

static bool is_corrupted(Str name)
{
    Settings *settings = &simulator.settings;
    if (!str_equal_c(name, settings->corrupt))
        return false;
    if (settings->corrupt_after) {
        settings->corrupt_after--;
        return false;
    }
    simulator.report.failures++;
    return true;
}

void sim_launch_run(Channel *channel, const Task *task, bool observed)
{
    sim_watch_end(channel, &task->watches[0], "a QMD");
    sim_watch_end(channel, &task->watches[1], "a constant bank");
    Record qmd;
    open_descriptor(channel, task, &qmd);
    take_fixed_fields(&qmd);
    const PtxKernel *ptx;
    const SimulatorKernel *kernel = take_kernel(channel, task, &qmd, &ptx);
    check_caches(task, &qmd, kernel->name);
    PtxLaunch launch = { .seed = simulator_random(),
                         .memory = { .find = find_region, .context = channel } };
    take_shape(&qmd, kernel, &launch);
    launch.shared_bytes = take_shared(&qmd, kernel);
    launch.constants = take_constants(channel, &qmd, kernel, &launch);
    abi_close(&qmd);

    launch.flip_stores = is_corrupted(kernel->name);
    if (observed) {
        sim_races_begin(task, kernel->name);
        sim_races_touch(descriptor_span(task), false);
        sim_races_touch(take_bank(&qmd), false);
        launch.memory.observe = observe;
    }
    Error err;
    REQUIRE(ptx_run(ptx, &launch, &err), "%s", err.text);
    if (observed)
        sim_races_end();
    simulator.report.launches++;
}
