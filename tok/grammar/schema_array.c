#include "tok/grammar/converter.h"

/* Older drafts spell a tuple as a list under `items`, and what follows it as additionalItems. */
static const Json *tuple_of(Converter *c, const Json *schema)
{
    const Json *items = keyword(c, schema, "items");
    return json_is(items, JSON_ARRAY) ? items
                                      : keyword_of_type(c, schema, "prefixItems", JSON_ARRAY);
}

static const Json *rest_of(Converter *c, const Json *schema)
{
    const Json *items = keyword(c, schema, "items");
    return json_is(items, JSON_ARRAY) ? keyword(c, schema, "additionalItems") : items;
}

static Shape item_shape(Converter *c, const Shape *array, size_t index)
{
    Shape item = { 0 };
    for (size_t i = 0; i < array->count; i++) {
        const Json *schema = shape_schema(array, i);
        const Json *listed = json_at(tuple_of(c, schema), index);
        shape_add(c, &item, listed ? listed : rest_of(c, schema), listed ? "prefixItems" : "items");
    }
    return item;
}

static Rule item_rule(Converter *c, const Shape *array, size_t index)
{
    Shape item = item_shape(c, array, index);
    return rule_for_shape(c, &item);
}

static bool must_be_unique(Converter *c, const Shape *shape)
{
    for (size_t i = 0; i < shape->count; i++) {
        const Json *unique = keyword_of_type(c, shape_schema(shape, i), "uniqueItems", JSON_BOOL);
        if (unique && unique->boolean)
            return true;
    }
    return false;
}

/* A set of listed values is a listing in which each is optional. */
static bool list_set(Converter *c, const Shape *shape, Counts counts, Listing *out)
{
    Shape item = item_shape(c, shape, 0);
    Values values;
    if (shape_choice(&item) || !shape_values(c, &item, &values) || counts.min > 1 ||
        counts.max < values.count)
        return false;
    *out = (Listing){ .members = buffer_make(&c->mem, SIZE_MAX),
                      .most_in_any_order = ANY_ORDER_MAX,
                      .never_empty = counts.min == 1 };
    for (size_t i = 0; i < values.count && converter_spend(c, i); i++) {
        size_t first = 0;
        while (first < i && !values_are_equal(c, &values.items[first], &values.items[i]))
            first++;
        Buffer body = text_begin(c);
        text_add_value(c, &body, &values.items[i]);
        if (first == i)
            LIST_ADD(out->members, Member, rule_of(c, &body), false);
    }
    return true;
}

static Rule rule_for_items(Converter *c, const Shape *shape, Counts counts, uint32_t tuple)
{
    Rule space = rule_space(c);
    Rule close = rule_printf(c, "%s \"]\"", space);
    uint32_t apart = MIN(MAX(tuple, 1U), counts.max); /* items that are written out one by one */
    Rule rest = close;
    if (counts.max > apart) {
        Rule next = rule_printf(c, "\",\" %s %s", space, item_rule(c, shape, apart));
        uint32_t most = counts.max == REPEAT_FOREVER ? counts.max : counts.max - apart;
        rest = rule_printf(c, "%s %s", rule_repeat(c, next, MAX(counts.min, apart) - apart, most),
                           close);
    }
    for (uint32_t i = apart; i > 1 && !c->failed; i--)
        rest = rule_printf(c, "\",\" %s %s %s | %s", space, item_rule(c, shape, i - 1), rest,
                           counts.min < i ? close : NO_RULE);
    return rule_printf(c, "\"[\" %s (%s %s | %s)", space, apart ? item_rule(c, shape, 0) : NO_RULE,
                       rest, counts.min ? NO_RULE : "\"]\"");
}

Rule rule_for_array(Converter *c, const Shape *shape)
{
    shape_decline(c, shape, "contains");
    shape_decline(c, shape, "unevaluatedItems");
    Counts counts = shape_counts(c, shape, "minItems", "maxItems");
    if (counts.min > counts.max)
        return NO_RULE;
    uint32_t tuple = 0;
    bool has_rest = false;
    for (size_t i = 0; i < shape->count; i++) {
        size_t count = json_count(tuple_of(c, shape_schema(shape, i)));
        tuple = MAX(tuple, (uint32_t)count);
        has_rest |= rest_of(c, shape_schema(shape, i)) != NULL;
    }
    /* Unless the schema says otherwise, a tuple is meant whole and with nothing after it. */
    if (!shape_keyword(c, shape, "minItems"))
        counts.min = MIN(tuple, counts.max);
    if (tuple && !has_rest)
        counts.max = MIN(counts.max, MAX(tuple, counts.min));
    Listing set;
    if (counts.max > 1 && must_be_unique(c, shape)) {
        if (tuple == 0 && list_set(c, shape, counts, &set))
            return rule_for_listing(c, &set, "[]");
        decline(c, "uniqueItems", "cannot be enforced, except on a plain list of enum values");
    }
    return rule_for_items(c, shape, counts, tuple);
}
