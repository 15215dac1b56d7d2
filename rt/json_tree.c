#include "rt/json.h"

#include "rt/decimal.h"
#include "rt/str.h"

bool json_is(const Json *value, JsonType type)
{
    return value && value->type == type;
}

bool json_present(const Json *value)
{
    return value && value->type != JSON_NULL;
}

size_t json_count(const Json *value)
{
    return json_is(value, JSON_ARRAY) || json_is(value, JSON_OBJECT) ? value->count : 0;
}

static Json *find_member(const Json *object, Str key)
{
    for (size_t i = 0; i < object->count; i++)
        if (str_equal(object->members[i].key, key))
            return &object->members[i].value;
    return NULL;
}

const Json *json_get_str(const Json *object, Str key)
{
    return json_is(object, JSON_OBJECT) ? find_member(object, key) : NULL;
}

const Json *json_get(const Json *object, const char *key)
{
    return json_get_str(object, str_from_c(key));
}

const Json *json_at(const Json *array, size_t index)
{
    return json_is(array, JSON_ARRAY) && index < array->count ? &array->items[index] : NULL;
}

Str json_text(const Json *value)
{
    if (json_is(value, JSON_STRING) || json_is(value, JSON_NUMBER))
        return str_make(value->bytes, value->count);
    return STR("");
}

bool json_equals(const Json *value, const char *text)
{
    return json_is(value, JSON_STRING) && str_equal_c(json_text(value), text);
}

const char *json_type_name(const Json *value)
{
    static const char *const names[] = {
        [JSON_NULL] = "null",       [JSON_BOOL] = "a boolean", [JSON_NUMBER] = "a number",
        [JSON_STRING] = "a string", [JSON_ARRAY] = "an array", [JSON_OBJECT] = "an object",
    };
    return value ? names[value->type] : "nothing";
}

bool json_to_bool(const Json *value, bool *out)
{
    if (!json_is(value, JSON_BOOL))
        return false;
    *out = value->boolean;
    return true;
}

bool json_to_str(const Json *value, Str *out)
{
    if (!json_is(value, JSON_STRING))
        return false;
    *out = json_text(value);
    return true;
}

bool json_to_i64(const Json *value, int64_t *out)
{
    return json_is(value, JSON_NUMBER) && decimal_to_i64(json_text(value), out) == DECIMAL_OK;
}

bool json_to_u64(const Json *value, uint64_t *out)
{
    return json_is(value, JSON_NUMBER) && decimal_to_u64(json_text(value), out) == DECIMAL_OK;
}

Json json_make_bool(bool value)
{
    return (Json){ .type = JSON_BOOL, .boolean = value };
}

static Json make_text(JsonType type, Str text)
{
    ASSERT(text.len <= UINT32_MAX);
    return (Json){ .type = (uint8_t)type, .count = (uint32_t)text.len, .bytes = text.ptr };
}

Json json_make_string(Str text)
{
    return make_text(JSON_STRING, text);
}

Json json_make_number(Str text)
{
    return make_text(JSON_NUMBER, text);
}

Json json_make_array(void)
{
    return (Json){ .type = JSON_ARRAY };
}

Json json_make_object(void)
{
    return (Json){ .type = JSON_OBJECT };
}

/* Returns the children in a block that the builders own and that has room for one more. */
static void *make_room(Json *container, void *children, size_t size, Arena *mem)
{
    uint8_t log2 = container->room_log2;
    if (log2 && container->count < (size_t)1 << log2)
        return children;
    for (log2 = 2; (size_t)1 << log2 <= container->count;)
        log2++;
    void *moved = log2 < 32 ? arena_array(mem, (size_t)1 << log2, size) : NULL;
    if (moved) {
        copy_bytes(moved, children, container->count * size);
        container->room_log2 = log2;
    }
    return moved;
}

bool json_push(Json *array, Json item, Arena *mem)
{
    ASSERT(array->type == JSON_ARRAY);
    Json *items = make_room(array, array->items, sizeof *items, mem);
    if (!items)
        return false;
    array->items = items;
    items[array->count++] = item;
    return true;
}

bool json_set(Json *object, Str key, Json value, Arena *mem)
{
    ASSERT(object->type == JSON_OBJECT);
    JsonMember *members = make_room(object, object->members, sizeof *members, mem);
    if (!members)
        return false;
    object->members = members;
    Json *existing = find_member(object, key);
    if (existing)
        *existing = value;
    else
        members[object->count++] = (JsonMember){ key, value };
    return true;
}
