#include "tok/reply/tools.h"

#include "rt/str.h"
#include "tok/reply/parameters.h"

bool is_name_byte(uint8_t byte)
{
    return byte > ' ' && byte != 0x7F && str_find_byte(STR("\"\\<>[]"), byte) == STR_NOT_FOUND;
}

bool tool_name_check(Str name, Error *err)
{
    if (name.len == 0 || name.len > NAME_BYTES_MAX)
        return fail(err, "must have 1 to %d bytes, not %zu", NAME_BYTES_MAX, name.len);
    for (size_t i = 0; i < name.len; i++)
        if (!is_name_byte(name.ptr[i]))
            return fail(err, "holds a space, a control character or one of \"\\<>[]: '%.*s'",
                        STR_ARG(name));
    return true;
}

static bool check_optional(const Json *function, const char *key, JsonType type, Error *err)
{
    const Json *value = json_get(function, key);
    if (json_present(value) && !json_is(value, type))
        return fail(err, "must have %s as its %s, not %s",
                    json_type_name(&(Json){ .type = (uint8_t)type }), key, json_type_name(value));
    return true;
}

/* The message goes on from the item's place in the list. */
static bool read_tool(const Json *item, Tool *tool, Error *err)
{
    const Json *type = json_get(item, "type"), *function = json_get(item, "function");
    if (json_present(type) && !json_equals(type, "function"))
        return fail(err, "has the type '%.*s', but only 'function' is supported",
                    STR_ARG(json_text(type)));
    const Json *name = json_get(function, "name"), *schema = json_get(function, "parameters");
    if (!json_is(name, JSON_STRING))
        return fail(err, "must be an object whose 'function' has a string 'name'");
    if (!tool_name_check(json_text(name), err))
        return fail(err, "has a name that %s", err->text);
    if (!check_optional(function, "description", JSON_STRING, err) ||
        !check_optional(function, "parameters", JSON_OBJECT, err) ||
        !check_optional(function, "strict", JSON_BOOL, err))
        return false;
    const Json *schema_type = json_get(schema, "type");
    if (json_text(schema_type).len && !json_equals(schema_type, "object"))
        return fail(err, "must have parameters of type 'object', not '%.*s'",
                    STR_ARG(json_text(schema_type)));
    const Json *strict = json_get(function, "strict");
    tool->strict = json_present(strict) && strict->boolean;
    tool->schema = json_present(schema) ? schema : NULL;
    tool->name = json_text(name);
    return true;
}

bool tools_read(const Json *list, bool tagged, Arena *mem, Tools *out, Error *err)
{
    if (!json_is(list, JSON_ARRAY))
        return fail(err, "tools must be an array, not %s", json_type_name(list));
    if (list->count > TOOLS_MAX)
        return fail(err, "there are %u tools; the limit is %d", list->count, TOOLS_MAX);
    Tool *tools = ARENA_ARRAY(mem, Tool, list->count);
    if (!tools)
        return fail(err, "no room for %u tools", list->count);
    uint64_t work = 0;
    for (size_t i = 0; i < list->count; i++) {
        if (!read_tool(&list->items[i], &tools[i], err) ||
            (tagged && !parameters_read(&tools[i], &work, mem, err)))
            return fail(err, "tools[%zu] %s", i, err->text);
        if (tools_find((Tools){ tools, i }, tools[i].name))
            return fail(err, "tools[%zu] repeats the name '%.*s'", i, STR_ARG(tools[i].name));
    }
    *out = (Tools){ tools, list->count };
    return true;
}

size_t tools_size(Tools tools)
{
    size_t size = ARENA_BLOCK_OVERHEAD;
    for (size_t i = 0; i < tools.count; i++)
        size += sizeof(Tool) + ARENA_BLOCK_OVERHEAD +
                (1 + tools.items[i].parameter_count) *
                    (sizeof(Parameter) + NAME_BYTES_MAX + ARENA_BLOCK_OVERHEAD);
    return size;
}

static bool copy_tool(Tool *tool, Arena *mem)
{
    Parameter *parameters = ARENA_ARRAY(mem, Parameter, tool->parameter_count);
    if (!parameters)
        return false;
    for (size_t i = 0; i < tool->parameter_count; i++) {
        parameters[i] = tool->parameters[i];
        parameters[i].schema = NULL;
        if (!str_copy(mem, parameters[i].name, &parameters[i].name))
            return false;
    }
    tool->parameters = parameters;
    tool->schema = tool->object = NULL;
    return str_copy(mem, tool->name, &tool->name);
}

bool tools_copy(Tools *tools, Arena *mem)
{
    Tool *items = ARENA_ARRAY(mem, Tool, tools->count);
    if (!items)
        return false;
    for (size_t i = 0; i < tools->count; i++) {
        items[i] = tools->items[i];
        if (!copy_tool(&items[i], mem))
            return false;
    }
    tools->items = items;
    return true;
}

const Tool *tools_find(Tools tools, Str name)
{
    for (size_t i = 0; i < tools.count; i++)
        if (str_equal(tools.items[i].name, name))
            return &tools.items[i];
    return NULL;
}

unsigned tool_parameter_takes(const Tool *tool, Str parameter)
{
    for (size_t i = 0; i < tool->parameter_count; i++)
        if (str_equal(tool->parameters[i].name, parameter))
            return tool->parameters[i].takes;
    return TAKES_STRING;
}
