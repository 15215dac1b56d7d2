#include "int/session/records.h"

#include "rt/str.h"

/* ---- Writing ---- */

static void drain(RecordWriter *w)
{
    w->failed = w->failed || !os_file_write(w->file, w->buffer, w->buffered, &w->error);
    w->buffered = 0;
}

static void emit(RecordWriter *w, const void *bytes, size_t len)
{
    sha256_update(&w->hash, bytes, len);
    w->written += len;
    for (Str rest = str_make(bytes, len); rest.len;) {
        size_t part = MIN(rest.len, sizeof w->buffer - w->buffered);
        memcpy(w->buffer + w->buffered, rest.ptr, part);
        rest = str_skip(rest, part);
        w->buffered += part;
        if (w->buffered == sizeof w->buffer)
            drain(w);
    }
}

void records_start(RecordWriter *w, OsFile file)
{
    w->file = file;
    sha256_init(&w->hash);
    emit(w, SESSION_MARK, STR(SESSION_MARK).len);
    emit(w, &(uint32_t){ SESSION_VERSION }, sizeof(uint32_t));
}

void records_begin(RecordWriter *w, uint32_t tag, uint64_t length)
{
    emit(w, &tag, sizeof tag);
    emit(w, &length, sizeof length);
    w->left = length;
}

void records_put(RecordWriter *w, const void *bytes, size_t len)
{
    ASSERT(len <= w->left);
    w->left -= len;
    emit(w, bytes, len);
}

void records_end(RecordWriter *w)
{
    ASSERT(!w->left);
    uint8_t digest[SHA256_BYTES];
    Sha256 so_far = w->hash;
    sha256_final(&so_far, digest);
    emit(w, digest, sizeof digest);
}

bool records_flush(RecordWriter *w, Error *err)
{
    drain(w);
    return !w->failed || fail(err, "%s", w->error.text);
}

/* ---- Reading ---- */

static bool check_room(RecordReader *r, uint64_t len)
{
    if (!r->failed && len > r->size - r->offset) {
        error_set(&r->error, "%s is damaged: it ends early, after %llu bytes", r->file.path,
                  (unsigned long long)r->size);
        r->failed = true;
    }
    return !r->failed;
}

static bool refill(RecordReader *r)
{
    r->unread = str_make(r->buffer, (size_t)MIN(r->size - r->offset, sizeof r->buffer));
    r->failed = !os_file_read_at(r->file, r->offset, r->buffer, r->unread.len, &r->error);
    return !r->failed;
}

/* With NULL, it only hashes them. */
static bool absorb(RecordReader *r, void *bytes, uint64_t len)
{
    if (!check_room(r, len))
        return false;
    for (uint64_t done = 0; done < len;) {
        if (!r->unread.len && !refill(r))
            return false;
        size_t part = (size_t)MIN(len - done, r->unread.len);
        sha256_update(&r->hash, r->unread.ptr, part);
        if (bytes)
            memcpy((uint8_t *)bytes + done, r->unread.ptr, part);
        r->unread = str_skip(r->unread, part);
        r->offset += part;
        done += part;
    }
    return true;
}

bool records_open(RecordReader *r, OsFile file, uint64_t size)
{
    uint8_t mark[sizeof SESSION_MARK - 1];
    size_t len = (size_t)MIN(size, sizeof mark);
    r->file = file;
    r->size = size;
    sha256_init(&r->hash);
    if (!absorb(r, mark, len))
        return false;
    r->failed = memcmp(mark, SESSION_MARK, len) != 0;
    if (r->failed)
        return fail(&r->error, "%s is not a session file of this engine", file.path);
    return absorb(r, &r->version, sizeof r->version);
}

bool records_refuse(RecordReader *r, const char *fault)
{
    if (!r->failed)
        error_set(&r->error, "%s is damaged: the record at byte %llu %s", r->file.path,
                  (unsigned long long)r->start, fault);
    r->failed = true;
    return false;
}

bool records_next(RecordReader *r, uint32_t *tag)
{
    r->start = r->offset;
    return absorb(r, tag, sizeof *tag) && absorb(r, &r->left, sizeof r->left) &&
           check_room(r, r->left);
}

bool records_take(RecordReader *r, void *bytes, size_t len)
{
    if (len > r->left)
        return records_refuse(r, "is too short");
    r->left -= len;
    return absorb(r, bytes, len);
}

bool records_skip(RecordReader *r)
{
    return records_take(r, NULL, (size_t)r->left);
}

bool records_check(RecordReader *r)
{
    uint8_t expected[SHA256_BYTES], found[SHA256_BYTES];
    Sha256 so_far = r->hash;
    sha256_final(&so_far, expected);
    if (r->left)
        return records_refuse(r, "is too long");
    return absorb(r, found, sizeof found) &&
           (!memcmp(found, expected, sizeof found) || records_refuse(r, "fails its checksum"));
}
