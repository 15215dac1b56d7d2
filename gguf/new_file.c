#include "gguf/new_file.h"

#include "rt/format.h"
#include "rt/str.h"

bool new_file_start(const char *path, Arena *mem, NewFile *out, Error *err)
{
    /* Renaming over a device or a pipe would replace it. */
    FileInfo info;
    if (os_path_info(path, &info, err) && info.kind != FILE_REGULAR)
        return fail(err, "%s exists and is not a regular file", path);

    /* A random name, so that two writers never share a file and no other file is emptied. */
    uint32_t tag;
    os_entropy(&tag, sizeof tag);
    size_t size = str_from_c(path).len + sizeof ".00000000.tmp";
    char *temporary = ARENA_ARRAY(mem, char, size);
    const char *name = str_to_c(mem, str_from_c(path));
    if (!temporary || !name)
        return fail(err, "not enough memory to write %s", path);
    format_text(temporary, size, "%s.%08x.tmp", path, tag);
    if (!os_file_create_draft(temporary, name, &out->file, err))
        return false;
    out->temporary = temporary;
    return true;
}

bool new_file_finish(NewFile *draft, Error *err)
{
    if (!os_file_sync(draft->file, err) || !os_rename(draft->temporary, draft->file.path, err))
        return false;
    os_file_close(draft->file);
    draft->temporary = NULL;
    return true;
}

void new_file_abandon(NewFile *draft)
{
    if (!draft->temporary)
        return;
    os_file_close(draft->file);
    os_remove(draft->temporary);
    draft->temporary = NULL;
}
