/* The parts of the platform that libc must own in a hosted program. */
#include "rt/platform.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "rt/linux/syscall.h"

/* Memory belongs to arenas, so there is nothing for the leak checker to find. Catching the trap
 * gives a failed ASSERT a stack trace. */
const char *__asan_default_options(void)
{
    return "detect_leaks=0:handle_sigill=1";
}

const char *__ubsan_default_options(void)
{
    return "print_stacktrace=1";
}

size_t os_page_size(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

uint64_t os_cpu_capabilities(void)
{
    return getauxval(AT_HWCAP);
}

const char *os_getenv(const char *name)
{
    return getenv(name);
}

struct OsThread {
    pthread_t handle;
    void (*run)(void *context);
    void *context;
};

static void *thread_main(void *argument)
{
    OsThread *thread = argument;
    thread->run(thread->context);
    return NULL;
}

OsThread *os_thread_start(void (*run)(void *context), void *context)
{
    OsThread *thread = malloc(sizeof *thread);
    if (!thread)
        return NULL;
    *thread = (OsThread){ .run = run, .context = context };
    uint64_t mask = linux_block_signals();
    int refused = pthread_create(&thread->handle, NULL, thread_main, thread);
    linux_restore_signals(mask);
    if (!refused)
        return thread;
    free(thread);
    return NULL;
}

void os_thread_join(OsThread *thread)
{
    pthread_join(thread->handle, NULL);
    free(thread);
}
