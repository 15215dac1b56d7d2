/* Plants mistakes in what rt/nvidia/ sends, which the simulator must catch. The numbers are written
 * out, so that they do not come from the tables under test. */
#include "rt/device.h"
#include "rt/linux/seccomp.h"
#include "tests/nvidia/driver/rig.h"

#define RM_ALLOC   0xC030462Bu
#define RM_CONTROL 0xC020462Au
#define RM_MAP     0xC038464Eu
#define DROP       UINT32_MAX

typedef struct {
    const char *breach;
    uint32_t request;
    uint32_t kind;  /* the class of an allocation, or the command of a control */
    bool is_inside; /* in the parameters that it points to */
    uint32_t at;    /* the offset of a word, or DROP */
    uint32_t flip;
} IoctlPlant;

typedef struct {
    const char *breach;
    uint32_t header;
    int word;      /* 0 for the header itself; -1 blanks the command out */
    uint32_t flip; /* when blanking: 0, or the number of a word that must be zero */
} CommandPlant;

static IoctlPlant ioctl_plant;
static CommandPlant command_plant;
static uint32_t planted_bit;
static GpuOptions options;

static uint32_t word_at(const uint8_t *bytes, size_t at)
{
    uint32_t word;
    memcpy(&word, bytes + at, sizeof word);
    return word;
}

static void flip_word(uint8_t *bytes, size_t at, uint32_t flip)
{
    uint32_t word = word_at(bytes, at) ^ flip;
    memcpy(bytes + at, &word, sizeof word);
}

static void work(void)
{
    Rig rig = rig_open("", options);
    Error err;
    CHECK_OK(rig_round_trip(&rig, &err), err);
    gpu_free(rig.gpu, &rig.video);
}

static bool plant_in_ioctl(SimulatorSight sight, uint32_t request, uint8_t *bytes, size_t size)
{
    const IoctlPlant *plant = &ioctl_plant;
    if (sight != SEEN_IOCTL || request != plant->request ||
        (plant->kind && word_at(bytes, request == RM_ALLOC ? 12 : 8) != plant->kind))
        return true;
    if (plant->at == DROP)
        return false;
    ASSERT(plant->is_inside || plant->at < size);
    if (plant->is_inside)
        memcpy(&bytes, bytes + 16, sizeof bytes);
    flip_word(bytes, plant->at, plant->flip);
    return true;
}

TEST(simulator_catches_wrong_ioctls)
{
    static const IoctlPlant plants[] = {
        { "is given size 2, but is 3", RM_CONTROL, 0xA06C0101, false, 24, 1 },
        { "is given size 48, not 56", RM_ALLOC, 0x90F1, false, 32, 48 },
        { "control 0x207 is unknown", RM_CONTROL, 0x205, false, 8, 2 },
        { "class 0x70 is unknown, or not among those that gVisor", RM_ALLOC, 0x40, false, 12,
          0x30 },
        { "is no client", RM_ALLOC, 0x80, false, 0, 0x100 },
        { "is no object", RM_ALLOC, 0xCBC0, false, 4, 0x100 },
        { "is of class 0x2080, where 0x80 is needed", RM_ALLOC, 0x90F1, false, 4, 1 },
        { "is zero or in use", RM_ALLOC, 0x2080, false, 8, 1 },
        { "is no open card", RM_ALLOC, 0x80, true, 0, 1 },
        { "stray bit 289 set, in byte 36", RM_ALLOC, 0xC86F, true, 36, 2 },
        { "USERD is not zeroed", RM_ALLOC, 0xC86F, true, 64, 0x100000 },
        { "not on the channel's runlist", RM_ALLOC, 0xC8B5, true, 4, 2 },
        { "not of whole pages", RM_ALLOC, 0x40, true, 64, 0x1000 },
        { "needs a fresh descriptor", RM_MAP, 0, false, 48, 0x1000 },
        { "with no RM_MAP_MEMORY before", RM_MAP, 0, false, DROP, 0 },
        { "need a registered descriptor", 0xC00446C9, 0, false, DROP, 0 },
        { "before the object of the channel's engine", RM_ALLOC, 0xCBC0, false, DROP, 0 },
        { "which the channel has not allocated", RM_ALLOC, 0xC8B5, false, DROP, 0 },
        { "not registered and scheduled", RM_CONTROL, 0xA06C0101, false, DROP, 0 },
        { "no channel's token", RM_CONTROL, 0xC36F0108, false, DROP, 0 },
        { "and name the first", 0x30000001, 0, false, DROP, 0 },
        { "that has had UVM_MM_INITIALIZE", 75, 0, false, DROP, 0 },
        { "that UVM_REGISTER_GPU has not", 37, 0, false, DROP, 0 },
        { "before UVM_REGISTER_GPU_VASPACE", 25, 0, false, DROP, 0 },
        { "scheduled before UVM_REGISTER_CHANNEL", 27, 0, false, DROP, 0 },
        { "where no external range begins", 73, 0, false, DROP, 0 },
        { "pass 2^40", 73, 0, false, 4, 0x100 },
        { "the shared window covers", 27, 0, false, 36, 0x81 },
        { "the ring, 0x2000 bytes", 33, 0, false, DROP, 0 },
    };
    simulator_tamper(plant_in_ioctl);
    for (size_t i = 0; i < COUNT_OF(plants); i++) {
        ioctl_plant = plants[i];
        rig_expect_breach(work, plants[i].breach);
    }
}

#define HEADER(subchannel, method, count)                                                          \
    (0x20000000u | (count) << 16 | (subchannel) << 13 | (method) >> 2)

/* With commands that only zero a semaphore's address. */
static void blank_out(uint8_t *bytes, size_t words)
{
    memset(bytes, 0, 4 * words);
    for (uint32_t done = 0, part; done < words; done += part) {
        part = (words - done) % 2 ? 3 : 2;
        flip_word(bytes, 4 * done, HEADER(0, 0x5C, part - 1));
    }
}

static bool plant_in_commands(SimulatorSight sight, uint32_t request, uint8_t *bytes, size_t size)
{
    (void)request;
    const CommandPlant *plant = &command_plant;
    for (size_t at = 0, count; sight == SEEN_COMMANDS && at < size; at += 4 + 4 * count) {
        uint32_t header = word_at(bytes, at);
        count = header >> 16 & 0x1FFF;
        if (header != plant->header)
            continue;
        if (plant->word >= 0)
            flip_word(bytes, at + 4 * (size_t)plant->word, plant->flip);
        else if (!plant->flip || !word_at(bytes, at + 4 * plant->flip))
            blank_out(bytes + at, count + 1);
    }
    return true;
}

TEST(simulator_catches_wrong_commands)
{
    static const CommandPlant plants[] = {
        { "unknown method 0x114 on subchannel 1", HEADER(1, 0x110, 1), 0, 1 },
        { "subchannel 3, which has no class", HEADER(1, 0x110, 1), 0, 2 << 13 },
        { "FLUSH_DATA = 0x0", HEADER(1, 0x110, 1), 0, (0x110 ^ 0x21C) >> 2 },
        { "has 261 words", HEADER(0, 0x5C, 5), 0, 1 << 24 },
        { "RELEASE_WFI = 0x0", HEADER(0, 0x5C, 5), 5, 1 << 20 },
        { "no semaphore is left to be released", HEADER(0, 0x5C, 5), 3, 0x100 },
        { "is unaligned", HEADER(0, 0x5C, 5), 1, 2 },
        { "LAUNCH_DMA has stray bit 12", HEADER(4, 0x300, 1), 1, 1 << 12 },
        { "a copy's source is 0x10", HEADER(4, 0x400, 4), 1, 0x100 },
        { "a copy's length is used, but was never set", HEADER(4, 0x418, 1), -1, 0 },
        { "the shared window is used, but was never set", HEADER(1, 0x2A0, 2), -1, 0 },
        { "the shared window covers", HEADER(1, 0x2A0, 2), 1, 3 },
        { "is not aligned to its size", HEADER(1, 0x2A0, 2), 2, 1 << 24 },
        { "need not read the descriptor", HEADER(1, 0x2C0, 1), 1, 1 },
        { "instruction cache was not invalidated", HEADER(1, 0x1698, 1), 1, 1 },
        { "data cache was not invalidated", HEADER(1, 0x1698, 1), 1, 0x10 },
        { "constant cache was not invalidated", HEADER(1, 0x1698, 1), 1, 0x1000 },
        { "no barrier comes between k_step and k_mirror", HEADER(1, 0x110, 1), -1, 0 },
        { "no barrier comes between a copy and k_", HEADER(0, 0x5C, 5), -1, 3 },
    };
    /* So that only the commands invalidate, and no copy brings the descriptors. */
    options.switches = GPU_MINIMAL_DESCRIPTOR | GPU_HOST_DESCRIPTORS;
    simulator_tamper(plant_in_commands);
    for (size_t i = 0; i < COUNT_OF(plants); i++) {
        command_plant = plants[i];
        rig_expect_breach(work, plants[i].breach);
    }
}

static bool plant_in_descriptor(SimulatorSight sight, uint32_t request, uint8_t *bytes, size_t size)
{
    (void)request;
    if (sight == SEEN_DESCRIPTOR && planted_bit / 8 < size)
        bytes[planted_bit / 8] ^= (uint8_t)(1 << planted_bit % 8);
    return true;
}

TEST(simulator_catches_wrong_descriptors)
{
    static const struct {
        uint32_t bit;
        const char *breach;
    } plants[] = {
        { 0, "stray bit 0 " },
        { 512, "stray bit 512 " },
        { 1209, "stray bit 1209 " },
        { 3071, "stray bit 3071 " },
        { 23, "QMD_TYPE = 0x3" },
        { 416, "CONSTANT_BUFFER_VALID(0) = 0x0" },
        { 580, "QMD_MAJOR_VERSION = 0x5" },
        { 592, "k_mirror is given 1024 bytes of shared memory, and needs 1280" },
        { 600, "do not rise" },
        { 609, "no size that an SM has" },
        { 1024, "not those of its QMD" },
        { 1056, "0 blocks along axis 1" },
        { 1162, "blocks of 1088 threads" },
        { 1203, "k_step is given 4 registers, and uses 12" },
        { 1211, "k_mirror is given 0 barriers, and uses 1" },
        { 1223, "the code of no kernel" },
        { 1254, "a kernel's code, 0x1 bytes" },
        { 1592, "constant bank of 256 bytes" },
    };
    options.switches = GPU_HOST_DESCRIPTORS;
    simulator_tamper(plant_in_descriptor);
    for (size_t i = 0; i < COUNT_OF(plants); i++) {
        planted_bit = plants[i].bit;
        rig_expect_breach(work, plants[i].breach);
    }
}

static bool drop_doorbell(SimulatorSight sight, uint32_t request, uint8_t *bytes, size_t size)
{
    (void)request, (void)bytes, (void)size;
    return sight != SEEN_DOORBELL;
}

TEST(simulator_catches_a_missing_doorbell)
{
    simulator_tamper(drop_doorbell);
    rig_expect_breach(work, "the doorbell was not rung");
}

/* A submission has two sights or more, so what the first saw can be changed at the next. */
static SimulatorSight reused;

static bool reuse_early(SimulatorSight sight, uint32_t request, uint8_t *bytes, size_t size)
{
    (void)request;
    static uint8_t *last_byte;
    if (sight != reused)
        last_byte = sight == SEEN_DOORBELL ? NULL : last_byte;
    else if (last_byte)
        *last_byte ^= 1;
    else
        last_byte = bytes + size - 1;
    return true;
}

static Rig busy_rig;

static bool reuse_source(SimulatorSight sight, uint32_t request, uint8_t *bytes, size_t size)
{
    (void)request, (void)bytes, (void)size;
    if (sight == SEEN_DESCRIPTOR)
        busy_rig.pinned.bytes[RIG_BYTES - 1]++;
    return true;
}

static void work_and_reuse_source(void)
{
    busy_rig = rig_open("", options);
    simulator_tamper(reuse_source);
    Error err;
    CHECK_OK(rig_round_trip(&busy_rig, &err), err);
}

TEST(simulator_catches_early_reuse)
{
    rig_expect_breach(work_and_reuse_source, "a copy's source at");
    simulator_tamper(reuse_early);
    reused = SEEN_COMMANDS;
    rig_expect_breach(work, "a buffer of commands at");
    reused = SEEN_DESCRIPTOR;
    options.switches = GPU_HOST_DESCRIPTORS;
    rig_expect_breach(work, "was changed after the doorbell");
}

static const char *race_settings;

static void read_what_is_being_written(void)
{
    Rig rig = rig_open(race_settings, options);
    GpuAddress a = rig.video.address, b = a + RIG_BYTES, c = b + RIG_BYTES;
    rig_launch(&rig, RIG_STEP, b, a, 0);
    rig_launch(&rig, RIG_STEP, c + 2 * RIG_BYTES, a, 0);
    rig_launch(&rig, RIG_MIRROR, c + RIG_BYTES, c - 4, 0);
    rig_finish(&rig);
}

TEST(simulator_catches_a_missing_barrier_in_any_order)
{
    static const char *const seeds[] = { "seed=0", "seed=1", "seed=2", "seed=3" };
    for (size_t i = 0; i < COUNT_OF(seeds); i++) {
        race_settings = seeds[i];
        rig_expect_breach(read_what_is_being_written, "between k_step and k_mirror, which race");
    }
}

static void copy_past_the_end(void)
{
    Rig rig = rig_open("", options);
    gpu_copy(rig.gpu, rig.video.address + GPU_PAGE - 3, rig.pinned.address, 4);
    rig_finish(&rig);
}

static void launch_on_freed_memory(void)
{
    Rig rig = rig_open("", options);
    rig_launch(&rig, RIG_STEP, rig.video.address, rig.pinned.address, 0);
    gpu_free(rig.gpu, &rig.video);
    rig_finish(&rig);
}

TEST(simulator_catches_unmapped_addresses)
{
    rig_expect_breach(copy_past_the_end, "a copy's destination, 0x4 bytes");
    rig_expect_breach(launch_on_freed_memory, "k_step");
}

static OsFile open_control(void)
{
    OsFile file;
    Error err;
    CHECK_EQ(os_device_open("/dev/nvidiactl", &file, &err), DEVICE_OPENED);
    return file;
}

static void send_short_request(void)
{
    uint8_t argument[48] = { 0 };
    Error err;
    CHECK(os_device_control(open_control(), 0xC020462B, argument, &err));
}

static void map_as_gvisor_would_not(void)
{
    uint8_t argument[64] = { 0 };
    Error err;
    CHECK(os_device_control(open_control(), 0xC0404657, argument, &err));
}

static void close_twice(void)
{
    OsFile file = open_control();
    os_device_close(file);
    os_device_close(file);
}

static void misspell_a_setting(void)
{
    simulator_configure("memory=64M,falt=3");
}

static void allocate_on_busy_rig(void)
{
    GpuMemory memory;
    Error err;
    CHECK_OK(gpu_allocate(busy_rig.gpu, 1, &memory, &err), err);
}

TEST(simulator_catches_misused_files)
{
    rig_expect_breach(send_short_request, "0xC030462B is right");
    rig_expect_breach(map_as_gvisor_would_not, "gVisor");
    rig_expect_breach(close_twice, "no open device");
    rig_expect_breach(misspell_a_setting, "'falt=3' is no setting");
    busy_rig = rig_open("", options);
    rig_expect_breach(allocate_on_busy_rig, "opened before a fork");
}

static void allocate_with_no_grant(void)
{
    busy_rig = rig_open("", options);
    Error err;
    if (os_sandbox_enter(&(SandboxGrants){ 0 }, &err) == SANDBOX_ON)
        allocate_on_busy_rig();
}

TEST(simulator_catches_a_missing_grant)
{
    Error err;
    if (!seccomp_is_available(&err))
        test_skip_unavailable("%s", err.text);
    rig_expect_breach(allocate_with_no_grant, "which the sandbox was not granted");
}
