#include "rt/journal.h"

#include "rt/linux/syscall.h"
#include "rt/str.h"

enum { O_RDWR = 2, O_CREAT = 0100, O_APPEND = 02000, PRIVATE_MODE = 0600, MODE_BITS = 07777 };
enum { S_IFMT = 0170000, S_IFREG = 0100000, LOCK_ALONE_OR_FAIL = 2 | 4 };
enum { AF_UNIX = 1, SOCK_SEQPACKET = 5, SOL_SOCKET = 1, SCM_RIGHTS = 1 };
enum { MSG_CMSG_CLOEXEC = 0x40000000, SIGCHLD = 17, INHERITED_END = 1024, PATH_BYTES = 4096 };

/* ---- Opening ---- */

/* A new file's name lasts through a power cut only once its folder is synced. */
static void sync_folder_of(const char *path)
{
    char folder[PATH_BYTES] = ".";
    size_t slash = str_find_last_byte(str_from_c(path), '/');
    if (slash < sizeof folder - 1) {
        memcpy(folder, path, slash + 1);
        folder[slash + 1] = 0;
    }
    long handle = LINUX_CALL(SYS_OPENAT, LINUX_AT_CWD, folder, LINUX_O_DIRECTORY);
    if (handle >= 0) {
        LINUX_CALL(SYS_FSYNC, handle);
        LINUX_CALL(SYS_CLOSE, handle);
    }
}

static long claim(long handle)
{
    LinuxStat stat = { 0 };
    long result = LINUX_CALL(SYS_FSTAT, handle, &stat);
    if (result < 0 || (stat.mode & S_IFMT) != S_IFREG)
        return result < 0 ? result : -LINUX_EINVAL;
    /* Some network file systems have no locks. */
    if (LINUX_CALL(SYS_FLOCK, handle, LOCK_ALONE_OR_FAIL) == -LINUX_EAGAIN)
        return -LINUX_EAGAIN;
    return (stat.mode & MODE_BITS) == PRIVATE_MODE ? 0
                                                   : LINUX_CALL(SYS_FCHMOD, handle, PRIVATE_MODE);
}

/* The descriptor, or minus the errno. */
static long open_private(const char *path, int flags)
{
    long handle =
        LINUX_CALL(SYS_OPENAT, LINUX_AT_CWD, path,
                   flags | O_RDWR | O_CREAT | LINUX_O_NONBLOCK | LINUX_O_CLOEXEC, PRIVATE_MODE);
    long result = handle < 0 ? handle : claim(handle);
    if (result < 0 && handle >= 0)
        LINUX_CALL(SYS_CLOSE, handle);
    if (result == 0)
        sync_folder_of(path);
    return result < 0 ? result : handle;
}

static bool take_result(long result, const char *path, OsFile *file, Error *err)
{
    *file = (OsFile){ (int)result, path };
    if (result == -LINUX_EAGAIN)
        return fail(err, "%s is in use by another server", path);
    if (result == -LINUX_EINVAL)
        return fail(err, "%s is not a regular file", path);
    return result >= 0 || linux_fail(err, "write", path, result);
}

/* ---- The helper ---- */

/* One reply: what open_private gave, and with it the descriptor if there is one. */
typedef struct {
    struct {
        void *name;
        uint32_t name_len;
        void *parts;
        size_t part_count;
        void *control;
        size_t control_len;
        int flags;
    } header;
    struct {
        void *bytes;
        size_t len;
    } part;
    struct {
        size_t len;
        int level, type, handle;
    } control;
    long result;
} Message;

static void message_init(Message *m, long result)
{
    *m = (Message){ .header = { .parts = &m->part, .part_count = 1 },
                    .part = { &m->result, sizeof m->result },
                    .result = result };
    if (result < 0)
        return;
    m->header.control = &m->control;
    m->header.control_len = sizeof m->control;
    m->control.len = sizeof(size_t) + 3 * sizeof(int);
    m->control.level = SOL_SOCKET;
    m->control.type = SCM_RIGHTS;
    m->control.handle = (int)result;
}

/* Its signals are blocked, so that it outlasts a signal to the whole group while the server drains.
 */
static _Noreturn void serve_requests(int socket, const char *path)
{
    for (int handle = 0; handle < INHERITED_END; handle++)
        if (handle != socket)
            LINUX_CALL(SYS_CLOSE, handle);
    for (char request; LINUX_CALL(SYS_READ, socket, &request, 1) > 0;) {
        Message reply;
        message_init(&reply, open_private(path, O_APPEND));
        LINUX_CALL(SYS_SENDMSG, socket, &reply.header);
        if (reply.result >= 0)
            LINUX_CALL(SYS_CLOSE, reply.result);
    }
    os_exit(0);
}

static bool start_helper(OsJournal *journal, Error *err)
{
    int ends[2] = { 0 };
    long result = LINUX_CALL(SYS_SOCKETPAIR, AF_UNIX, SOCK_SEQPACKET | LINUX_O_CLOEXEC, 0, ends);
    if (result == 0) {
        uint64_t mask = linux_block_signals();
        result = LINUX_CALL(SYS_CLONE, SIGCHLD);
        if (result == 0)
            serve_requests(ends[1], journal->path);
        linux_restore_signals(mask);
        LINUX_CALL(SYS_CLOSE, ends[1]);
    }
    journal->opener = ends[0];
    return result > 0 || linux_fail(err, "start a process to open", journal->path, result);
}

bool os_journal_open(const OsJournal *journal, OsFile *file, Error *err)
{
    Message reply;
    message_init(&reply, 0);
    long len = LINUX_CALL(SYS_WRITE, journal->opener, "?", 1);
    if (len == 1) {
        do
            len = LINUX_CALL(SYS_RECVMSG, journal->opener, &reply.header, MSG_CMSG_CLOEXEC);
        while (len == -LINUX_EINTR);
    }
    if (len != sizeof reply.result)
        return fail(err, "the process that opens %s is gone; restart the server", journal->path);
    if (reply.result >= 0 && !reply.header.control_len)
        return fail(err, "cannot write %s: too many open files", journal->path);
    return take_result(reply.result < 0 ? reply.result : reply.control.handle, journal->path, file,
                       err);
}

bool os_journal_start(const char *path, const char *mark_path, OsJournal *out, OsFile *file,
                      Error *err)
{
    out->path = path;
    return start_helper(out, err) && os_journal_open(out, file, err) &&
           take_result(open_private(mark_path, 0), mark_path, &out->mark, err);
}

bool os_journal_write_mark(const OsJournal *journal, Str bytes, Error *err)
{
    long result = LINUX_CALL(SYS_PWRITE, journal->mark.handle, bytes.ptr, bytes.len, 0);
    return result == (long)bytes.len ||
           linux_fail(err, "write", journal->mark.path, result < 0 ? result : -LINUX_EIO);
}
