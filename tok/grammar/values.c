/* enum and const, and the proof that the branches of a oneOf cannot overlap. */
#include "tok/grammar/converter.h"

enum { EXCLUSION_DEPTH_MAX = 8 };

bool values_are_equal(Converter *c, const Json *a, const Json *b)
{
    if (!b || a->type != b->type || !converter_spend(c, 1 + a->count / 8))
        return false;
    if (a->type == JSON_NUMBER)
        return converter_spend(c, 16 + b->count) && numbers_are_equal(a, b);
    bool equal = json_count(a) == json_count(b) && str_equal(json_text(a), json_text(b)) &&
                 (a->type != JSON_BOOL || a->boolean == b->boolean);
    for (size_t i = 0; equal && i < json_count(a); i++)
        equal = a->type == JSON_ARRAY ? values_are_equal(c, &a->items[i], &b->items[i])
                                      : converter_spend(c, b->count) &&
                                            values_are_equal(c, &a->members[i].value,
                                                             json_get_str(b, a->members[i].key));
    return equal;
}

static unsigned type_of(const Json *value)
{
    static const unsigned types[] = {
        [JSON_NULL] = TYPE_NULL,     [JSON_BOOL] = TYPE_BOOLEAN, [JSON_NUMBER] = TYPE_FRACTION,
        [JSON_STRING] = TYPE_STRING, [JSON_ARRAY] = TYPE_ARRAY,  [JSON_OBJECT] = TYPE_OBJECT
    };
    return value->type == JSON_NUMBER && number_is_whole(value) ? TYPE_INTEGER : types[value->type];
}

static bool is_listed(Converter *c, const Json *list, const Json *value)
{
    /* An enum's own item needs no search, which keeps a long one linear. */
    if ((uintptr_t)value - (uintptr_t)list->items < list->count * sizeof *value)
        return true;
    for (size_t i = 0; i < list->count && converter_spend(c, 1); i++)
        if (values_are_equal(c, value, &list->items[i]))
            return true;
    return false;
}

bool shape_admits(Converter *c, const Shape *shape, const Json *value)
{
    if (!converter_spend(c, json_text(value).len) || !(shape_types(c, shape) & type_of(value)))
        return false;
    for (size_t i = 0; i < shape->count; i++) {
        const Json *list = keyword_of_type(c, shape_schema(shape, i), "enum", JSON_ARRAY);
        const Json *only = json_get(shape_schema(shape, i), "const");
        if ((list && !is_listed(c, list, value)) || (only && !values_are_equal(c, value, only)))
            return false;
    }
    if (value->type == JSON_NUMBER)
        return shape_admits_number(c, shape, value);
    return value->type != JSON_STRING || shape_admits_string(c, shape, json_text(value));
}

/* Listed arrays and objects are not checked against keywords for their parts. */
static void check_container(Converter *c, const Shape *shape, const Json *value, const char *name)
{
    if (type_of(value) < TYPE_ARRAY)
        return;
    for (size_t i = 0; i < shape->count; i++) {
        const Json *schema = shape_schema(shape, i);
        if (schema && types_spoken_of(c, schema) & type_of(value))
            decline(c, name, "cannot be enforced together with keywords for the parts of %s",
                    json_type_name(value));
    }
}

bool shape_values(Converter *c, const Shape *shape, Values *out)
{
    Values listed = { 0 };
    const char *name = NULL;
    for (size_t i = 0; i < shape->count && !name; i++) {
        const Json *list = keyword_of_type(c, shape_schema(shape, i), "enum", JSON_ARRAY);
        const Json *only = json_get(shape_schema(shape, i), "const");
        listed = only ? (Values){ only, 1 } : (Values){ json_at(list, 0), json_count(list) };
        name = only ? "const" : list ? "enum" : NULL;
    }
    Buffer kept = buffer_make(&c->mem, SIZE_MAX);
    for (size_t i = 0; i < listed.count && !c->failed; i++) {
        if (!shape_admits(c, shape, &listed.items[i]))
            continue;
        check_container(c, shape, &listed.items[i], name);
        buffer_append(&kept, str_make(&listed.items[i], sizeof(Json)));
    }
    converter_has_room(c, !kept.overflow);
    *out = (Values){ LIST_ITEMS(kept, Json), LIST_COUNT(kept, Json) };
    return name != NULL;
}

static bool admits_none(Converter *c, const Shape *shape, Values values)
{
    for (size_t i = 0; i < values.count; i++)
        if (shape_admits(c, shape, &values.items[i]))
            return false;
    return true;
}

bool shape_excludes(Converter *c, const Shape *written, const Shape *other, int depth)
{
    if (written->impossible || other->impossible)
        return true;
    if (depth == EXCLUSION_DEPTH_MAX || !converter_spend(c, CLAUSES_MAX))
        return false;
    const Shape *split = shape_choice(written) ? written : other;
    const Clause *choice = shape_choice(split);
    for (size_t way = 0, ways = choice ? choice_ways(choice) : 0; way < ways; way++) {
        Shape taken = shape_after(c, split, choice, way);
        if (!shape_excludes(c, split == written ? &taken : written,
                            split == written ? other : &taken, depth + 1))
            return false;
    }
    if (choice)
        return true;
    Values values;
    if (shape_values(c, written, &values))
        return admits_none(c, other, values);
    if (shape_values(c, other, &values))
        return admits_none(c, written, values);
    unsigned common = shape_written_types(c, written) & shape_types(c, other);
    if (common & TYPE_NUMBER && shapes_share_no_number(c, written, other))
        common &= ~(unsigned)TYPE_NUMBER;
    return common == 0 || (common == TYPE_OBJECT && object_excludes(c, written, other, depth + 1));
}
