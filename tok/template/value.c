#include "tok/template/value.h"

#include "rt/decimal.h"

const char *value_kind_name(Value value)
{
    static const char *const names[] = {
        [VALUE_ABSENT] = "nothing",
        [VALUE_UNDEFINED] = "an undefined value",
        [VALUE_NONE] = "none",
        [VALUE_BOOL] = "a boolean",
        [VALUE_INT] = "an integer",
        [VALUE_BIG_INT] = "an integer beyond 64 bits",
        [VALUE_FLOAT] = "a float",
        [VALUE_STRING] = "a string",
        [VALUE_LIST] = "a list",
        [VALUE_TUPLE] = "a tuple",
        [VALUE_RANGE] = "a range",
        [VALUE_VIEW] = "a view of a dict",
        [VALUE_ITERATOR] = "an iterator",
        [VALUE_DICT] = "a dict",
        [VALUE_NAMESPACE] = "a namespace",
        [VALUE_LOOP] = "a loop",
        [VALUE_MACRO] = "a macro",
        [VALUE_BUILTIN] = "a function",
    };
    return names[value.kind];
}

Value value_refuse(Render *r, const char *action, Value value)
{
    if (value.kind == VALUE_UNDEFINED && value.missing.len)
        return value_fail(r, "'%.*s' is undefined", STR_ARG(value.missing));
    return value_fail(r, "cannot %s %s", action, value_kind_name(value));
}

bool value_is_true(Value value)
{
    switch (value.kind) {
    case VALUE_ABSENT:
    case VALUE_UNDEFINED:
    case VALUE_NONE:
        return false;
    case VALUE_BOOL:
    case VALUE_INT:
        return value.integer != 0;
    case VALUE_FLOAT:
        return (value.bits & ~FLOAT_SIGN) != 0;
    case VALUE_STRING:
        return value.text.str.len != 0;
    case VALUE_LIST:
    case VALUE_TUPLE:
    case VALUE_RANGE:
    case VALUE_VIEW:
    case VALUE_DICT:
        return value.list->count != 0;
    default:
        return true;
    }
}

Value value_box(Render *r, ValueKind kind, List items)
{
    List *list = r->status == CHAT_OK ? render_alloc(r, 1, sizeof *list) : NULL;
    if (!list)
        return VALUE_FAILED;
    *list = items;
    return (Value){ .kind = kind, .list = list };
}

/* Makes room for `more` items, so that a dict never gains a key without its value. */
static bool reserve(Render *r, List *list, size_t more)
{
    if (!render_spend(r, more))
        return false;
    if (list->count + more <= list->room)
        return true;
    size_t room = MAX(2 * list->count, list->count + more);
    Value *items = render_alloc(r, room, sizeof *items);
    if (!items)
        return false;
    copy_bytes(items, list->items, list->count * sizeof *items);
    list->items = items;
    list->room = room;
    return true;
}

void list_extend(Render *r, List *list, List more)
{
    if (more.count == 0 || !reserve(r, list, more.count))
        return;
    memcpy(list->items + list->count, more.items, more.count * sizeof(Value));
    list->count += more.count;
}

void list_push(Render *r, List *list, Value item)
{
    list_extend(r, list, (List){ .items = &item, .count = 1 });
}

Value *dict_find_name(Render *r, const List *dict, Str name)
{
    if (!render_spend_bytes(r, dict->count))
        return NULL;
    for (size_t i = 0; i < dict->count; i += 2) {
        const Value *key = &dict->items[i];
        if (key->kind == VALUE_STRING && key->text.str.len == name.len &&
            render_spend(r, name.len / RENDER_BYTES_PER_STEP) && str_equal(key->text.str, name))
            return &dict->items[i + 1];
    }
    return NULL;
}

Value *dict_find(Render *r, const List *dict, Value key)
{
    if (key.kind == VALUE_STRING)
        return dict_find_name(r, dict, key.text.str);
    if (!value_is_hashable(r, key))
        render_fail(r, "%s cannot be a key", value_kind_name(key));
    for (size_t i = 0; i < dict->count && r->status == CHAT_OK; i += 2)
        if (value_equal(r, dict->items[i], key))
            return &dict->items[i + 1];
    return NULL;
}

static void dict_add(Render *r, List *dict, Value key, Value value)
{
    list_extend(r, dict, (List){ .items = (Value[]){ key, value }, .count = 2 });
}

Value *value_member(Render *r, const Value *dict, const char *name)
{
    if (!dict || dict->kind != VALUE_DICT)
        return NULL;
    return dict_find_name(r, dict->list, str_from_c(name));
}

void dict_set(Render *r, List *dict, Value key, Value value)
{
    Value *found = dict_find(r, dict, key);
    if (found)
        *found = value;
    else
        dict_add(r, dict, key, value);
}

void dict_remove(List *dict, Value *found)
{
    memmove(found - 1, found + 1, (size_t)(dict->items + dict->count - found - 1) * sizeof *found);
    dict->count -= 2;
}

List dict_pairs(Render *r, const List *dict)
{
    List pairs = { 0 };
    for (size_t i = 0; i < dict->count && r->status == CHAT_OK; i += 2) {
        List pair = { 0 };
        dict_add(r, &pair, dict->items[i], dict->items[i + 1]);
        list_push(r, &pairs, value_box(r, VALUE_TUPLE, pair));
    }
    return pairs;
}

List value_items(Render *r, Value value)
{
    List items = { 0 };
    if (value.kind >= VALUE_LIST && value.kind <= VALUE_ITERATOR) {
        items = (List){ .items = value.list->items, .count = value.list->count };
        if (value.kind == VALUE_ITERATOR)
            value.list->count = 0;
    } else if (value.kind == VALUE_DICT) {
        for (size_t i = 0; i < value.list->count && r->status == CHAT_OK; i += 2)
            list_push(r, &items, value.list->items[i]);
    } else if (value.kind == VALUE_STRING) {
        for (size_t at = 0, end; at < value.text.str.len && r->status == CHAT_OK; at = end) {
            end = at + text_char_at(value.text, at).len;
            list_push(r, &items, value_string(text_slice(value.text, at, end)));
        }
    } else if (value.kind != VALUE_UNDEFINED) {
        value_refuse(r, "iterate over", value);
    }
    return items;
}

size_t value_length(Render *r, Value value)
{
    if (value.kind == VALUE_STRING)
        return render_spend_bytes(r, value.text.str.len) ? utf8_count(value.text.str) : 0;
    if (value.kind >= VALUE_LIST && value.kind <= VALUE_VIEW)
        return value.list->count;
    if (value.kind == VALUE_DICT)
        return value.list->count / 2;
    if (value.kind != VALUE_UNDEFINED)
        value_refuse(r, "take the length of", value);
    return 0;
}

Text value_need_string(Render *r, Value value)
{
    if (value.kind == VALUE_STRING)
        return value.text;
    value_refuse(r, "use as a string", value);
    return text_unmarked(STR(""));
}

int64_t value_need_int(Render *r, Value value)
{
    if (value_is_int(value))
        return value.integer;
    value_refuse(r, "use as an integer", value);
    return 0;
}

Value value_from_number(Render *r, Str text)
{
    bool whole = true;
    for (size_t i = 0; i < text.len; i++)
        whole = whole && text.ptr[i] != '.' && text.ptr[i] != 'e' && text.ptr[i] != 'E';
    int64_t integer;
    if (whole && decimal_to_i64(text, &integer) == DECIMAL_OK)
        return value_int(integer, false);
    if (whole)
        return (Value){ .kind = VALUE_BIG_INT, .text = text_unmarked(text) };
    uint64_t bits = 0;
    if (render_spend(r, RENDER_STEPS_PER_FLOAT) && decimal_to_f64(text, &bits) != DECIMAL_OK)
        bits = FLOAT_INFINITY | (decimal_sign(text) < 0 ? FLOAT_SIGN : 0);
    return value_float(bits);
}

static Value container_from_json(Render *r, const Json *json)
{
    bool is_array = json->type == JSON_ARRAY;
    List items = { 0 };
    if (!reserve(r, &items, (size_t)json->count * (is_array ? 1 : 2)) || !render_enter(r))
        return VALUE_FAILED;
    for (size_t i = 0; i < json->count && r->status == CHAT_OK; i++) {
        if (is_array)
            list_push(r, &items, value_from_json(r, &json->items[i]));
        else
            dict_add(r, &items, value_unmarked(json->members[i].key),
                     value_from_json(r, &json->members[i].value));
    }
    render_leave(r);
    return value_box(r, is_array ? VALUE_LIST : VALUE_DICT, items);
}

Value value_from_json(Render *r, const Json *json)
{
    switch (json->type) {
    case JSON_NULL:
        return value_none();
    case JSON_BOOL:
        return value_bool(json->boolean);
    case JSON_NUMBER:
        return value_from_number(r, json_text(json));
    case JSON_STRING:
        return value_unmarked(json_text(json));
    default:
        return container_from_json(r, json);
    }
}
