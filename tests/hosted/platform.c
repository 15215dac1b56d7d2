/* The parts of the platform that libc must own in a hosted program. */
#include "rt/platform.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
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

const char *linux_executed_path(void)
{
    return (const char *)getauxval(AT_EXECFN);
}

/* For malloc and pthreads, and for a sanitizer to print its report. */
size_t linux_library_calls(const uint16_t **calls)
{
    static const uint16_t needed[] = {
        __NR_brk,        __NR_mremap,    __NR_set_robust_list, __NR_rseq,
        __NR_gettid,     __NR_tgkill,    __NR_sigaltstack,     __NR_prlimit64,
        __NR_getrlimit,  __NR_nanosleep, __NR_clock_nanosleep, __NR_lseek,
        __NR_readlinkat, __NR_pipe2,
#ifdef __x86_64__
        __NR_open,       __NR_stat,      __NR_readlink,
#endif
    };
    *calls = needed;
    return COUNT_OF(needed);
}

static _Atomic bool threads_started;

bool linux_threads_started(void)
{
    return threads_started;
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
    threads_started = true;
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
