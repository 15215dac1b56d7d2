/* Opens a model's files, joins the parts of a split one, and vouches for their contents. */
#include <stdatomic.h>

#include "gguf/packed.h"
#include "gguf/part.h"
#include "rt/format.h"
#include "rt/sha256.h"
#include "rt/str.h"

/* The largest metadata in published models is about a tenth of this. */
#define MAX_HEAD_BYTES (256 * MIB)
/* An index entry is at most this many times the bytes that it describes. */
#define INDEX_GROWTH 16
/* Address space for what the other parts of a split model add: their paths and tensors. */
#define SPLIT_INDEX_BYTES (64 * MIB)
#define HASH_CHUNK        (256 * KIB)
#define SHOWN_PATH_BYTES  120
#define SPLIT_SUFFIX      "-%05zu-of-%05zu.gguf"

typedef struct {
    int64_t number, count, tensor_count; /* number counts from 0 */
} Split;

bool gguf_part_read(const GgufPart *part, uint64_t offset, void *dst, size_t len, Error *err)
{
    offset += part->start;
    if (part->file.path)
        return os_file_read_at(part->file, offset, dst, len, err);
    if (len)
        memcpy(dst, part->memory + offset, len);
    return true;
}

bool gguf_part_blame(const GgufPart *part, Error *err)
{
    Str path = str_from_c(part->file.path);
    size_t skipped = path.len > SHOWN_PATH_BYTES ? path.len - SHOWN_PATH_BYTES : 0;
    return path.len &&
           fail(err, "%s%s: %s", skipped ? "..." : "", part->file.path + skipped, err->text);
}

/* An empty model with arenas to suit a first part of this size. */
static Gguf *create(uint64_t file_size, size_t extra, Error *err)
{
    size_t head_size = MIN(file_size, MAX_HEAD_BYTES);
    Arena mem;
    if (!arena_create(&mem, MIN(INDEX_GROWTH * head_size, MAX_HEAD_BYTES) + 64 * KIB + extra, err))
        return NULL;
    Gguf *gguf = ARENA_NEW(&mem, Gguf);
    GgufPart *first = ARENA_NEW(&mem, GgufPart);
    ASSERT(gguf && first);
    gguf->mem = mem;
    gguf->parts = first;
    if (arena_create(&gguf->head, head_size + ARENA_BLOCK_OVERHEAD, err))
        return gguf;
    arena_destroy(&mem);
    return NULL;
}

void gguf_close(Gguf *gguf)
{
    if (!gguf)
        return;
    for (size_t i = 0; i < gguf->part_count; i++)
        if (gguf->parts[i].file.path && (i == 0 || !gguf->packed))
            os_file_close(gguf->parts[i].file);
    arena_destroy(&gguf->head);
    Arena mem = gguf->mem;
    arena_destroy(&mem);
}

static bool read_split(const Gguf *gguf, Split *split, Error *err)
{
    *split = (Split){ 0 };
    /* Merging leaves the keys in place, with a count of zero. */
    if (!gguf_get_int(gguf, "split.count", GGUF_OPTIONAL, 0, UINT16_MAX, &split->count, err))
        return false;
    return split->count <= 1 || (gguf_get_int(gguf, "split.no", GGUF_REQUIRED, 0, split->count - 1,
                                              &split->number, err) &&
                                 gguf_get_int(gguf, "split.tensors.count", GGUF_REQUIRED, 0,
                                              INT32_MAX, &split->tensor_count, err));
}

/* Parses one of the later parts, whose metadata is only the split keys, and keeps its tensors. */
static bool add_tensors(Gguf *gguf, const Split *expected, Gguf *scratch, Error *err)
{
    size_t number = gguf->part_count - 1;
    Split split;
    if (!gguf_parse(scratch, &gguf->parts[number], err) || !read_split(scratch, &split, err))
        return false;
    if (split.number != (int64_t)number || split.count != expected->count)
        return fail(err, "it says it is part %lld of %lld", (long long)split.number + 1,
                    (long long)MAX(split.count, 1));
    if (split.tensor_count != expected->tensor_count ||
        gguf->tensor_count + scratch->tensor_count > (size_t)expected->tensor_count)
        return fail(err, "its tensors do not fit split.tensors.count, %lld, of part 1",
                    (long long)expected->tensor_count);
    for (size_t i = 0; i < scratch->tensor_count; i++) {
        scratch->tensors[i].part = (uint32_t)number;
        gguf->tensors[gguf->tensor_count++] = scratch->tensors[i];
    }
    return true;
}

static bool open_next_part(Gguf *gguf, Str stem, size_t count, Error *err)
{
    size_t number = gguf->part_count + 1;
    size_t path_size = stem.len + sizeof "-00000-of-00000.gguf";
    char *path = ARENA_ARRAY(&gguf->mem, char, path_size);
    if (!path)
        return fail(err, "%zu parts are too many", count);
    format_text(path, path_size, "%.*s" SPLIT_SUFFIX, STR_ARG(stem), number, count);
    GgufPart *part = &gguf->parts[gguf->part_count];
    return os_file_open(path, &part->file, &part->info, err) ||
           fail(err, "part %zu of %zu: %s", number, count, err->text);
}

static bool add_part(Gguf *gguf, Str stem, const Split *split, Error *err)
{
    GgufPart *part = &gguf->parts[gguf->part_count];
    if (gguf->packed)
        *part = gguf->packed->parts[gguf->part_count];
    else if (!open_next_part(gguf, stem, (size_t)split->count, err))
        return false;
    gguf->part_count++;
    Gguf *scratch = create(part->info.size, 0, err);
    bool ok = scratch && add_tensors(gguf, split, scratch, err);
    gguf_close(scratch);
    return ok || gguf_part_blame(part, err);
}

/* Checks that the file is part one, makes room for the rest, and finds their common stem. */
static bool prepare_split(Gguf *gguf, const Split *split, Str *stem, Error *err)
{
    size_t count = (size_t)split->count;
    char suffix[sizeof "-00000-of-00000.gguf"];
    size_t suffix_len = format_text(suffix, sizeof suffix, SPLIT_SUFFIX, (size_t)1, count);
    if (split->number)
        return fail(err, "this is part %lld of %zu; give the one whose name ends in %s",
                    (long long)split->number + 1, count, suffix);
    Str path = str_from_c(gguf->parts[0].file.path);
    if (!gguf->packed && !str_ends_with(path, str_from_c(suffix)))
        return fail(err, "this is part 1 of %zu, and to find the others its name must end in %s",
                    count, suffix);
    *stem = gguf->packed ? path : str_slice(path, 0, path.len - suffix_len);

    size_t tensor_room = MAX((size_t)split->tensor_count, gguf->tensor_count);
    GgufTensor *tensors =
        arena_grow(&gguf->mem, gguf->tensors, gguf->tensor_count, tensor_room, sizeof *tensors);
    GgufPart *parts = arena_grow(&gguf->mem, gguf->parts, 1, count, sizeof *parts);
    if (!tensors || !parts)
        return fail(err, "%zu tensors in %zu parts are too many", tensor_room, count);
    gguf->tensors = tensors;
    gguf->parts = parts;
    return true;
}

/* If the file is an executable, narrows the first part to the model inside. */
static bool unpack(Gguf *gguf, Error *err)
{
    if (!packed_read(&gguf->parts[0], &gguf->mem, &gguf->packed, err))
        return false;
    if (gguf->packed)
        gguf->parts[0] = gguf->packed->parts[0];
    return true;
}

static bool check_packed_parts(const Gguf *gguf, const Split *split, Error *err)
{
    size_t needed = (size_t)MAX(split->count, 1);
    return !gguf->packed || gguf->packed->part_count == needed ||
           fail(err, "the model has %zu parts, but %zu are packed", needed,
                gguf->packed->part_count);
}

/* The first part is open. */
static bool load(Gguf *gguf, Error *err)
{
    Split split;
    if (!unpack(gguf, err) || !gguf_parse(gguf, &gguf->parts[0], err) ||
        !read_split(gguf, &split, err) || !check_packed_parts(gguf, &split, err))
        return gguf_part_blame(gguf->parts, err);
    if (split.count > 1) {
        Str stem;
        if (!prepare_split(gguf, &split, &stem, err))
            return gguf_part_blame(gguf->parts, err);
        while (gguf->part_count < (size_t)split.count)
            if (!add_part(gguf, stem, &split, err))
                return false;
        if (gguf->tensor_count != (size_t)split.tensor_count)
            return fail(err, "split.tensors.count is %lld, but the parts hold %zu tensors",
                        (long long)split.tensor_count, gguf->tensor_count) ||
                   gguf_part_blame(gguf->parts, err);
    }
    return gguf_index_tensors(gguf, err) || gguf_part_blame(gguf->parts, err);
}

/* Takes over the first part, even on failure. */
static bool open_from(GgufPart first, Gguf **out, Error *err)
{
    const char *path = first.file.path;
    Gguf *gguf = create(first.info.size, path ? SPLIT_INDEX_BYTES : 0, err);
    if (!gguf) {
        if (path)
            os_file_close(first.file);
        return false;
    }
    if (path) {
        first.file.path = str_to_c(&gguf->mem, str_from_c(path));
        ASSERT(first.file.path);
    }
    gguf->parts[gguf->part_count++] = first;
    if (!load(gguf, err)) {
        gguf_close(gguf);
        return false;
    }
    *out = gguf;
    return true;
}

bool gguf_open(const char *path, Gguf **out, Error *err)
{
    GgufPart first = { 0 };
    if (os_path_info(path, &first.info, err) && first.info.kind == FILE_DIRECTORY)
        return fail(err, "%s is a folder, not a GGUF file (`convert` reads Hugging Face folders)",
                    path);
    return os_file_open(path, &first.file, &first.info, err) && open_from(first, out, err);
}

bool gguf_open_memory(Str bytes, Gguf **out, Error *err)
{
    return open_from((GgufPart){ .memory = bytes.ptr, .info.size = bytes.len }, out, err);
}

uint32_t gguf_version(const Gguf *gguf)
{
    return gguf->version;
}

Str gguf_packed_name(const Gguf *gguf)
{
    return gguf->packed ? gguf->packed->name : STR("");
}

size_t gguf_part_count(const Gguf *gguf)
{
    return gguf->part_count;
}

uint64_t gguf_metadata_bytes(const Gguf *gguf)
{
    return gguf->head_bytes;
}

uint64_t gguf_total_size(const Gguf *gguf)
{
    uint64_t size = 0;
    for (size_t i = 0; i < gguf->part_count; i++)
        size += gguf->parts[i].info.size;
    return size;
}

bool gguf_parts_unchanged(const GgufPart *parts, size_t count, Error *err)
{
    for (size_t i = 0; i < count && parts[i].file.path; i++) {
        const GgufPart *part = &parts[i];
        FileInfo now;
        if (!os_file_info(part->file, &now, err))
            return false;
        if (now.size != part->info.size + part->surrounding ||
            now.modified_ns != part->info.modified_ns)
            return fail(err, "%s has changed since it was opened", part->file.path);
    }
    return true;
}

bool gguf_check_unchanged(const Gguf *gguf, Error *err)
{
    return gguf_parts_unchanged(gguf->parts, gguf->part_count, err);
}

bool gguf_check_not_input(const Gguf *input, const char *path, Error *err)
{
    FileInfo info;
    if (!os_path_info(path, &info, err))
        return true;
    for (size_t i = 0; i < input->part_count; i++)
        if (input->parts[i].info.device == info.device && input->parts[i].info.inode == info.inode)
            return fail(err, "%s is the input; choose another name for the output", path);
    return true;
}

bool gguf_check_packed_sha256(const Gguf *gguf, const uint8_t digest[32], Error *err)
{
    if (!gguf->packed || !memcmp(digest, gguf->packed->sha256, SHA256_BYTES))
        return true;
    error_set(err, "the model inside is damaged: its SHA-256 is not the one it was packed with");
    return gguf_part_blame(gguf->parts, err);
}

bool gguf_sha256(const Gguf *gguf, const _Atomic bool *cancel, uint8_t digest[32], Error *err)
{
    uint8_t chunk[HASH_CHUNK];
    Sha256 hash;
    sha256_init(&hash);
    for (size_t i = 0; i < gguf->part_count; i++) {
        const GgufPart *part = &gguf->parts[i];
        for (uint64_t offset = 0; offset < part->info.size; offset += sizeof chunk) {
            if (cancel && atomic_load(cancel))
                return fail(err, "hashing the model was cancelled");
            size_t len = MIN(sizeof chunk, part->info.size - offset);
            if (!gguf_part_read(part, offset, chunk, len, err))
                return false;
            sha256_update(&hash, chunk, len);
        }
    }
    sha256_final(&hash, digest);
    return gguf_check_unchanged(gguf, err) && gguf_check_packed_sha256(gguf, digest, err);
}
