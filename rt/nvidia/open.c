/* Bring-up, in the order that the driver requires, and its undoing. */
#include "rt/format.h"
#include "rt/nvidia/channel.h"
#include "rt/nvidia/memory.h"
#include "rt/nvidia/queue.h"

#define CONTROL_PATH        "/dev/nvidiactl"
#define UVM_PATH            "/dev/nvidia-uvm"
#define DEFAULT_DEADLINE_NS (30 * NS_PER_SECOND)

enum { MAX_CLASSES = 1024, SPACE_BASE = 0x1000 };

/* ---- The card ---- */

static bool open_driver(Gpu *gpu, Error *err)
{
    Driver *driver = &gpu->driver;
    DeviceResult result = driver_open_file(driver, CONTROL_PATH, &driver->control, err);
    if (result == DEVICE_ABSENT)
        return fail(err, "no NVIDIA driver is loaded: %s", err->text);
    RmVersion version = { .command = RM_VERSION_QUERY };
    if (result != DEVICE_OPENED || !rm_ask(driver, driver->control, RM_CHECK_VERSION, &version,
                                           sizeof version, "tell its version", err))
        return false;
    memcpy(gpu->info.driver, version.text, sizeof gpu->info.driver - 1);
    return branch_find(str_from_c(gpu->info.driver), &driver->branch, err) &&
           rm_allocate(driver, 0, CLASS_CLIENT, (Str){ 0 }, &driver->client, "make a client", err);
}

/* In a container the driver also lists cards that were not let in, so those are not counted. The
 * card's file stays open, or the driver would deny us the device. */
static bool open_card(Driver *driver, size_t index, uint32_t *id, Error *err)
{
    RmCard cards[RM_MAX_CARDS] = { 0 };
    if (!rm_ask(driver, driver->control, RM_CARD_INFO, cards, sizeof cards, "list the cards", err))
        return false;
    Error cause = { "no NVIDIA GPU is present: the driver lists none" };
    bool was_forbidden = false;
    size_t usable = 0;
    for (size_t i = 0; i < RM_MAX_CARDS; i++) {
        if (!cards[i].valid)
            continue;
        format_text(driver->card_path, sizeof driver->card_path, "/dev/nvidia%u", cards[i].minor);
        *id = cards[i].id;
        OsFile file;
        DeviceResult result = driver_open_card(driver, &file, err);
        if (result == DEVICE_FAILED)
            return false;
        if (result == DEVICE_OPENED && usable++ == index)
            return true;
        if (result == DEVICE_OPENED)
            driver_close_last_file(driver);
        else if (result == DEVICE_FORBIDDEN)
            cause = *err;
        else if (!was_forbidden)
            error_set(&cause, "no NVIDIA GPU is present: %s", err->text);
        was_forbidden |= result == DEVICE_FORBIDDEN;
    }
    if (usable)
        return fail(err, "there is no GPU %zu: this process can use %zu, numbered from 0", index,
                    usable);
    return fail(err, "%s", cause.text);
}

static bool open_device(Driver *driver, size_t index, Error *err)
{
    RmCardId card = { 0 };
    if (!open_card(driver, index, &card.id, err) ||
        !rm_control(driver, driver->client, CONTROL_CARD_ID, &card, sizeof card, "find the card",
                    err))
        return false;
    RmDevice device = { .instance = card.instance, .share = driver->client };
    uint32_t subdevice = 0;
    return rm_allocate(driver, driver->client, CLASS_DEVICE, RM_PARAMETERS(device), &driver->device,
                       "open the card", err) &&
           rm_allocate(driver, driver->device, CLASS_SUBDEVICE, RM_PARAMETERS(subdevice),
                       &driver->subdevice, "open the card's chip", err);
}

static void read_name(Gpu *gpu)
{
    const Driver *driver = &gpu->driver;
    RmName name = { 0 };
    Error ignored; /* it is only for messages */
    bool is_known = rm_control(driver, driver->subdevice, CONTROL_NAME, &name,
                               driver->branch->name_bytes, "name the card", &ignored);
    name.text[sizeof gpu->info.name - 1] = 0;
    format_text(gpu->info.name, sizeof gpu->info.name, "%s",
                is_known && name.text[0] ? name.text : driver->card_path);
}

static bool identify_chip(Gpu *gpu, Error *err)
{
    const Driver *driver = &gpu->driver;
    const char *purpose = "list the card's classes";
    uint32_t classes[MAX_CLASSES] = { 0 };
    RmClasses list = { 0 };
    read_name(gpu);
    if (!rm_control(driver, driver->device, CONTROL_CLASSES, &list, sizeof list, purpose, err))
        return false;
    if (list.count > MAX_CLASSES)
        return fail(err, "%s has %u classes, which is too many", gpu->info.name, list.count);
    list.classes = classes;
    if (!rm_control(driver, driver->device, CONTROL_CLASSES, &list, sizeof list, purpose, err) ||
        !chip_find(classes, MIN(list.count, MAX_CLASSES), gpu->info.name, &gpu->chip, err))
        return false;
    gpu->info.architecture = gpu->chip->architecture;
    return true;
}

/* ---- The address space ---- */

static bool open_uvm(Gpu *gpu, Error *err)
{
    Driver *driver = &gpu->driver;
    DeviceResult result = driver_open_file(driver, UVM_PATH, &driver->uvm, err);
    if (result == DEVICE_ABSENT)
        return fail(err, "the nvidia-uvm module is not loaded (try nvidia-modprobe -u -c 0): %s",
                    err->text);
    /* With HMM, a kernel's stray pointer would reach this process's memory instead of faulting. */
    UvmInitialize start = { .flags = gpu_has(gpu, GPU_DEFAULT_UVM) ? 0 : UVM_WITHOUT_HMM };
    /* A second file holds the process's memory map for UVM, for as long as it is open. */
    OsFile holder;
    UvmMmInitialize hold = { .uvm_file = driver->uvm.handle };
    return result == DEVICE_OPENED && UVM_ASK(driver, UVM_INITIALIZE, start, "start UVM", err) &&
           driver_open_file(driver, UVM_PATH, &holder, err) == DEVICE_OPENED &&
           uvm_ask(driver, holder, UVM_MM_INITIALIZE, &hold, sizeof hold, &hold.status,
                   "tie UVM to this process", err);
}

static bool register_card(Gpu *gpu, Error *err)
{
    Driver *driver = &gpu->driver;
    RmUuid identity = { .flags = UUID_BINARY };
    if (!rm_control(driver, driver->subdevice, CONTROL_UUID, &identity, sizeof identity,
                    "identify the card", err))
        return false;
    driver->uuid = identity.uuid;
    UvmRegisterGpu request = { .uuid = driver->uuid, .control_file = -1 };
    gpu->is_registered =
        UVM_ASK(driver, UVM_REGISTER_GPU, request, "register the card with UVM", err);
    return gpu->is_registered;
}

static bool open_address_space(Gpu *gpu, Error *err)
{
    Driver *driver = &gpu->driver;
    RmAddressSpace space = { .flags = SPACE_EXTERNALLY_OWNED | SPACE_FAULTS, .base = SPACE_BASE };
    gpu->has_addresses = os_device_reserve(BUFFERS_START, BUFFERS_BYTES, err);
    if (!gpu->has_addresses ||
        !rm_allocate(driver, driver->device, CLASS_ADDRESS_SPACE, RM_PARAMETERS(space),
                     &driver->space, "make an address space", err))
        return false;
    UvmRegisterSpace request = { .uuid = driver->uuid, .space = uvm_object(driver, driver->space) };
    gpu->has_space =
        UVM_ASK(driver, UVM_REGISTER_GPU_VASPACE, request, "register an address space", err);
    return gpu->has_space;
}

/* ---- The whole ---- */

/* The driver takes video memory of its own for a channel's context. It does not say how much, so
 * the limit is charged with what the card lost meanwhile, up to what a context could be. */
static bool open_channels(Gpu *gpu, Error *err)
{
    uint64_t before, after, own_before = gpu->video_bytes, limit = gpu->options.memory_limit;
    if (!memory_free_on_card(gpu, &before, err) || !channels_open(gpu, err) ||
        !memory_free_on_card(gpu, &after, err))
        return false;
    uint64_t lost = round_up(MIN(before - MIN(before, after), CONTEXT_BYTES), GPU_PAGE);
    gpu->video_bytes = MAX(gpu->video_bytes, own_before + lost);
    return !limit || gpu->video_bytes <= limit ||
           fail(err, "the limit of %llu MiB of GPU memory is below the %llu that starting it takes",
                (unsigned long long)(limit / MIB), (unsigned long long)(gpu->video_bytes / MIB));
}

/* Asks for full clocks until the client is freed. Without them it is only slower. */
static void boost(const Driver *driver)
{
    RmBoost request = { .flags = BOOST_TO_MAX | BOOST_FOR_CUDA, .seconds = UINT32_MAX };
    Error ignored;
    (void)!rm_control(driver, driver->subdevice, CONTROL_BOOST, &request, sizeof request,
                      "raise the clocks", &ignored);
}

static bool bring_up(Gpu *gpu, Error *err)
{
    if (!open_driver(gpu, err) || !open_device(&gpu->driver, gpu->options.index, err) ||
        !identify_chip(gpu, err) || !open_uvm(gpu, err) || !register_card(gpu, err) ||
        !open_address_space(gpu, err) || !queue_allocate(gpu, err) ||
        !memory_map_new(gpu, MAPPED_HOST, gpu->options.pinned_bytes, &gpu->pinned, err) ||
        !open_channels(gpu, err))
        return false;
    boost(&gpu->driver);
    gpu->granted[0] = gpu->driver.control;
    gpu->granted[1] = gpu->driver.uvm;
    return queue_start(gpu, err);
}

bool gpu_open(const GpuOptions *options, Gpu **out, Error *err)
{
    ASSERT(options->pinned_bytes % GPU_PAGE == 0);
    *out = NULL;
    Gpu *gpu = os_reserve(sizeof *gpu);
    if (!gpu)
        return fail(err, "out of memory for the GPU's state");
    gpu->options = *options;
    gpu->options.pinned_bytes = MAX(options->pinned_bytes, GPU_PAGE);
    gpu->options.deadline_ns = options->deadline_ns ? options->deadline_ns : DEFAULT_DEADLINE_NS;
    gpu->driver.trace = options->trace;
    if (!bring_up(gpu, err)) {
        gpu_close(gpu);
        return false;
    }
    *out = gpu;
    return true;
}

static void unregister(const Driver *driver, uint32_t request, const char *purpose)
{
    UvmUnregister argument = { .uuid = driver->uuid };
    Error ignored; /* what stays is freed with the files */
    (void)!UVM_ASK(driver, request, argument, purpose, &ignored);
}

/* Closing the files would do, but the sandbox keeps two of them open. */
void gpu_close(Gpu *gpu)
{
    if (!gpu)
        return;
    Driver *driver = &gpu->driver;
    if (gpu->has_space) /* this stops the channels, before their memory goes */
        unregister(driver, UVM_UNREGISTER_GPU_VASPACE, "unregister an address space");
    memory_unmap_all(gpu);
    if (gpu->is_registered)
        unregister(driver, UVM_UNREGISTER_GPU, "unregister the card");
    if (gpu->has_addresses)
        os_device_unreserve(BUFFERS_START, BUFFERS_BYTES);
    Error ignored;
    if (driver->client)
        rm_free(driver, driver->client, driver->client, &ignored);
    driver_close_files(driver);
    os_release(gpu, sizeof *gpu);
}

const GpuInfo *gpu_info(const Gpu *gpu)
{
    return &gpu->info;
}

size_t gpu_files(const Gpu *gpu, const OsFile **files)
{
    *files = gpu->granted;
    return COUNT_OF(gpu->granted);
}

void gpu_lock(Gpu *gpu)
{
    mutex_lock(&gpu->lock);
}

void gpu_unlock(Gpu *gpu)
{
    mutex_unlock(&gpu->lock);
}
