/* The x86-64 part of rt/linux/syscall.h. */
#ifndef RT_LINUX_X86_ABI_H
#define RT_LINUX_X86_ABI_H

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
    SYS_RT_SIGRETURN = 15,
    SYS_IOCTL = 16,
    SYS_PREAD = 17,
    SYS_PWRITE = 18,
    SYS_SCHED_YIELD = 24,
    SYS_MADVISE = 28,
    SYS_GETPID = 39,
    SYS_SOCKET = 41,
    SYS_SENDTO = 44,
    SYS_SENDMSG = 46,
    SYS_RECVMSG = 47,
    SYS_SHUTDOWN = 48,
    SYS_BIND = 49,
    SYS_LISTEN = 50,
    SYS_GETSOCKNAME = 51,
    SYS_SOCKETPAIR = 53,
    SYS_SETSOCKOPT = 54,
    SYS_CLONE = 56,
    SYS_EXIT = 60,
    SYS_WAIT4 = 61,
    SYS_KILL = 62,
    SYS_UNAME = 63,
    SYS_FCNTL = 72,
    SYS_FLOCK = 73,
    SYS_FSYNC = 74,
    SYS_FDATASYNC = 75,
    SYS_FTRUNCATE = 77,
    SYS_FCHMOD = 91,
    SYS_GETRUSAGE = 98,
    SYS_SYSINFO = 99,
    SYS_GETPPID = 110,
    SYS_PRCTL = 157,
    SYS_ARCH_PRCTL = 158,
    SYS_FUTEX = 202,
    SYS_SCHED_GETAFFINITY = 204,
    SYS_GETDENTS = 217,
    SYS_RESTART_SYSCALL = 219,
    SYS_FADVISE64 = 221,
    SYS_CLOCK_GETTIME = 228,
    SYS_EXIT_GROUP = 231,
    SYS_OPENAT = 257,
    SYS_FSTATAT = 262,
    SYS_UNLINKAT = 263,
    SYS_RENAMEAT = 264,
    SYS_PPOLL = 271,
    SYS_ACCEPT4 = 288,
    SYS_EVENTFD = 290,
    SYS_SECCOMP = 317,
    SYS_GETRANDOM = 318,
    SYS_CLONE3 = 435,
    SYS_LANDLOCK_CREATE_RULESET = 444,
    SYS_LANDLOCK_ADD_RULE = 445,
    SYS_LANDLOCK_RESTRICT_SELF = 446,
};

enum { LINUX_O_DIRECTORY = 0200000 };
enum { LINUX_ELF_MACHINE = 62, LINUX_ARCH_REQ_XCOMP_PERM = 0x1023 };

typedef struct {
    uint64_t device, inode, links;
    uint32_t mode, user, group, padding;
    uint64_t special_device, size, block_size, blocks;
    LinuxTime accessed, modified, changed;
    uint64_t reserved[3];
} LinuxStat;

static inline long linux_call6(long number, long a, long b, long c, long d, long e, long f)
{
    register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

#endif
