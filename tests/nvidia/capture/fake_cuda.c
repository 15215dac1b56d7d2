/* Stands in for libcuda.so.1 in the capture's test. It sends a few ioctls to the files nvidiactl
 * and nvidia-uvm of the current folder, and writes launches to a ring that nothing reads. A grid's
 * descriptor is inline, and the others are pointed to. With $FAKE_WRONG, one result is wrong. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "kernels/nvidia/probes.h"
#include "rt/nvidia/abi.h"

#define BASE 0x200000000u

enum { ENTRIES = 4, COMMANDS = 0x1000, DESCRIPTOR = 0x8000, CONSTANTS = 0x9000, OUT = 0x10000 };
enum { INCREMENTING = 1, REPEATING = 3, IMMEDIATE = 4, INCREMENTING_ONCE = 5 };

static uint32_t *const memory = (uint32_t *)BASE, *next = (uint32_t *)(BASE + COMMANDS);

static void send(uint32_t form, uint32_t method, const void *values, uint32_t count)
{
    *next++ = form << 29 | count << 16 | 1u << 13 | method >> 2;
    if (form != IMMEDIATE) {
        memcpy(next, values, 4 * (size_t)count);
        next += count;
    }
}

static void submit(const uint32_t *first)
{
    uint32_t *put = &memory[2 * ENTRIES + 0x8C / 4];
    uint64_t entry = (uintptr_t)first | (uint64_t)(next - first) << 42 | UINT64_C(1) << 41;
    memcpy(&memory[2 * (size_t)*put], &entry, sizeof entry);
    *put = (*put + 1) % ENTRIES;
}

int cuInit(unsigned flags)
{
    if (mmap(memory, 2 * (size_t)OUT, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) !=
        memory)
        return 2;
    struct {
        RmChannel start;
        uint8_t rest[256];
    } channel = { .start = { .ring_address = BASE, .entries = ENTRIES, .flags = 0x20 } };
    RmAlloc alloc = { .class = 0xC86F, .parameters = &channel };
    uint32_t nothing = 0;
    RmControl control = { .command = 0x20801234, .parameters = &nothing, .size = sizeof nothing };
    UvmInitialize start = { .flags = flags };
    int file = open("nvidiactl", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    ioctl(file, RM_REQUEST(RM_ALLOC, sizeof alloc), &alloc);
    ioctl(file, RM_REQUEST(RM_CONTROL, sizeof control), &control);
    ioctl(open("nvidia-uvm", O_RDWR | O_CREAT | O_CLOEXEC, 0600), UVM_INITIALIZE, &start);

    uint32_t *first = next;
    send(INCREMENTING, 0x0, (uint32_t[]){ 0xCBC0 }, 1);
    send(IMMEDIATE, 0x310, NULL, 0x900);
    send(REPEATING, 0x248, (uint32_t[]){ 1, 2, 3 }, 3);
    submit(first);
    return 0;
}

static void write_launch(const uint32_t sizes[6], bool is_inline)
{
    uint32_t *first = next;
    uint32_t qmd[96] = { 2u << 23 | 0x3F << 16,
                         [18] = 0x40,
                         [32] = sizes[3],
                         sizes[4],
                         sizes[5],
                         [36] = sizes[0] | 1u << 16,
                         [48] = (BASE + CONSTANTS) >> 6 };
    send(INCREMENTING, 0x180, (uint32_t[]){ 24, 1, BASE >> 32, CONSTANTS }, 4);
    uint32_t start_and_data[7] = { 0x41 };
    memcpy(start_and_data + 1, sizes, 24);
    send(INCREMENTING_ONCE, 0x1B0, start_and_data, 7);
    if (is_inline) {
        send(INCREMENTING, 0x318, (uint32_t[]){ 1u << 30, (BASE + DESCRIPTOR) >> 8 }, 2);
        send(INCREMENTING, 0x320, qmd, COUNT_OF(qmd));
    } else {
        memcpy(memory + DESCRIPTOR / 4, qmd, sizeof qmd);
        send(INCREMENTING, 0x2B4, (uint32_t[]){ (BASE + DESCRIPTOR) >> 8 }, 1);
        send(IMMEDIATE, 0x2C0, NULL, 0xA);
    }
    submit(first);
}

int cuLaunchKernel(const char *name, uint32_t x, uint32_t y, uint32_t z, uint32_t threads,
                   uint32_t height, uint32_t depth, uint32_t shared, void *stream,
                   void **parameters)
{
    bool is_grid = strstr(name, "grid");
    const LongProbeParameters *grid = parameters[0];
    const ProbeParameters *p = parameters[0];
    uint32_t words = strstr(name, "large") ? PROBE_LARGE_WORDS : PROBE_SMALL_WORDS;
    write_launch((uint32_t[]){ threads, height, depth, x, y, z }, is_grid);
    for (uint32_t i = 0; i < x * y * z * threads; i++)
        memory[OUT / 4 + i] =
            is_grid ? probe_mix(i + grid->first) + grid->last : probe_exchanged(words, i, p->value);
    memory[OUT / 4 + 7] += !is_grid && getenv("FAKE_WRONG");
    return shared || stream;
}

int cuModuleGetFunction(const char **function, const void *module, const char *name)
{
    *function = name;
    return !module;
}

int cuModuleLoad(const char **module, const char *path)
{
    *module = path;
    return 0;
}

int cuMemAlloc_v2(uint64_t *address, size_t size)
{
    *address = BASE + OUT;
    return size > OUT;
}

int cuMemcpyDtoH_v2(void *to, uint64_t from, size_t size)
{
    memcpy(to, (void *)from, size);
    return 0;
}

int cuDeviceGet(int *device, int index)
{
    return *device = index;
}

int cuDevicePrimaryCtxRetain(void **context, int device)
{
    *context = memory;
    return device;
}

int cuCtxSetCurrent(const void *context)
{
    return !context;
}

int cuCtxSynchronize(void)
{
    return 0;
}
