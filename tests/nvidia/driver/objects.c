/* The resource manager's tree of objects. Parents are as in the driver's resource_list.h. */
#include "tests/nvidia/driver/channel.h"

enum { FIRST_CLIENT = 0x41D00042, MAX_RING_ENTRIES = 1 << 16 };

static Object *find_in(const Object *client, uint64_t handle)
{
    Object *object = simulator.objects;
    while (object && (object->handle != handle || object->client != client))
        object = object->next;
    return object;
}

Object *sim_object_find(File *control, uint64_t client, uint64_t handle, uint32_t class)
{
    Object *root = simulator.objects;
    while (root && (root->handle != client || root->parent))
        root = root->next;
    REQUIRE(root, "0x%llX is no client", LONG(client));
    REQUIRE(root->file == control, "client 0x%X is named with a descriptor that did not make it",
            root->handle);
    Object *object = find_in(root, handle);
    REQUIRE(object, "handle 0x%llX is no object", LONG(handle));
    REQUIRE(!class || object->class == class, "object 0x%X is of class 0x%X, where 0x%X is needed",
            object->handle, object->class, class);
    return object;
}

static Object *take_object(const Object *user, Record *in, Place field, uint32_t class)
{
    Object *found =
        sim_object_find(user->client->file, user->client->handle, abi_take(in, field), class);
    REQUIRE(found->card == user->card, "%s names another card's object", in->name);
    return found;
}

static uint32_t make_device(Object *device, Record *in)
{
    uint64_t instance = abi_take(in, DEVICE_INSTANCE);
    while (device->card < MAX_CARDS && sim_card_instance(device->card) != instance)
        device->card++;
    REQUIRE(sim_card_is_open(device->card),
            "device instance %llu is allocated, but is no open card", LONG(instance));
    abi_expect(in, DEVICE_SHARE, device->client->handle);
    return 0;
}

static uint32_t make_usermode(Object *usermode, Record *in)
{
    REQUIRE(abi_take(in, USERMODE_BAR1) <= 1, "bBar1Mapping is neither 0 nor 1");
    usermode->memory = sim_memory_create(IN_REGISTERS, usermode->card, USERMODE_BYTES);
    return 0;
}

static uint32_t make_space(Object *space, Record *in)
{
    (void)space;
    abi_expect(in, SPACE_FLAGS, SPACE_EXTERNAL | SPACE_FAULTING);
    abi_expect(in, SPACE_BASE, SMALL_PAGE);
    return 0;
}

static void check_attributes(Record *in, bool in_video)
{
    Record bits;
    abi_open_bits(&bits, "a memory's attr", abi_take_bytes(in, MEMORY_ATTR), sizeof(uint32_t));
    abi_expect(&bits, ATTR_LOCATION, in_video ? LOCATION_VIDEO : LOCATION_HOST);
    abi_expect(&bits, ATTR_PHYSICALITY, MAY_BE_SCATTERED);
    uint64_t caching = abi_take(&bits, ATTR_COHERENCY);
    REQUIRE(!caching || (caching == CPU_CACHED && !in_video), "memory of coherency %llu",
            LONG(caching));
    abi_close(&bits);
    abi_open_bits(&bits, "a memory's attr2", abi_take_bytes(in, MEMORY_ATTR2), sizeof(uint32_t));
    REQUIRE(abi_take(&bits, ATTR2_GPU_CACHE) != GPU_CACHE_INVALID, "attr2 has an invalid caching");
    abi_close(&bits);
}

static uint32_t make_memory(Object *object, Record *in)
{
    bool in_video = object->class == CLASS_VIDEO_MEMORY;
    uint64_t type = abi_take(in, MEMORY_TYPE), size = abi_take(in, MEMORY_SIZE);
    abi_expect(in, MEMORY_OWNER, object->client->handle);
    REQUIRE(type == TYPE_IMAGE || (type == TYPE_NOTIFIER && !in_video), "memory of type %llu",
            LONG(type));
    abi_expect(in, MEMORY_FLAGS,
               FLAG_ANY_BANK | FLAG_OWN_HANDLE | FLAG_UNMAPPED |
                   (in_video ? FLAG_ALIGNED | FLAG_PERSISTENT : 0));
    abi_expect(in, MEMORY_ALIGNMENT, in_video ? VIDEO_PAGE : 0);
    check_attributes(in, in_video);
    REQUIRE(size && size % (in_video ? VIDEO_PAGE : SMALL_PAGE) == 0,
            "an allocation of 0x%llX bytes is not of whole pages", LONG(size));
    if (size < ADDRESS_END)
        object->memory = sim_memory_create(in_video ? IN_VIDEO : IN_HOST, object->card, size);
    if (!object->memory)
        return STATUS_NO_MEMORY;
    /* The driver's answers, which a caller must not send back in its next allocation. */
    abi_close(in);
    abi_put(in, MEMORY_OFFSET, VIDEO_PAGE);
    abi_put(in, MEMORY_LIMIT, size - 1);
    return 0;
}

static uint32_t make_group(Object *group, Record *in)
{
    group->engine = (uint32_t)abi_take(in, GROUP_ENGINE);
    REQUIRE(group->engine == ENGINE_GRAPHICS || (group->engine >= ENGINE_COPY0 + GRAPHICS_COPIERS &&
                                                 group->engine < ENGINE_COPY0 + COPIER_COUNT),
            "engine 0x%X has no runlist of its own", group->engine);
    if (abi_take(in, GROUP_SPACE))
        group->space = take_object(group, in, GROUP_SPACE, CLASS_SPACE);
    return 0;
}

static uint32_t make_share(Object *share, Record *in)
{
    share->space = take_object(share, in, SHARE_SPACE, CLASS_SPACE);
    abi_expect(in, SHARE_FLAGS, SHARE_ASYNC);
    abi_expect(in, SHARE_ID, 0);
    return 0;
}

static Memory *take_memory(const Object *user, Record *in, Place field)
{
    Memory *memory = take_object(user, in, field, 0)->memory;
    REQUIRE(memory && memory->location != IN_REGISTERS, "%s of %s is not memory",
            abi_extent(field).name, in->name);
    return memory;
}

static Object *take_space(const Object *channel, Record *in)
{
    const Object *group = channel->parent;
    if (group->engine != ENGINE_GRAPHICS) {
        abi_expect(in, CHANNEL_ENGINE, group->engine);
        return group->space;
    }
    Object *share = take_object(channel, in, CHANNEL_SHARE, CLASS_SHARE);
    REQUIRE(share->parent == group, "a channel names another group's context share");
    return share->space;
}

static uint32_t make_channel(Object *object, Record *in)
{
    Object *space = take_space(object, in);
    REQUIRE(space && space->file, "a channel is made before UVM has its address space");
    REQUIRE(!object->parent->channel, "a group has a second channel, which is not simulated");
    uint64_t entries = abi_take(in, CHANNEL_ENTRIES), offset = abi_take(in, CHANNEL_USERD_OFFSET);
    REQUIRE(entries >= 2 && entries <= MAX_RING_ENTRIES && !(entries & (entries - 1)),
            "a ring of %llu entries", LONG(entries));

    Channel *channel = simulator_allocate(sizeof *channel);
    channel->object = object;
    channel->uvm = space->file;
    channel->notifier = take_memory(object, in, CHANNEL_NOTIFIER);
    channel->userd_memory = take_memory(object, in, CHANNEL_USERD_MEMORY);
    channel->ring = abi_take(in, CHANNEL_RING);
    channel->entries = (uint32_t)entries;

    Span ring = { channel->ring, entries * ENTRY_BYTES }, userd = { offset, abi_size(USERD) };
    Memory *ring_memory;
    ring.address =
        (uint64_t)(sim_channel_reach(channel, ring, "the ring", &ring_memory) - ring_memory->bytes);
    REQUIRE(channel->ring % ENTRY_BYTES == 0 &&
                ring_memory == take_memory(object, in, CHANNEL_RING_MEMORY),
            "the ring's address is not aligned within hObjectBuffer");
    REQUIRE(offset % userd.size == 0 &&
                span_holds((Span){ 0, channel->userd_memory->size }, userd) &&
                !(ring_memory == channel->userd_memory && spans_meet(ring, userd)),
            "USERD at offset 0x%llX is unaligned, outside its memory or on the ring", LONG(offset));
    channel->userd = channel->userd_memory->bytes + offset;
    object->channel = object->parent->channel = channel;
    sim_channel_start(channel);
    return 0;
}

/* The context buffers that UVM maps exist only once the engines' objects do. */
static uint32_t make_engine(Object *object, Record *in)
{
    Channel *channel = object->parent->channel;
    REQUIRE(!channel->is_registered, "class 0x%X is allocated after UVM_REGISTER_CHANNEL",
            object->class);
    uint32_t runlist = object->parent->parent->engine;
    if (object->class == CLASS_COMPUTE) {
        REQUIRE(runlist == ENGINE_GRAPHICS, "a compute object is put on a copy engine's channel");
        size_t size = round_up(MAX(simulator.settings.context, 1), SMALL_PAGE);
        object->context = sim_memory_create(IN_VIDEO, object->card, size);
        channel->has_compute = object->context != NULL;
        return object->context ? 0 : STATUS_NO_MEMORY;
    }
    channel->has_copy = true;
    uint64_t version = abi_take(in, COPY_VERSION), engine = abi_take(in, COPY_ENGINE);
    uint64_t index = engine - (version ? ENGINE_COPY0 : 0);
    REQUIRE(version <= 1 && (runlist == ENGINE_GRAPHICS ? index < GRAPHICS_COPIERS
                                                        : ENGINE_COPY0 + index == runlist),
            "copy engine %llu, in version %llu, is not on the channel's runlist", LONG(engine),
            LONG(version));
    return 0;
}

static uint32_t make_debugger(Object *debugger, Record *in)
{
    abi_expect(in, DEBUGGER_CLIENT, debugger->client->handle);
    take_object(debugger, in, DEBUGGER_OBJECT, CLASS_COMPUTE);
    return 0;
}

typedef struct {
    uint32_t class, parent;
    Place layout;
    bool may_be_null, is_of_chip;
    uint32_t (*make)(Object *object, Record *in);
} Class;

static const Class classes[] = {
    { CLASS_DEVICE, CLASS_CLIENT, DEVICE, .make = make_device },
    { CLASS_SUBDEVICE, CLASS_DEVICE, SUBDEVICE, .may_be_null = true },
    { CLASS_USERMODE, CLASS_SUBDEVICE, USERMODE, true, true, make_usermode },
    { CLASS_SPACE, CLASS_DEVICE, SPACE, .make = make_space },
    { CLASS_VIDEO_MEMORY, CLASS_DEVICE, MEMORY, .make = make_memory },
    { CLASS_HOST_MEMORY, CLASS_DEVICE, MEMORY, .make = make_memory },
    { CLASS_GROUP, CLASS_DEVICE, GROUP, .make = make_group },
    { CLASS_SHARE, CLASS_GROUP, SHARE, .make = make_share },
    { CLASS_CHANNEL, CLASS_GROUP, CHANNEL, false, true, make_channel },
    { CLASS_COMPUTE, CLASS_CHANNEL, COMPUTE, true, true, make_engine },
    { CLASS_COPY, CLASS_CHANNEL, COPY, true, true, make_engine },
    { CLASS_DEBUGGER, CLASS_DEVICE, DEBUGGER, .make = make_debugger },
};

static const Class *find_class(uint32_t number)
{
    const Class *class = classes;
    while (class < classes + COUNT_OF(classes) && class->class != number)
        class ++;
    REQUIRE(class < classes + COUNT_OF(classes),
            "class 0x%X is unknown, or not among those that gVisor passes on", number);
    REQUIRE(!class->is_of_chip || simulator.settings.chip->classes[0] == CLASS_COMPUTE,
            "class 0x%X is allocated on %s, which is no Hopper", number,
            simulator.settings.chip->name);
    return class;
}

static uint32_t make_child(File *control, Record *call, Object *object)
{
    const Class *class = find_class(object->class);
    object->parent = sim_object_find(control, abi_take(call, ALLOC_CLIENT),
                                     abi_take(call, ALLOC_PARENT), class->parent);
    object->client = object->parent->client;
    object->card = object->parent->card;
    object->handle = (uint32_t)abi_take(call, ALLOC_HANDLE);
    REQUIRE(object->handle && !find_in(object->client, object->handle),
            "the new handle 0x%X is zero or in use", object->handle);

    uint8_t zeros[16] = { 0 }, *parameters = (uint8_t *)abi_take(call, ALLOC_PARAMETERS);
    uint64_t size = abi_take(call, ALLOC_SIZE);
    REQUIRE(!size || (parameters && size == abi_size(class->layout)),
            "%s is given size %llu, not %zu", abi_extent(class->layout).name, LONG(size),
            abi_size(class->layout));
    Record in;
    abi_open(&in, class->layout, !parameters && class->may_be_null ? zeros : parameters);
    uint32_t status = class->make ? class->make(object, &in) : 0;
    abi_close(&in);
    return status;
}

uint32_t sim_object_allocate(File *control, Record *call)
{
    static uint32_t client_count;
    Object *object = simulator_allocate(sizeof *object);
    object->class = (uint32_t)abi_take(call, ALLOC_CLASS);
    if (object->class == CLASS_CLIENT) {
        abi_close(call);
        object->client = object;
        object->file = control;
        object->handle = FIRST_CLIENT + client_count++;
        abi_put(call, ALLOC_HANDLE, object->handle);
    } else {
        uint32_t status = make_child(control, call, object);
        if (status)
            return status;
    }
    object->next = simulator.objects;
    simulator.objects = object;
    simulator.report.objects++;
    return 0;
}

static bool descends_from(const Object *object, const Object *ancestor)
{
    while (object && object != ancestor)
        object = object->parent;
    return object != NULL;
}

/* The list is newest first, so children go before their parents. */
void sim_object_free(Object *root)
{
    for (Object **link = &simulator.objects; *link;) {
        Object *object = *link;
        if (!descends_from(object, root)) {
            link = &object->next;
            continue;
        }
        *link = object->next;
        simulator.report.objects--;
        if (object->memory)
            sim_memory_drop(object->memory);
        if (object->class == CLASS_CHANNEL)
            sim_channel_end(object->channel);
        if (object->class == CLASS_COMPUTE) {
            object->parent->channel->has_compute = false;
            sim_memory_drop(object->context);
        }
        if (object->class == CLASS_COPY)
            object->parent->channel->has_copy = false;
    }
}

void sim_object_free_clients(const File *control)
{
    for (Object *object = simulator.objects; object; object = object->next)
        if (object->class == CLASS_CLIENT && object->file == control)
            sim_object_free(object);
}
