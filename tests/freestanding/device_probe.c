/* device_probe FILE: drives rt/linux/device.c, which hosted programs replace with the simulator.
 * The file stands in for a device, and the last part runs in the sandbox. */
#include "boot/main.h"
#include "rt/device.h"
#include "rt/format.h"

#define START UINT64_C(0x200000000)
#define BYTES (256 * GIB)

enum { FIONREAD = 0x541b, PAGE = 65536 };

static void report(const char *name, bool passed, const Error *err)
{
    print_out("%s: %s\n", name, passed ? "ok" : err->text);
}

int engine_main(size_t count, const char *const *words)
{
    Error err;
    OsFile device;
    DeviceResult opened = os_device_open(count ? words[0] : "", &device, &err);
    if (opened != DEVICE_OPENED) {
        report(opened == DEVICE_ABSENT ? "absent" : "not opened", false, &err);
        return 0;
    }
    void *bytes = NULL;
    report("reserve", os_device_reserve(START, BYTES, &err), &err);
    report("reserve again", os_device_reserve(START + GIB, PAGE, &err), &err);
    report("map", os_device_map(device, START + GIB, PAGE, &bytes, &err), &err);
    print_out("at %llx\n", (unsigned long long)(uintptr_t)bytes);

    if (os_sandbox_enter(&(SandboxGrants){ .devices = &device, .device_count = 1 }, &err) ==
        SANDBOX_FAILED)
        return 1;
    int length = 0;
    report("control", os_device_control(device, FIONREAD, &length, &err), &err);
    report("bad control", os_device_control(device, 0xC0104629, &length, &err), &err);
    uint64_t start = os_device_clock_ns();
    while (os_device_clock_ns() == start)
        os_device_pause();
    os_device_store(bytes, (uint32_t)length + 0x30303030);
    os_device_unreserve(START, BYTES);
    report("reserve after", os_device_reserve(START + GIB, PAGE, &err), &err);
    os_device_close(device);
    return 0;
}
