#include "gguf/hf/safetensors.h"

#include "gguf/identify.h"
#include "rt/sort.h"
#include "rt/str.h"

#define SINGLE_FILE      "model.safetensors"
#define INDEX_FILE       SINGLE_FILE ".index.json"
#define MAX_HEADER_BYTES (16 * MIB)

enum { LENGTH_BYTES = 8, MAX_SHARDS = 1000 };

static bool read_header(const GgufPart *shard, Arena *mem, Str *header, Error *err)
{
    uint8_t bytes[IDENTIFY_BYTES] = { 0 };
    Str start = str_make(bytes, MIN(sizeof bytes, shard->info.size)), rest = start;
    if (!gguf_part_read(shard, 0, bytes, start.len, err))
        return false;
    uint64_t len;
    if (!str_take_u64le(&rest, &len) || len > UINT32_MAX || !str_starts_with(rest, STR("{"))) {
        const char *kind = identify_file(start);
        return fail(err, "this is %s%snot a safetensors file", kind ? kind : "", kind ? ", " : "");
    }
    if (len > shard->info.size - LENGTH_BYTES)
        return fail(err, "the file is cut off: its header needs %llu bytes, but it has %llu",
                    (unsigned long long)len + LENGTH_BYTES, (unsigned long long)shard->info.size);
    uint8_t *text = len <= MAX_HEADER_BYTES ? arena_array(mem, len, 1) : NULL;
    if (!text)
        return fail(err, "a header of %llu bytes is too large", (unsigned long long)len);
    *header = str_make(text, len);
    return gguf_part_read(shard, LENGTH_BYTES, text, len, err);
}

static bool read_shape(const Json *shape, uint64_t span, Safetensor *tensor, Error *err)
{
    tensor->dim_count = json_count(shape);
    if (!json_is(shape, JSON_ARRAY) || tensor->dim_count > GGUF_MAX_DIMS)
        return fail(err, "shape is not a list of at most %d numbers", GGUF_MAX_DIMS);
    uint64_t bytes = tensor->is_bytes ? 1 : gguf_row_bytes(tensor->type, 1);
    for (size_t i = 0; i < tensor->dim_count; i++)
        if (!json_to_u64(json_at(shape, tensor->dim_count - 1 - i), &tensor->dims[i]) ||
            __builtin_mul_overflow(bytes, tensor->dims[i], &bytes))
            return fail(err, "shape holds a bad or overflowing extent");
    return bytes == span || fail(err, "its shape needs %llu bytes, but data_offsets span %llu",
                                 (unsigned long long)bytes, (unsigned long long)span);
}

/* Offsets are left relative to the data. */
static bool read_description(const Json *description, Safetensor *tensor, uint64_t *end, Error *err)
{
    static const GgufType types[] = { GGUF_F32, GGUF_F16, GGUF_BF16 };
    const Json *offsets = json_get(description, "data_offsets");
    if (!json_to_str(json_get(description, "dtype"), &tensor->dtype))
        return fail(err, "dtype is missing");
    if (json_count(offsets) != 2 || !json_to_u64(json_at(offsets, 0), &tensor->offset) ||
        !json_to_u64(json_at(offsets, 1), end) || *end < tensor->offset || *end > INT64_MAX)
        return fail(err, "data_offsets is not a start and an end");
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        if (str_equal_c(tensor->dtype, gguf_type_info(types[i])->name)) {
            tensor->type = types[i];
            tensor->supported = true;
        }
    }
    tensor->is_bytes = str_equal_c(tensor->dtype, "U8");
    return !(tensor->supported || tensor->is_bytes) ||
           read_shape(json_get(description, "shape"), *end - tensor->offset, tensor, err);
}

static int compare_names(const void *a, const void *b, void *context)
{
    (void)context;
    return str_compare(((const Safetensor *)a)->name, ((const Safetensor *)b)->name);
}

static bool sort_by_name(Safetensors *set, Error *err)
{
    sort(set->tensors, set->count, sizeof *set->tensors, compare_names, NULL);
    for (size_t i = 1; i < set->count; i++)
        if (str_equal(set->tensors[i - 1].name, set->tensors[i].name))
            return fail(err, "tensor %.*s is in two shards", STR_ARG(set->tensors[i].name));
    return true;
}

bool safetensors_add_shard(Safetensors *set, const GgufPart *shard, Arena *mem, Error *err)
{
    Str text;
    Json header;
    if (!read_header(shard, mem, &text, err) || !json_parse(text, mem, &header, err))
        return false;
    Safetensor *tensors =
        arena_grow(mem, set->tensors, set->count, set->count + header.count, sizeof *tensors);
    if (!tensors)
        return fail(err, "%u tensors are too many", header.count);
    set->tensors = tensors;

    uint64_t data_start = LENGTH_BYTES + text.len, data_size = 0, claimed = 0;
    for (size_t i = 0; i < header.count; i++) {
        const JsonMember *member = &header.members[i];
        if (str_equal_c(member->key, "__metadata__"))
            continue;
        Safetensor *tensor = &tensors[set->count++];
        *tensor = (Safetensor){ .name = member->key, .shard = shard };
        uint64_t end;
        if (!read_description(&member->value, tensor, &end, err))
            return fail(err, "tensor %.*s: %s", STR_ARG(member->key), err->text);
        data_size = MAX(data_size, end);
        claimed += end - tensor->offset;
        if (claimed > data_size)
            return fail(err, "tensor %.*s overlaps another", STR_ARG(member->key));
        tensor->offset += data_start;
    }
    if (data_start + data_size > shard->info.size)
        return fail(err, "the file is cut off: its tensors need %llu bytes, but it has %llu",
                    (unsigned long long)data_start + data_size,
                    (unsigned long long)shard->info.size);
    return sort_by_name(set, err);
}

static bool open_shard(const Folder *folder, Str name, Safetensors *set, Error *err)
{
    if (set->shard_count == MAX_SHARDS)
        return fail(err, INDEX_FILE " lists more than %d shards", MAX_SHARDS);
    GgufPart *shard = &set->shards[set->shard_count];
    const char *path = folder_path(folder, name, err);
    if (!path || !os_file_open(path, &shard->file, &shard->info, err))
        return false;
    set->shard_count++;
    return safetensors_add_shard(set, shard, folder->mem, err) || gguf_part_blame(shard, err);
}

static bool open_listed_shards(const Folder *folder, Safetensors *set, Error *err)
{
    const Json *index;
    if (!folder_read_json(folder, INDEX_FILE, GGUF_REQUIRED, &index, err))
        return false;
    const Json *map = json_get(index, "weight_map");
    if (!json_is(map, JSON_OBJECT))
        return fail(err, INDEX_FILE " has no weight_map");
    for (size_t i = 0; i < map->count; i++) {
        Str tensor = map->members[i].key, file;
        if (!json_to_str(&map->members[i].value, &file) ||
            str_find_byte(file, '/') != STR_NOT_FOUND || str_find_byte(file, 0) != STR_NOT_FOUND)
            return fail(err, INDEX_FILE ": %.*s is not mapped to a file in this folder",
                        STR_ARG(tensor));
        bool is_open = false;
        for (size_t k = 0; k < set->shard_count; k++) {
            Str path = str_from_c(set->shards[k].file.path);
            is_open |= str_equal(str_skip(path, str_find_last_byte(path, '/') + 1), file);
        }
        if (!is_open && !open_shard(folder, file, set, err))
            return false;
    }
    return true;
}

bool safetensors_open_file(const Folder *folder, const char *name, Safetensors *out, Error *err)
{
    *out = (Safetensors){ .shards = ARENA_NEW(folder->mem, GgufPart) };
    return out->shards ? open_shard(folder, str_from_c(name), out, err)
                       : fail(err, "out of memory for %s", name);
}

bool safetensors_open(const Folder *folder, Safetensors *out, Error *err)
{
    *out = (Safetensors){ .shards = ARENA_ARRAY(folder->mem, GgufPart, MAX_SHARDS) };
    if (!out->shards)
        return fail(err, "out of memory for the list of shards");
    if (folder_has(folder, SINGLE_FILE))
        return open_shard(folder, STR(SINGLE_FILE), out, err);
    if (folder_has(folder, INDEX_FILE))
        return open_listed_shards(folder, out, err);
    bool pickled = folder_has(folder, "pytorch_model.bin") ||
                   folder_has(folder, "pytorch_model.bin.index.json");
    return fail(err, "%s has neither " SINGLE_FILE " nor " INDEX_FILE "%s", folder->path,
                pickled ? "; pytorch_model.bin is not read" : "");
}

void safetensors_close(Safetensors *set)
{
    for (size_t i = 0; i < set->shard_count; i++)
        os_file_close(set->shards[i].file);
    set->shard_count = 0;
}

Safetensor *safetensors_find(const Safetensors *set, Str name)
{
    size_t low = 0, high = set->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (str_compare(set->tensors[middle].name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low < set->count && str_equal(set->tensors[low].name, name) ? &set->tensors[low] : NULL;
}
