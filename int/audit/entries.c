#include "int/audit/entries.h"

#include "int/audit/receipt.h"
#include "rt/str.h"

enum { END = -1 };

bool entries_read(const EntrySource *source, uint64_t offset, void *bytes, size_t len, Error *err)
{
    if (source->file.path)
        return os_file_read_at(source->file, offset, bytes, len, err);
    copy_bytes(bytes, source->memory + offset, len);
    return true;
}

static int byte_at(EntryReader *r, uint64_t at)
{
    if (at >= r->source.size || !r->err)
        return END;
    if (at - r->window_start >= r->window_len) {
        r->window_start = at;
        r->window_len = MIN(r->source.size - at, sizeof r->window);
        if (!entries_read(&r->source, at, r->window, r->window_len, r->err)) {
            r->err = NULL;
            return END;
        }
    }
    return r->window[at - r->window_start];
}

/* How many bytes of the text come at that offset. */
static size_t matched(EntryReader *r, uint64_t at, Str text)
{
    size_t count = 0;
    while (count < text.len && byte_at(r, at + count) == text.ptr[count])
        count++;
    return count;
}

/* White space, the punctuation of an array, and byte order marks. */
static void skip_between(EntryReader *r)
{
    for (int c; (c = byte_at(r, r->at)) != END;) {
        if (matched(r, r->at, STR("\xEF\xBB\xBF")) == 3)
            r->at += 3;
        else if (ascii_is_space((uint8_t)c) || c == '[' || c == ',' || c == ']')
            r->at++;
        else
            return;
        r->line += c == '\n';
    }
}

static bool is_line_end(int c)
{
    return c == END || c == '\n' || c == '\r' || c == 0;
}

static bool opens_entry(EntryReader *r, uint64_t at)
{
    return matched(r, at, STR(RECEIPT_OPENING)) == STR(RECEIPT_OPENING).len;
}

/* Or as much of that as its line has room for. */
static bool begins_as_entry(EntryReader *r, uint64_t at)
{
    return opens_entry(r, at) || is_line_end(byte_at(r, at + matched(r, at, STR(RECEIPT_OPENING))));
}

/* An object breaks off at a line feed in a string, or before a line that begins another entry. */
static bool skip_object(EntryReader *r)
{
    bool in_string = false, escaped = false;
    for (uint64_t depth = 0;; r->at++) {
        int c = byte_at(r, r->at);
        if (c == END || (c == '\n' && (in_string || opens_entry(r, r->at + 1))))
            return false;
        r->line += c == '\n';
        if (in_string) {
            in_string = escaped || c != '"';
            escaped = !escaped && c == '\\';
        } else if (c == '"') {
            in_string = true;
        } else if (c == '{') {
            depth++;
        } else if (c == '}' && --depth == 0) {
            r->at++;
            return true;
        }
    }
}

static void skip_line(EntryReader *r)
{
    for (int c; (c = byte_at(r, r->at)) != END && c != '\n';)
        r->at++;
}

/* Anything after a line's end could pass for an entry of its own with another reader. */
static bool is_one_line(EntryReader *r, uint64_t from)
{
    bool ended = false;
    for (; from < r->at; from++) {
        int c = byte_at(r, from);
        if (ended && !ascii_is_space((uint8_t)c))
            return false;
        ended |= c == '\n' || c == '\r';
    }
    return true;
}

bool entries_next(EntryReader *reader, Entry *out, Error *err)
{
    reader->err = err;
    skip_between(reader);
    *out = (Entry){ .offset = reader->at, .line = reader->line };
    int first = byte_at(reader, reader->at);
    EntryShape broken = begins_as_entry(reader, reader->at) ? ENTRY_TORN : ENTRY_OTHER;
    if (first == '{') {
        out->shape = skip_object(reader) ? ENTRY_OBJECT : broken;
    } else if (first != END) {
        skip_line(reader);
        out->shape = broken;
    }
    if (out->shape == ENTRY_TORN && !is_one_line(reader, out->offset))
        out->shape = ENTRY_OTHER;
    out->len = reader->at - out->offset;
    out->ends_file = reader->at == reader->source.size;
    return reader->err;
}
