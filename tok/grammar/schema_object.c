#include "tok/grammar/converter.h"

enum { PATTERNS_MAX = 16 };
/* Fewer than a set has, as a request may hold hundreds of objects. */
enum { KEYS_IN_ANY_ORDER = 6 };

typedef struct {
    Str name;
    bool required;
} Property;

typedef struct {
    Buffer properties; /* in the order in which they are written */
    Table places;      /* an index in properties, plus one */
    uint32_t required;
    Shape keys;
    const JsonMember *patterns[PATTERNS_MAX];
    size_t pattern_count;
    bool open; /* keys are written that no name or pattern speaks of */
} Outline;

static void add_property(Converter *c, Outline *o, Str name, bool required)
{
    uint32_t *place = converter_spend(c, 8 + name.len) ? table_slot(&o->places, name) : NULL;
    if (place && !*place) {
        LIST_ADD(o->properties, Property, name, false);
        *place = LIST_COUNT(o->properties, Property);
    }
    if (!converter_has_room(c, place && !o->properties.overflow) || !place)
        return;
    Property *property = &LIST_ITEMS(o->properties, Property)[*place - 1];
    o->required += required && !property->required;
    property->required |= required;
}

static void add_required(Converter *c, Outline *o, const Shape *shape)
{
    for (size_t i = 0; i < shape->count; i++) {
        if (shape->clauses[i].kind == CLAUSE_REQUIRED)
            add_property(c, o, json_text(shape->clauses[i].json), true);
        const Json *names = keyword_of_type(c, shape_schema(shape, i), "required", JSON_ARRAY);
        for (size_t n = 0; n < json_count(names); n++) {
            const Json *name = json_at(names, n);
            if (json_is(name, JSON_STRING))
                add_property(c, o, json_text(name), true);
            else
                decline(c, "required", "must list strings, not %s", json_type_name(name));
        }
    }
}

static const Json *patterns_of(Converter *c, const Json *schema)
{
    return keyword_of_type(c, schema, "patternProperties", JSON_OBJECT);
}

static void outline_object(Converter *c, const Shape *shape, Outline *o)
{
    *o = (Outline){ .properties = buffer_make(&c->mem, SIZE_MAX), .places = { .mem = &c->mem } };
    bool described = false, invited = false, closed = false;
    /* Empty `properties` mean a tool without arguments, but anywhere else a free-form object. */
    bool is_arguments = shape->count && shape->clauses[0].json == c->only_objects;
    for (size_t i = 0; i < shape->count; i++) {
        const Json *schema = shape_schema(shape, i);
        const Json *named = keyword_of_type(c, schema, "properties", JSON_OBJECT);
        const Json *patterns = patterns_of(c, schema);
        const Json *others = keyword(c, schema, "additionalProperties");
        for (size_t n = 0; named && n < named->count; n++)
            add_property(c, o, named->members[n].key, false);
        if (o->pattern_count + json_count(patterns) > PATTERNS_MAX)
            decline(c, "patternProperties", "has more than %d patterns", PATTERNS_MAX);
        for (size_t n = 0; patterns && n < patterns->count && o->pattern_count < PATTERNS_MAX; n++)
            o->patterns[o->pattern_count++] = &patterns->members[n];
        shape_add(c, &o->keys, keyword(c, schema, "propertyNames"), "propertyNames");
        described |= json_count(named) || json_count(patterns) || (named && is_arguments);
        invited |= others != NULL;
        closed |= others && others->type == JSON_BOOL && !others->boolean;
    }
    o->open = !closed && (invited || !described);
    if (shape_choice(&o->keys))
        decline(c, "propertyNames", "cannot be enforced with anyOf or oneOf inside it");
    Values names;
    if (shape_values(c, &o->keys, &names)) {
        for (size_t n = 0; n < names.count; n++)
            if (json_is(&names.items[n], JSON_STRING) && (o->open || o->pattern_count))
                add_property(c, o, json_text(&names.items[n]), false);
        o->open = false;
        o->pattern_count = 0;
    }
    add_required(c, o, shape);
}

/* Of the value under a key: the one with this name or else, if name is NULL, one that has no name
 * in the schema and matches only this pattern, or none. */
static Shape value_shape(Converter *c, const Shape *object, const Str *name,
                         const JsonMember *pattern)
{
    Shape value = { 0 };
    for (size_t i = 0; i < object->count; i++) {
        const Json *schema = shape_schema(object, i);
        const Json *named = keyword(c, schema, "properties");
        const Json *own =
            name && converter_spend(c, json_count(named) / 4) ? json_get_str(named, *name) : NULL;
        shape_add(c, &value, own, "properties");
        const Json *patterns = patterns_of(c, schema);
        for (size_t n = 0; patterns && n < patterns->count && converter_spend(c, 1); n++) {
            const JsonMember *member = &patterns->members[n];
            if (name ? pattern_matches(c, member->key, "patternProperties", *name)
                     : member == pattern)
                shape_add(c, &value, own = &member->value, "patternProperties");
        }
        if (!own)
            shape_add(c, &value, keyword(c, schema, "additionalProperties"),
                      "additionalProperties");
    }
    return value;
}

static Rule rule_for_property(Converter *c, const Shape *shape, const Outline *o, Str name)
{
    Json key = json_make_string(name);
    if (!shape_admits(c, &o->keys, &key))
        return NO_RULE;
    Str outer = c->property;
    c->property = name;
    Shape value = value_shape(c, shape, &name, NULL);
    Buffer body = text_begin(c);
    text_add_value(c, &body, &key);
    buffer_printf(&body, " \":\" \" \"? %s", rule_for_shape(c, &value));
    c->property = outer;
    return rule_of(c, &body);
}

/* A key that is none of the names, and matches only this pattern, or none. */
static Rule rule_for_other_key(Converter *c, const Outline *o, const JsonMember *pattern)
{
    Terms terms;
    patterns_begin(c, &terms);
    Term names = TERM_NOTHING;
    for (uint32_t i = 0; i < LIST_COUNT(o->properties, Property); i++)
        names = term_either(&terms, names,
                            term_text(&terms, LIST_ITEMS(o->properties, Property)[i].name));
    Term condition = term_look(&terms, names, false);
    for (size_t i = 0; i < o->pattern_count; i++) {
        Term term;
        if (pattern_read(c, &terms, o->patterns[i]->key, "patternProperties", &term))
            condition = term_sequence(&terms, condition,
                                      term_look(&terms, term, o->patterns[i] == pattern));
    }
    return rule_for_string(c, &o->keys, &terms, condition,
                           o->pattern_count ? "patternProperties" : "additionalProperties");
}

static Rule rule_for_extra(Converter *c, const Shape *shape, const Outline *o)
{
    Buffer body = text_begin(c);
    for (size_t i = 0; i < o->pattern_count + o->open && shape_types(c, &o->keys) & TYPE_STRING;
         i++) {
        const JsonMember *pattern = i < o->pattern_count ? o->patterns[i] : NULL;
        Shape value = value_shape(c, shape, NULL, pattern);
        Rule key = rule_for_other_key(c, o, pattern);
        text_or(&body);
        buffer_printf(&body, "%s \":\" \" \"? %s", key, rule_for_shape(c, &value));
    }
    return rule_of(c, &body);
}

Rule rule_for_object(Converter *c, const Shape *shape)
{
    shape_decline(c, shape, "dependencies");
    shape_decline(c, shape, "dependentRequired");
    shape_decline(c, shape, "dependentSchemas");
    shape_decline(c, shape, "unevaluatedProperties");
    Outline o;
    outline_object(c, shape, &o);
    uint32_t named = LIST_COUNT(o.properties, Property);
    Counts counts = shape_counts(c, shape, "minProperties", "maxProperties");
    if (counts.min > MAX(o.required, 1U))
        decline(c, "minProperties", "cannot be enforced beyond 1, or the number that are required");
    if (counts.max < named)
        decline(c, "maxProperties", "cannot be enforced below the number of named properties");
    Listing listing = { .members = buffer_make(&c->mem, SIZE_MAX),
                        .most_in_any_order = KEYS_IN_ANY_ORDER,
                        .never_empty = counts.min > 0 };
    for (uint32_t i = 0; i < named && !c->failed; i++) {
        Property property = LIST_ITEMS(o.properties, Property)[i];
        LIST_ADD(listing.members, Member, rule_for_property(c, shape, &o, property.name),
                 property.required);
    }
    if ((o.open || o.pattern_count) && counts.max > named) {
        listing.extra = rule_for_extra(c, shape, &o);
        listing.most_extras = counts.max == REPEAT_FOREVER ? counts.max : counts.max - named;
    }
    return rule_for_listing(c, &listing, "{}");
}

/* It is enough that one side requires a key under which the two cannot agree. */
bool object_excludes(Converter *c, const Shape *written, const Shape *other, int depth)
{
    size_t mark = arena_mark(&c->mem); /* nothing that lasts is made here */
    Outline o;
    outline_object(c, written, &o);
    uint32_t named = LIST_COUNT(o.properties, Property);
    add_required(c, &o, other);
    bool excludes = false;
    for (uint32_t i = 0; i < LIST_COUNT(o.properties, Property) && !excludes && !c->failed; i++) {
        Property property = LIST_ITEMS(o.properties, Property)[i];
        if (!property.required)
            continue;
        Shape ours = value_shape(c, written, &property.name, NULL);
        Shape theirs = value_shape(c, other, &property.name, NULL);
        ours.impossible |= i >= named && !o.open && o.pattern_count == 0;
        excludes = shape_excludes(c, &ours, &theirs, depth);
    }
    arena_rewind(&c->mem, mark);
    return excludes;
}
