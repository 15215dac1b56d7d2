/* Finds a log's last entry, from the end of the file. */
#include "int/audit/check.h"
#include "int/audit/entries.h"
#include "int/audit/log.h"
#include "rt/str.h"

/* The start of the line that ends at `end`. */
static bool find_line(OsFile file, uint64_t end, uint64_t *start, Error *err)
{
    uint8_t block[16 * KIB];
    for (*start = end; *start;) {
        size_t len = MIN(*start, sizeof block);
        *start -= len;
        if (!os_file_read_at(file, *start, block, len, err))
            return false;
        size_t newline = str_find_last_byte(str_make(block, len), '\n');
        if (newline != STR_NOT_FOUND) {
            *start += newline + 1;
            break;
        }
    }
    return true;
}

/* Leaves *head zero for a torn or blank line. */
static bool read_line(OsFile file, uint64_t start, size_t len, Arena *mem, LogHead *head,
                      Error *err)
{
    uint8_t *bytes = ARENA_ARRAY(mem, uint8_t, len);
    ASSERT(bytes);
    if (!os_file_read_at(file, start, bytes, len, err))
        return false;
    EntryReader reader = entries_in_memory(str_make(bytes, len));
    Entry entry;
    ASSERT(entries_next(&reader, &entry, err));
    if (entry.shape == ENTRY_NONE || entry.shape == ENTRY_TORN)
        return true;
    Json root;
    Receipt receipt;
    if (!json_parse_unique(str_make(bytes, len), mem, &root, err) ||
        receipt_open(&root, mem, &receipt, err) == VERDICT_MISMATCH || !receipt.in_log)
        return fail(err,
                    "%s does not end with an entry of an audit log; check it with 'engine "
                    "verify', or choose another file",
                    file.path);
    head->sequence = receipt.link.sequence;
    memcpy(head->hash, receipt.hash, SHA256_BYTES);
    return true;
}

bool log_read_tail(OsFile file, uint64_t size, LogTail *out, Error *err)
{
    *out = (LogTail){ 0 };
    for (uint64_t end = size, start; end && !out->head.sequence; end = start - (start > 0)) {
        Arena mem = { 0 };
        bool ok = find_line(file, end, &start, err) &&
                  (end - start <= ENTRY_MAX_BYTES ||
                   fail(err, "%s ends with a line too long for an audit log", file.path)) &&
                  arena_create(&mem, receipt_check_room(end - start), err) &&
                  read_line(file, start, end - start, &mem, &out->head, err);
        arena_destroy(&mem);
        if (!ok)
            return false;
        if (!out->head.sequence)
            out->torn_bytes += end - start;
    }
    return true;
}
