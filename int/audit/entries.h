/* Cuts a file of any size into JSON objects: the lines of a log, or receipts that were
 * pretty-printed, joined or put in an array. It finds only where each begins and ends. */
#ifndef INT_AUDIT_ENTRIES_H
#define INT_AUDIT_ENTRIES_H

#include "rt/platform.h"

#define ENTRY_MAX_BYTES (1 * GIB)

typedef enum {
    ENTRY_NONE,   /* the file has ended */
    ENTRY_OBJECT, /* its braces are balanced */
    ENTRY_TORN,   /* one line that begins as a log's does and breaks off, or that a disk zeroed */
    ENTRY_OTHER,
} EntryShape;

typedef struct {
    EntryShape shape;
    uint64_t offset, len, line; /* lines count from 1 */
    bool ends_file;             /* not even a line feed follows */
} Entry;

enum { ENTRY_WINDOW = 16 << 10 };

typedef struct {
    OsFile file; /* its path is NULL if the bytes are in memory */
    const uint8_t *memory;
    uint64_t size;
} EntrySource;

typedef struct {
    EntrySource source;
    uint64_t at, line;
    uint64_t window_start, window_len;
    uint8_t window[ENTRY_WINDOW];
    Error *err; /* NULL once a read has failed */
} EntryReader;

static inline EntryReader entries_in(EntrySource source)
{
    return (EntryReader){ .source = source, .line = 1 };
}

static inline EntryReader entries_in_memory(Str bytes)
{
    return entries_in((EntrySource){ .memory = bytes.ptr, .size = bytes.len });
}

/* Fails only if the file cannot be read. */
MUST_USE bool entries_next(EntryReader *reader, Entry *out, Error *err);
MUST_USE bool entries_read(const EntrySource *source, uint64_t offset, void *bytes, size_t len,
                           Error *err);

#endif
