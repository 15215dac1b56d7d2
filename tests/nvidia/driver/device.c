/* rt/device.h: files, reservations and mappings. Behind each simulated file is a real descriptor of
 * /dev/null, on which each call is tried first, so that a sandbox has its true effect. */
#include "rt/device.h"

#include "rt/linux/syscall.h"
#include "rt/str.h"
#include "tests/nvidia/driver/channel.h"

enum { ENOENT = 2, EACCES = 13, EEXIST = 17 };
enum { O_RDWR = 2, PROT_READ_WRITE = 3, MAP_SHARED = 1 };

/* A reservation, or with memory a mapping inside one. */
typedef struct Area {
    struct Area *next;
    Span span;
    Memory *memory;
} Area;

static Area *areas;

File *sim_file_find(uint64_t handle)
{
    File *file = simulator.files;
    while (file && (uint64_t)file->handle != handle)
        file = file->next;
    return file;
}

bool sim_card_is_open(size_t card)
{
    for (File *file = simulator.files; file; file = file->next)
        if (file->role == FILE_CARD && file->card == card)
            return true;
    return false;
}

bool sim_is_reserved(Span span)
{
    for (Area *area = areas; area; area = area->next)
        if (!area->memory && span_holds(area->span, span))
            return true;
    return false;
}

static File *file_in_use(OsFile device, const char *action)
{
    File *file = sim_file_find((uint64_t)device.handle);
    REQUIRE(file, "%s of descriptor %d, which is no open device", action, device.handle);
    return file;
}

/* Counts a call, and says whether it is the one to fail with an errno. */
static bool call_fails(bool has_status)
{
    uint64_t call = ++simulator.report.calls;
    bool fails =
        call == simulator.settings.fail || (!has_status && call == simulator.settings.refuse);
    simulator.report.failures += fails;
    return fails;
}

static bool is_named(Str name, const char *setting)
{
    return str_equal_c(name, setting) || str_equal_c(STR("all"), setting);
}

/* Gives minus the errno, or 0. */
static long identify(const char *path, File *file)
{
    Str name = str_from_c(path);
    REQUIRE(str_take_prefix(&name, STR("/dev/")), "%s is opened as a device", path);
    if (is_named(name, simulator.settings.absent))
        return -ENOENT;
    if (is_named(name, simulator.settings.forbidden))
        return -EACCES;
    if (str_equal_c(name, "nvidiactl") || str_equal_c(name, "nvidia-uvm")) {
        file->role = str_equal_c(name, "nvidiactl") ? FILE_CONTROL : FILE_UVM;
        return 0;
    }
    uint64_t minor;
    REQUIRE(str_take_prefix(&name, STR("nvidia")) && str_parse_u64(name, &minor),
            "%s is no file of the driver", path);
    file->role = FILE_CARD;
    for (file->card = 0; file->card < simulator.settings.card_count; file->card++)
        if (simulator.settings.minors[file->card] == minor)
            return 0;
    return -ENOENT;
}

DeviceResult os_device_open(const char *path, OsFile *device, Error *err)
{
    simulator_enter();
    File *file = simulator_allocate(sizeof *file);
    long result = call_fails(false) ? -LINUX_EIO : identify(path, file);
    if (result == 0) {
        result = LINUX_CALL(SYS_OPENAT, LINUX_AT_CWD, "/dev/null", O_RDWR | LINUX_O_CLOEXEC);
        REQUIRE(result != -LINUX_EPERM && result != -EACCES, "%s is opened in the sandbox", path);
    }
    if (result >= 0) {
        file->handle = (int)result;
        file->process = LINUX_CALL(SYS_GETPID);
        file->is_open = true;
        file->next = simulator.files;
        simulator.files = file;
        simulator.report.files++;
        *device = (OsFile){ file->handle, path };
    } else {
        linux_error_set(err, "open", path, result);
    }
    simulator_leave();
    return result >= 0         ? DEVICE_OPENED
           : result == -ENOENT ? DEVICE_ABSENT
           : result == -EACCES ? DEVICE_FORBIDDEN
                               : DEVICE_FAILED;
}

/* The sandbox refuses to close a device, and then the driver keeps all that it holds. */
void os_device_close(OsFile device)
{
    simulator_enter();
    File *file = file_in_use(device, "a close");
    if (LINUX_CALL(SYS_CLOSE, file->handle) == 0) {
        File **link = &simulator.files;
        while (*link != file)
            link = &(*link)->next;
        *link = file->next;
        file->is_open = false;
        simulator.report.files--;
        sim_uvm_close(file);
        sim_object_free_clients(file);
    }
    simulator_leave();
}

static bool control(File *file, uint32_t request, void *argument)
{
    const Ioctl *ioctl =
        file->role == FILE_UVM ? sim_uvm_find(file, request) : sim_escape_find(file, request);
    if (call_fails(ioctl->status != NO_PLACE))
        return false;
    if (simulator.tamper &&
        !simulator.tamper(SEEN_IOCTL, request, argument, abi_size(ioctl->layout)))
        return true;
    Record call;
    abi_open(&call, ioctl->layout, argument);
    if (simulator.report.calls == simulator.settings.refuse) {
        simulator.report.failures++;
        abi_put(&call, ioctl->status, STATUS_GENERIC);
        return true;
    }
    if (ioctl->status != NO_PLACE)
        (void)abi_take(&call, ioctl->status);
    uint32_t status = ioctl->run(file, &call);
    abi_close(&call);
    if (ioctl->status != NO_PLACE)
        abi_put(&call, ioctl->status, status);
    return true;
}

bool os_device_control(OsFile device, uint32_t request, void *argument, Error *err)
{
    simulator_enter();
    File *file = file_in_use(device, "an ioctl");
    REQUIRE(LINUX_CALL(SYS_IOCTL, file->handle, 0, 0) != -LINUX_EPERM,
            "an ioctl on %s, which the sandbox was not granted", device.path);
    REQUIRE(file->process == LINUX_CALL(SYS_GETPID), "%s was opened before a fork", device.path);
    bool done = control(file, request, argument);
    simulator_leave();
    return done || linux_fail(err, "control", device.path, -LINUX_EIO);
}

static void add_area(Span span, Memory *memory)
{
    Area *area = simulator_allocate(sizeof *area);
    *area = (Area){ areas, span, memory };
    areas = area;
}

bool os_device_reserve(uint64_t address, size_t size, Error *err)
{
    simulator_enter();
    Span span = { address, size };
    REQUIRE(address && size && (address | size) % SMALL_PAGE == 0 && address + size > address,
            "a reservation of 0x%zX bytes at 0x%llX is not of whole pages", size, LONG(address));
    bool is_free = !call_fails(false);
    for (Area *area = areas; area; area = area->next)
        is_free &= !spans_meet(area->span, span);
    if (is_free) {
        add_area(span, NULL);
        simulator.report.reservations++;
    }
    simulator_leave();
    return is_free || linux_fail(err, "reserve", "the device's addresses", -EEXIST);
}

void os_device_unreserve(uint64_t address, size_t size)
{
    simulator_enter();
    Span span = { address, size };
    bool found = false;
    for (Area **link = &areas; *link;) {
        Area *area = *link;
        if (!span_holds(span, area->span)) {
            link = &area->next;
            continue;
        }
        *link = area->next;
        if (area->memory)
            sim_memory_unmap(area->memory);
        else
            found = area->span.size == size;
    }
    REQUIRE(found, "0x%zX bytes at 0x%llX are released, but are no reservation", size,
            LONG(address));
    simulator.report.reservations--;
    simulator_leave();
}

static uint8_t *map(File *file, const char *path, Span span)
{
    Memory *memory = file->to_map;
    REQUIRE(memory && memory->driver_users, "%s is mapped with no RM_MAP_MEMORY before", path);
    REQUIRE(!file->was_mapped, "one descriptor of %s is mapped twice", path);
    REQUIRE(span.size == file->map_length, "%s is mapped for 0x%llX bytes, but 0x%llX were named",
            path, LONG(span.size), LONG(file->map_length));
    REQUIRE(span.address % SMALL_PAGE == 0 && sim_is_reserved(span),
            "%s is mapped at 0x%llX, which is no page of a reservation", path, LONG(span.address));
    for (Area *area = areas; area; area = area->next)
        REQUIRE(!area->memory || !spans_meet(area->span, span),
                "%s is mapped at 0x%llX, over another mapping", path, LONG(span.address));
    REQUIRE(!memory->gpu_address || memory->gpu_address == span.address,
            "memory is at 0x%llX for the GPU, but 0x%llX for the CPU", LONG(memory->gpu_address),
            LONG(span.address));
    file->was_mapped = true;
    memory->cpu_users++;
    memory->cpu_address = span.address;
    add_area(span, memory);
    return memory->bytes;
}

bool os_device_map(OsFile device, uint64_t address, size_t size, void **bytes, Error *err)
{
    simulator_enter();
    File *file = file_in_use(device, "a mapping");
    REQUIRE(LINUX_CALL(SYS_MMAP, 0, 0, PROT_READ_WRITE, MAP_SHARED, file->handle, 0) !=
                -LINUX_EPERM,
            "a mapping of %s, which the sandbox was not granted", device.path);
    bool fails = call_fails(false);
    if (!fails)
        *bytes = map(file, device.path, (Span){ address, size });
    simulator_leave();
    return !fails || linux_fail(err, "map", device.path, -LINUX_EIO);
}

void os_device_store(volatile uint32_t *word, uint32_t value)
{
    simulator_enter();
    *word = value;
    sim_channel_see_store(word, value);
    simulator_leave();
}

void os_device_pause(void)
{
    simulator_enter();
    sim_schedule_pause();
    simulator_leave();
}

uint64_t os_device_clock_ns(void)
{
    simulator_enter();
    uint64_t now = simulator.clock_ns;
    simulator_leave();
    return now;
}
