#include "boot/cmd/text_file.h"

#include "rt/buffer.h"
#include "rt/platform.h"
#include "rt/str.h"

#define TEXT_FILE_LIMIT (256 * MIB)

/* Not by way of /dev/stdin, which cannot be opened when it is a socket or /proc is absent. */
static bool read_stdin(size_t limit, Arena *mem, Str *out, Error *err)
{
    Buffer text = buffer_make(mem, limit);
    uint8_t piece[16 * KIB];
    size_t len;
    do {
        if (!os_read_stdin(piece, sizeof piece, &len, err))
            return false;
        buffer_append(&text, str_make(piece, len));
    } while (len && !text.overflow);
    *out = buffer_str(&text);
    return !text.overflow || fail(err, "standard input is too long; the limit is %zu bytes", limit);
}

bool text_file_read_bytes(const char *path, size_t limit, Arena *mem, Str *out, Error *err)
{
    if (str_equal_c(STR("-"), path))
        return read_stdin(limit, mem, out, err);
    return os_read_file(path, limit, mem, out, err);
}

bool text_file_read_up_to(const char *path, size_t limit, Arena *mem, Str *out, Error *err)
{
    if (!text_file_read_bytes(path, limit, mem, out, err))
        return false;
    if (str_starts_with(*out, STR("\xFF\xFE")) || str_starts_with(*out, STR("\xFE\xFF")))
        return fail(err, "%s is UTF-16; save it as UTF-8", path);
    return true;
}

bool text_file_read(const char *path, Arena *mem, Str *out, Error *err)
{
    return text_file_read_up_to(path, TEXT_FILE_LIMIT, mem, out, err);
}

bool text_file_read_trimmed(const char *path, Arena *mem, Str *out, Error *err)
{
    if (!text_file_read(path, mem, out, err))
        return false;
    *out = text_without_line_ending(text_without_mark(*out));
    return true;
}

Str text_without_mark(Str text)
{
    Str mark = STR("\xEF\xBB\xBF");
    return str_skip(text, str_starts_with(text, mark) ? mark.len : 0);
}

Str text_without_line_ending(Str text)
{
    size_t ending = str_ends_with(text, STR("\r\n")) ? 2 : str_ends_with(text, STR("\n"));
    return str_slice(text, 0, text.len - ending);
}
