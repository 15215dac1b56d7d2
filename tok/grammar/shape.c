/* Gathers what $ref and allOf ask of one value, and splits it at anyOf, oneOf and nullable. */
#include "tok/grammar/converter.h"

enum { TEXT_SHOWN = 80 };

static const struct {
    const char *name;
    unsigned types;
} type_names[] = {
    { "null", TYPE_NULL },     { "boolean", TYPE_BOOLEAN }, { "integer", TYPE_INTEGER },
    { "number", TYPE_NUMBER }, { "string", TYPE_STRING },   { "array", TYPE_ARRAY },
    { "object", TYPE_OBJECT },
};

/* Keywords that bear on one type alone. */
static const struct {
    unsigned types;
    const char *names[12];
} keywords_by_type[] = {
    { TYPE_NUMBER, { "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf" } },
    { TYPE_STRING, { "minLength", "maxLength", "pattern", "format" } },
    { TYPE_ARRAY,
      { "items", "prefixItems", "minItems", "maxItems", "uniqueItems", "contains",
        "unevaluatedItems" } },
    { TYPE_OBJECT,
      { "properties", "required", "additionalProperties", "patternProperties", "propertyNames",
        "minProperties", "maxProperties", "dependencies", "dependentRequired", "dependentSchemas",
        "unevaluatedProperties" } },
};

static Str shown(Str text)
{
    return str_slice(text, 0, MIN(text.len, (size_t)TEXT_SHOWN));
}

unsigned types_spoken_of(Converter *c, const Json *schema)
{
    unsigned types = 0;
    for (size_t i = 0; i < COUNT_OF(keywords_by_type); i++)
        for (const char *const *name = keywords_by_type[i].names; *name; name++)
            types |= keyword(c, schema, *name) ? keywords_by_type[i].types : 0;
    return types;
}

/* ---- References ---- */

/* Undoes a URI's %XX and a JSON Pointer's ~0 and ~1. */
static Str unescaped(Converter *c, Str step)
{
    Buffer key = text_begin(c);
    while (step.len) {
        uint64_t byte = step.ptr[0];
        size_t len = 1;
        if (str_starts_with(step, STR("~0")) || str_starts_with(step, STR("~1"))) {
            byte = step.ptr[1] == '0' ? '~' : '/';
            len = 2;
        } else if (byte == '%' && step.len >= 3 && str_parse_hex(str_slice(step, 1, 3), &byte)) {
            len = 3;
        }
        buffer_append_byte(&key, (uint8_t)byte);
        step = str_skip(step, len);
    }
    converter_has_room(c, !key.overflow);
    return buffer_str(&key);
}

static const Json *resolve(Converter *c, Str reference)
{
    Str rest = reference;
    if (!str_equal_c(str_take_until(&rest, '/'), "#")) {
        decline(c, "$ref", "must be # or begin with #/, not '%.*s'", STR_ARG(shown(reference)));
        return NULL;
    }
    const Json *at = c->root;
    while (at && rest.len && converter_spend(c, json_count(at) / 4 + rest.len)) {
        Str key = unescaped(c, str_take_until(&rest, '/'));
        uint64_t index = 0;
        at = json_is(at, JSON_ARRAY) && str_parse_u64(key, &index) ? json_at(at, index)
                                                                   : json_get_str(at, key);
    }
    if (!at)
        decline(c, "$ref", "points to nothing: '%.*s'", STR_ARG(shown(reference)));
    return at;
}

/* ---- Adding ---- */

void shape_add_clause(Converter *c, Shape *shape, const Json *json, ClauseKind kind)
{
    for (size_t i = 0; i < shape->count; i++)
        if (shape->clauses[i].json == json && shape->clauses[i].kind == kind)
            return;
    if (shape->count == CLAUSES_MAX)
        decline(c, "allOf", "joins more than %d schemas", CLAUSES_MAX);
    else
        shape->clauses[shape->count++] = (Clause){ json, kind };
}

static void check_logic(Converter *c, Shape *shape, const Json *schema)
{
    const Json *not = keyword(c, schema, "not");
    if (json_is(not, JSON_BOOL))
        shape->impossible |= not ->boolean;
    else if (json_is(not, JSON_OBJECT) && not ->count == 0)
        shape->impossible = true;
    else if (not )
        decline(c, "not", "cannot be enforced");
    if (keyword(c, schema, "if") && (keyword(c, schema, "then") || keyword(c, schema, "else")))
        decline(c, "if", "cannot be enforced");
    static const char *const references[] = { "$dynamicRef", "$recursiveRef" };
    for (size_t i = 0; i < COUNT_OF(references); i++)
        if (keyword(c, schema, references[i]))
            decline(c, references[i], "is not supported");
}

static void add_schema(Converter *c, Shape *shape, const Json *schema, const char *via, int depth);

static void add_keywords(Converter *c, Shape *shape, const Json *schema, int depth)
{
    check_logic(c, shape, schema);
    const Json *reference = keyword_of_type(c, schema, "$ref", JSON_STRING);
    if (reference)
        add_schema(c, shape, resolve(c, json_text(reference)), "$ref", depth + 1);
    const Json *all = keyword_of_type(c, schema, "allOf", JSON_ARRAY);
    for (size_t i = 0; i < json_count(all); i++)
        add_schema(c, shape, json_at(all, i), "allOf", depth + 1);
    /* Leaving out a mere wrapper lets every reference to a definition share its rules. */
    if (keyword(c, schema, "type") || keyword(c, schema, "enum") || json_get(schema, "const") ||
        types_spoken_of(c, schema))
        shape_add_clause(c, shape, schema, CLAUSE_PLAIN);
    if (keyword_of_type(c, schema, "anyOf", JSON_ARRAY))
        shape_add_clause(c, shape, schema, CLAUSE_ANY_OF);
    if (keyword_of_type(c, schema, "oneOf", JSON_ARRAY))
        shape_add_clause(c, shape, schema, CLAUSE_ONE_OF);
}

static void add_schema(Converter *c, Shape *shape, const Json *schema, const char *via, int depth)
{
    if (!schema || !converter_spend(c, CLAUSES_MAX))
        return;
    const Json *nullable = keyword_of_type(c, schema, "nullable", JSON_BOOL);
    if (json_is(schema, JSON_BOOL))
        shape->impossible |= !schema->boolean;
    else if (!json_is(schema, JSON_OBJECT))
        decline(c, via, "needs an object or a boolean as a schema, not %s", json_type_name(schema));
    else if (depth == SCHEMA_DEPTH_MAX)
        decline(c, via, "leads back to itself, or through more than %d schemas", depth);
    else if (nullable && nullable->boolean)
        shape_add_clause(c, shape, schema, CLAUSE_NULLABLE);
    else
        add_keywords(c, shape, schema, depth);
}

void shape_add(Converter *c, Shape *shape, const Json *schema, const char *via)
{
    add_schema(c, shape, schema, via, 0);
}

/* ---- Choices ---- */

const Clause *shape_choice(const Shape *shape)
{
    for (size_t i = 0; i < shape->count; i++)
        if (shape->clauses[i].kind >= CLAUSE_NULLABLE)
            return &shape->clauses[i];
    return NULL;
}

static const char *choice_name(const Clause *choice)
{
    return choice->kind == CLAUSE_ANY_OF ? "anyOf" : "oneOf";
}

size_t choice_ways(const Clause *choice)
{
    return choice->kind == CLAUSE_NULLABLE
               ? 2
               : json_count(json_get(choice->json, choice_name(choice)));
}

Shape shape_after(Converter *c, const Shape *shape, const Clause *choice, size_t way)
{
    static JsonMember null_type = {
        STR_INIT("type"), { .type = JSON_STRING, .count = 4, .bytes = (const uint8_t *)"null" }
    };
    static const Json only_null = { .type = JSON_OBJECT, .count = 1, .members = &null_type };
    Shape rest = { .impossible = shape->impossible };
    for (size_t i = 0; i < shape->count; i++)
        if (&shape->clauses[i] != choice)
            rest.clauses[rest.count++] = shape->clauses[i];
    if (choice->kind == CLAUSE_NULLABLE) {
        add_keywords(c, &rest, way ? &only_null : choice->json, 0);
        return rest;
    }
    const char *name = choice_name(choice);
    shape_add(c, &rest, json_at(keyword(c, choice->json, name), way), name);
    /* Pydantic does not list a tag that has a default as required, yet cannot read a union without
     * it. */
    const Json *tag = json_get(keyword(c, choice->json, "discriminator"), "propertyName");
    if (json_is(tag, JSON_STRING))
        shape_add_clause(c, &rest, tag, CLAUSE_REQUIRED);
    return rest;
}

/* ---- Reading ---- */

const Json *shape_schema(const Shape *shape, size_t i)
{
    return shape->clauses[i].kind == CLAUSE_PLAIN ? shape->clauses[i].json : NULL;
}

const Json *shape_keyword(Converter *c, const Shape *shape, const char *name)
{
    const Json *value = NULL;
    for (size_t i = 0; i < shape->count && !value; i++)
        value = keyword(c, shape_schema(shape, i), name);
    return value;
}

void shape_decline(Converter *c, const Shape *shape, const char *name)
{
    if (shape_keyword(c, shape, name))
        decline(c, name, "cannot be enforced");
}

static unsigned types_named(Converter *c, const Json *name)
{
    for (size_t i = 0; i < COUNT_OF(type_names); i++)
        if (json_is(name, JSON_STRING) &&
            str_equal_nocase(json_text(name), str_from_c(type_names[i].name)))
            return type_names[i].types;
    if (json_is(name, JSON_STRING))
        decline(c, "type", "names no JSON type: '%.*s'", STR_ARG(shown(json_text(name))));
    else
        decline(c, "type", "must name a type, and not be %s", json_type_name(name));
    return TYPE_ANY;
}

unsigned shape_types(Converter *c, const Shape *shape)
{
    unsigned common = shape->impossible ? 0 : TYPE_ANY;
    for (size_t i = 0; i < shape->count; i++) {
        const Json *type = keyword(c, shape_schema(shape, i), "type");
        unsigned types = !type ? TYPE_ANY : json_is(type, JSON_ARRAY) ? 0 : types_named(c, type);
        for (size_t n = 0; json_at(type, n) && converter_spend(c, COUNT_OF(type_names)); n++)
            types |= types_named(c, json_at(type, n));
        common &= types;
    }
    return common;
}

unsigned shape_written_types(Converter *c, const Shape *shape)
{
    unsigned types = shape_types(c, shape);
    unsigned spoken_of = 0;
    for (size_t i = 0; i < shape->count && types == TYPE_ANY; i++)
        spoken_of |= types_spoken_of(c, shape_schema(shape, i));
    return spoken_of && !shape_keyword(c, shape, "type") ? spoken_of : types;
}

static bool read_count(Converter *c, const Json *schema, const char *name, uint64_t *out)
{
    const Json *value = keyword_of_type(c, schema, name, JSON_NUMBER);
    if (value && !json_to_u64(value, out)) {
        decline(c, name, "must be a whole number from 0, not %.*s",
                STR_ARG(shown(json_text(value))));
        return false;
    }
    return value != NULL;
}

Counts shape_counts(Converter *c, const Shape *shape, const char *min_name, const char *max_name)
{
    Counts counts = { 0, REPEAT_FOREVER };
    for (size_t i = 0; i < shape->count; i++) {
        uint64_t count = 0;
        if (read_count(c, shape_schema(shape, i), max_name, &count))
            counts.max = (uint32_t)MIN(counts.max, MIN(count, (uint64_t)REPEAT_MAX));
        if (!read_count(c, shape_schema(shape, i), min_name, &count))
            continue;
        if (count > REPEAT_MAX)
            decline(c, min_name, "is over %d", REPEAT_MAX);
        else
            counts.min = MAX(counts.min, (uint32_t)count);
    }
    return counts;
}
