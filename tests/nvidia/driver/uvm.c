/* The ioctls of /dev/nvidia-uvm, which owns the GPU's addresses. */
#include "tests/nvidia/driver/channel.h"

/* A guess at the least that a channel's context buffers need. */
#define CONTEXT_BYTES (64 * MIB)

Range *sim_uvm_range_of(const File *uvm, Span span)
{
    Range *range = uvm->ranges;
    while (range && !(range->memory && span_holds(range->span, span)))
        range = range->next;
    return range;
}

static void take_uuid(const File *uvm, Record *call, Place field)
{
    uint8_t uuid[UUID_BYTES];
    sim_card_uuid(uvm->card, uuid);
    REQUIRE(uvm->has_gpu && memcmp(abi_take_bytes(call, field), uuid, UUID_BYTES) == 0,
            "%s names a GPU that UVM_REGISTER_GPU has not", call->name);
}

static Object *take_object(const File *uvm, Record *call, Place file, Place client, Place handle,
                           uint32_t class)
{
    Object *object = sim_object_find(sim_file_find(abi_take(call, file)), abi_take(call, client),
                                     abi_take(call, handle), class);
    REQUIRE(object->card == uvm->card, "%s names another card's object", call->name);
    return object;
}

static uint32_t start(File *uvm, Record *call)
{
    uint64_t flags = abi_take(call, START_FLAGS);
    REQUIRE(!flags || flags == START_WITHOUT_HMM, "UVM_INITIALIZE has flags 0x%llX", LONG(flags));
    REQUIRE(!uvm->is_started && !uvm->held, "UVM_INITIALIZE is sent on a descriptor in use");
    uvm->is_started = true;
    return 0;
}

static uint32_t hold(File *holder, Record *call)
{
    File *uvm = sim_file_find(abi_take(call, HOLD_FD));
    REQUIRE(uvm && uvm->is_started && !uvm->holder && !holder->is_started && !holder->held,
            "UVM_MM_INITIALIZE must go to a second descriptor, once, and name the first");
    uvm->holder = holder;
    holder->held = uvm;
    /* Kernels that have no use for it say so. */
    return simulator.settings.seed % 2 ? STATUS_NOTHING_TO_DO : 0;
}

static uint32_t add_gpu(File *uvm, Record *call)
{
    REQUIRE(!uvm->has_gpu, "a second UVM_REGISTER_GPU, which is not simulated");
    abi_expect(call, ADD_GPU_FD, UINT32_MAX);
    for (size_t card = 0; card < simulator.settings.card_count; card++) {
        uint8_t uuid[UUID_BYTES];
        sim_card_uuid(card, uuid);
        if (memcmp(abi_take_bytes(call, ADD_GPU_UUID), uuid, UUID_BYTES) == 0 &&
            sim_card_is_open(card)) {
            uvm->card = card;
            uvm->has_gpu = true;
        }
    }
    REQUIRE(uvm->has_gpu, "UVM_REGISTER_GPU names no open card");
    return 0;
}

static uint32_t add_space(File *uvm, Record *call)
{
    take_uuid(uvm, call, ADD_SPACE_UUID);
    Object *space =
        take_object(uvm, call, ADD_SPACE_FD, ADD_SPACE_CLIENT, ADD_SPACE_HANDLE, CLASS_SPACE);
    REQUIRE(!uvm->space && !space->file, "an address space is registered twice");
    uvm->space = space;
    space->file = uvm;
    return 0;
}

static Range *insert_range(File *uvm, Span span)
{
    REQUIRE(span.address && span.size && (span.address | span.size) % SMALL_PAGE == 0,
            "0x%llX bytes at 0x%llX are not whole pages", LONG(span.size), LONG(span.address));
    REQUIRE(span_holds((Span){ 0, ADDRESS_END }, span), "0x%llX bytes at 0x%llX pass 2^40",
            LONG(span.size), LONG(span.address));
    for (Range *range = uvm->ranges; range; range = range->next) {
        REQUIRE(!spans_meet(range->span, span), "the range at 0x%llX overlaps the one at 0x%llX",
                LONG(span.address), LONG(range->span.address));
        if (range->context_of)
            sim_commands_check_windows(range->context_of, span);
    }
    Range *range = simulator_allocate(sizeof *range);
    *range = (Range){ .next = uvm->ranges, .span = span };
    return uvm->ranges = range;
}

static uint32_t add_channel(File *uvm, Record *call)
{
    take_uuid(uvm, call, ADD_CHANNEL_UUID);
    Channel *channel = take_object(uvm, call, ADD_CHANNEL_FD, ADD_CHANNEL_CLIENT,
                                   ADD_CHANNEL_HANDLE, CLASS_CHANNEL)
                           ->channel;
    REQUIRE(channel->uvm == uvm && !channel->is_registered,
            "a channel is registered twice, or with another address space");
    bool computes = channel->object->parent->engine == ENGINE_GRAPHICS;
    REQUIRE(computes ? channel->has_compute : channel->has_copy,
            "UVM_REGISTER_CHANNEL comes before the object of the channel's engine");
    Span context = { abi_take(call, ADD_CHANNEL_BASE), abi_take(call, ADD_CHANNEL_LENGTH) };
    REQUIRE(context.size >= CONTEXT_BYTES && context.address % VIDEO_PAGE == 0,
            "the range for a channel's context is too small, or unaligned");
    if (computes) /* a copy engine has no context to map */
        insert_range(uvm, context)->context_of = channel;
    channel->is_registered = true;
    return 0;
}

static uint32_t add_range(File *uvm, Record *call)
{
    Span span = { abi_take(call, ADD_RANGE_BASE), abi_take(call, ADD_RANGE_LENGTH) };
    insert_range(uvm, span);
    REQUIRE(sim_is_reserved(span), "the range at 0x%llX is not reserved on the CPU",
            LONG(span.address));
    return 0;
}

static Range **find_range(File *uvm, uint64_t address, const Record *call)
{
    Range **link = &uvm->ranges;
    while (*link && ((*link)->span.address != address || (*link)->context_of))
        link = &(*link)->next;
    REQUIRE(*link, "%s names 0x%llX, where no external range begins", call->name, LONG(address));
    return link;
}

static uint32_t bind(File *uvm, Record *call)
{
    REQUIRE(uvm->space, "memory is mapped before UVM_REGISTER_GPU_VASPACE");
    take_uuid(uvm, call, BIND_UUID);
    abi_expect(call, BIND_TYPE, BIND_READ_WRITE);
    abi_expect(call, BIND_COUNT, 1);
    Range *range = *find_range(uvm, abi_take(call, BIND_BASE), call);
    uint64_t address = range->span.address;
    abi_expect(call, BIND_LENGTH, range->span.size);
    Memory *memory = take_object(uvm, call, BIND_FD, BIND_CLIENT, BIND_MEMORY, 0)->memory;
    REQUIRE(memory && memory->location != IN_REGISTERS && range->span.size <= memory->size,
            "what is mapped at 0x%llX is not memory, or is too small", LONG(address));
    REQUIRE(!range->memory && !memory->gpu_address, "a second mapping at 0x%llX", LONG(address));
    REQUIRE(memory->location != IN_VIDEO || (address | range->span.size) % VIDEO_PAGE == 0,
            "video memory at 0x%llX is not aligned to its pages", LONG(address));
    REQUIRE(!memory->cpu_address || memory->cpu_address == address,
            "memory is at 0x%llX for the GPU, but 0x%llX for the CPU", LONG(address),
            LONG(memory->cpu_address));
    range->memory = memory;
    memory->gpu_address = address;
    memory->driver_users++;
    return 0;
}

static void unbind(Range *range)
{
    if (range->memory) {
        range->memory->gpu_address = 0;
        sim_memory_drop(range->memory);
    }
    range->memory = NULL;
}

static void remove_range(Range **link)
{
    unbind(*link);
    *link = (*link)->next;
}

void sim_uvm_forget_channel(Channel *channel)
{
    channel->is_registered = false;
    for (Range **link = &channel->uvm->ranges; *link; link = &(*link)->next)
        if ((*link)->context_of == channel) {
            remove_range(link);
            return;
        }
}

/* Its channels stop, and its ranges stay, with nothing in them. */
static void forget_space(File *uvm)
{
    for (Object *object = simulator.objects; object; object = object->next)
        if (object->class == CLASS_CHANNEL && object->channel->uvm == uvm)
            sim_uvm_forget_channel(object->channel);
    for (Range *range = uvm->ranges; range; range = range->next)
        unbind(range);
    if (uvm->space)
        uvm->space->file = NULL;
    uvm->space = NULL;
}

static uint32_t drop_space(File *uvm, Record *call)
{
    take_uuid(uvm, call, DROP_SPACE_UUID);
    REQUIRE(uvm->space, "an address space is unregistered, but there is none");
    forget_space(uvm);
    return 0;
}

static uint32_t drop_gpu(File *uvm, Record *call)
{
    take_uuid(uvm, call, DROP_GPU_UUID);
    forget_space(uvm);
    uvm->has_gpu = false;
    return 0;
}

static uint32_t drop_range(File *uvm, Record *call)
{
    Range **link = find_range(uvm, abi_take(call, DROP_RANGE_BASE), call);
    if (abi_size(DROP_RANGE_LENGTH))
        abi_expect(call, DROP_RANGE_LENGTH, (*link)->span.size);
    remove_range(link);
    return 0;
}

void sim_uvm_close(File *file)
{
    forget_space(file);
}

static const Ioctl requests[] = {
    { UVM_START, START, START_STATUS, start },
    { UVM_HOLD, HOLD, HOLD_STATUS, hold },
    { UVM_ADD_GPU, ADD_GPU, ADD_GPU_STATUS, add_gpu },
    { UVM_ADD_SPACE, ADD_SPACE, ADD_SPACE_STATUS, add_space },
    { UVM_ADD_CHANNEL, ADD_CHANNEL, ADD_CHANNEL_STATUS, add_channel },
    { UVM_ADD_RANGE, ADD_RANGE, ADD_RANGE_STATUS, add_range },
    { UVM_BIND, BIND, BIND_STATUS, bind },
    { UVM_DROP_RANGE, DROP_RANGE, DROP_RANGE_STATUS, drop_range },
    { UVM_DROP_SPACE, DROP_SPACE, DROP_SPACE_STATUS, drop_space },
    { UVM_DROP_GPU, DROP_GPU, DROP_GPU_STATUS, drop_gpu },
};

const Ioctl *sim_uvm_find(const File *file, uint32_t request)
{
    for (const Ioctl *ioctl = requests; ioctl < requests + COUNT_OF(requests); ioctl++) {
        if (ioctl->number != request)
            continue;
        const char *name = abi_extent(ioctl->layout).name;
        REQUIRE(simulator.settings.driver_is_known,
                "%s is sent to driver %s, whose layouts nobody has checked", name,
                simulator.settings.driver);
        if (request == UVM_START || request == UVM_HOLD)
            return ioctl;
        REQUIRE(file->is_started, "%s comes before UVM_INITIALIZE", name);
        REQUIRE(file->holder && file->holder->is_open,
                "%s is sent with no open descriptor that has had UVM_MM_INITIALIZE", name);
        return ioctl;
    }
    sim_breach("UVM request %u is unknown, or not among those that gVisor passes on", request);
}
