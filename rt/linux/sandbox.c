/* What the sandbox allows. A call that the engine makes while serving must be listed here. */
#include "rt/journal.h"
#include "rt/linux/landlock.h"
#include "rt/linux/seccomp.h"
#include "rt/platform.h"

enum { O_WRONLY = 1, O_RDWR = 2, O_ACCMODE = 3, O_CREAT = 0100, O_TRUNC = 01000 };
enum { O_TMPFILE = 020000000, O_CHANGES = O_ACCMODE | O_CREAT | O_TRUNC | O_TMPFILE };
enum { PROT_EXEC = 4, MAP_SHARED = 1, MSG_FASTOPEN = 0x20000000 };
enum { CLONE_THREAD = 0x10000, CLONE_NEW_NAMESPACES = 0x7e020000 };
enum { F_GETFD = 1, F_GETFL = 3, F_SETFL = 4, FD_CLOEXEC = 1, TCGETS = 0x5401 };
enum { SOL_SOCKET = 1, IPPROTO_TCP = 6, PR_SET_NO_NEW_PRIVS = 38 };
enum { INHERITED_END = 1024 };

/* clang-format off */
static const uint16_t harmless_calls[] = {
    SYS_FUTEX, SYS_SCHED_YIELD, SYS_CLOCK_GETTIME, SYS_PPOLL, SYS_RESTART_SYSCALL,
    SYS_READ, SYS_PREAD, SYS_FADVISE64, SYS_FSTAT, SYS_FSTATAT, SYS_GETDENTS, SYS_CLOSE,
    SYS_WRITE, SYS_FDATASYNC, SYS_FSYNC,
    SYS_ACCEPT4, SYS_SHUTDOWN, SYS_GETSOCKNAME,
    SYS_MUNMAP, SYS_MADVISE,
    SYS_RT_SIGACTION, SYS_RT_SIGPROCMASK, SYS_RT_SIGRETURN, SYS_EXIT, SYS_EXIT_GROUP,
    SYS_GETPID, SYS_GETRANDOM, SYS_GETRUSAGE, SYS_SCHED_GETAFFINITY, SYS_SYSINFO, SYS_UNAME,
};
/* clang-format on */

static const SeccompRule limited_calls[] = {
    { SYS_OPENAT, .tests = { ARG_LACKS(2, O_CHANGES) } },
    /* With an address, or as TCP Fast Open, sending connects. */
    { SYS_SENDTO, .tests = { ARG_IS_NULL(4), ARG_LACKS(3, MSG_FASTOPEN) } },
    { SYS_SETSOCKOPT, .tests = { ARG_IS(1, SOL_SOCKET) } },
    { SYS_SETSOCKOPT, .tests = { ARG_IS(1, IPPROTO_TCP) } },
    /* A shared mapping would write to its file. */
    { SYS_MMAP, .tests = { ARG_LACKS(2, PROT_EXEC), ARG_LACKS(3, MAP_SHARED) } },
    { SYS_MPROTECT, .tests = { ARG_LACKS(2, PROT_EXEC) } },
    { SYS_CLONE, .tests = { ARG_BITS(0, CLONE_THREAD | CLONE_NEW_NAMESPACES, CLONE_THREAD) } },
    /* Its flags are out of a filter's sight. This error sends a C library back to clone. */
    { SYS_CLONE3, .error = LINUX_ENOSYS },
    { SYS_FCNTL, .tests = { ARG_IS(1, F_GETFD) } },
    { SYS_FCNTL, .tests = { ARG_IS(1, F_GETFL) } },
    { SYS_FCNTL, .tests = { ARG_IS(1, F_SETFL) } },
    { SYS_IOCTL, .tests = { ARG_IS(1, TCGETS) } },
#ifdef __x86_64__
    { SYS_ARCH_PRCTL, .tests = { ARG_IS(0, LINUX_ARCH_REQ_XCOMP_PERM) } },
#endif
};

/* Only under Landlock, which checks each path. Its early versions overlook O_TRUNC on a file that
 * is opened to read, so that stays refused. */
static const SeccompRule folder_calls[] = {
    { SYS_OPENAT, .tests = { ARG_BITS(2, O_ACCMODE, O_WRONLY) } },
    { SYS_OPENAT, .tests = { ARG_BITS(2, O_ACCMODE, O_RDWR) } },
    { .call = SYS_RENAMEAT },
    { .call = SYS_UNLINKAT },
    { .call = SYS_FTRUNCATE },
};

static void allow_calls(SeccompFilter *filter, const uint16_t *calls, size_t count)
{
    for (size_t i = 0; i < count; i++)
        seccomp_add(filter, (SeccompRule){ .call = calls[i] });
}

static void add_rules(SeccompFilter *filter, const SeccompRule *rules, size_t count)
{
    for (size_t i = 0; i < count; i++)
        seccomp_add(filter, rules[i]);
}

static void refuse_on(SeccompFilter *filter, uint16_t call, int handle)
{
    seccomp_add(filter, (SeccompRule){ call, LINUX_EPERM, { ARG_IS(0, handle) } });
}

/* Whatever the engine opens closes on exec, so any other descriptor was left open by the parent.
 * Closing one could drop the parent's lock, so it only loses the calls that write. */
static void seal_inherited(SeccompFilter *filter)
{
    for (int handle = 0; handle < INHERITED_END; handle++) {
        if (handle == OS_STDOUT || handle == OS_STDERR)
            continue;
        long flags = LINUX_CALL(SYS_FCNTL, handle, F_GETFD);
        if (flags < 0 || flags & FD_CLOEXEC ||
            !(LINUX_CALL(SYS_FCNTL, handle, F_GETFL) & O_ACCMODE))
            continue;
        refuse_on(filter, SYS_WRITE, handle);
        refuse_on(filter, SYS_SENDTO, handle);
        refuse_on(filter, SYS_FTRUNCATE, handle);
    }
}

static void allow_device(SeccompFilter *filter, int handle)
{
    /* Once closed, its number and its rights could pass to a socket or a file. */
    refuse_on(filter, SYS_CLOSE, handle);
    seccomp_add(filter, (SeccompRule){ SYS_IOCTL, .tests = { ARG_IS(0, handle) } });
    seccomp_add(filter,
                (SeccompRule){ SYS_MMAP, .tests = { ARG_IS(4, handle), ARG_LACKS(2, PROT_EXEC) } });
}

static void allow_journal(SeccompFilter *filter, const OsJournal *journal)
{
    refuse_on(filter, SYS_CLOSE, journal->opener);
    refuse_on(filter, SYS_CLOSE, journal->mark.handle);
    seccomp_add(filter, (SeccompRule){ SYS_RECVMSG, .tests = { ARG_IS(0, journal->opener) } });
    seccomp_add(filter, (SeccompRule){ SYS_PWRITE, .tests = { ARG_IS(0, journal->mark.handle) } });
}

static void build_filter(SeccompFilter *filter, const SandboxGrants *grants)
{
    const uint16_t *library_calls;
    size_t library_count = linux_library_calls(&library_calls);
    seccomp_begin(filter);
    seal_inherited(filter);
    for (size_t i = 0; i < grants->device_count; i++)
        allow_device(filter, grants->devices[i].handle);
    if (grants->journal)
        allow_journal(filter, grants->journal);
    allow_calls(filter, harmless_calls, COUNT_OF(harmless_calls));
    add_rules(filter, limited_calls, COUNT_OF(limited_calls));
    if (grants->folder_count)
        add_rules(filter, folder_calls, COUNT_OF(folder_calls));
    allow_calls(filter, library_calls, library_count);
}

SandboxResult os_sandbox_enter(const SandboxGrants *grants, Error *err)
{
    ASSERT(grants->device_count <= SANDBOX_MAX_DEVICES);
    if (!seccomp_is_available(err))
        return SANDBOX_UNAVAILABLE;
    LINUX_CALL(SYS_PRCTL, PR_SET_NO_NEW_PRIVS, 1); /* if this fails, so does installing */
    if (grants->folder_count &&
        !landlock_confine_writes(grants->folders, grants->folder_count, err))
        return SANDBOX_FAILED;

    SeccompFilter filter;
    build_filter(&filter, grants);
    long result = seccomp_install(&filter);
    if (result < 0)
        linux_fail(err, "install", "a seccomp filter", result);
    else if (LINUX_CALL(SYS_GETPPID) != -LINUX_EPERM) /* harmless, but not listed */
        error_set(err, "the kernel accepts a seccomp filter, but does not enforce it");
    else
        return SANDBOX_ON;
    return SANDBOX_UNAVAILABLE;
}
