#include "tok/reply/parameters.h"

#include "rt/str.h"

/* Members and values that are looked at for all tagged parameters. References can multiply them. */
enum { WORK_MAX = 1 << 22 };

const TaggedWord tagged_words[] = {
    { "None", "null", TAKES_NULL },    { "null", "null", TAKES_NULL },
    { "True", "true", TAKES_TRUE },    { "true", "true", TAKES_TRUE },
    { "False", "false", TAKES_FALSE }, { "false", "false", TAKES_FALSE },
};

enum { ALL_OF = 2 };
static const char *const combiners[] = { "anyOf", "oneOf", [ALL_OF] = "allOf" };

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

/* The kinds that two demands on one value leave; 0 demands nothing. Where they contradict each
 * other, a strict tool's value is left to the schema's grammar, which refuses it. */
static unsigned kinds_of_both(const Tool *tool, unsigned a, unsigned b)
{
    if (a & b)
        return a & b;
    return a && b && tool->strict ? TAKES_OTHER : a | b;
}

/* Without its branches and references. */
static unsigned own_kinds(const Tool *tool, const Json *schema, uint64_t *work)
{
    const Json *type = json_get(schema, "type"), *values = json_get(schema, "enum");
    const Json *only = json_get(schema, "const");
    unsigned named = json_is(type, JSON_STRING) ? kinds_of_type(type) : 0;
    unsigned listed = 0;
    *work += json_count(type) + json_text(only).len / 8;
    for (size_t i = 0; i < json_count(type); i++)
        named |= kinds_of_type(json_at(type, i));
    for (size_t i = 0; json_at(values, i); i++) {
        listed |= kinds_of_value(json_at(values, i));
        *work += 1 + json_text(json_at(values, i)).len / 8;
    }
    listed = kinds_of_both(tool, listed, only ? kinds_of_value(only) : 0);
    if (listed || named)
        return kinds_of_both(tool, named, listed);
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
    unsigned kinds = own_kinds(tool, schema, work);
    for (size_t i = 0; i < COUNT_OF(combiners); i++) {
        const Json *branches = json_get(schema, combiners[i]);
        unsigned of_some = 0;
        bool each_names = true;
        for (size_t j = 0; json_at(branches, j) && *work <= WORK_MAX; j++) {
            unsigned branch = kinds_of_schema(tool, json_at(branches, j), depth + 1, work);
            if (i == ALL_OF)
                kinds = kinds_of_both(tool, kinds, branch);
            of_some |= branch;
            each_names &= branch != 0;
        }
        /* A branch that names no kind may take any that is left. */
        if (i != ALL_OF && (each_names || !kinds))
            kinds = kinds_of_both(tool, kinds, of_some);
    }
    const Json *target = follow_reference(tool, schema, work);
    kinds = kinds_of_both(tool, kinds, kinds_of_schema(tool, target, depth + 1, work));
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

/* The parameters that only branches declare, each with {"anyOf": [its schemas]}. */
typedef struct {
    const Tool *tool;
    const Json *declared;
    Json found;
    uint64_t *work;
    Arena *mem;
} Branches;

static bool add_from_branch(Branches *b, const JsonMember *member)
{
    *b->work += 1 + json_count(b->declared) + b->found.count;
    if (json_get_str(b->declared, member->key))
        return true;
    const Json *earlier = json_get(json_get_str(&b->found, member->key), "anyOf");
    Json schemas = earlier ? *earlier : json_make_array(), choice = json_make_object();
    return json_push(&schemas, member->value, b->mem) &&
           json_set(&choice, STR("anyOf"), schemas, b->mem) &&
           json_set(&b->found, member->key, choice, b->mem);
}

/* False if there is no memory. */
static bool search_branches(Branches *b, const Json *object, int depth)
{
    for (size_t i = 0; i < COUNT_OF(combiners) && depth < PARAMETER_DEPTH_MAX; i++) {
        const Json *branches = json_get(object, combiners[i]);
        for (size_t j = 0; json_at(branches, j) && *b->work <= WORK_MAX; j++) {
            const Json *branch = object_of(b->tool, json_at(branches, j), b->work);
            const Json *more = json_get(branch, "properties");
            size_t count = json_is(more, JSON_OBJECT) ? more->count : 0;
            for (size_t k = 0; k < count && *b->work <= WORK_MAX; k++)
                if (!add_from_branch(b, &more->members[k]))
                    return false;
            if (!search_branches(b, branch, depth + 1))
                return false;
        }
    }
    return true;
}

bool parameters_read(Tool *tool, uint64_t *work, Arena *mem, Error *err)
{
    tool->object = object_of(tool, tool->schema, work);
    const Json *properties = json_get(tool->object, "properties");
    Branches branches = { tool, properties, json_make_object(), work, mem };
    if (!search_branches(&branches, tool->object, 0))
        return fail(err, "does not fit in memory");
    size_t declared = json_is(properties, JSON_OBJECT) ? properties->count : 0;
    size_t count = declared + branches.found.count;
    if (count > PARAMETERS_MAX)
        return fail(err, "has %zu parameters; the limit is %d", count, PARAMETERS_MAX);
    Parameter *parameters = ARENA_ARRAY(mem, Parameter, count);
    if (!parameters)
        return fail(err, "does not fit in memory");
    for (size_t i = 0; i < count; i++) {
        const JsonMember *member =
            i < declared ? &properties->members[i] : &branches.found.members[i - declared];
        if (!tool_name_check(member->key, err))
            return fail(err, "has a parameter name that %s", err->text);
        unsigned kinds = kinds_of_schema(tool, &member->value, 0, work);
        parameters[i] = (Parameter){ .name = member->key,
                                     .schema = &member->value,
                                     .takes = kinds ? kinds : TAKES_STRING };
    }
    tool->parameters = parameters;
    tool->parameter_count = count;
    return mark_required(tool, parameters, work, err) &&
           (*work <= WORK_MAX || fail(err, "makes the tools' schemas too large or too intricate"));
}
