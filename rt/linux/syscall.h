/* Linux system calls, for the files of rt/linux/ alone. We keep to calls that both architectures
 * have and that kernel 3.10 knows, or else have a fallback. */
#ifndef RT_LINUX_SYSCALL_H
#define RT_LINUX_SYSCALL_H

#include "rt/base.h"

typedef struct {
    int64_t seconds, nanoseconds;
} LinuxTime;

/* The call numbers, LINUX_O_DIRECTORY, LinuxStat and linux_call6. */
#ifdef __aarch64__
#include "rt/linux/aarch64/abi.h"
#else
#include "rt/linux/x86/abi.h"
#endif

enum {
    LINUX_EPERM = 1,
    LINUX_EINTR = 4,
    LINUX_EIO = 5,
    LINUX_EAGAIN = 11,
    LINUX_EINVAL = 22,
    LINUX_ENOSYS = 38
};

enum { LINUX_AT_CWD = -100, LINUX_O_NONBLOCK = 04000, LINUX_O_CLOEXEC = 02000000 };

enum { POLLIN = 1, POLLOUT = 4, POLLRDHUP = 0x2000 };

typedef struct {
    int handle;
    short wanted, seen;
} LinuxPoll;

/* LINUX_CALL(SYS_..., up to six integers or pointers) gives the result, or minus the errno. */
#define LINUX_CALL(...) LINUX_CALL_PADDED(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define LINUX_CALL_PADDED(number, a, b, c, d, e, f, ...)                                           \
    linux_call6(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

/* Fails with "cannot ACTION SUBJECT: the reason", given a call's negative result. */
void linux_error_set(Error *err, const char *action, const char *subject, long result);
#define linux_fail(...) (linux_error_set(__VA_ARGS__), error_result())

/* Where a signal handler returns to. */
void linux_signal_return(void);

/* Starts a thread with its stack pointer at `stack`, which holds a function and then its argument.
 * The thread ends when that returns. Gives the thread's id, or minus the errno. */
long linux_clone(long flags, void *stack, _Atomic uint32_t *cleared_at_exit);

/* Whether os_thread_start has ever been called. */
bool linux_threads_started(void);
/* The calls that a C library under the program needs in the sandbox; the engine has none. */
size_t linux_library_calls(const uint16_t **calls);
/* The path that execve was given; NULL if unknown. */
const char *linux_executed_path(void);

/* Blocks every signal in this thread, and returns the mask to restore. */
uint64_t linux_block_signals(void);
void linux_restore_signals(uint64_t mask);

/* Whether a stop signal has come since the last os_clear_stop_request. */
bool linux_stop_is_new(void);

#endif
