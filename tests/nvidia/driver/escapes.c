/* The ioctls of /dev/nvidiactl and /dev/nvidiaN. All are among those that gVisor passes on under
 * the compute and utility capabilities. */
#include "tests/nvidia/driver/state.h"

enum { NVIDIA_VENDOR = 0x10DE, READS_AND_WRITES = 3 };

/* A card's place in the list, minor, id and instance all differ, so none can pass for another. */
uint32_t sim_card_id(size_t card)
{
    return (uint32_t)(card + 0x17) << 8;
}

uint32_t sim_card_instance(size_t card)
{
    return (uint32_t)(card + 3) % MAX_CARDS;
}

void sim_card_uuid(size_t card, uint8_t uuid[UUID_BYTES])
{
    for (size_t i = 0; i < UUID_BYTES; i++)
        uuid[i] = (uint8_t)(0xC1 + 29 * i + card);
}

static uint32_t tell_version(File *file, Record *call)
{
    (void)file;
    abi_expect(call, VERSION_COMMAND, VERSION_QUERY);
    abi_put(call, VERSION_REPLY, VERSION_RECOGNIZED);
    memcpy(abi_take_bytes(call, VERSION_TEXT), simulator.settings.driver, abi_size(VERSION_TEXT));
    return 0;
}

/* The call's record is the first of MAX_CARDS. */
static uint32_t list_cards(File *file, Record *call)
{
    (void)file;
    memset(call->bytes, 0, MAX_CARDS * call->size);
    memset(call->unread, 0, call->size);
    for (size_t i = 0; i < simulator.settings.card_count; i++) {
        Record card;
        abi_open(&card, CARD, call->bytes + i * call->size);
        abi_put(&card, CARD_VALID, 1);
        abi_put(&card, CARD_BUS, sim_card_id(i) >> 8);
        abi_put(&card, CARD_VENDOR, NVIDIA_VENDOR);
        abi_put(&card, CARD_ID, sim_card_id(i));
        abi_put(&card, CARD_MINOR, simulator.settings.minors[i]);
    }
    return 0;
}

static uint32_t register_file(File *file, Record *call)
{
    File *control = sim_file_find(abi_take(call, REGISTER_FD_CONTROL));
    REQUIRE(!file->control, "REGISTER_FD is sent twice on one descriptor");
    REQUIRE(control && control->role == FILE_CONTROL && control != file && !control->control,
            "REGISTER_FD does not name the control descriptor");
    file->control = control;
    return 0;
}

static uint32_t run_control(File *file, Record *call)
{
    sim_control_run(file, call);
    return 0;
}

static uint32_t prepare_mapping(File *control, Record *call)
{
    uint64_t client = abi_take(call, MAP_CLIENT), length = abi_take(call, MAP_LENGTH);
    Memory *memory = sim_object_find(control, client, abi_take(call, MAP_MEMORY), 0)->memory;
    REQUIRE(memory, "RM_MAP_MEMORY names an object that is not memory");
    REQUIRE(length && length <= memory->size && length % SMALL_PAGE == 0,
            "RM_MAP_MEMORY asks for 0x%llX bytes of 0x%zX", LONG(length), memory->size);
    bool in_host = memory->location == IN_HOST;
    Object *device = sim_object_find(control, client, abi_take(call, MAP_DEVICE),
                                     in_host ? CLASS_DEVICE : CLASS_SUBDEVICE);
    REQUIRE(device->card == memory->card, "RM_MAP_MEMORY names another card's device");

    File *file = sim_file_find(abi_take(call, MAP_FD));
    if (in_host)
        REQUIRE(file && file->role == FILE_CONTROL && file != control,
                "host memory needs a fresh descriptor of /dev/nvidiactl to be mapped");
    else
        REQUIRE(file && file->role == FILE_CARD && file->card == memory->card &&
                    file->control == control,
                "video memory and registers need a registered descriptor of their own card");
    REQUIRE(!file->to_map, "RM_MAP_MEMORY names a descriptor that already has its one mapping");
    file->to_map = memory;
    file->map_length = length;
    return 0;
}

static uint32_t free_object(File *control, Record *call)
{
    Object *object =
        sim_object_find(control, abi_take(call, FREE_CLIENT), abi_take(call, FREE_OBJECT), 0);
    uint64_t parent = abi_take(call, FREE_PARENT);
    REQUIRE(object->parent ? parent == object->parent->handle : !parent || parent == object->handle,
            "RM_FREE of 0x%X names 0x%llX, which is not its parent", object->handle, LONG(parent));
    sim_object_free(object);
    return 0;
}

static const Ioctl escapes[] = {
    { ESCAPE_VERSION, VERSION, NO_PLACE, tell_version },
    { ESCAPE_CARDS, CARD, NO_PLACE, list_cards },
    { ESCAPE_REGISTER_FD, REGISTER_FD, NO_PLACE, register_file },
    { ESCAPE_ALLOC, ALLOC, ALLOC_STATUS, sim_object_allocate },
    { ESCAPE_CONTROL, CONTROL, CONTROL_STATUS, run_control },
    { ESCAPE_MAP, MAP, MAP_STATUS, prepare_mapping },
    { ESCAPE_FREE, FREE, FREE_STATUS, free_object },
};

const Ioctl *sim_escape_find(const File *file, uint32_t request)
{
    for (const Ioctl *escape = escapes; escape < escapes + COUNT_OF(escapes); escape++) {
        if (escape->number != (request & 0xFF))
            continue;
        const char *name = abi_extent(escape->layout).name;
        size_t size = abi_size(escape->layout) * (escape->layout == CARD ? MAX_CARDS : 1);
        size_t expected = (size_t)READS_AND_WRITES << 30 | size << 16 | IOCTL_MAGIC << 8;
        REQUIRE(request == (expected | escape->number),
                "request 0x%X has the wrong size or type for %s: 0x%zX is right", request, name,
                expected | escape->number);
        REQUIRE(file->role == FILE_CONTROL || escape->layout == REGISTER_FD,
                "%s is sent to a card's file, not to /dev/nvidiactl", name);
        REQUIRE(simulator.settings.driver_is_known || escape->layout == VERSION,
                "%s is sent to driver %s, whose layouts nobody has checked", name,
                simulator.settings.driver);
        return escape;
    }
    sim_breach("request 0x%X is unknown, or not among those that gVisor passes on", request);
}
