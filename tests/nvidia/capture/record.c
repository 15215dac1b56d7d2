/* A library to preload: logs a program's ioctls to the NVIDIA driver, and its channels' commands.
 * It learns of files and mappings from /proc, which also knows those that bypass libc. */
#include "tests/nvidia/capture/record.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "rt/format.h"
#include "rt/nvidia/abi.h"
#include "rt/nvidia/descriptor.h"
#include "rt/nvidia/trace.h"
#include "rt/str.h"

enum { MAX_RINGS = 256, MAX_MAPPINGS = 4096, CHANNEL_CLASS = 0xC86F, PUT_OFFSET = 0x8C };
enum { SEND_PCAS_A = 0x2B4 };

typedef struct {
    uint32_t key, size;
} Size;

/* Neither an allocation nor a UVM request need give its size. These are the least of any branch,
 * but for UVM's mapping, which is that of 550 and later. */
static const Size class_sizes[] = {
    { CLASS_HOST_MEMORY, 120 },
    { CLASS_VIDEO_MEMORY, 120 },
    { CLASS_DEVICE, 56 },
    { CLASS_SUBDEVICE, 4 },
    { CLASS_CONTEXT_SHARE, 12 },
    { CLASS_ADDRESS_SPACE, 48 },
    { CLASS_CHANNEL_GROUP, 20 },
    { CHANNEL_CLASS, 360 },
    { 0xC661, 2 },
    { 0xC8B5, 8 },
    { 0xCBC0, 16 },
    { 0 },
};
static const Size uvm_sizes[] = {
    { UVM_INITIALIZE, 16 },
    { UVM_MM_INITIALIZE, 8 },
    { UVM_REGISTER_GPU, 40 },
    { UVM_UNREGISTER_GPU, 20 },
    { UVM_REGISTER_GPU_VASPACE, 32 },
    { UVM_UNREGISTER_GPU_VASPACE, 20 },
    { UVM_REGISTER_CHANNEL, 56 },
    { UVM_CREATE_EXTERNAL_RANGE, 24 },
    { UVM_MAP_EXTERNAL_ALLOCATION, 9264 },
    { UVM_FREE, 16 },
    { 0 },
};

/* libcuda maps a ring for the CPU at the GPU's address, with the control block after it. */
typedef struct {
    uint64_t address;
    uint32_t entries, next;
} Ring;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Ring rings[MAX_RINGS];
static size_t ring_count, mapping_count;
static struct {
    uint64_t start, end;
} mappings[MAX_MAPPINGS];

/* ---- What rt/nvidia/trace.c needs ---- */

size_t format_text(char *out, size_t size, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    int len = vsnprintf(out, size, format, args);
    va_end(args);
    return (size_t)len;
}

void print_err(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vfprintf(stderr, format, args);
    va_end(args);
}

/* ---- ioctls ---- */

static size_t size_of(const Size *sizes, uint32_t key)
{
    while (sizes->size && sizes->key != key)
        sizes++;
    return sizes->size;
}

/* The older form of an allocation is shorter, but starts alike. */
static Str parameters_of(uint32_t request, const void *argument)
{
    const RmAlloc *alloc = argument;
    const RmControl *control = argument;
    if (_IOC_NR(request) == RM_ALLOC && alloc->parameters)
        return str_make(alloc->parameters, size_of(class_sizes, alloc->class));
    if (_IOC_NR(request) == RM_CONTROL && control->parameters)
        return str_make(control->parameters, control->size);
    return (Str){ 0 };
}

static void note_ring(const RmAlloc *alloc)
{
    const RmChannel *channel = alloc->parameters;
    pthread_mutex_lock(&lock);
    if (alloc->class == CHANNEL_CLASS && channel && ring_count < MAX_RINGS)
        rings[ring_count++] = (Ring){ channel->ring_address, channel->entries, 0 };
    pthread_mutex_unlock(&lock);
}

__attribute__((visibility("default"))) int ioctl(int file, unsigned long whole_request, ...)
{
    va_list args;
    va_start(args, whole_request);
    void *argument = va_arg(args, void *);
    va_end(args);
    int (*real)(int, unsigned long, ...) = dlsym(RTLD_NEXT, "ioctl");

    char link[32], path[256] = { 0 };
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    const char *name = readlink(link, path, sizeof path - 1) > 0 ? strrchr(path, '/') : NULL;
    if (!argument || !name || strncmp(name, "/nvidia", 7) != 0)
        return real(file, whole_request, argument);

    uint32_t request = (uint32_t)whole_request;
    bool is_rm = _IOC_TYPE(request) == 'F';
    Str bytes = str_make(argument, is_rm ? _IOC_SIZE(request) : size_of(uvm_sizes, request));
    Str parameters = is_rm ? parameters_of(request, argument) : (Str){ 0 };
    if (is_rm && _IOC_NR(request) == RM_ALLOC)
        note_ring(argument);
    trace_ioctl('>', path, request, bytes, parameters, "libcuda");
    int result = real(file, whole_request, argument), error = errno;
    trace_ioctl(result < 0 ? '!' : '<', path, request, bytes, parameters, "libcuda");
    errno = error;
    return result;
}

/* ---- Commands ---- */

static void read_mappings(void)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    mapping_count = 0;
    for (char line[512], *rest; maps && fgets(line, sizeof line, maps);) {
        uint64_t start = strtoull(line, &rest, 16);
        uint64_t end = *rest == '-' ? strtoull(rest + 1, &rest, 16) : 0;
        if (!end || rest[1] != 'r' || mapping_count == MAX_MAPPINGS)
            continue;
        mappings[mapping_count].start = start;
        mappings[mapping_count++].end = end;
        if (strstr(line, "/nvidia") && rest[4] == 's')
            print_err("mapping %s", line);
    }
    if (maps)
        fclose(maps);
}

/* NULL if the CPU cannot read all of it. */
static const uint32_t *readable(uint64_t address, size_t size)
{
    uint64_t reached = address;
    for (size_t i = 0; i < mapping_count; i++)
        if (mappings[i].start <= reached && reached < mappings[i].end)
            reached = mappings[i].end;
    return reached > address && reached - address >= size ? (const uint32_t *)address : NULL;
}

/* A word that only looks like a launch's header costs one more line. */
static void log_commands(uint64_t address, size_t count)
{
    const uint32_t *words = readable(address, 4 * count);
    if (!words) {
        print_err("unreadable commands %llx\n", (unsigned long long)address);
        return;
    }
    for (size_t i = 0; i + 1 < count; i++) {
        uint64_t target = (uint64_t)words[i + 1] << 8;
        if (words[i] >> 29 == 1 && (words[i] & 0xFFF) == SEND_PCAS_A / 4 &&
            readable(target, DESCRIPTOR_BYTES))
            trace_memory("descriptor", target, str_make((void *)target, DESCRIPTOR_BYTES));
    }
    trace_memory("commands", address, str_make(words, 4 * count));
}

static void log_ring(Ring *ring)
{
    size_t ring_bytes = 8 * (size_t)ring->entries;
    const volatile uint32_t *words = readable(ring->address, ring_bytes + PUT_OFFSET + 4);
    uint32_t put = words ? words[(ring_bytes + PUT_OFFSET) / 4] : UINT32_MAX;
    if (put >= ring->entries) {
        print_err("unreadable ring %llx\n", (unsigned long long)ring->address);
        return;
    }
    if (ring->next != put)
        print_err("ring %llx from %u to %u\n", (unsigned long long)ring->address, ring->next, put);
    for (; ring->next != put; ring->next = (ring->next + 1) % ring->entries) {
        uint32_t low = words[2 * (size_t)ring->next], high = words[2 * (size_t)ring->next + 1];
        size_t count = high >> 10 & 0x1FFFFF; /* 0 in an entry that only controls the fetching */
        if (count)
            log_commands((uint64_t)(high & 0xFF) << 32 | (low & ~3u), count);
    }
}

void capture_stage(const char *name)
{
    pthread_mutex_lock(&lock);
    read_mappings();
    for (size_t i = 0; i < ring_count; i++)
        log_ring(&rings[i]);
    print_err("stage %s libcuda\n", name);
    pthread_mutex_unlock(&lock);
}
