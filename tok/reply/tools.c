#include "tok/reply/tools.h"

#include "rt/str.h"

/* Members and values that are looked at for all tagged parameters. References can multiply them. */
enum { WORK_MAX = 1 << 22 };

const TaggedWord tagged_words[] = {
    { "None", "null", TAKES_NULL },    { "null", "null", TAKES_NULL },
    { "True", "true", TAKES_TRUE },    { "true", "true", TAKES_TRUE },
    { "False", "false", TAKES_FALSE }, { "false", "false", TAKES_FALSE },
};

static const char *const combiners[] = { "anyOf", "oneOf", "allOf" };

bool is_name_byte(uint8_t byte)
{
    return byte > ' ' && byte != 0x7F && str_find_byte(STR("\"\\<>[]"), byte) == STR_NOT_FOUND;
}

static bool check_name(Str name, Error *err)
{
    if (name.len == 0 || name.len > NAME_BYTES_MAX)
        return fail(err, "must have 1 to %d bytes, not %zu", NAME_BYTES_MAX, name.len);
    for (size_t i = 0; i < name.len; i++)
        if (!is_name_byte(name.ptr[i]))
            return fail(err, "holds a space, a control character or one of \"\\<>[]: '%.*s'",
                        STR_ARG(name));
    return true;
}

static unsigned kinds_of_type(const Json *type)
{
    static const struct {
        const char *name;
        unsigned kinds;
    } types[] = {
        { "string", TAKES_STRING | TAKES_NUMERAL },
        { "null", TAKES_NULL },
        { "boolean", TAKES_TRUE | TAKES_FALSE },
        { "integer", TAKES_NUMBER },
        { "number", TAKES_NUMBER },
        { "array", TAKES_ARRAY },
        { "object", TAKES_OBJECT },
    };
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (json_equals(type, types[i].name))
            return types[i].kinds;
    return TAKES_OTHER;
}

static unsigned kinds_of_value(const Json *value)
{
    uint8_t first = str_byte_at(json_text(value), 0);
    switch (value->type) {
    case JSON_STRING:
        return TAKES_STRING | (first == '-' || ascii_is_digit(first) ? TAKES_NUMERAL : 0);
    case JSON_NULL:
        return TAKES_NULL;
    case JSON_BOOL:
        return value->boolean ? TAKES_TRUE : TAKES_FALSE;
    default:
        return value->type == JSON_NUMBER ? TAKES_NUMBER : TAKES_OTHER;
    }
}

/* Without its branches and references. Listed values win over a type that fits none of them. */
static unsigned own_kinds(const Json *schema, uint64_t *work)
{
    const Json *type = json_get(schema, "type"), *values = json_get(schema, "enum");
    const Json *only = json_get(schema, "const");
    unsigned named = json_is(type, JSON_STRING) ? kinds_of_type(type) : 0;
    unsigned listed = only ? kinds_of_value(only) : 0;
    *work += json_count(type) + json_text(only).len / 8;
    for (size_t i = 0; i < json_count(type); i++)
        named |= kinds_of_type(json_at(type, i));
    for (size_t i = 0; json_at(values, i); i++) {
        listed |= kinds_of_value(json_at(values, i));
        *work += 1 + json_text(json_at(values, i)).len / 8;
    }
    if (listed)
        return listed & named ? listed & named : listed;
    if (named)
        return named;
    return (json_get(schema, "properties") ? TAKES_OBJECT : 0) |
           (json_get(schema, "items") ? TAKES_ARRAY : 0);
}

static const Json *follow_reference(const Tool *tool, const Json *schema, uint64_t *work)
{
    const Json *at = tool->schema;
    Str path = json_text(json_get(schema, "$ref"));
    *work += path.len;
    if (!str_equal_c(str_take_until(&path, '/'), "#"))
        return NULL;
    while (at && path.len) {
        *work += json_count(at);
        Str step = str_take_until(&path, '/');
        uint64_t index = 0;
        bool is_index = json_is(at, JSON_ARRAY) && str_parse_u64(step, &index);
        at = is_index ? json_at(at, index) : json_get_str(at, step);
    }
    return at;
}

const Json *tool_reference(const Tool *tool, const Json *schema)
{
    return follow_reference(tool, schema, &(uint64_t){ 0 });
}

/* The kinds of value that the schema names; 0 if it names none. */
static unsigned kinds_of_schema(const Tool *tool, const Json *schema, int depth, uint64_t *work)
{
    if (!schema || (*work += 1 + json_count(schema)) > WORK_MAX || depth == PARAMETER_DEPTH_MAX)
        return 0;
    const Json *nullable = json_get(schema, "nullable");
    unsigned kinds = own_kinds(schema, work);
    for (size_t i = 0; i < COUNT_OF(combiners); i++) {
        const Json *branches = json_get(schema, combiners[i]);
        for (size_t j = 0; json_at(branches, j) && *work <= WORK_MAX; j++)
            kinds |= kinds_of_schema(tool, json_at(branches, j), depth + 1, work);
    }
    kinds |= kinds_of_schema(tool, follow_reference(tool, schema, work), depth + 1, work);
    return kinds && json_is(nullable, JSON_BOOL) && nullable->boolean ? kinds | TAKES_NULL : kinds;
}

/* A name that is not among the parameters cannot be demanded. */
static bool mark_required(const Tool *tool, Parameter *parameters, uint64_t *work, Error *err)
{
    const Json *names = json_get(tool->object, "required");
    if (tool->strict && json_present(names) && !json_is(names, JSON_ARRAY))
        return fail(err, "must have an array as its 'required', not %s", json_type_name(names));
    for (size_t i = 0; json_at(names, i) && *work <= WORK_MAX; i++) {
        Str name = json_text(json_at(names, i));
        size_t at = 0;
        while (at < tool->parameter_count && !str_equal(parameters[at].name, name))
            at++;
        *work += 1 + at;
        if (at < tool->parameter_count)
            parameters[at].required = true;
        else if (tool->strict)
            return fail(err, "has a name in 'required' that 'properties' lacks: '%.*s'",
                        STR_ARG(name));
    }
    return true;
}

/* The first along its references that has properties, or else the last. */
static const Json *object_of(const Tool *tool, const Json *schema, uint64_t *work)
{
    for (int depth = 0; depth < PARAMETER_DEPTH_MAX && *work <= WORK_MAX; depth++) {
        *work += 1 + json_count(schema);
        const Json *target = follow_reference(tool, schema, work);
        if (!target || json_get(schema, "properties"))
            break;
        schema = target;
    }
    return schema;
}

/* A parameter that only a branch declares would be shut out, or lose its type. */
static bool check_branches(const Tool *tool, const char *combiner, uint64_t *work, Error *err)
{
    const Json *branches = json_get(tool->object, combiner);
    const Json *declared = json_get(tool->object, "properties");
    for (size_t i = 0; json_at(branches, i) && *work <= WORK_MAX; i++) {
        const Json *more = json_get(object_of(tool, json_at(branches, i), work), "properties");
        for (size_t j = 0; json_is(more, JSON_OBJECT) && j < more->count; j++) {
            *work += json_count(declared);
            if (!json_get_str(declared, more->members[j].key))
                return fail(err,
                            "has the parameter '%.*s' only under '%s', but this model's format of "
                            "tool calls needs it in 'properties'",
                            STR_ARG(more->members[j].key), combiner);
        }
    }
    return true;
}

static bool read_parameters(Tool *tool, uint64_t *work, Arena *mem, Error *err)
{
    tool->object = object_of(tool, tool->schema, work);
    const Json *properties = json_get(tool->object, "properties");
    size_t count = json_is(properties, JSON_OBJECT) ? properties->count : 0;
    if (count > PARAMETERS_MAX)
        return fail(err, "has %zu parameters; the limit is %d", count, PARAMETERS_MAX);
    for (size_t i = 0; i < COUNT_OF(combiners); i++)
        if (!check_branches(tool, combiners[i], work, err))
            return false;
    Parameter *parameters = ARENA_ARRAY(mem, Parameter, count);
    if (!parameters)
        return fail(err, "does not fit in memory");
    for (size_t i = 0; i < count; i++) {
        const JsonMember *member = &properties->members[i];
        if (!check_name(member->key, err))
            return fail(err, "has a parameter name that %s", err->text);
        parameters[i].name = member->key;
        unsigned kinds = kinds_of_schema(tool, &member->value, 0, work);
        parameters[i].takes = kinds ? kinds : TAKES_STRING;
    }
    tool->parameters = parameters;
    tool->parameter_count = count;
    return mark_required(tool, parameters, work, err) &&
           (*work <= WORK_MAX || fail(err, "makes the tools' schemas too large or too intricate"));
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
    if (!check_name(json_text(name), err))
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
            (tagged && !read_parameters(&tools[i], &work, mem, err)))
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
