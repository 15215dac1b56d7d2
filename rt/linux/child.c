#include "rt/child.h"

#include "rt/linux/syscall.h"
#include "rt/platform.h"

enum { PROT_READ_WRITE = 3, MAP_SHARED = 1, MAP_ANONYMOUS = 0x20 };
enum { SIGKILL = 9, SIGCHLD = 17, WNOHANG = 1, PR_SET_PDEATHSIG = 1, SIGNAL_BITS = 0x7f };

/* A process that is stuck in a driver outlasts even SIGKILL. */
#define DYING_NS (5 * NS_PER_SECOND)

typedef struct {
    volatile bool has_returned;
    _Alignas(CACHE_LINE) uint8_t result[];
} Shared;

/* False if it still runs. With SIGCHLD ignored, an ended child is an error and leaves no status. */
static bool await_end(long child, uint64_t limit_ns, int *status)
{
    _Atomic uint32_t never = 0;
    for (uint64_t start = os_monotonic_ns(); !LINUX_CALL(SYS_WAIT4, child, status, WNOHANG);) {
        if (os_monotonic_ns() - start >= limit_ns)
            return false;
        os_futex_wait(&never, 0, 2 * NS_PER_MS);
    }
    return true;
}

static bool supervise(long child, const Shared *shared, uint64_t limit_ns, Error *err)
{
    int status = 0;
    if (!await_end(child, limit_ns, &status)) {
        LINUX_CALL(SYS_KILL, child, SIGKILL);
        await_end(child, DYING_NS, &status);
        return fail(err, "its process was killed after %llu ms",
                    (unsigned long long)(limit_ns / NS_PER_MS));
    }
    if (status & SIGNAL_BITS)
        return fail(err, "its process died of signal %d", status & SIGNAL_BITS);
    return shared->has_returned || fail(err, "its process exited with status %d", status >> 8);
}

bool os_run_child(void (*run)(void *result), void *result, size_t size, uint64_t limit_ns,
                  Error *err)
{
    long address = LINUX_CALL(SYS_MMAP, 0, sizeof(Shared) + size, PROT_READ_WRITE,
                              MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (address < 0)
        return linux_fail(err, "start", "a process", address);
    Shared *shared = (Shared *)address;
    copy_bytes(shared->result, result, size);
    long child = LINUX_CALL(SYS_CLONE, SIGCHLD);
    if (child == 0) {
        LINUX_CALL(SYS_PRCTL, PR_SET_PDEATHSIG, SIGKILL);
        run(shared->result);
        shared->has_returned = true;
        os_exit(0);
    }
    bool returned = child < 0 ? linux_fail(err, "start", "a process", child)
                              : supervise(child, shared, limit_ns, err);
    if (returned)
        copy_bytes(result, shared->result, size);
    LINUX_CALL(SYS_MUNMAP, shared, sizeof(Shared) + size);
    return returned;
}
