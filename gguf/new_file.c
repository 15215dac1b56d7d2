#include "gguf/new_file.h"

#include "rt/format.h"
#include "rt/str.h"
#include "rt/symbolic_link.h"

enum { TAG_DIGITS = 8, STALE_SECONDS = 3600 };

typedef bool Create(const char *path, const char *name, OsFile *file, Error *err);

static bool start(const char *path, Create *create, Arena *mem, NewFile *out, Error *err)
{
    /* Renaming over a device, a pipe or a link would replace it. */
    FileInfo info;
    if (os_path_info(path, &info, err) && info.kind != FILE_REGULAR)
        return fail(err, "%s exists and is not a regular file", path);
    if (os_path_is_link(path))
        return fail(err, "%s is a symbolic link, and would be replaced; name its target", path);

    /* A random name, so that two writers never share a file and no other file is emptied. */
    uint32_t tag;
    os_entropy(&tag, sizeof tag);
    size_t size = str_from_c(path).len + sizeof ".00000000.tmp";
    char *temporary = ARENA_ARRAY(mem, char, size);
    const char *name = str_to_c(mem, str_from_c(path));
    if (!temporary || !name)
        return fail(err, "not enough memory to write %s", path);
    format_text(temporary, size, "%s.%08x.tmp", path, tag);
    if (!create(temporary, name, &out->file, err))
        return false;
    out->temporary = temporary;
    return true;
}

bool new_file_start(const char *path, Arena *mem, NewFile *out, Error *err)
{
    return start(path, os_file_create_draft, mem, out, err);
}

bool new_file_start_private(const char *path, Arena *mem, NewFile *out, Error *err)
{
    return start(path, os_file_create_private, mem, out, err);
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

static bool is_temporary_of(Str name, Str final)
{
    Str tag;
    return str_take_prefix(&name, final) && str_take_prefix(&name, STR(".")) &&
           str_take(&name, TAG_DIGITS, &tag) && str_parse_hex(tag, &(uint64_t){ 0 }) &&
           str_equal_c(name, ".tmp");
}

/* NULL if there is no room for it. *name gets the rest of the path. */
static const char *folder_of(const char *path, Arena *mem, Str *name)
{
    Str whole = str_from_c(path);
    size_t slash = str_find_last_byte(whole, '/'), cut = slash == STR_NOT_FOUND ? 0 : slash + 1;
    *name = str_skip(whole, cut);
    return cut ? str_to_c(mem, str_slice(whole, 0, cut)) : ".";
}

bool new_file_same_place(const char *a, const char *b, Arena *scratch)
{
    size_t mark = arena_mark(scratch);
    Str name_a, name_b;
    const char *folder_a = folder_of(a, scratch, &name_a),
               *folder_b = folder_of(b, scratch, &name_b);
    FileInfo info_a, info_b;
    Error ignored;
    bool same = folder_a && folder_b && str_equal(name_a, name_b) &&
                os_path_info(folder_a, &info_a, &ignored) &&
                os_path_info(folder_b, &info_b, &ignored) && info_a.device == info_b.device &&
                info_a.inode == info_b.inode;
    arena_rewind(scratch, mark);
    return same;
}

void new_file_sweep(const char *path, Arena *scratch)
{
    Str whole = str_from_c(path), name, *names;
    size_t mark = arena_mark(scratch), size = whole.len + sizeof ".00000000.tmp", count;
    const char *folder = folder_of(path, scratch, &name);
    char *found = ARENA_ARRAY(scratch, char, size);
    Error ignored;
    if (!folder || !found || !os_list_directory(folder, scratch, &names, &count, &ignored))
        count = 0;
    for (size_t i = 0; i < count; i++) {
        if (!is_temporary_of(names[i], name))
            continue;
        format_text(found, size, "%.*s%.*s", (int)(whole.len - name.len), path, STR_ARG(names[i]));
        FileInfo info;
        if (os_path_info(found, &info, &ignored) &&
            os_wall_seconds() - info.modified_ns / (int64_t)NS_PER_SECOND > STALE_SECONDS)
            os_remove(found);
    }
    arena_rewind(scratch, mark);
}
