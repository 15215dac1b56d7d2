#include "gguf/hf/folder.h"

#include "gguf/identify.h"
#include "rt/decimal.h"
#include "rt/platform.h"
#include "rt/str.h"

/* The largest published tokenizer.json is about half of this. */
#define MAX_FILE_BYTES (64 * MIB)

const char *folder_path(const Folder *folder, Str name, Error *err)
{
    Buffer path = buffer_make(folder->mem, SIZE_MAX);
    bool has_slash = str_ends_with(str_from_c(folder->path), STR("/"));
    buffer_printf(&path, "%s%s%.*s", folder->path, has_slash ? "" : "/", STR_ARG(name));
    buffer_append_byte(&path, 0);
    if (!path.overflow)
        return (const char *)path.ptr;
    error_set(err, "out of memory for a file's name");
    return NULL;
}

/* A dangling link counts, so that a broken download is reported and not skipped. */
bool folder_has(const Folder *folder, const char *name)
{
    size_t mark = arena_mark(folder->mem), count;
    Str *names;
    Error ignored;
    bool found = false;
    if (os_list_directory(folder->path, folder->mem, &names, &count, &ignored))
        for (size_t i = 0; i < count; i++)
            found |= str_equal_c(names[i], name);
    arena_rewind(folder->mem, mark);
    return found;
}

bool folder_read(const Folder *folder, const char *name, GgufNeed need, Str *out, Error *err)
{
    *out = (Str){ 0 };
    if (need == GGUF_OPTIONAL && !folder_has(folder, name))
        return true;
    const char *path = folder_path(folder, str_from_c(name), err);
    if (!path || !os_read_file(path, MAX_FILE_BYTES, folder->mem, out, err))
        return false;
    if (!out->len || str_starts_with(*out, STR(LFS_POINTER_START)))
        return fail(err, "%s is %s", path, identify_file(*out));
    return true;
}

bool folder_read_json(const Folder *folder, const char *name, GgufNeed need, const Json **out,
                      Error *err)
{
    *out = NULL;
    Str text;
    if (!folder_read(folder, name, need, &text, err))
        return false;
    if (!text.len)
        return true;
    Json *json = ARENA_NEW(folder->mem, Json);
    if (!json)
        return fail(err, "%s: out of memory", name);
    if (!json_parse(text, folder->mem, json, err))
        return fail(err, "%s: %s", name, err->text);
    *out = json;
    return json_is(json, JSON_OBJECT) ||
           fail(err, "%s holds %s, not an object", name, json_type_name(json));
}

/* *value is NULL if an optional field is absent. */
static bool find_number(const Json *object, const char *key, GgufNeed need, const Json **value,
                        Error *err)
{
    *value = json_present(json_get(object, key)) ? json_get(object, key) : NULL;
    if (!*value)
        return need == GGUF_OPTIONAL || fail(err, "%s is missing", key);
    return json_is(*value, JSON_NUMBER) ||
           fail(err, "%s is %s, not a number", key, json_type_name(*value));
}

bool hf_int(const Json *object, const char *key, GgufNeed need, int64_t min, int64_t max,
            int64_t *out, Error *err)
{
    const Json *value;
    if (!find_number(object, key, need, &value, err))
        return false;
    return !value || (json_to_i64(value, out) && *out >= min && *out <= max) ||
           fail(err, "%s is %.*s, not a whole number from %lld to %lld", key,
                STR_ARG(json_text(value)), (long long)min, (long long)max);
}

bool hf_positive_f32(const Json *object, const char *key, GgufNeed need, uint32_t *bits, Error *err)
{
    const Json *value;
    if (!find_number(object, key, need, &value, err))
        return false;
    return !value || (decimal_to_f32(json_text(value), bits) == DECIMAL_OK && (int32_t)*bits > 0) ||
           fail(err, "%s is %.*s, not a positive number that fits 32 bits", key,
                STR_ARG(json_text(value)));
}

bool hf_bool(const Json *object, const char *key, bool *out, Error *err)
{
    const Json *value = json_get(object, key);
    return !json_present(value) || json_to_bool(value, out) ||
           fail(err, "%s is %s, not true or false", key, json_type_name(value));
}

bool hf_expect(const Json *object, const char *key, bool expected, Error *err)
{
    bool value = expected;
    return hf_bool(object, key, &value, err) &&
           (value == expected ||
            fail(err, "%s = %s is not supported", key, value ? "true" : "false"));
}

bool hf_is_one_of(const Json *value, const char *const *list)
{
    for (; *list; list++)
        if (json_equals(value, *list))
            return true;
    return false;
}
