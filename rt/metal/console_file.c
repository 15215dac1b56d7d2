#include "rt/metal/console_file.h"

#include "rt/str.h"

#define MOST_BYTES GIB

static const char *draft;
static Arena kept;
static size_t kept_len, position;

void console_file_start_draft(const char *path)
{
    draft = path;
    position = 0;
}

void console_file_end_draft(void)
{
    draft = NULL;
}

bool console_file_is_draft(const char *path)
{
    return draft && str_equal_c(str_from_c(path), draft);
}

Str console_file_contents(void)
{
    return str_make(kept.base, kept_len);
}

bool console_file_write(Str bytes, Error *err)
{
    if (!kept.base && !arena_create(&kept, MOST_BYTES, err))
        return false;
    if (bytes.len > MOST_BYTES - position)
        return fail(err, "cannot write more than %zu MiB to " CONSOLE_PATH, MOST_BYTES / MIB);
    if (!str_starts_with(str_skip(console_file_contents(), position), bytes)) {
        memcpy(kept.base + position, bytes.ptr, bytes.len);
        kept_len = position + bytes.len;
        os_write_stream(OS_STDOUT, bytes);
    }
    position += bytes.len;
    return true;
}
