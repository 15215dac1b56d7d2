/* Each distinct shape gets one rule. They wait in a queue, so a recursive schema needs no
 * recursion here. */
#include "tok/grammar/converter.h"

#define CONVERTER_ARENA (256 * MIB)
#define REGEX_ARENA     (128 * MIB)

enum { ARENAS_WORK = 2048 }; /* to map and unmap those two */

typedef struct {
    Shape shape;
    Rule rule;
    Str property;
} Pending;

static void check_ways_are_apart(Converter *c, const Shape *shape, const Clause *choice)
{
    size_t count = choice_ways(choice);
    Shape *ways = ARENA_ARRAY(&c->mem, Shape, count);
    if (!converter_has_room(c, ways) || !ways)
        return;
    for (size_t i = 0; i < count; i++)
        ways[i] = shape_after(c, shape, choice, i);
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < count && converter_spend(c, 1); j++)
            if (i != j && !shape_excludes(c, &ways[i], &ways[j], 0))
                decline(c, "oneOf",
                        "cannot be enforced: branches %zu and %zu may overlap; use anyOf",
                        MIN(i, j) + 1, MAX(i, j) + 1);
}

static Rule rule_at_depth(Converter *c, const Shape *shape, int depth);

static Buffer text_of_choice(Converter *c, const Shape *shape, const Clause *choice, int depth)
{
    Buffer body = text_begin(c);
    if (depth == SCHEMA_DEPTH_MAX) {
        decline(c, "anyOf", "leads back to itself, or through more than %d choices", depth);
        return body;
    }
    if (choice->kind == CLAUSE_ONE_OF && !c->lenient)
        check_ways_are_apart(c, shape, choice);
    for (size_t way = 0, ways = choice_ways(choice); way < ways && !c->failed; way++) {
        Shape taken = shape_after(c, shape, choice, way);
        text_or(&body);
        buffer_append_c(&body, rule_at_depth(c, &taken, depth + 1));
    }
    return body;
}

static uint32_t *number_of(Converter *c, const Shape *shape)
{
    uint32_t *number =
        table_slot(&c->by_shape, str_make(shape->clauses, shape->count * sizeof(Clause)));
    return converter_has_room(c, number) ? number : NULL;
}

/* A choice is written at once, and is numbered only then, so that it cannot be left-recursive. */
static Rule rule_at_depth(Converter *c, const Shape *shape, int depth)
{
    uint32_t *number = shape->impossible ? NULL : number_of(c, shape);
    if (!number || *number)
        return number ? rule_numbered(c, *number) : NO_RULE;
    const Clause *choice = shape_choice(shape);
    Buffer body = choice ? text_of_choice(c, shape, choice, depth) : text_begin(c);
    if (!(number = number_of(c, shape)))
        return NO_RULE;
    Rule rule = rule_numbered(c, *number = ++c->rule_count);
    if (choice)
        rule_define(c, rule, &body);
    else
        LIST_ADD(c->pending, Pending, *shape, rule, c->property);
    converter_has_room(c, !c->pending.overflow);
    return rule;
}

Rule rule_for_shape(Converter *c, const Shape *shape)
{
    return rule_at_depth(c, shape, 0);
}

static void add_alternative(Buffer *body, Rule rule)
{
    text_or(body);
    buffer_append_c(body, rule);
}

static Buffer text_of_shape(Converter *c, const Shape *shape)
{
    Buffer body = text_begin(c);
    Values values;
    if (shape_values(c, shape, &values)) {
        for (size_t i = 0; i < values.count; i++) {
            text_or(&body);
            text_add_value(c, &body, &values.items[i]);
        }
        return body;
    }
    unsigned types = shape_written_types(c, shape);
    if (types & TYPE_NULL)
        add_alternative(&body, "\"null\"");
    if (types & TYPE_BOOLEAN)
        add_alternative(&body, "\"true\" | \"false\"");
    if (types & TYPE_NUMBER)
        add_alternative(&body, rule_for_number(c, shape, !(types & TYPE_FRACTION)));
    if (types & TYPE_STRING) {
        Terms terms;
        patterns_begin(c, &terms);
        add_alternative(&body, rule_for_string(c, shape, &terms, TERM_EMPTY, "pattern"));
    }
    if (types & TYPE_ARRAY)
        add_alternative(&body, rule_for_array(c, shape));
    if (types & TYPE_OBJECT)
        add_alternative(&body, rule_for_object(c, shape));
    return body;
}

static void convert(Converter *c, const Json *schema, bool only_objects)
{
    static JsonMember type = {
        STR_INIT("type"), { .type = JSON_STRING, .count = 6, .bytes = (const uint8_t *)"object" }
    };
    static const Json any_object = { .type = JSON_OBJECT, .count = 1, .members = &type };
    Shape shape = { 0 };
    c->only_objects = only_objects ? &any_object : NULL;
    shape_add(c, &shape, c->only_objects, "schema");
    shape_add(c, &shape, schema, "schema");
    Buffer root = text_begin(c);
    add_alternative(&root, rule_for_shape(c, &shape));
    rule_define(c, c->prefix, &root);
    for (uint32_t i = 0; i < LIST_COUNT(c->pending, Pending) && !c->failed; i++) {
        Pending next = LIST_ITEMS(c->pending, Pending)[i];
        c->property = next.property;
        Buffer body = text_of_shape(c, &next.shape);
        rule_define(c, next.rule, &body);
    }
}

bool schema_write_rules(Buffer *gbnf, const char *rule, const Json *schema, SchemaOptions options,
                        Error *err)
{
    Converter c = { .root = options.document ? options.document : schema,
                    .prefix = rule,
                    .lenient = options.lenient,
                    .gbnf = gbnf,
                    .work = options.work ? *options.work : 0,
                    .err = err };
    Buffer before = *gbnf;
    c.failed = !arena_create(&c.mem, CONVERTER_ARENA, err) ||
               !arena_create(&c.regex_mem, REGEX_ARENA, err);
    c.by_body.mem = c.by_shape.mem = c.by_chars.mem = c.by_automaton.mem = &c.mem;
    c.pending = buffer_make(&c.mem, SIZE_MAX);
    if (converter_spend(&c, ARENAS_WORK))
        convert(&c, schema, options.object);
    if (options.work)
        *options.work = c.work;
    arena_destroy(&c.mem);
    arena_destroy(&c.regex_mem);
    if (c.failed) {
        gbnf->len = before.len;
        gbnf->overflow = before.overflow;
    }
    return !c.failed;
}
