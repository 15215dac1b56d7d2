/* Threads by clone. Each has one mapping: a guard, the stack, and its OsThread at the top. */
#include <stdatomic.h>

#include "rt/linux/start.h"
#include "rt/linux/syscall.h"
#include "rt/platform.h"

enum {
    CLONE_VM = 0x100,
    CLONE_FS = 0x200,
    CLONE_FILES = 0x400,
    CLONE_SIGHAND = 0x800,
    CLONE_THREAD = 0x10000,
    CLONE_SYSVSEM = 0x40000,
    CLONE_CHILD_CLEARTID = 0x200000,
    THREAD_FLAGS = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD |
                   CLONE_SYSVSEM | CLONE_CHILD_CLEARTID,
};
enum { PROT_NONE = 0, FUTEX_WAIT_SHARED = 0 };

#define GUARD_SIZE   (64 * KIB) /* whole pages at every page size */
#define MAPPING_SIZE (GUARD_SIZE + OS_THREAD_STACK)

/* The new thread starts with its stack pointer here, and pops the first two members. */
struct OsThread {
    _Alignas(16) void (*run)(void *context);
    void *context;
    _Atomic uint32_t alive; /* the kernel clears it, once the stack is no longer in use */
};

static atomic_bool threads_started;

bool linux_threads_started(void)
{
    return atomic_load(&threads_started);
}

void *linux_reserve_stack(void)
{
    uint8_t *mapping = os_reserve(MAPPING_SIZE);
    if (mapping && LINUX_CALL(SYS_MPROTECT, mapping, GUARD_SIZE, PROT_NONE) == 0)
        return mapping + MAPPING_SIZE;
    if (mapping)
        os_release(mapping, MAPPING_SIZE);
    return NULL;
}

static void release_stack(OsThread *thread)
{
    os_release((uint8_t *)(thread + 1) - MAPPING_SIZE, MAPPING_SIZE);
}

OsThread *os_thread_start(void (*run)(void *context), void *context)
{
    atomic_store(&threads_started, true);
    OsThread *top = linux_reserve_stack();
    if (!top)
        return NULL;
    OsThread *thread = top - 1;
    *thread = (OsThread){ .run = run, .context = context, .alive = 1 };

    uint64_t mask = linux_block_signals(); /* the thread inherits this */
    bool started = linux_clone(THREAD_FLAGS, thread, &thread->alive) > 0;
    linux_restore_signals(mask);
    if (started)
        return thread;
    release_stack(thread);
    return NULL;
}

void os_thread_join(OsThread *thread)
{
    /* The kernel's wake-up does not reach a private futex. */
    while (atomic_load(&thread->alive))
        LINUX_CALL(SYS_FUTEX, &thread->alive, FUTEX_WAIT_SHARED, 1);
    release_stack(thread);
}
