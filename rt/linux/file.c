#include "rt/buffer.h"
#include "rt/linux/syscall.h"
#include "rt/platform.h"
#include "rt/sanitizer.h"
#include "rt/sort.h"
#include "rt/str.h"
#include "rt/symbolic_link.h"

enum { O_RDONLY = 0, O_WRONLY = 1, O_CREAT = 0100, O_EXCL = 0200, O_TRUNC = 01000 };
enum { S_IFMT = 0170000, S_IFDIR = 0040000, S_IFREG = 0100000, S_IFLNK = 0120000 };
enum { F_SETFL = 4, AT_SYMLINK_NOFOLLOW = 0x100 };

typedef struct {
    uint64_t inode, next;
    uint16_t size;
    uint8_t type;
    char name[];
} LinuxDirectoryEntry;

static bool describe(long result, const LinuxStat *stat, const char *path, FileInfo *info,
                     Error *err)
{
    if (result < 0)
        return linux_fail(err, "examine", path, result);
    uint32_t type = stat->mode & S_IFMT;
    *info = (FileInfo){
        .kind = type == S_IFREG   ? FILE_REGULAR
                : type == S_IFDIR ? FILE_DIRECTORY
                                  : FILE_OTHER,
        .size = stat->size,
        .modified_ns = (int64_t)((uint64_t)stat->modified.seconds * NS_PER_SECOND +
                                 (uint64_t)stat->modified.nanoseconds),
        .device = stat->device,
        .inode = stat->inode,
    };
    return true;
}

bool os_path_info(const char *path, FileInfo *info, Error *err)
{
    LinuxStat stat = { 0 };
    return describe(LINUX_CALL(SYS_FSTATAT, LINUX_AT_CWD, path, &stat), &stat, path, info, err);
}

bool os_path_is_link(const char *path)
{
    LinuxStat stat = { 0 };
    return LINUX_CALL(SYS_FSTATAT, LINUX_AT_CWD, path, &stat, AT_SYMLINK_NOFOLLOW) == 0 &&
           (stat.mode & S_IFMT) == S_IFLNK;
}

bool os_file_info(OsFile file, FileInfo *info, Error *err)
{
    LinuxStat stat = { 0 };
    return describe(LINUX_CALL(SYS_FSTAT, file.handle, &stat), &stat, file.path, info, err);
}

static bool open_path(const char *path, const char *name, int flags, OsFile *file, Error *err)
{
    long handle, mode = flags & O_EXCL ? 0600 : 0666;
    do
        handle = LINUX_CALL(SYS_OPENAT, LINUX_AT_CWD, path, flags | LINUX_O_CLOEXEC, mode);
    while (handle == -LINUX_EINTR);
    *file = (OsFile){ .handle = handle < 0 ? -1 : (int)handle, .path = name };
    return handle >= 0 || linux_fail(err, flags & O_CREAT ? "create" : "open", name, handle);
}

static bool require_regular(OsFile file, FileInfo *info, Error *err)
{
    if (!os_file_info(file, info, err))
        return false;
    if (info->kind == FILE_DIRECTORY)
        return fail(err, "%s is a directory, not a file", file.path);
    return info->kind == FILE_REGULAR || fail(err, "%s is not a regular file", file.path);
}

bool os_file_open(const char *path, OsFile *file, FileInfo *info, Error *err)
{
    /* Non-blocking, or opening a named pipe would wait for a writer before we could refuse it. */
    FileInfo unwanted;
    if (!open_path(path, path, O_RDONLY | LINUX_O_NONBLOCK, file, err))
        return false;
    if (!require_regular(*file, info ? info : &unwanted, err)) {
        os_file_close(*file);
        file->handle = -1;
        return false;
    }
    LINUX_CALL(SYS_FCNTL, file->handle, F_SETFL, 0);
    return true;
}

bool os_file_create(const char *path, OsFile *file, Error *err)
{
    return os_file_create_draft(path, path, file, err);
}

bool os_file_create_draft(const char *path, const char *name, OsFile *file, Error *err)
{
    return open_path(path, name, O_WRONLY | O_CREAT | O_TRUNC, file, err);
}

bool os_file_create_private(const char *path, const char *name, OsFile *file, Error *err)
{
    return open_path(path, name, O_WRONLY | O_CREAT | O_EXCL, file, err);
}

void os_file_close(OsFile file)
{
    LINUX_CALL(SYS_CLOSE, file.handle);
}

/* Repeats a read or write call until *done is len, or no byte moves. */
static bool transfer(long call, OsFile file, uint64_t offset, const void *bytes, size_t len,
                     size_t *done, Error *err)
{
    SANITIZER_CHECK(bytes, len);
    const char *action = call == SYS_PREAD ? "read" : "write";
    while (*done < len) {
        long moved = LINUX_CALL(call, file.handle, (const uint8_t *)bytes + *done, len - *done,
                                offset + *done);
        if (moved == 0)
            return fail(err, "cannot %s %zu bytes at offset %llu of %s: the file ends early",
                        action, len, (unsigned long long)offset, file.path);
        if (moved > 0)
            *done += (size_t)moved;
        else if (moved != -LINUX_EINTR)
            return linux_fail(err, action, file.path, moved);
    }
    return true;
}

bool os_file_read_at(OsFile file, uint64_t offset, void *bytes, size_t len, Error *err)
{
    return transfer(SYS_PREAD, file, offset, bytes, len, &(size_t){ 0 }, err);
}

void os_file_expect_read(OsFile file, uint64_t offset, size_t len)
{
    enum { FADV_WILLNEED = 3 };
    LINUX_CALL(SYS_FADVISE64, file.handle, offset, len, FADV_WILLNEED);
}

bool os_file_write(OsFile file, const void *bytes, size_t len, Error *err)
{
    return transfer(SYS_WRITE, file, 0, bytes, len, &(size_t){ 0 }, err);
}

bool os_file_append(OsFile file, Str bytes, size_t *written, Error *err)
{
    return transfer(SYS_WRITE, file, 0, bytes.ptr, bytes.len, written, err);
}

bool os_file_sync(OsFile file, Error *err)
{
    long result = LINUX_CALL(SYS_FDATASYNC, file.handle);
    bool cannot_sync = result == -LINUX_EINVAL; /* such as a pipe */
    return result == 0 || cannot_sync || linux_fail(err, "write", file.path, result);
}

bool os_file_make_executable(OsFile file, Error *err)
{
    long result = LINUX_CALL(SYS_FCHMOD, file.handle, 0755);
    return result == 0 || linux_fail(err, "set the mode of", file.path, result);
}

/* By opening it, since qemu-user redirects /proc/self/exe only then. */
static bool is_readable(const char *path, FileInfo *info)
{
    OsFile file;
    Error ignored;
    if (!path || !os_file_open(path, &file, info, &ignored))
        return false;
    os_file_close(file);
    return true;
}

/* The name that the user typed reads better in messages, if it still leads to this program. */
const char *os_executable_path(void)
{
    const char *typed = linux_executed_path(), *exact = "/proc/self/exe";
    FileInfo of_typed, of_exact;
    bool has_typed = is_readable(typed, &of_typed);
    if (!is_readable(exact, &of_exact))
        return has_typed ? typed : NULL;
    bool same = has_typed && of_typed.device == of_exact.device && of_typed.inode == of_exact.inode;
    return same ? typed : exact;
}

static bool read_to_end(OsFile file, Buffer *contents, Error *err)
{
    uint8_t chunk[16 * KIB];
    for (;;) {
        long len = LINUX_CALL(SYS_READ, file.handle, chunk, sizeof chunk);
        if (len == -LINUX_EINTR)
            continue;
        if (len <= 0)
            return len == 0 || linux_fail(err, "read", file.path, len);
        if ((size_t)len > contents->limit - contents->len)
            return fail(err, "%s is larger than %zu bytes", file.path, contents->limit);
        buffer_append(contents, str_make(chunk, (size_t)len));
        if (contents->overflow)
            return fail(err, "not enough memory to read %s", file.path);
    }
}

bool os_read_file(const char *path, size_t limit, Arena *mem, Str *out, Error *err)
{
    OsFile file;
    if (!open_path(path, path, O_RDONLY, &file, err))
        return false;
    Buffer contents = buffer_make(mem, limit);
    bool ok = read_to_end(file, &contents, err);
    os_file_close(file);
    if (ok)
        *out = contents.len ? buffer_str(&contents) : STR("");
    return ok;
}

bool os_rename(const char *from, const char *to, Error *err)
{
    long result = LINUX_CALL(SYS_RENAMEAT, LINUX_AT_CWD, from, LINUX_AT_CWD, to);
    return result == 0 || linux_fail(err, "rename a file to", to, result);
}

bool os_remove(const char *path)
{
    return LINUX_CALL(SYS_UNLINKAT, LINUX_AT_CWD, path, 0) == 0;
}

/* Appends each name and its terminator. */
static bool read_names(OsFile directory, Buffer *text, size_t *count, Error *err)
{
    _Alignas(LinuxDirectoryEntry) uint8_t entries[4 * KIB] = { 0 };
    for (*count = 0;;) {
        long len = LINUX_CALL(SYS_GETDENTS, directory.handle, entries, sizeof entries);
        if (len == -LINUX_EINTR)
            continue;
        if (len <= 0)
            return len == 0 || linux_fail(err, "list", directory.path, len);
        for (long at = 0; at < len;) {
            const LinuxDirectoryEntry *entry = (const void *)(entries + at);
            Str name = str_from_c(entry->name);
            if (!str_equal_c(name, ".") && !str_equal_c(name, "..")) {
                buffer_append(text, str_make(name.ptr, name.len + 1));
                ++*count;
            }
            at += entry->size;
        }
    }
}

bool os_list_directory(const char *path, Arena *mem, Str **names, size_t *count, Error *err)
{
    OsFile directory;
    if (!open_path(path, path, O_RDONLY | LINUX_O_DIRECTORY, &directory, err))
        return false;
    Buffer text = buffer_make(mem, SIZE_MAX);
    bool ok = read_names(directory, &text, count, err);
    os_file_close(directory);
    if (!ok)
        return false;

    *names = ARENA_ARRAY(mem, Str, *count);
    if (text.overflow || !*names)
        return fail(err, "not enough memory to list %s", path);
    Str rest = buffer_str(&text);
    for (size_t i = 0; i < *count; i++)
        (*names)[i] = str_take_until(&rest, 0);
    sort_strs(*names, *count);
    return true;
}
