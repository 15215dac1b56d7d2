/* The AArch64 part of rt/linux/syscall.h. */
#ifndef RT_LINUX_AARCH64_ABI_H
#define RT_LINUX_AARCH64_ABI_H

enum {
    SYS_EVENTFD = 19,
    SYS_FCNTL = 25,
    SYS_IOCTL = 29,
    SYS_FLOCK = 32,
    SYS_UNLINKAT = 35,
    SYS_RENAMEAT = 38,
    SYS_FTRUNCATE = 46,
    SYS_FCHMOD = 52,
    SYS_OPENAT = 56,
    SYS_CLOSE = 57,
    SYS_GETDENTS = 61,
    SYS_READ = 63,
    SYS_WRITE = 64,
    SYS_PREAD = 67,
    SYS_PWRITE = 68,
    SYS_PPOLL = 73,
    SYS_FSTATAT = 79,
    SYS_FSTAT = 80,
    SYS_FSYNC = 82,
    SYS_FDATASYNC = 83,
    SYS_EXIT = 93,
    SYS_EXIT_GROUP = 94,
    SYS_FUTEX = 98,
    SYS_CLOCK_GETTIME = 113,
    SYS_SCHED_GETAFFINITY = 123,
    SYS_SCHED_YIELD = 124,
    SYS_RESTART_SYSCALL = 128,
    SYS_KILL = 129,
    SYS_RT_SIGACTION = 134,
    SYS_RT_SIGPROCMASK = 135,
    SYS_RT_SIGRETURN = 139,
    SYS_UNAME = 160,
    SYS_GETRUSAGE = 165,
    SYS_PRCTL = 167,
    SYS_GETPID = 172,
    SYS_GETPPID = 173,
    SYS_SYSINFO = 179,
    SYS_SOCKET = 198,
    SYS_SOCKETPAIR = 199,
    SYS_BIND = 200,
    SYS_LISTEN = 201,
    SYS_GETSOCKNAME = 204,
    SYS_SENDTO = 206,
    SYS_SETSOCKOPT = 208,
    SYS_SHUTDOWN = 210,
    SYS_SENDMSG = 211,
    SYS_RECVMSG = 212,
    SYS_MUNMAP = 215,
    SYS_CLONE = 220,
    SYS_MMAP = 222,
    SYS_FADVISE64 = 223,
    SYS_MPROTECT = 226,
    SYS_MADVISE = 233,
    SYS_ACCEPT4 = 242,
    SYS_WAIT4 = 260,
    SYS_SECCOMP = 277,
    SYS_GETRANDOM = 278,
    SYS_CLONE3 = 435,
    SYS_LANDLOCK_CREATE_RULESET = 444,
    SYS_LANDLOCK_ADD_RULE = 445,
    SYS_LANDLOCK_RESTRICT_SELF = 446,
};

enum { LINUX_O_DIRECTORY = 040000 };
enum { LINUX_ELF_MACHINE = 183 };

typedef struct {
    uint64_t device, inode;
    uint32_t mode, links, user, group;
    uint64_t special_device, padding, size;
    uint32_t block_size, more_padding;
    uint64_t blocks;
    LinuxTime accessed, modified, changed;
    uint32_t reserved[2];
} LinuxStat;

static inline long linux_call6(long number, long a, long b, long c, long d, long e, long f)
{
    register long x8 __asm__("x8") = number;
    register long x0 __asm__("x0") = a, x1 __asm__("x1") = b, x2 __asm__("x2") = c;
    register long x3 __asm__("x3") = d, x4 __asm__("x4") = e, x5 __asm__("x5") = f;
    __asm__ volatile("svc #0"
                     : "+r"(x0)
                     : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
                     : "memory");
    return x0;
}

#endif
