/* RM_CONTROL: questions about a card, and the switches of a channel. */
#include "rt/format.h"
#include "tests/nvidia/driver/channel.h"

enum { FAULTING_PC = 0x230, ILLEGAL_ADDRESS = 0xE, TPC_COUNT = 66 };

static void tell_instance(Object *client, Record *in)
{
    (void)client;
    uint64_t id = abi_take(in, ID_CARD);
    size_t card = 0;
    while (card < MAX_CARDS && sim_card_id(card) != id)
        card++;
    REQUIRE(sim_card_is_open(card), "GPU 0x%llX is asked about, but is no open card", LONG(id));
    abi_put(in, ID_INSTANCE, sim_card_instance(card));
}

static void list_classes(Object *device, Record *in)
{
    (void)device;
    /* A real list is about this long, and the classes that matter come late in it. */
    uint32_t classes[104];
    size_t own = COUNT_OF(simulator.settings.chip->classes), others = COUNT_OF(classes) - own;
    for (size_t i = 0; i < COUNT_OF(classes); i++)
        classes[i] =
            i < others ? 0x5000 + (uint32_t)i : simulator.settings.chip->classes[i - others];
    void *list = (void *)abi_take(in, CLASSES_LIST);
    uint64_t room = abi_take(in, CLASSES_COUNT);
    REQUIRE(list ? room >= COUNT_OF(classes) : !room, "the class list has room for %llu of %zu",
            LONG(room), COUNT_OF(classes));
    if (list) {
        /* The driver copies out as many as it was told there is room for. */
        memset(list, 0, room * sizeof *classes);
        memcpy(list, classes, sizeof classes);
    }
    abi_put(in, CLASSES_COUNT, COUNT_OF(classes));
}

static void tell_uuid(Object *subdevice, Record *in)
{
    abi_expect(in, GID_FLAGS, GID_BINARY);
    abi_put(in, GID_LENGTH, UUID_BYTES);
    sim_card_uuid(subdevice->card, abi_take_bytes(in, GID_DATA));
}

static void tell_name(Object *subdevice, Record *in)
{
    (void)subdevice;
    format_text((char *)abi_take_bytes(in, NAME_TEXT), abi_size(NAME_TEXT), "%s",
                simulator.settings.chip->product);
}

static void tell_video_memory(Object *subdevice, Record *in)
{
    abi_expect(in, VIDEO_COUNT, 1);
    uint64_t index = abi_take(in, VIDEO_INDEX);
    REQUIRE(index == VIDEO_FREE_KIB || index == VIDEO_TOTAL_KIB,
            "video memory is asked for fact 0x%llX", LONG(index));
    uint64_t bytes =
        index == VIDEO_FREE_KIB ? sim_memory_free_on(subdevice->card) : simulator.settings.memory;
    abi_put(in, VIDEO_ANSWER, bytes / KIB);
}

static void list_copiers(Object *subdevice, Record *in)
{
    (void)subdevice;
    uint8_t *table = abi_take_bytes(in, COPIERS_TABLE);
    for (size_t i = 0; i < COPIER_COUNT; i++)
        table[i * COPIER_BYTES] = i < GRAPHICS_COPIERS ? COPIER_OF_GRAPHICS
                                  : i % 2              ? COPIER_OF_HOST
                                                       : 0;
    abi_put(in, COPIERS_PRESENT, (1u << COPIER_COUNT) - 1);
}

static void tell_tpc_count(Object *subdevice, Record *in)
{
    (void)subdevice;
    abi_expect(in, FACTS_COUNT, 1);
    Record fact;
    abi_open(&fact, FACT, (void *)abi_take(in, FACTS_LIST));
    abi_expect(&fact, FACT_INDEX, FACT_TPC_COUNT);
    abi_put(&fact, FACT_ANSWER, TPC_COUNT);
}

static void boost(Object *subdevice, Record *in)
{
    (void)subdevice;
    Record flags;
    abi_open_bits(&flags, "a boost's flags", abi_take_bytes(in, BOOST_FLAGS), sizeof(uint32_t));
    (void)abi_take(&flags, BOOST_COMMAND);
    (void)abi_take(&flags, BOOST_CUDA);
    abi_close(&flags);
    (void)abi_take(in, BOOST_SECONDS);
}

static void tell_token(Object *object, Record *in)
{
    object->channel->token_was_read = true;
    abi_put(in, TOKEN_VALUE, object->channel->token);
}

static void schedule(Object *group, Record *in)
{
    uint64_t enable = abi_take(in, SCHEDULE_ENABLE);
    REQUIRE(enable <= 1, "bEnable is neither 0 nor 1");
    REQUIRE(group->channel && group->channel->is_registered,
            "a group is scheduled before UVM_REGISTER_CHANNEL");
    group->channel->is_scheduled = enable;
}

static void tell_errors(Object *debugger, Record *in)
{
    const Object *client = debugger->client;
    Object *target =
        sim_object_find(client->file, client->handle, abi_take(in, ERRORS_CHANNEL), CLASS_CHANNEL);
    uint64_t count = abi_take(in, ERRORS_COUNT);
    REQUIRE(count && count <= ERRORS_MAX_COUNT, "the errors of %llu SMs are read", LONG(count));
    if (target->channel->has_faulted) {
        abi_put(in, ERRORS_WARP, ILLEGAL_ADDRESS);
        abi_put(in, ERRORS_PC, FAULTING_PC);
    }
}

static const struct {
    uint32_t command, class;
    Place layout;
    void (*run)(Object *object, Record *in);
} controls[] = {
    { GET_ID, CLASS_CLIENT, ID, tell_instance },
    { GET_CLASSES, CLASS_DEVICE, CLASSES, list_classes },
    { GET_GID, CLASS_SUBDEVICE, GID, tell_uuid },
    { GET_NAME, CLASS_SUBDEVICE, NAME, tell_name },
    { GET_VIDEO, CLASS_SUBDEVICE, VIDEO, tell_video_memory },
    { GET_COPIERS, CLASS_SUBDEVICE, COPIERS, list_copiers },
    { GET_FACTS, CLASS_SUBDEVICE, FACTS, tell_tpc_count },
    { SET_BOOST, CLASS_SUBDEVICE, BOOST, boost },
    { (uint32_t)GET_TOKEN, CLASS_CHANNEL, TOKEN, tell_token },
    { (uint32_t)SET_SCHEDULE, CLASS_GROUP, SCHEDULE, schedule },
    { (uint32_t)GET_ERRORS, CLASS_DEBUGGER, ERRORS, tell_errors },
};

void sim_control_run(File *control, Record *call)
{
    uint64_t command = abi_take(call, CONTROL_COMMAND), size = abi_take(call, CONTROL_SIZE);
    size_t i = 0;
    while (i < COUNT_OF(controls) && controls[i].command != command)
        i++;
    REQUIRE(i < COUNT_OF(controls),
            "control 0x%llX is unknown, or not among those that gVisor passes on", LONG(command));
    Object *object = sim_object_find(control, abi_take(call, CONTROL_CLIENT),
                                     abi_take(call, CONTROL_OBJECT), controls[i].class);
    Place layout = controls[i].layout;
    REQUIRE(size == abi_size(layout), "%s is given size %llu, but is %zu on driver %s",
            abi_extent(layout).name, LONG(size), abi_size(layout), simulator.settings.driver);
    Record in;
    abi_open(&in, layout, (void *)abi_take(call, CONTROL_PARAMETERS));
    controls[i].run(object, &in);
    abi_close(&in);
}
