#include "boot/cmd/text_file.h"

#include "rt/platform.h"
#include "rt/str.h"

#define TEXT_FILE_LIMIT (256 * MIB)

bool text_file_read(const char *path, Arena *mem, Str *out, Error *err)
{
    bool is_stdin = str_equal_c(STR("-"), path);
    if (!os_read_file(is_stdin ? "/dev/stdin" : path, TEXT_FILE_LIMIT, mem, out, err))
        return false;
    if (str_starts_with(*out, STR("\xFF\xFE")) || str_starts_with(*out, STR("\xFE\xFF")))
        return fail(err, "%s is UTF-16; save it as UTF-8", path);
    return true;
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
