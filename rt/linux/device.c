#include "rt/device.h"

#include "rt/cpu.h"
#include "rt/linux/syscall.h"

enum { O_RDWR = 2, ENOENT = 2, ENXIO = 6, EACCES = 13, ENODEV = 19 };
enum { PROT_NONE = 0, PROT_READ_WRITE = 3 };
enum { MAP_SHARED = 1, MAP_PRIVATE = 2, MAP_FIXED = 0x10, MAP_ANONYMOUS = 0x20 };
enum { MAP_NORESERVE = 0x4000 };

#define RETRY_NS (10 * NS_PER_SECOND)

DeviceResult os_device_open(const char *path, OsFile *device, Error *err)
{
    long handle;
    do
        handle = LINUX_CALL(SYS_OPENAT, LINUX_AT_CWD, path, O_RDWR | LINUX_O_CLOEXEC);
    while (handle == -LINUX_EINTR);
    *device = (OsFile){ .handle = handle < 0 ? -1 : (int)handle, .path = path };
    if (handle >= 0)
        return DEVICE_OPENED;
    linux_error_set(err, "open", path, handle);
    if (handle == -ENOENT || handle == -ENXIO || handle == -ENODEV)
        return DEVICE_ABSENT;
    return handle == -EACCES || handle == -LINUX_EPERM ? DEVICE_FORBIDDEN : DEVICE_FAILED;
}

void os_device_close(OsFile device)
{
    LINUX_CALL(SYS_CLOSE, device.handle);
}

bool os_device_control(OsFile device, uint32_t request, void *argument, Error *err)
{
    uint64_t start = os_monotonic_ns();
    long result;
    do
        result = LINUX_CALL(SYS_IOCTL, device.handle, request, argument);
    while ((result == -LINUX_EINTR || result == -LINUX_EAGAIN) &&
           os_monotonic_ns() - start < RETRY_NS);
    return result >= 0 || linux_fail(err, "control", device.path, result);
}

bool os_device_reserve(uint64_t address, size_t size, Error *err)
{
    /* A free range is given as asked. MAP_FIXED_NOREPLACE would need Linux 4.17. */
    long given = LINUX_CALL(SYS_MMAP, address, size, PROT_NONE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (given < 0)
        return linux_fail(err, "reserve", "addresses for the device (see ulimit -v)", given);
    if ((uint64_t)given == address)
        return true;
    LINUX_CALL(SYS_MUNMAP, given, size);
    return fail(err, "cannot reserve addresses for the device: those from 0x%llx are in use",
                (unsigned long long)address);
}

void os_device_unreserve(uint64_t address, size_t size)
{
    LINUX_CALL(SYS_MUNMAP, address, size);
}

bool os_device_map(OsFile device, uint64_t address, size_t size, void **bytes, Error *err)
{
    long given = LINUX_CALL(SYS_MMAP, address, size, PROT_READ_WRITE, MAP_SHARED | MAP_FIXED,
                            device.handle, 0);
    if (given < 0)
        return linux_fail(err, "map", device.path, given);
    *bytes = (void *)given;
    return true;
}

/* C's fences are for other processors. These also order write-combined stores, and reach a bus. */
static void fence_stores(void)
{
#ifdef __aarch64__
    __asm__ volatile("dmb sy" ::: "memory");
#else
    __asm__ volatile("sfence" ::: "memory");
#endif
}

void os_device_store(volatile uint32_t *word, uint32_t value)
{
    fence_stores();
    *word = value;
    fence_stores();
}

void os_device_pause(void)
{
    cpu_relax();
}

uint64_t os_device_clock_ns(void)
{
    return os_monotonic_ns();
}
