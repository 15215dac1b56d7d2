/* Linux system calls on x86-64, for the files of rt/linux/ alone. We keep to calls that AArch64
 * also has and that kernel 3.10 knows, or else have a fallback. */
#ifndef RT_LINUX_SYSCALL_H
#define RT_LINUX_SYSCALL_H

#include "rt/base.h"

enum {
    SYS_READ = 0,
    SYS_WRITE = 1,
    SYS_CLOSE = 3,
    SYS_FSTAT = 5,
    SYS_MMAP = 9,
    SYS_MPROTECT = 10,
    SYS_MUNMAP = 11,
    SYS_RT_SIGACTION = 13,
    SYS_RT_SIGPROCMASK = 14,
    SYS_IOCTL = 16,
    SYS_PREAD = 17,
    SYS_PWRITE = 18,
    SYS_SCHED_YIELD = 24,
    SYS_MADVISE = 28,
    SYS_GETPID = 39,
    SYS_SOCKET = 41,
    SYS_SENDTO = 44,
    SYS_SHUTDOWN = 48,
    SYS_BIND = 49,
    SYS_LISTEN = 50,
    SYS_GETSOCKNAME = 51,
    SYS_SETSOCKOPT = 54,
    SYS_UNAME = 63,
    SYS_FCNTL = 72,
    SYS_FDATASYNC = 75,
    SYS_GETRUSAGE = 98,
    SYS_SYSINFO = 99,
    SYS_FUTEX = 202,
    SYS_SCHED_GETAFFINITY = 204,
    SYS_GETDENTS = 217,
    SYS_CLOCK_GETTIME = 228,
    SYS_EXIT_GROUP = 231,
    SYS_OPENAT = 257,
    SYS_FSTATAT = 262,
    SYS_UNLINKAT = 263,
    SYS_RENAMEAT = 264,
    SYS_PPOLL = 271,
    SYS_ACCEPT4 = 288,
    SYS_EVENTFD = 290,
    SYS_GETRANDOM = 318,
};

enum { LINUX_EINTR = 4, LINUX_EAGAIN = 11, LINUX_EINVAL = 22 };

enum { LINUX_AT_CWD = -100, LINUX_O_NONBLOCK = 04000, LINUX_O_CLOEXEC = 02000000 };

typedef struct {
    int64_t seconds, nanoseconds;
} LinuxTime;

enum { POLLIN = 1, POLLOUT = 4, POLLRDHUP = 0x2000 };

typedef struct {
    int handle;
    short wanted, seen;
} LinuxPoll;

static inline long linux_call6(long number, long a, long b, long c, long d, long e, long f)
{
    register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

/* LINUX_CALL(SYS_..., up to six integers or pointers) gives the result, or minus the errno. */
#define LINUX_CALL(...) LINUX_CALL_PADDED(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define LINUX_CALL_PADDED(number, a, b, c, d, e, f, ...)                                           \
    linux_call6(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

/* Fails with "cannot ACTION SUBJECT: the reason", given a call's negative result. */
void linux_error_set(Error *err, const char *action, const char *subject, long result);
#define linux_fail(...) (linux_error_set(__VA_ARGS__), error_result())

/* Blocks every signal in this thread, and returns the mask to restore. */
uint64_t linux_block_signals(void);
void linux_restore_signals(uint64_t mask);

/* Whether a stop signal has come since the last os_clear_stop_request. */
bool linux_stop_is_new(void);

#endif
