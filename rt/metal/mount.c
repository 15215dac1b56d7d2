#include "rt/metal/files.h"

#include "rt/format.h"
#include "rt/metal/parse/tar.h"
#include "rt/metal/virtio.h"
#include "rt/sort.h"
#include "rt/str.h"

enum { MAX_FILES = 1 << 16 };

static Arena mem;
static File *files;
static size_t file_count;

const File *files_all(size_t *count)
{
    *count = file_count;
    return files;
}

bool extent_read(const Extent *extent, uint64_t offset, void *bytes, size_t len, Error *err)
{
    ASSERT(offset <= extent->size && len <= extent->size - offset);
    if (extent->disk)
        return disk_read(extent->disk, extent->start + offset, bytes, len, err);
    copy_bytes(bytes, (const void *)(extent->start + offset), len);
    return true;
}

bool path_normalize(Str path, char text[PATH_SIZE], Str *out)
{
    size_t len = 0;
    while (path.len) {
        Str part = str_take_until(&path, '/');
        if (str_equal_c(part, "..")) {
            size_t slash = str_find_last_byte(str_make(text, len), '/');
            len = slash == STR_NOT_FOUND ? 0 : slash;
        } else if (part.len && !str_equal_c(part, ".")) {
            len +=
                format_text(text + len, PATH_SIZE - len, "%s%.*s", len ? "/" : "", STR_ARG(part));
            if (len >= PATH_SIZE)
                return false;
        }
    }
    *out = str_make(text, len);
    return true;
}

static bool add_file(Str name, Extent extent, int64_t modified_s, Error *err)
{
    char text[PATH_SIZE];
    Str path;
    if (!path_normalize(name, text, &path) || !path.len)
        return fail(err, "'%.*s' cannot be a file's name", STR_ARG(name));
    if (file_count == MAX_FILES)
        return fail(err, "there are more than %d files", MAX_FILES);
    files[file_count++] = (File){ str_from_c(str_to_c(&mem, path)), extent, modified_s };
    return true;
}

static bool read_archive(void *extent, uint64_t offset, void *bytes, size_t len, Error *err)
{
    return extent_read(extent, offset, bytes, len, err);
}

static bool add_archive(Extent whole, Error *err)
{
    TarReader tar = { .read = read_archive, .context = &whole, .size = whole.size };
    TarFile file;
    TarResult result;
    while ((result = tar_next(&tar, &file, err)) == TAR_FILE)
        if (!add_file(str_from_c(file.name),
                      (Extent){ whole.disk, whole.start + file.offset, file.size }, file.modified_s,
                      err))
            return false;
    return result == TAR_END || fail(err, "the tar archive: %s", err->text);
}

static bool add_module(const BootModule *module, Error *err)
{
    Extent whole = { .start = module->place.start,
                     .size = module->place.end - module->place.start };
    Str bytes = str_make((const void *)whole.start, whole.size);
    if (tar_has_magic(bytes))
        return add_archive(whole, err);
    const char *unnamed = str_starts_with(bytes, STR("GGUF")) ? "initrd.gguf" : "initrd";
    return add_file(str_from_c(*module->name ? module->name : unnamed), whole, 0, err);
}

/* A disk is whole sectors, and a receipt names the hash of the exact file: so the size is given. */
static bool add_plain_disk(Extent whole, Str setting, Error *err)
{
    size_t colon = str_find_last_byte(setting, ':');
    uint64_t size;
    if (colon == STR_NOT_FOUND || !str_parse_u64(str_skip(setting, colon + 1), &size))
        return fail(err, "disk= needs NAME:BYTES, not '%.*s'", STR_ARG(setting));
    if (size > whole.size)
        return fail(err, "it has %llu bytes, too few for disk=%.*s", (unsigned long long)whole.size,
                    STR_ARG(setting));
    whole.size = size;
    return add_file(str_slice(setting, 0, colon), whole, 0, err);
}

static bool add_disk(size_t index, const Words *settings, size_t *named, Error *err)
{
    uint8_t first[TAR_BLOCK] = { 0 };
    Extent whole = { .disk = disk_open(index, err) };
    if (!whole.disk)
        return false;
    whole.size = disk_size(whole.disk);
    if (!extent_read(&whole, 0, first, MIN(sizeof first, whole.size), err))
        return false;
    if (tar_has_magic(str_make(first, sizeof first)))
        return add_archive(whole, err);
    const char *setting = words_value(settings, "disk", *named);
    if (setting) {
        ++*named;
        return add_plain_disk(whole, str_from_c(setting), err);
    }
    if (str_starts_with(str_make(first, sizeof first), STR("GGUF")))
        return fail(err, "it holds a model; give its file's name and size as disk=NAME.gguf:BYTES");
    print_err("warning: disk %zu is not used: it is no tar archive, and no disk= names it\n",
              index + 1);
    return true;
}

static int compare_paths(const void *a, const void *b, void *unused)
{
    (void)unused;
    return str_compare(((const File *)a)->path, ((const File *)b)->path);
}

bool files_mount(const BootInfo *boot, const Words *settings, Error *err)
{
    if (!arena_create(&mem, MAX_FILES * (sizeof(File) + PATH_SIZE + ARENA_BLOCK_OVERHEAD), err))
        return false;
    files = ARENA_ARRAY(&mem, File, MAX_FILES);
    for (size_t i = 0; i < boot->module_count; i++)
        if (!add_module(&boot->modules[i], err))
            return fail(err, "module %zu: %s", i + 1, err->text);
    size_t named = 0;
    for (size_t i = 0; i < virtio_count(VIRTIO_BLOCK); i++)
        if (!add_disk(i, settings, &named, err))
            return fail(err, "disk %zu: %s", i + 1, err->text);
    const char *spare = words_value(settings, "disk", named);
    if (spare)
        return fail(err, "there is no virtio disk for disk=%s", spare);

    sort(files, file_count, sizeof *files, compare_paths, NULL);
    for (size_t i = 1; i < file_count; i++)
        if (str_equal(files[i - 1].path, files[i].path))
            return fail(err, "two files are named %.*s", STR_ARG(files[i].path));
    return true;
}
