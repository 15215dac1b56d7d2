#include "rt/nvidia/driver.h"

#include "rt/nvidia/trace.h"

/* We choose every handle but the client's, from the range that libcuda uses. */
enum { FIRST_HANDLE = 0x5C000002, HANDLE_COUNT = 1 << 24 };

/* From nvstatuscodes.h. */
static const struct {
    uint32_t status;
    const char *text;
} statuses[] = {
    { 0x0F, "the card has fallen off the bus" },
    { 0x17, "in use" },
    { 0x1A, "out of resources" },
    { 0x1B, "permission denied" },
    { 0x1E, "invalid address" },
    { 0x1F, "invalid argument" },
    { 0x22, "invalid class" },
    { 0x26, "invalid device" },
    { 0x31, "invalid object" },
    { 0x33, "invalid handle" },
    { 0x36, "invalid parent" },
    { 0x40, "invalid state" },
    { 0x51, "out of memory" },
    { 0x56, "not supported" },
    { 0x57, "no such object" },
    { 0x5D, "no page table" },
    { 0x60, "the channel has faulted" },
    { 0x63, "in use by another process" },
    { 0x65, "timed out" },
};

static bool check_status(uint32_t status, const char *purpose, Error *err)
{
    if (status == 0)
        return true;
    const char *text = "an error";
    for (size_t i = 0; i < COUNT_OF(statuses); i++)
        if (statuses[i].status == status)
            text = statuses[i].text;
    return fail(err, "the NVIDIA driver cannot %s: %s (status 0x%x)", purpose, text, status);
}

/* `parameters` is what the argument points to, for the trace. */
static bool call(const Driver *driver, OsFile file, uint32_t request, void *argument, size_t size,
                 Str parameters, const char *purpose, Error *err)
{
    if (driver->trace)
        trace_ioctl('>', file.path, request, str_make(argument, size), parameters, purpose);
    bool done = os_device_control(file, request, argument, err);
    if (driver->trace)
        trace_ioctl(done ? '<' : '!', file.path, request, str_make(argument, size), parameters,
                    purpose);
    return done || fail(err, "the NVIDIA driver cannot %s: %s", purpose, err->text);
}

/* ---- Files ---- */

DeviceResult driver_open_file(Driver *driver, const char *path, OsFile *file, Error *err)
{
    ASSERT(driver->file_count < DRIVER_MAX_FILES);
    DeviceResult result = os_device_open(path, file, err);
    if (result == DEVICE_OPENED)
        driver->files[driver->file_count++] = *file;
    if (result == DEVICE_FORBIDDEN)
        error_set(err, "no permission to use the GPU: %s", err->text);
    return result;
}

DeviceResult driver_open_card(Driver *driver, OsFile *file, Error *err)
{
    DeviceResult result = driver_open_file(driver, driver->card_path, file, err);
    int32_t control = driver->control.handle;
    if (result == DEVICE_OPENED &&
        !rm_ask(driver, *file, RM_REGISTER_FD, &control, sizeof control, "register a card", err))
        return DEVICE_FAILED;
    return result;
}

void driver_close_last_file(Driver *driver)
{
    os_device_close(driver->files[--driver->file_count]);
}

void driver_close_files(Driver *driver)
{
    while (driver->file_count > 0)
        driver_close_last_file(driver);
}

/* ---- RM ---- */

bool rm_ask(const Driver *driver, OsFile file, uint32_t escape, void *argument, size_t size,
            const char *purpose, Error *err)
{
    return call(driver, file, RM_REQUEST(escape, size), argument, size, (Str){ 0 }, purpose, err);
}

bool rm_allocate(Driver *driver, RmHandle parent, uint32_t class, Str parameters, RmHandle *object,
                 const char *purpose, Error *err)
{
    /* Given no size, the driver reads and writes as many bytes as its branch has. */
    uint64_t padded[RM_MAX_ALLOC_PARAMETERS / sizeof(uint64_t)] = { 0 };
    ASSERT(parameters.len <= sizeof padded);
    copy_bytes(padded, parameters.ptr, parameters.len);
    RmAlloc request = { .client = driver->client,
                        .parent = parent,
                        .object = parent ? FIRST_HANDLE + driver->handles_made++ % HANDLE_COUNT : 0,
                        .class = class,
                        .parameters = parameters.len ? padded : NULL };
    if (!call(driver, driver->control, RM_REQUEST(RM_ALLOC, sizeof request), &request,
              sizeof request, RM_PARAMETERS(padded), purpose, err) ||
        !check_status(request.status, purpose, err))
        return false;
    *object = request.object;
    return true;
}

bool rm_free(const Driver *driver, RmHandle parent, RmHandle object, Error *err)
{
    const char *purpose = "free an object";
    RmFree request = { .client = driver->client, .parent = parent, .object = object };
    return rm_ask(driver, driver->control, RM_FREE, &request, sizeof request, purpose, err) &&
           check_status(request.status, purpose, err);
}

bool rm_control(const Driver *driver, RmHandle object, uint32_t command, void *parameters,
                size_t size, const char *purpose, Error *err)
{
    RmControl request = { .client = driver->client,
                          .object = object,
                          .command = command,
                          .parameters = parameters,
                          .size = (uint32_t)size };
    return call(driver, driver->control, RM_REQUEST(RM_CONTROL, sizeof request), &request,
                sizeof request, str_make(parameters, size), purpose, err) &&
           check_status(request.status, purpose, err);
}

bool rm_map(Driver *driver, RmHandle memory, bool is_host, uint64_t address, size_t size,
            void **bytes, Error *err)
{
    OsFile file;
    DeviceResult opened = is_host ? driver_open_file(driver, driver->control.path, &file, err)
                                  : driver_open_card(driver, &file, err);
    if (opened != DEVICE_OPENED)
        return false;
    const char *purpose = "map memory for the CPU";
    RmMap request = { .client = driver->client,
                      .device = is_host ? driver->device : driver->subdevice,
                      .memory = memory,
                      .length = size,
                      .file = file.handle };
    return rm_ask(driver, driver->control, RM_MAP_MEMORY, &request, sizeof request, purpose, err) &&
           check_status(request.status, purpose, err) &&
           os_device_map(file, address, size, bytes, err);
}

/* ---- UVM ---- */

bool uvm_ask(const Driver *driver, OsFile file, uint32_t request, void *argument, size_t size,
             const uint32_t *status, const char *purpose, Error *err)
{
    return call(driver, file, request, argument, size, (Str){ 0 }, purpose, err) &&
           ((request == UVM_MM_INITIALIZE && *status == UVM_NOTHING_TO_DO) ||
            check_status(*status, purpose, err));
}

UvmObject uvm_object(const Driver *driver, RmHandle object)
{
    return (UvmObject){ driver->control.handle, driver->client, object };
}

bool uvm_map(const Driver *driver, RmHandle memory, uint64_t address, uint64_t size, Error *err)
{
    UvmMapHead head = { .base = address, .length = size };
    UvmMapping mapping = { .uuid = driver->uuid, .access = UVM_READ_WRITE_ATOMIC };
    UvmMapTail tail = { .mapping_count = 1, .memory = uvm_object(driver, memory) };
    _Alignas(UvmMapHead)
        uint32_t request[(sizeof head + UVM_MAX_GPUS * sizeof mapping + sizeof tail) / 4] = { 0 };
    size_t tail_at = sizeof head + driver->branch->uvm_gpus * sizeof mapping;
    memcpy(request, &head, sizeof head);
    memcpy(request + sizeof head / 4, &mapping, sizeof mapping);
    memcpy(request + tail_at / 4, &tail, sizeof tail);
    return uvm_ask(driver, driver->uvm, UVM_MAP_EXTERNAL_ALLOCATION, request, tail_at + sizeof tail,
                   &request[(tail_at + offsetof(UvmMapTail, status)) / 4], "map memory for the GPU",
                   err);
}

bool uvm_reserve(const Driver *driver, uint64_t address, uint64_t size, Error *err)
{
    UvmRange range = { .base = address, .length = size };
    return UVM_ASK(driver, UVM_CREATE_EXTERNAL_RANGE, range, "reserve GPU addresses", err);
}

bool uvm_release(const Driver *driver, uint64_t address, uint64_t size, Error *err)
{
    UvmRange range = { .base = address, .length = size };
    UvmRangeStart start = { .base = address };
    const char *purpose = "release GPU addresses";
    return driver->branch->frees_by_length ? UVM_ASK(driver, UVM_FREE, range, purpose, err)
                                           : UVM_ASK(driver, UVM_FREE, start, purpose, err);
}
