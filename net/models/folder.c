#include "net/models/folder.h"

#include "rt/format.h"
#include "rt/platform.h"
#include "rt/str.h"

#define SCAN_ARENA (64 * MIB)

typedef struct {
    Folder *folder;
    Listing *listing;
    const Stored *kept[MAX_MODELS]; /* the known models whose files are as they were */
    size_t kept_count, new_count;
} Scan;

bool folder_open(Folder *folder, const StoreOptions *options, Error *err)
{
    folder->options = options;
    FileInfo info;
    return os_path_info(options->folder, &info, err) &&
           (info.kind == FILE_DIRECTORY ||
            fail(err, "%s is not a folder; serve one file with -m", options->folder));
}

static void warn_once(Folder *folder, const Error *warning)
{
    uint64_t hash = str_hash(str_from_c(warning->text));
    bool repeated = false;
    for (size_t i = 0; i < folder->earlier.count; i++)
        repeated |= folder->earlier.hashes[i] == hash;
    if (folder->latest.count < MAX_FOLDER_FILES)
        folder->latest.hashes[folder->latest.count++] = hash;
    if (!repeated)
        print_err("skipped: %s\n", warning->text);
}

/* Downloaders make these at full size and fill them in, so they can look whole. */
static bool is_unfinished(Str name)
{
    static const Str endings[] = { STR_INIT(".part"),       STR_INIT(".partial"),
                                   STR_INIT("-partial"),    STR_INIT(".incomplete"),
                                   STR_INIT(".crdownload"), STR_INIT(".download"),
                                   STR_INIT(".tmp") };
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (str_ends_with(name, endings[i]))
            return true;
    return false;
}

/* Whether the name ends like "-00002-of-00003.gguf", and part 1 is there to speak for it. */
static bool follows_first_part(Str name, const Str *names, size_t count)
{
    Str first = STR("-00001-of-");
    size_t suffix_len = first.len + STR("00003.gguf").len;
    if (name.len < suffix_len)
        return false;
    size_t start = name.len - suffix_len, end = start + first.len;
    for (size_t i = 0; i < count && str_compare(names[i], name) < 0; i++)
        if (names[i].len == name.len && str_starts_with(names[i], str_slice(name, 0, start)) &&
            str_equal(str_slice(names[i], start, end), first) &&
            str_ends_with(names[i], str_skip(name, end - STR("-of-").len)))
            return true;
    return false;
}

static const Stored *find_kept(const Scan *scan, const char *path)
{
    for (size_t i = 0; i < scan->kept_count; i++)
        if (str_equal_c(str_from_c(path), scan->kept[i]->path))
            return scan->kept[i];
    return NULL;
}

static const Stored *find_namesake(const Scan *scan, Str name)
{
    for (size_t i = 0; i < scan->kept_count; i++)
        if (model_names_match(scan->kept[i]->served.name, name))
            return scan->kept[i];
    for (size_t i = 0; i < scan->listing->count; i++)
        if (model_names_match(scan->listing->models[i]->served.name, name))
            return scan->listing->models[i];
    return NULL;
}

static void add(Listing *listing, const Stored *model, bool is_new)
{
    listing->is_new[listing->count] = is_new;
    listing->models[listing->count++] = (Stored *)model;
}

typedef enum { FILE_LISTED, FILE_SKIPPED, FILE_CLASHES } Verdict;

static Verdict add_new(Scan *scan, const char *path, Error *err)
{
    Stored *model = NULL;
    if (is_unfinished(str_from_c(path)))
        error_set(err, "%s is named like an unfinished download", path);
    else if (scan->kept_count + scan->new_count == MAX_MODELS)
        error_set(err, "%s is past the limit of %d models", path, MAX_MODELS);
    else
        model = stored_open(path, (Str){ 0 }, scan->folder->options, err);
    if (!model)
        return FILE_SKIPPED;
    const Stored *namesake = find_namesake(scan, model->served.name);
    if (namesake) {
        error_set(err, "two files would get the same name; rename one: %s and %s", path,
                  namesake->path);
        stored_close(model);
        return FILE_CLASHES;
    }
    add(scan->listing, model, true);
    scan->new_count++;
    return FILE_LISTED;
}

static bool visit(Scan *scan, Str name, Arena *mem, Error *err)
{
    const char *folder = scan->folder->options->folder;
    Buffer text = buffer_make(mem, SIZE_MAX);
    buffer_printf(&text, "%s%s%.*s%c", folder,
                  str_ends_with(str_from_c(folder), STR("/")) ? "" : "/", STR_ARG(name), 0);
    if (text.overflow)
        return fail(err, "not enough memory to search %s", folder);
    const char *path = (const char *)text.ptr;
    const Stored *kept = find_kept(scan, path);
    if (kept) {
        add(scan->listing, kept, false);
        return true;
    }
    Verdict verdict = add_new(scan, path, err);
    if (verdict == FILE_CLASHES && !scan->folder->scanned)
        return false;
    if (verdict != FILE_LISTED)
        warn_once(scan->folder, err);
    return true;
}

static bool visit_all(Scan *scan, Arena *mem, Error *err)
{
    const char *folder = scan->folder->options->folder;
    Str *names;
    size_t count;
    if (!os_list_directory(folder, mem, &names, &count, err))
        return false;
    if (count > MAX_FOLDER_FILES)
        return fail(err, "%s has %zu files; the limit is %d", folder, count, MAX_FOLDER_FILES);
    for (size_t i = 0; i < count; i++)
        if (!str_starts_with(names[i], STR(".")) && !follows_first_part(names[i], names, count) &&
            !visit(scan, names[i], mem, err))
            return false;
    return scan->listing->count || scan->folder->scanned ||
           fail(err, "%s holds no model; put a GGUF file, or a link to one, in it", folder);
}

static void log_changes(const Catalog *known, const Listing *listing)
{
    for (size_t i = 0; i < known->count; i++) {
        size_t at = 0;
        while (at < listing->count && &listing->models[at]->served != known->models[i])
            at++;
        if (at == listing->count)
            print_err("withdrew '%.*s', whose file has changed or gone\n",
                      STR_ARG(known->models[i]->name));
    }
    for (size_t i = 0; i < listing->count; i++)
        if (listing->is_new[i])
            print_err("found '%.*s'\n", STR_ARG(listing->models[i]->served.name));
}

bool folder_scan(Folder *folder, const Catalog *known, Listing *out, Error *err)
{
    Scan scan = { .folder = folder, .listing = out };
    for (size_t i = 0; i < known->count; i++)
        if (stored_is_current(stored_of(known->models[i])))
            scan.kept[scan.kept_count++] = stored_of(known->models[i]);
    folder->earlier = folder->latest;
    folder->latest.count = 0;
    out->count = 0;

    Arena mem = { 0 };
    bool ok = arena_create(&mem, SCAN_ARENA, err) && visit_all(&scan, &mem, err);
    arena_destroy(&mem);
    if (!ok) {
        listing_discard(out);
        if (folder->scanned)
            warn_once(folder, err);
        return false;
    }
    folder->scanned = true;
    out->changed = scan.new_count || out->count != known->count;
    log_changes(known, out);
    return true;
}

void listing_discard(Listing *listing)
{
    for (size_t i = 0; i < listing->count; i++)
        if (listing->is_new[i])
            stored_close(listing->models[i]);
    listing->count = 0;
}
