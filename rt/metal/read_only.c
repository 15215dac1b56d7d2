/* Nothing here can write to a disk, run a program or drive a GPU. */
#include "rt/child.h"
#include "rt/device.h"
#include "rt/journal.h"
#include "rt/metal/console_file.h"
#include "rt/platform.h"
#include "rt/str.h"
#include "rt/symbolic_link.h"

static bool refuse_to_write(const char *path, Error *err)
{
    return fail(err, "cannot write %s: on bare metal only " CONSOLE_PATH " can be written", path);
}

bool os_file_create_draft(const char *path, const char *name, OsFile *file, Error *err)
{
    *file = (OsFile){ -1, name };
    if (!str_equal_c(STR(CONSOLE_PATH), name))
        return refuse_to_write(name, err);
    console_file_start_draft(path);
    file->handle = CONSOLE_HANDLE;
    return true;
}

bool os_file_create(const char *path, OsFile *file, Error *err)
{
    return os_file_create_draft(path, path, file, err);
}

bool os_file_create_private(const char *path, const char *name, OsFile *file, Error *err)
{
    (void)path;
    *file = (OsFile){ -1, name };
    return fail(err, "cannot write %s: bare metal has no private files", name);
}

bool os_file_sync(OsFile file, Error *err)
{
    return file.handle == CONSOLE_HANDLE || refuse_to_write(file.path, err);
}

bool os_file_write(OsFile file, const void *bytes, size_t len, Error *err)
{
    return os_file_sync(file, err) && console_file_write(str_make(bytes, len), err);
}

bool os_file_append(OsFile file, Str bytes, size_t *written, Error *err)
{
    if (!os_file_write(file, bytes.ptr + *written, bytes.len - *written, err))
        return false;
    *written = bytes.len;
    return true;
}

bool os_file_make_executable(OsFile file, Error *err)
{
    return fail(err, "cannot set the mode of %s on bare metal", file.path);
}

bool os_path_is_link(const char *path)
{
    (void)path;
    return false;
}

bool os_rename(const char *from, const char *to, Error *err)
{
    return (str_equal_c(STR(CONSOLE_PATH), to) && os_remove(from)) || refuse_to_write(to, err);
}

bool os_remove(const char *path)
{
    bool is_draft = console_file_is_draft(path);
    if (is_draft)
        console_file_end_draft();
    return is_draft;
}

/* What the sandbox forbids, this platform has no code for. */
SandboxResult os_sandbox_enter(const SandboxGrants *grants, Error *err)
{
    return !grants->folder_count || refuse_to_write(grants->folders[0], err) ? SANDBOX_ON
                                                                             : SANDBOX_FAILED;
}

bool os_run_child(void (*run)(void *result), void *result, size_t size, uint64_t limit_ns,
                  Error *err)
{
    (void)run, (void)result, (void)size, (void)limit_ns;
    return fail(err, "bare metal has no GPU driver, and cannot start a process");
}

/* ---- The journal ---- */

static bool refuse_journal(const char *path, Error *err)
{
    return fail(err, "cannot keep %s: on bare metal every disk is read-only", path);
}

bool os_journal_start(const char *path, const char *mark_path, OsJournal *out, OsFile *file,
                      Error *err)
{
    (void)mark_path, (void)out, (void)file;
    return refuse_journal(path, err);
}

bool os_journal_open(const OsJournal *journal, OsFile *file, Error *err)
{
    (void)file;
    return refuse_journal(journal->path, err);
}

bool os_journal_write_mark(const OsJournal *journal, Str bytes, Error *err)
{
    (void)bytes;
    return refuse_journal(journal->path, err);
}

/* ---- Devices ----
 * None opens, so the calls that need an open one are never reached. */

static bool refuse_device(Error *err)
{
    return fail(err, "bare metal has no GPU driver");
}

DeviceResult os_device_open(const char *path, OsFile *device, Error *err)
{
    *device = (OsFile){ -1, path };
    refuse_device(err);
    return DEVICE_FAILED;
}

void os_device_close(OsFile device)
{
    (void)device;
}

bool os_device_control(OsFile device, uint32_t request, void *argument, Error *err)
{
    (void)device, (void)request, (void)argument;
    return refuse_device(err);
}

bool os_device_reserve(uint64_t address, size_t size, Error *err)
{
    (void)address, (void)size;
    return refuse_device(err);
}

void os_device_unreserve(uint64_t address, size_t size)
{
    (void)address, (void)size;
}

bool os_device_map(OsFile device, uint64_t address, size_t size, void **bytes, Error *err)
{
    (void)device, (void)address, (void)size, (void)bytes;
    return refuse_device(err);
}

void os_device_store(volatile uint32_t *word, uint32_t value)
{
    *word = value;
}

void os_device_pause(void)
{
    os_yield();
}

uint64_t os_device_clock_ns(void)
{
    return os_monotonic_ns();
}
