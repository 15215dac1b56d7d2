/* The calls that read files. Handles count the files, after the standard streams. */
#include "rt/metal/files.h"

#include "rt/file_stamp.h"
#include "rt/metal/console_file.h"
#include "rt/platform.h"
#include "rt/sort.h"
#include "rt/str.h"

enum { FIRST_HANDLE = OS_STDERR + 1 };

typedef struct {
    char text[PATH_SIZE];
    Str path;
    const File *file; /* NULL for a folder */
} Found;

/* *rest is what follows the folder in the path. */
static bool is_below(Str path, Str folder, Str *rest)
{
    *rest = path;
    return !folder.len || (str_take_prefix(rest, folder) && str_take_prefix(rest, STR("/")));
}

static bool exists(Found *found)
{
    size_t count;
    const File *files = files_all(&count);
    bool is_folder = !found->path.len;
    found->file = NULL;
    for (size_t i = 0; i < count && !found->file; i++) {
        if (str_equal(files[i].path, found->path))
            found->file = &files[i];
        is_folder |= is_below(files[i].path, found->path, &(Str){ 0 });
    }
    return found->file || is_folder;
}

/* Without a folder named "models" the root stands for it, so that a lone model needs no -m. */
static bool find(const char *path, const char *action, Found *found, Error *err)
{
    if (*path && path_normalize(str_from_c(path), found->text, &found->path)) {
        Str rest = found->path;
        if (str_equal_c(str_take_until(&rest, '/'), "models") &&
            !exists(&(Found){ .path = STR("models") }))
            found->path = rest;
        if (exists(found))
            return true;
    }
    return fail(err, "cannot %s %s: no module or disk has such a file", action, path);
}

static const File *file_of(OsFile file)
{
    size_t count, index = (size_t)file.handle - FIRST_HANDLE;
    const File *files = files_all(&count);
    return index < count ? &files[index] : NULL;
}

static FileInfo describe(const File *file)
{
    return (FileInfo){ .kind = FILE_REGULAR,
                       .size = file->extent.size,
                       .modified_ns = file->modified_s * (int64_t)NS_PER_SECOND,
                       .inode = (uintptr_t)file };
}

bool os_path_info(const char *path, FileInfo *info, Error *err)
{
    Found found;
    if (!find(path, "examine", &found, err))
        return false;
    *info = found.file
                ? describe(found.file)
                : (FileInfo){ .kind = FILE_DIRECTORY, .device = 1, .inode = str_hash(found.path) };
    return true;
}

bool os_file_info(OsFile file, FileInfo *info, Error *err)
{
    (void)err;
    *info = file_of(file) ? describe(file_of(file)) : (FileInfo){ .kind = FILE_OTHER };
    return true;
}

bool os_file_open(const char *path, OsFile *file, FileInfo *info, Error *err)
{
    Found found;
    *file = (OsFile){ -1, path };
    if (console_file_is_draft(path))
        file->handle = CONSOLE_HANDLE;
    else if (!find(path, "open", &found, err))
        return false;
    else if (!found.file)
        return fail(err, "%s is a directory, not a file", path);
    else
        file->handle = FIRST_HANDLE + (int)(found.file - files_all(&(size_t){ 0 }));
    return !info || os_file_info(*file, info, err);
}

void os_file_close(OsFile file)
{
    (void)file;
}

bool os_file_read_at(OsFile file, uint64_t offset, void *bytes, size_t len, Error *err)
{
    Str printed = file.handle == CONSOLE_HANDLE ? console_file_contents() : STR("");
    Extent source = file_of(file)
                        ? file_of(file)->extent
                        : (Extent){ .start = (uintptr_t)printed.ptr, .size = printed.len };
    if (!len)
        return true;
    if (offset > source.size || len > source.size - offset)
        return fail(err, "cannot read %zu bytes at offset %llu of %s: the file ends early", len,
                    (unsigned long long)offset, file.path);
    return extent_read(&source, offset, bytes, len, err) ||
           fail(err, "cannot read %s: %s", file.path, err->text);
}

void os_file_expect_read(OsFile file, uint64_t offset, size_t len)
{
    (void)file, (void)offset, (void)len;
}

bool os_read_file(const char *path, size_t limit, Arena *mem, Str *out, Error *err)
{
    OsFile file;
    FileInfo info;
    if (!os_file_open(path, &file, &info, err))
        return false;
    if (info.size > limit)
        return fail(err, "%s is larger than %zu bytes", path, limit);
    uint8_t *bytes = arena_array(mem, info.size, 1);
    if (!bytes)
        return fail(err, "not enough memory to read %s", path);
    *out = str_make(bytes, info.size);
    return os_file_read_at(file, 0, bytes, info.size, err);
}

bool os_list_directory(const char *path, Arena *mem, Str **names, size_t *count, Error *err)
{
    Found folder;
    if (!find(path, "open", &folder, err))
        return false;
    if (folder.file)
        return fail(err, "cannot open %s: not a directory", path);
    size_t total, listed = 0;
    const File *files = files_all(&total);
    Str *list = *names = ARENA_ARRAY(mem, Str, total), rest;
    bool fits = list != NULL;
    /* The paths through one folder are neighbours. */
    for (size_t i = 0; i < total && fits; i++) {
        if (!is_below(files[i].path, folder.path, &rest))
            continue;
        Str name = str_take_until(&rest, '/');
        if (listed && str_equal(list[listed - 1], name))
            continue;
        list[listed] = str_from_c(str_to_c(mem, name));
        fits = list[listed++].len > 0;
    }
    if (!fits)
        return fail(err, "not enough memory to list %s", path);
    sort_strs(list, listed);
    *count = listed;
    return true;
}

static bool stamp(bool known, const FileInfo *info, FileStamp *out)
{
    *out = (FileStamp){ .device = info->device, .inode = info->inode, .size = info->size };
    out->modified_s = out->changed_s = info->modified_ns / (int64_t)NS_PER_SECOND;
    return known;
}

bool os_file_stamp(OsFile file, FileStamp *out)
{
    FileInfo info = { 0 };
    return stamp(os_file_info(file, &info, &(Error){ 0 }), &info, out);
}

bool os_path_stamp(const char *path, FileStamp *out)
{
    FileInfo info = { 0 };
    return stamp(os_path_info(path, &info, &(Error){ 0 }), &info, out);
}
