#include "int/audit/log.h"

#include "rt/format.h"
#include "rt/str.h"

enum { HEAD_TEXT_SIZE = 128 };

struct AuditLog {
    OsJournal journal;
    OsFile file;
    LogHead head;
    uint64_t size;  /* as we left the file */
    bool has_entry; /* in this file */
    bool mid_line;  /* it ends in a torn line, which the next entry must end */
    size_t written; /* of an entry that broke off */
    bool unsynced;
    size_t head_file_size; /* at the start; it cannot be cut shorter */
};

/* ---- The head's own file ---- */

/* It ends in a space while the entry may not be on the disk, and in a line feed once it is. */
static bool save_head(const AuditLog *log, bool synced, Error *err)
{
    char hex[SHA256_HEX_SIZE], text[HEAD_TEXT_SIZE];
    format_hex(hex, log->head.hash, SHA256_BYTES);
    size_t len = format_text(text, sizeof text, "%llu %s%c", (unsigned long long)log->head.sequence,
                             hex, synced ? '\n' : ' ');
    memset(text + len, '\n', sizeof text - len);
    return os_journal_write_mark(&log->journal, str_make(text, MAX(len, log->head_file_size)), err);
}

bool log_head_parse(Str text, LogHead *out)
{
    *out = (LogHead){ 0 };
    text = str_trim(text);
    bool numbered = str_find_byte(text, ' ') != STR_NOT_FOUND;
    return (!numbered || str_parse_u64(str_take_until(&text, ' '), &out->sequence)) &&
           out->sequence < UINT64_C(1) << 52 && str_parse_hex_bytes(text, out->hash, SHA256_BYTES);
}

void log_head_announce(LogHead head)
{
    char hex[SHA256_HEX_SIZE];
    format_hex(hex, head.hash, SHA256_BYTES);
    print_err("audit log: entry %llu, head: %s\n", (unsigned long long)head.sequence, hex);
}

static bool load_head(AuditLog *log, LogHead *out, bool *synced, Error *err)
{
    OsFile mark = log->journal.mark;
    uint8_t bytes[HEAD_TEXT_SIZE];
    FileInfo info;
    *out = (LogHead){ 0 };
    if (!os_file_info(mark, &info, err))
        return false;
    Str text = str_make(bytes, MIN(info.size, sizeof bytes));
    if (!os_file_read_at(mark, 0, bytes, text.len, err))
        return false;
    log->head_file_size = text.len;
    *synced = !str_starts_with(str_skip(text, str_trim(text).len), STR(" "));
    return !info.size || log_head_parse(text, out) ||
           fail(err,
                "%s must hold a number and a hash; remove it to go on from the log's last entry",
                mark.path);
}

/* ---- The file ---- */

/* Takes in what others have done to the file: an entry that broke off must start again. */
static bool adopt(AuditLog *log, uint64_t size, Error *err)
{
    uint8_t last = '\n';
    if (size && !os_file_read_at(log->file, size - 1, &last, 1, err))
        return false;
    log->size = size;
    log->has_entry &= size > 0;
    log->mid_line = last != '\n';
    log->written = 0;
    return true;
}

static bool reopen(AuditLog *log, Error *err)
{
    OsFile file;
    if (!audit_log_sync(log, err) || !os_file_sync(log->journal.mark, err) ||
        !os_journal_open(&log->journal, &file, err))
        return false;
    os_file_close(log->file);
    log->file = file;
    log->size = UINT64_MAX;
    print_err("audit log: %s was rotated\n", file.path);
    log_head_announce(log->head);
    return true;
}

static bool follow_rotation(AuditLog *log, Error *err)
{
    FileInfo ours, named;
    if (!os_file_info(log->file, &ours, err))
        return false;
    bool moved = !os_path_info(log->file.path, &named, err) || named.device != ours.device ||
                 named.inode != ours.inode;
    if (moved && (!reopen(log, err) || !os_file_info(log->file, &ours, err)))
        return false;
    return ours.size == log->size || adopt(log, ours.size, err);
}

static bool put(AuditLog *log, Str bytes, size_t *written, Error *err)
{
    size_t before = *written;
    bool ok = os_file_append(log->file, bytes, written, err);
    log->size += *written - before;
    log->unsynced = true;
    return ok;
}

bool audit_log_append(AuditLog *log, const Job *job, Error *err)
{
    if (!follow_rotation(log, err) || (log->mid_line && !put(log, STR("\n"), &(size_t){ 0 }, err)))
        return false;
    log->mid_line = false;
    LogLink link = { .sequence = log->head.sequence + 1, .opens_file = !log->has_entry };
    memcpy(link.previous, log->head.hash, SHA256_BYTES);
    WrittenReceipt entry;
    bool ok = receipt_write(job, &link, &entry, err) && put(log, entry.line, &log->written, err);
    arena_destroy(&entry.mem);
    if (!ok)
        return false;
    log->head.sequence = link.sequence;
    memcpy(log->head.hash, entry.hash, SHA256_BYTES);
    log->has_entry = true;
    log->written = 0;
    /* At once, in case the process is killed and the log rotated. A failure shows in the sync. */
    (void)save_head(log, false, err);
    return true;
}

bool audit_log_sync(AuditLog *log, Error *err)
{
    if (log->unsynced && (!os_file_sync(log->file, err) || !save_head(log, true, err)))
        return false;
    log->unsynced = false;
    return true;
}

/* ---- Starting ---- */

/* Going on from a head that the file lacks leaves the gap for `verify` to find. */
static bool find_head(AuditLog *log, Error *err)
{
    const char *path = log->file.path;
    FileInfo info;
    LogTail tail;
    LogHead saved;
    bool synced;
    if (!os_file_info(log->file, &info, err) || !log_read_tail(log->file, info.size, &tail, err) ||
        !load_head(log, &saved, &synced, err))
        return false;
    if (tail.torn_bytes)
        print_err("warning: %s ends in a torn line of %llu bytes, from an answer that was never "
                  "finished; it stays, and the chain goes on after it\n",
                  path, (unsigned long long)tail.torn_bytes);
    log->has_entry = tail.head.sequence > 0;
    if (!synced && log->has_entry) /* a loss of power may have taken that entry, unanswered */
        saved = tail.head;
    log->head = saved.sequence >= tail.head.sequence ? saved : tail.head;
    if (log->has_entry && memcmp(&log->head, &tail.head, sizeof saved) != 0)
        print_err("warning: %s does not end with entry %llu as it was written, so it will not "
                  "verify\n",
                  path, (unsigned long long)saved.sequence);
    log_head_announce(log->head);
    return adopt(log, info.size, err) && save_head(log, true, err);
}

bool audit_log_open(const char *path, Arena *mem, AuditLog **out, Error *err)
{
    AuditLog *log = *out = ARENA_NEW(mem, AuditLog);
    Buffer mark_path = buffer_make(mem, SIZE_MAX);
    buffer_printf(&mark_path, "%s" LOG_HEAD_SUFFIX "%c", path, 0);
    if (!log || mark_path.overflow)
        return fail(err, "no memory for the audit log");
    /* Before anything is created, or has its mode changed. */
    OsFile existing;
    FileInfo info;
    if (os_path_info(path, &info, err)) {
        if (!os_file_open(path, &existing, &info, err))
            return false;
        bool is_log = log_read_tail(existing, info.size, &(LogTail){ 0 }, err);
        os_file_close(existing);
        if (!is_log)
            return false;
    }
    return os_journal_start(path, (const char *)mark_path.ptr, &log->journal, &log->file, err) &&
           find_head(log, err);
}

const OsJournal *audit_log_journal(const AuditLog *log)
{
    return &log->journal;
}

LogHead audit_log_head(const AuditLog *log)
{
    return log->head;
}
