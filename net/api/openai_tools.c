/* The tools that a chat offers, and the choice among them. */
#include "net/api/openai_fields.h"
#include "rt/str.h"

enum { MAX_LISTED_TOOLS = 1024 }; /* bounds the work of matching one list against another */

bool openai_uses_functions(const Json *body)
{
    return json_count(json_get(body, "functions")) > 0;
}

/* Templates print a tool whole, so its keys keep their order and a null must not show. */
static bool drop_nulls(Json *object, Arena *mem)
{
    JsonMember *members = ARENA_ARRAY(mem, JsonMember, object->count);
    if (!members)
        return false;
    Json kept = { .type = JSON_OBJECT, .members = members };
    for (size_t i = 0; i < object->count; i++) {
        if (json_present(&object->members[i].value))
            members[kept.count++] = object->members[i];
    }
    *object = kept;
    return true;
}

static bool read_tool(const Json *given, Place place, bool bare, Arena *mem, Json *out,
                      ApiError *error)
{
    const Json *type = bare ? NULL : json_get(given, "type");
    const Json *function = bare ? given : json_get(given, "function");
    if (json_present(type) && !json_equals(type, "function"))
        return api_unsupported(error, place.list,
                               "%s[%zu] has the type '%.*s'; only functions are supported",
                               place.list, place.index, STR_ARG(json_text(type)));
    if (!json_is(json_get(function, "name"), JSON_STRING))
        return api_refuse(error, place.list, "%s[%zu] needs a string '%s'", place.list, place.index,
                          bare ? "name" : "function.name");
    Json clean = *function;
    *out = bare ? json_make_object() : *given;
    return (drop_nulls(&clean, mem) && drop_nulls(out, mem) &&
            json_set(out, STR("type"), json_make_string(STR("function")), mem) &&
            json_set(out, STR("function"), clean, mem)) ||
           api_no_memory(error);
}

static bool check_count(const Json *list, const char *key, ApiError *error)
{
    return json_count(list) <= MAX_LISTED_TOOLS ||
           api_refuse(error, key, "'%s' lists %zu tools, over the limit of %d", key,
                      json_count(list), MAX_LISTED_TOOLS);
}

/* An array that is empty, with room for `room` items. */
static Json *new_list(size_t room, Arena *mem)
{
    Json *list = ARENA_ARRAY(mem, Json, room + 1);
    if (list)
        *list = (Json){ .type = JSON_ARRAY, .items = list + 1 };
    return list;
}

static bool read_list(const Json *body, const char *key, bool bare, Arena *mem, Request *out,
                      ApiError *error)
{
    const Json *given;
    if (!field_of_type(body, key, JSON_ARRAY, &given, error) || !check_count(given, key, error))
        return false;
    if (!json_count(given))
        return true;
    if (out->tools)
        return api_refuse(error, key, "'tools' and 'functions' cannot both be given");
    Json *tools = new_list(given->count, mem);
    if (!tools)
        return api_no_memory(error);
    for (size_t i = 0; i < given->count; i++) {
        if (!read_tool(&given->items[i], (Place){ key, i }, bare, mem,
                       &tools->items[tools->count++], error))
            return false;
    }
    out->tools = tools;
    return true;
}

/* Chat nests the name under "function"; Responses and function_call do not. */
static const Json *name_of(const Json *tool)
{
    const Json *name = json_get(json_get(tool, "function"), "name");
    return json_present(name) ? name : json_get(tool, "name");
}

static bool is_listed(const Json *tool, const Json *list)
{
    Str name = json_text(name_of(tool));
    for (size_t i = 0; i < json_count(list); i++) {
        if (str_equal(name, json_text(name_of(json_at(list, i)))))
            return true;
    }
    return false;
}

static bool read_mode(const Json *mode, const char *key, Request *out, ApiError *error)
{
    static const char *const modes[] = {
        [TOOLS_AUTO] = "auto", [TOOLS_NONE] = "none", [TOOLS_REQUIRED] = "required"
    };
    for (size_t i = 0; i < COUNT_OF(modes); i++) {
        if (json_equals(mode, modes[i])) {
            out->tool_choice = (ToolChoice)i;
            return true;
        }
    }
    return api_refuse(error, key,
                      "'%s' must be auto, none, required or a function's name in an "
                      "object, not '%.*s'",
                      key, STR_ARG(json_text(mode)));
}

/* The model is shown only the tools that are allowed. */
static bool read_allowed_tools(const Json *choice, const char *key, Arena *mem, Request *out,
                               ApiError *error)
{
    const Json *nested = json_get(choice, "allowed_tools");
    const Json *rule = json_present(nested) ? nested : choice, *allowed = json_get(rule, "tools");
    if (!json_is(allowed, JSON_ARRAY))
        return api_refuse(error, key, "allowed_tools in '%s' needs an array 'tools'", key);
    if (!check_count(allowed, key, error) || !check_count(out->tools, "tools", error) ||
        !read_mode(json_get(rule, "mode"), key, out, error))
        return false;
    for (size_t i = 0; i < allowed->count; i++) {
        const Json *name = name_of(&allowed->items[i]);
        if (json_present(name) && !is_listed(&allowed->items[i], out->tools))
            return api_refuse(error, key, "'%s' allows '%.*s', which is not among the tools", key,
                              STR_ARG(json_text(name)));
    }
    Json *kept = new_list(json_count(out->tools), mem);
    if (!kept)
        return api_no_memory(error);
    for (size_t i = 0; i < json_count(out->tools); i++) {
        if (is_listed(json_at(out->tools, i), allowed))
            kept->items[kept->count++] = *json_at(out->tools, i);
    }
    out->tools = kept;
    return true;
}

static bool read_choice(const Json *body, const char *key, Arena *mem, Request *out,
                        ApiError *error)
{
    const Json *choice = json_get(body, key), *type = json_get(choice, "type");
    if (!json_present(choice))
        return true;
    if (!json_is(choice, JSON_OBJECT))
        return read_mode(choice, key, out, error);
    if (json_equals(type, "allowed_tools"))
        return read_allowed_tools(choice, key, mem, out, error);
    if (json_present(type) && !json_equals(type, "function"))
        return api_unsupported(error, key, "'%s' has the type '%.*s'; only functions are supported",
                               key, STR_ARG(json_text(type)));
    out->tool_choice = TOOLS_NAMED;
    return json_to_str(name_of(choice), &out->tool_name) ||
           api_refuse(error, key, "'%s' needs the name of a function", key);
}

bool openai_read_tool_choice(const Json *body, Arena *mem, Request *out, ApiError *error)
{
    bool parallel = true;
    if (!read_choice(body, "tool_choice", mem, out, error) ||
        !field_bool(body, "parallel_tool_calls", &parallel, error))
        return false;
    out->single_tool_call |= !parallel;
    return true;
}

bool openai_read_tools(const Json *body, Arena *mem, Request *out, ApiError *error)
{
    out->single_tool_call = openai_uses_functions(body);
    return read_list(body, "tools", false, mem, out, error) &&
           read_list(body, "functions", true, mem, out, error) &&
           read_choice(body, "function_call", mem, out, error) &&
           openai_read_tool_choice(body, mem, out, error);
}
