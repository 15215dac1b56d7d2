/* Parses the head of one GGUF file: magic, version, two counts, the metadata entries, then the
 * tensor descriptions. Its length is not recorded, so it is read as the parse advances. */
#include "gguf/identify.h"
#include "gguf/part.h"
#include "rt/str.h"

enum {
    READ_AHEAD = 256 * 1024,
    MAX_ARRAY_DEPTH = 4,
    MAX_KEY_BYTES = 65535,
    /* The fewest bytes each can take, which bounds a declared count before it costs memory. */
    MIN_STRING_BYTES = 8,
    MIN_ARRAY_BYTES = 4 + 8,
    MIN_ENTRY_BYTES = 8 + 4 + 1,
    MIN_TENSOR_BYTES = 8 + 4 + 4 + 8,
};

typedef struct {
    const GgufPart *part;
    uint8_t *head; /* room for the first `cap` bytes of the file, of which `loaded` are read */
    size_t cap, loaded, position;
    Arena *mem;
    Error *err;
} Cursor;

static uint64_t remaining(const Cursor *in)
{
    return in->part->info.size - in->position;
}

static bool take(Cursor *in, uint64_t len, Str *out)
{
    if (len > remaining(in))
        return fail(in->err,
                    "%llu bytes needed, but only %llu remain: the file is cut off or damaged",
                    (unsigned long long)len, (unsigned long long)remaining(in));
    if (len > in->cap - in->position)
        return fail(in->err, "the metadata is larger than %zu MiB", in->cap / MIB);
    size_t end = in->position + len;
    if (end > in->loaded) {
        size_t target = MIN(end + READ_AHEAD, in->cap);
        if (!gguf_part_read(in->part, in->loaded, in->head + in->loaded, target - in->loaded,
                            in->err))
            return false;
        in->loaded = target;
    }
    *out = str_make(in->head + in->position, len);
    in->position = end;
    return true;
}

static bool take_u32(Cursor *in, uint32_t *out)
{
    Str bytes;
    return take(in, sizeof *out, &bytes) && str_take_u32le(&bytes, out);
}

static bool take_u64(Cursor *in, uint64_t *out)
{
    Str bytes;
    return take(in, sizeof *out, &bytes) && str_take_u64le(&bytes, out);
}

static bool take_string(Cursor *in, Str *out)
{
    uint64_t len;
    return take_u64(in, &len) && take(in, len, out);
}

static bool take_value_type(Cursor *in, GgufValueType *out)
{
    uint32_t number;
    if (!take_u32(in, &number))
        return false;
    if (number >= GGUF_VALUE_TYPES)
        return fail(in->err, "unknown value type %u", number);
    *out = (GgufValueType)number;
    return true;
}

static bool check_count(Cursor *in, uint64_t count, size_t bytes_each, const char *what)
{
    return count <= remaining(in) / bytes_each ||
           fail(in->err,
                "%llu %s declared, but only %llu bytes remain: the file is cut off or damaged",
                (unsigned long long)count, what, (unsigned long long)remaining(in));
}

/* Room for `count` items, each of which takes at least bytes_each in the file. */
static void *allocate(Cursor *in, uint64_t count, size_t bytes_each, size_t size, const char *what)
{
    if (!check_count(in, count, bytes_each, what))
        return NULL;
    void *items = arena_array(in->mem, count, size);
    if (!items)
        error_set(in->err, "%llu %s are too many", (unsigned long long)count, what);
    return items;
}

static bool take_array(Cursor *in, unsigned depth, GgufArray *out);

/* out->type is set. */
static bool take_values(Cursor *in, uint64_t count, unsigned depth, GgufArray *out)
{
    out->count = count;
    if (out->type == GGUF_VALUE_STRING) {
        Str *strings = allocate(in, count, MIN_STRING_BYTES, sizeof *strings, "strings");
        for (size_t i = 0; strings && i < count; i++)
            if (!take_string(in, &strings[i]))
                return false;
        out->strings = strings;
        return strings != NULL;
    }
    if (out->type == GGUF_VALUE_ARRAY) {
        GgufArray *arrays = allocate(in, count, MIN_ARRAY_BYTES, sizeof *arrays, "arrays");
        for (size_t i = 0; arrays && i < count; i++)
            if (!take_array(in, depth + 1, &arrays[i]))
                return false;
        out->arrays = arrays;
        return arrays != NULL;
    }
    size_t width = gguf_value_bytes(out->type);
    Str packed;
    if (!check_count(in, count, width, "values") || !take(in, count * width, &packed))
        return false;
    out->packed = packed.ptr;
    return true;
}

static bool take_array(Cursor *in, unsigned depth, GgufArray *out)
{
    if (depth > MAX_ARRAY_DEPTH)
        return fail(in->err, "arrays are nested more than %d deep", MAX_ARRAY_DEPTH);
    uint64_t count;
    return take_value_type(in, &out->type) && take_u64(in, &count) &&
           take_values(in, count, depth, out);
}

static bool take_entry(Cursor *in, size_t index, GgufEntry *entry)
{
    if (!take_string(in, &entry->key))
        return fail(in->err, "metadata key %zu: %s", index + 1, in->err->text);
    if (!entry->key.len || entry->key.len > MAX_KEY_BYTES)
        return fail(in->err, "metadata key %zu is %s", index + 1,
                    entry->key.len ? "too long" : "empty");
    if (take_value_type(in, &entry->value.type)) {
        entry->is_array = entry->value.type == GGUF_VALUE_ARRAY;
        if (entry->is_array ? take_array(in, 1, &entry->value)
                            : take_values(in, 1, 0, &entry->value))
            return true;
    }
    return fail(in->err, "metadata %.*s: %s", (int)MIN(entry->key.len, 60u),
                (const char *)entry->key.ptr, in->err->text);
}

static bool take_tensor_name(Cursor *in, GgufTensor *tensor)
{
    Str name;
    if (!take_string(in, &name))
        return false;
    if (!name.len)
        return fail(in->err, "its name is empty");
    if (name.len >= GGUF_NAME_SIZE)
        return fail(in->err, "its name is longer than %d bytes: %.*s", GGUF_NAME_SIZE - 1,
                    STR_ARG(name));
    for (size_t i = 0; i < name.len; i++)
        if (name.ptr[i] < ' ' || name.ptr[i] == 0x7f)
            return fail(in->err, "its name has a control character: %.*s", STR_ARG(name));
    memcpy(tensor->name, name.ptr, name.len);
    return true;
}

static bool take_tensor_shape(Cursor *in, GgufTensor *tensor)
{
    if (!take_u32(in, &tensor->dim_count))
        return false;
    if (tensor->dim_count > GGUF_MAX_DIMS)
        return fail(in->err, "%u dimensions, more than %d", tensor->dim_count, GGUF_MAX_DIMS);
    int64_t values = 1;
    for (size_t i = 0; i < GGUF_MAX_DIMS; i++) {
        tensor->dims[i] = 1;
        if (i < tensor->dim_count && !take_u64(in, &tensor->dims[i]))
            return false;
        if ((int64_t)tensor->dims[i] <= 0)
            return fail(in->err, "dimension %zu is %lld", i, (long long)tensor->dims[i]);
        if (__builtin_mul_overflow(values, (int64_t)tensor->dims[i], &values))
            return fail(in->err, "its number of values overflows");
    }
    tensor->values = (uint64_t)values;
    return true;
}

static bool take_tensor(Cursor *in, size_t index, GgufTensor *tensor)
{
    if (!take_tensor_name(in, tensor))
        return fail(in->err, "tensor %zu: %s", index + 1, in->err->text);
    uint32_t type;
    if (!take_tensor_shape(in, tensor) || !take_u32(in, &type) || !take_u64(in, &tensor->offset))
        return fail(in->err, "tensor %s: %s", tensor->name, in->err->text);
    tensor->type = (GgufType)type;
    return true;
}

static bool take_signature(Cursor *in, uint32_t *version)
{
    Str start;
    if (!take(in, MIN(in->cap, (size_t)IDENTIFY_BYTES), &start))
        return false;
    if (!str_starts_with(start, STR("GGUF"))) {
        const char *kind = identify_file(start);
        return kind ? fail(in->err, "this is %s, not a GGUF file", kind)
                    : fail(in->err, "not a GGUF file: it does not start with \"GGUF\"");
    }
    in->position = STR("GGUF").len;
    if (!take_u32(in, version))
        return false;
    if (*version && !(*version & 0xffffff))
        return fail(in->err, "this is a big-endian GGUF file; only little-endian ones are read");
    return *version == 2 || *version == 3 ||
           fail(in->err, "GGUF version %u is not supported, only 2 and 3", *version);
}

bool gguf_parse(Gguf *gguf, const GgufPart *part, Error *err)
{
    Cursor in = { .part = part, .mem = &gguf->mem, .err = err };
    in.cap = MIN(part->info.size, gguf->head.cap - ARENA_BLOCK_OVERHEAD);
    in.head = arena_array(&gguf->head, in.cap, 1);
    ASSERT(in.head);

    uint64_t tensor_count, entry_count;
    if (!take_signature(&in, &gguf->version) || !take_u64(&in, &tensor_count) ||
        !take_u64(&in, &entry_count))
        return false;

    gguf->entries = allocate(&in, entry_count, MIN_ENTRY_BYTES, sizeof(GgufEntry), "metadata keys");
    if (!gguf->entries)
        return false;
    gguf->entry_count = entry_count;
    for (size_t i = 0; i < entry_count; i++)
        if (!take_entry(&in, i, &gguf->entries[i]))
            return false;

    gguf->tensors = allocate(&in, tensor_count, MIN_TENSOR_BYTES, sizeof(GgufTensor), "tensors");
    if (!gguf->tensors)
        return false;
    gguf->tensor_count = tensor_count;
    for (size_t i = 0; i < tensor_count; i++)
        if (!take_tensor(&in, i, &gguf->tensors[i]))
            return false;
    gguf->head_bytes = in.position;

    return gguf_index_entries(gguf, err) &&
           gguf_place_tensors(gguf, in.position, part->info.size, err);
}
