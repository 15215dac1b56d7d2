/* Clocks, waits and entropy. */
#include <stdatomic.h>

#include "rt/linux/syscall.h"
#include "rt/platform.h"
#include "rt/sha256.h"

enum { CLOCK_REALTIME = 0, CLOCK_MONOTONIC = 1 };
enum { FUTEX_WAIT_PRIVATE = 128, FUTEX_WAKE_PRIVATE = 129 };
enum { GRND_NONBLOCK = 1 };

static uint64_t read_clock_ns(int clock)
{
    LinuxTime now = { 0 };
    LINUX_CALL(SYS_CLOCK_GETTIME, clock, &now);
    return (uint64_t)now.seconds * NS_PER_SECOND + (uint64_t)now.nanoseconds;
}

uint64_t os_monotonic_ns(void)
{
    return read_clock_ns(CLOCK_MONOTONIC);
}

int64_t os_wall_seconds(void)
{
    return (int64_t)(read_clock_ns(CLOCK_REALTIME) / NS_PER_SECOND);
}

void os_yield(void)
{
    LINUX_CALL(SYS_SCHED_YIELD);
}

void os_futex_wait(_Atomic uint32_t *word, uint32_t expected, uint64_t timeout_ns)
{
    LinuxTime timeout = { (int64_t)(timeout_ns / NS_PER_SECOND),
                          (int64_t)(timeout_ns % NS_PER_SECOND) };
    LINUX_CALL(SYS_FUTEX, word, FUTEX_WAIT_PRIVATE, expected,
               timeout_ns == OS_FOREVER ? NULL : &timeout);
}

void os_futex_wake(_Atomic uint32_t *word, uint32_t count)
{
    LINUX_CALL(SYS_FUTEX, word, FUTEX_WAKE_PRIVATE, MIN(count, INT32_MAX));
}

/* Where getrandom is missing or forbidden, the other ingredients still differ from run to run. */
void os_entropy(void *bytes, size_t len)
{
    static _Atomic uint64_t draws;
    for (size_t done = 0; done < len; done += SHA256_BYTES) {
        struct {
            uint8_t random[SHA256_BYTES];
            uint64_t draw, wall, monotonic, process, stack;
        } seed = {
            .draw = atomic_fetch_add(&draws, 1),
            .wall = read_clock_ns(CLOCK_REALTIME),
            .monotonic = os_monotonic_ns(),
            .process = (uint64_t)LINUX_CALL(SYS_GETPID),
            .stack = (uintptr_t)&seed,
        };
        LINUX_CALL(SYS_GETRANDOM, seed.random, sizeof seed.random, GRND_NONBLOCK);
        uint8_t digest[SHA256_BYTES];
        sha256(&seed, sizeof seed, digest);
        memcpy((uint8_t *)bytes + done, digest, MIN(sizeof digest, len - done));
    }
}
