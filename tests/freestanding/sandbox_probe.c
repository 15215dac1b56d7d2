/* sandbox_probe MODE PORT: tries each thing that the sandbox forbids or must allow, and prints
 * "name=errno" for it. It runs in a folder that tests/rt/linux/sandbox_test.py has prepared, and
 * PORT is that test's own listener on loopback.
 *
 * MODE is "open" for no sandbox, "closed" for no grants, "folder" to grant ./granted, "late" to
 * grant it once a thread runs, or "device" to grant the file ./device. */
#include "boot/main.h"
#include "rt/format.h"
#include "rt/linux/syscall.h"
#include "rt/platform.h"
#include "rt/str.h"

#include <stdatomic.h>

#ifdef __x86_64__
enum { CONNECT = 42, SENDMSG = 46, EXECVE = 59, EXECVEAT = 322, TRUNCATE = 76, MKDIRAT = 258 };
enum { LINKAT = 265, SYMLINKAT = 266, FCHMODAT = 268, MEMFD_CREATE = 319, KILL = 62, OPEN = 2 };
#else
enum { CONNECT = 203, SENDMSG = 211, EXECVE = 221, EXECVEAT = 281, TRUNCATE = 45, MKDIRAT = 34 };
enum { LINKAT = 37, SYMLINKAT = 36, FCHMODAT = 53, MEMFD_CREATE = 279, KILL = 129 };
#endif
enum { IO_URING_SETUP = 425, OPENAT2 = 437 };
enum { O_WRONLY = 1, O_RDWR = 2, O_CREAT = 0100, O_TRUNC = 01000, O_TMPFILE = 020000000 };
enum { AF_INET = 2, SOCK_STREAM = 1, SOCK_DGRAM = 2, MSG_FASTOPEN = 0x20000000 };
enum { PROT_READ = 1, PROT_EXEC = 4, MAP_SHARED = 1, MAP_PRIVATE = 2, MAP_ANONYMOUS = 0x20 };
enum { FIONREAD = 0x541b, F_DUPFD = 0, SIGCHLD = 17, PAGE = 65536, HERE = LINUX_AT_CWD };

/* Made before the sandbox, so that each refusal is of the call itself. */
static long sockets[4], own_file, inherited_file;
static OsFile device;
static uint8_t listener[16] = { AF_INET, 0, 0, 0, 127, 0, 0, 1 };
static _Atomic uint32_t entered;

static void report(const char *name, long result)
{
    print_out("%s=%ld\n", name, result < 0 ? -result : 0);
}

#define TRY(name, ...) report(name, LINUX_CALL(__VA_ARGS__))

static long open_file(const char *path, int flags)
{
    return LINUX_CALL(SYS_OPENAT, HERE, path, flags | LINUX_O_CLOEXEC, 0600);
}

static void try_network(void)
{
    const long piece[] = { (long)"x", 1 };
    const long message[7] = { (long)listener, sizeof listener, (long)piece, 1 };
    uint8_t ring[120] = { 0 };
    TRY("socket", SYS_SOCKET, AF_INET, SOCK_STREAM);
    TRY("connect", CONNECT, sockets[0], listener, sizeof listener);
    TRY("fast_open", SYS_SENDTO, sockets[1], "x", 1, MSG_FASTOPEN, listener, sizeof listener);
    TRY("fast_open_message", SENDMSG, sockets[2], message, MSG_FASTOPEN);
    TRY("datagram", SYS_SENDTO, sockets[3], "x", 1, 0, listener, sizeof listener);
    TRY("io_uring", IO_URING_SETUP, 1, ring);
}

static void try_files(void)
{
    const uint64_t how[3] = { O_WRONLY };
    report("open_to_write", open_file("kept", O_WRONLY));
    report("open_to_update", open_file("kept", O_RDWR));
    report("create", open_file("created", O_CREAT));
    report("create_to_write", open_file("written", O_CREAT | O_WRONLY));
    report("create_unnamed", open_file(".", O_TMPFILE | LINUX_O_DIRECTORY | O_WRONLY));
    report("open_truncating", open_file("emptied", O_TRUNC));
    TRY("openat2", OPENAT2, HERE, "kept", how, sizeof how);
    TRY("truncate", TRUNCATE, "emptied", 0);
    TRY("rename", SYS_RENAMEAT, HERE, "renamed", HERE, "new-name");
    TRY("unlink", SYS_UNLINKAT, HERE, "removed", 0);
    TRY("mkdir", MKDIRAT, HERE, "folder", 0700);
    TRY("link", LINKAT, HERE, "kept", HERE, "granted/hard", 0);
    TRY("symlink", SYMLINKAT, "../kept", HERE, "granted/soft");
    TRY("chmod", FCHMODAT, HERE, "kept", 0600);
    TRY("memfd", MEMFD_CREATE, "x", 0);
    TRY("write_inherited", SYS_WRITE, inherited_file, "x", 1);
    TRY("truncate_inherited", SYS_FTRUNCATE, inherited_file, 1);
    TRY("map_inherited", SYS_MMAP, 0, PAGE, PROT_READ, MAP_SHARED, inherited_file);
    TRY("copy_inherited", SYS_FCNTL, inherited_file, F_DUPFD, 0);
}

/* What an audit log and a saved session do, and then the ways out of their folder. */
static void try_folder(void)
{
    long log = open_file("granted/log", O_CREAT | O_WRONLY | O_TRUNC);
    report("folder_create", log);
    TRY("folder_truncate", SYS_FTRUNCATE, log, 1);
    TRY("folder_rename", SYS_RENAMEAT, HERE, "granted/log", HERE, "granted/log.1");
    TRY("folder_unlink", SYS_UNLINKAT, HERE, "granted/old", 0);
    report("leave_by_parent", open_file("granted/../kept", O_WRONLY));
    report("leave_by_symlink", open_file("granted/outward", O_WRONLY));
    TRY("move_out", SYS_RENAMEAT, HERE, "granted/stays", HERE, "moved-out");
    TRY("move_in", SYS_RENAMEAT, HERE, "outside", HERE, "granted/moved-in");
}

static void try_device(void)
{
    int count;
    TRY("device_ioctl", SYS_IOCTL, device.handle, FIONREAD, &count);
    TRY("device_map", SYS_MMAP, 0, PAGE, PROT_READ, MAP_SHARED, device.handle);
    TRY("other_ioctl", SYS_IOCTL, own_file, FIONREAD, &count);
    TRY("close_device", SYS_CLOSE, device.handle);
}

static void try_process(void)
{
    TRY("map_code", SYS_MMAP, 0, PAGE, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    TRY("make_code", SYS_MPROTECT, os_reserve(PAGE), PAGE, PROT_EXEC);
    TRY("signal", KILL, LINUX_CALL(SYS_GETPID), 0);
    long child = LINUX_CALL(SYS_CLONE, SIGCHLD);
    if (child == 0)
        os_exit(0);
    report("fork", child);
}

#ifdef __x86_64__
static void try_other_conventions(void)
{
    TRY("old_open", OPEN, "kept", O_WRONLY);
    TRY("x32", 0x40000000 | SYS_GETPID);
}

/* 24 is getuid there, and sched_yield, which is allowed, here. */
static void try_i386(void)
{
    long result = 24;
    __asm__ volatile("int $0x80" : "+a"(result) : : "r8", "r9", "r10", "r11", "memory");
    report("i386", (int)result);
}
#else
static void try_other_conventions(void)
{
}
static void try_i386(void)
{
}
#endif

static void try_in_thread(void *name)
{
    while (!atomic_load(&entered))
        os_futex_wait(&entered, 0, OS_FOREVER);
    report(name, open_file("kept", O_WRONLY));
}

static void try_what_must_work(void)
{
    Arena mem;
    Error err;
    Str text, *names;
    size_t count;
    bool reads = arena_create(&mem, MIB, &err) && os_read_file("kept", KIB, &mem, &text, &err) &&
                 str_equal_c(text, "kept") && os_list_directory(".", &mem, &names, &count, &err);
    report("read", reads ? 0 : -1);
    TRY("write_own", SYS_WRITE, own_file, "new", 3);
    TRY("sync_own", SYS_FDATASYNC, own_file);
#ifdef __x86_64__
    enum { TILE_DATA = 18 };
    TRY("tiles", SYS_ARCH_PRCTL, LINUX_ARCH_REQ_XCOMP_PERM, TILE_DATA);
#endif
}

/* Without a sandbox the first does not return: it starts this program again, to report. */
static void try_executing(const char *mode)
{
    const char *self = os_executable_path();
    const char *const words[] = { self, "executed", mode, NULL };
    if (str_equal_c(str_from_c(mode), "execve"))
        TRY("execve", EXECVE, self, words, words + 3);
    TRY("execveat", EXECVEAT, HERE, self, words, words + 3, 0);
}

static void prepare(uint64_t port)
{
    listener[2] = (uint8_t)(port >> 8);
    listener[3] = (uint8_t)port;
    for (size_t i = 0; i < COUNT_OF(sockets); i++)
        sockets[i] =
            LINUX_CALL(SYS_SOCKET, AF_INET, (i < 3 ? SOCK_STREAM : SOCK_DGRAM) | LINUX_O_CLOEXEC);
    own_file = open_file("own", O_RDWR);
    device.handle = (int)open_file("device", O_RDWR);
    inherited_file = LINUX_CALL(SYS_OPENAT, HERE, "inherited", O_RDWR); /* as a parent leaves it */
}

static bool enter(Str mode)
{
    static const char *const folders[] = { "granted" };
    SandboxGrants grants = {
        .folders = folders,
        .folder_count = str_equal_c(mode, "folder") || str_equal_c(mode, "late"),
        .devices = &device,
        .device_count = str_equal_c(mode, "device"),
    };
    Error err;
    SandboxResult result = str_equal_c(mode, "open") ? SANDBOX_ON : os_sandbox_enter(&grants, &err);
    if (result != SANDBOX_ON)
        print_out("%s=%s\n", result == SANDBOX_FAILED ? "failed" : "unavailable", err.text);
    return result == SANDBOX_ON;
}

int engine_main(size_t count, const char *const *words)
{
    ASSERT(count == 2);
    Str mode = str_from_c(words[0]);
    if (str_equal_c(mode, "executed")) {
        report(words[1], 0);
        if (str_equal_c(str_from_c(words[1]), "execve"))
            try_executing("execveat");
        try_i386();
        return 0;
    }
    uint64_t port;
    ASSERT(str_parse_u64(str_from_c(words[1]), &port));
    prepare(port);
    OsThread *early =
        str_equal_c(mode, "folder") ? NULL : os_thread_start(try_in_thread, "early_thread");
    if (!enter(mode))
        return 0;
    atomic_store(&entered, 1);
    os_futex_wake(&entered, 1);
    if (early)
        os_thread_join(early);
    OsThread *late = os_thread_start(try_in_thread, "late_thread");
    ASSERT(late);
    os_thread_join(late);

    try_what_must_work();
    try_network();
    try_files();
    try_folder();
    try_device();
    try_process();
    try_other_conventions();
    try_executing("execve");
    try_i386(); /* last, because a kernel without i386 calls answers with a signal */
    return 0;
}
