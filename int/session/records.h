/* The frame of a session file: a mark, a version, and records that each end in the SHA-256 of every
 * byte before. So a record is known to be whole and in its place as soon as it has been read.
 * docs/sessions.md has the format. Writer and reader both keep their first error. */
#ifndef INT_SESSION_RECORDS_H
#define INT_SESSION_RECORDS_H

#include "rt/platform.h"
#include "rt/sha256.h"

#define SESSION_MARK "\x89session\r\n\x1a\n"

enum { SESSION_VERSION = 1, RECORD_BUFFER_BYTES = 1 << 18 };

/* Four letters, as a little-endian number. */
#define RECORD_TAG(a, b, c, d) ((a) | (b) << 8 | (c) << 16 | (d) << 24)

enum {
    TAG_IDENTITY = RECORD_TAG('H', 'E', 'A', 'D'),
    TAG_PAGE = RECORD_TAG('P', 'A', 'G', 'E'),
    TAG_WINDOW = RECORD_TAG('W', 'I', 'N', 'D'),
    TAG_STATE = RECORD_TAG('S', 'T', 'A', 'T'),
    TAG_CHAT = RECORD_TAG('C', 'H', 'A', 'T'),
    TAG_END = RECORD_TAG('D', 'O', 'N', 'E'),
};

typedef struct {
    OsFile file;
    Sha256 hash;
    uint64_t written, left; /* bytes: of the file; that the open record still lacks */
    bool failed;
    Error error;
    size_t buffered;
    uint8_t buffer[RECORD_BUFFER_BYTES];
} RecordWriter;

/* The writer is zeroed. */
void records_start(RecordWriter *w, OsFile file);
void records_begin(RecordWriter *w, uint32_t tag, uint64_t length);
void records_put(RecordWriter *w, const void *bytes, size_t len);
void records_end(RecordWriter *w);
MUST_USE bool records_flush(RecordWriter *w, Error *err);

typedef struct {
    OsFile file;
    uint32_t version;
    Sha256 hash;
    uint64_t size, offset;
    uint64_t start, left; /* of the open record: its offset, and its unread bytes */
    bool failed;
    Error error;
    Str unread; /* in the buffer */
    uint8_t buffer[RECORD_BUFFER_BYTES];
} RecordReader;

/* The reader is zeroed, and the file untrusted. Each of these returns false once r->error is set.
 */
MUST_USE bool records_open(RecordReader *r, OsFile file, uint64_t size);
/* r->left is then the record's length, which the file has room for. */
MUST_USE bool records_next(RecordReader *r, uint32_t *tag);
MUST_USE bool records_take(RecordReader *r, void *bytes, size_t len);
MUST_USE bool records_skip(RecordReader *r);
/* The record must have been read to its end. */
MUST_USE bool records_check(RecordReader *r);
/* Says that the open record is damaged, with a phrase such as "is out of place". */
bool records_refuse(RecordReader *r, const char *fault);

#endif
