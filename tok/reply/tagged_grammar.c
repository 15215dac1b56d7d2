#include "tok/reply/tagged_grammar.h"

#include "rt/format.h"
#include "rt/str.h"
#include "tok/grammar/schema.h"
#include "tok/reply/gbnf.h"
#include "tok/reply/parameters.h"

#define IN_THIS_FORMAT " in this model's format of tool calls"

/* A grammar needs a rule for each set of the parameters that it remembers having seen. */
enum { REMEMBERED_MAX = 5 };

/* The types that have a rule of their own, for where they stand beside strings. */
static const struct {
    const char *name;
    unsigned kind;
} bare_types[] = {
    { "integer", TAKES_NUMBER },
    { "number", TAKES_NUMBER },
    { "array", TAKES_ARRAY },
    { "object", TAKES_OBJECT },
};

static const Str remarks[] = { STR_INIT("description"), STR_INIT("title"),    STR_INIT("default"),
                               STR_INIT("examples"),    STR_INIT("$comment"), STR_INIT("$schema") };
static const Str string_keywords[] = { STR_INIT("type"), STR_INIT("enum"), STR_INIT("const") };
static const Str object_keywords[] = { STR_INIT("type"),     STR_INIT("properties"),
                                       STR_INIT("required"), STR_INIT("additionalProperties"),
                                       STR_INIT("$defs"),    STR_INIT("definitions") };

bool tagged_grammar_write_shared(Buffer *gbnf, const TaggedArguments *tags, Error *err)
{
    gbnf_write_line_without(gbnf, "call-line", tags->tag);
    buffer_append_c(gbnf, "call-string ::= call-line (\"\\n\" call-line)*\ncall-key ::=");
    gbnf_write_pattern(gbnf, tags->open);
    buffer_append_c(gbnf, "\ncall-tag ::=");
    gbnf_write_literal(gbnf, str_from_c(tags->tag));
    buffer_append_c(gbnf, "\ncall-close ::= \"\\n\" call-tag\ncall-end ::=");
    gbnf_write_pattern(gbnf, tags->end);
    buffer_printf(gbnf, "\ncall-undeclared ::= call-key [0-9A-Za-z_.\\x2d]{1,%d}", NAME_BYTES_MAX);
    gbnf_write_literal(gbnf, str_from_c(tags->middle));
    buffer_append_c(gbnf, " (call-string call-close | call-tag)\n");
    for (size_t i = 0; i < COUNT_OF(bare_types); i++) {
        JsonMember type = { STR("type"), json_make_string(str_from_c(bare_types[i].name)) };
        Json schema = { .type = JSON_OBJECT, .count = 1, .members = &type };
        char rule[16];
        format_text(rule, sizeof rule, "call-%s", bare_types[i].name);
        if (!schema_write_rules(gbnf, rule, &schema, (SchemaOptions){ 0 }, err))
            return false;
    }
    return true;
}

static bool check_keywords(const Json *schema, const Str *known, size_t count, Error *err)
{
    for (size_t i = 0; json_is(schema, JSON_OBJECT) && i < schema->count; i++) {
        Str key = schema->members[i].key;
        if (!str_is_among(key, known, count) && !str_is_among(key, remarks, COUNT_OF(remarks)))
            return fail(err, "'%.*s' cannot be enforced" IN_THIS_FORMAT, STR_ARG(key));
    }
    return true;
}

typedef struct {
    Buffer *gbnf;
    const TaggedArguments *tags;
    const Tool *tool;
    unsigned takes; /* the kinds that the splitter can read back */
    size_t written; /* alternatives */
    bool may_be_empty;
    Error *err;
} ValueRule;

static void add_alternative(ValueRule *s, const char *text)
{
    buffer_printf(s->gbnf, "%s%s", s->written++ ? " |" : "", text);
}

static void add_literal(ValueRule *s, Str text)
{
    add_alternative(s, "");
    gbnf_write_literal(s->gbnf, text);
    s->may_be_empty |= text.len == 0;
}

static void add_any_string(ValueRule *s)
{
    add_alternative(s, " call-string");
    s->may_be_empty = true;
}

static bool names_type(const Json *schema, const char *name)
{
    const Json *type = json_get(schema, "type");
    for (size_t i = 0; json_at(type, i); i++)
        if (json_equals(json_at(type, i), name))
            return true;
    return json_equals(type, name);
}

/* For a string or a number. */
static bool fits_type(const Json *schema, const Json *value)
{
    if (!json_get(schema, "type"))
        return true;
    if (json_is(value, JSON_STRING))
        return names_type(schema, "string");
    Str digits = str_skip(json_text(value), str_starts_with(json_text(value), STR("-")));
    return names_type(schema, "number") ||
           (names_type(schema, "integer") && str_parse_u64(digits, &(uint64_t){ 0 }));
}

static void add_value(ValueRule *s, const Json *schema, const Json *value)
{
    if (s->tool->strict && !fits_type(schema, value))
        return;
    Str text = json_text(value);
    bool closes_early = str_starts_with(text, str_from_c(s->tags->tag)) ||
                        str_find(text, str_from_c(s->tags->close)) != STR_NOT_FOUND;
    if (json_is(value, JSON_STRING) ? !closes_early
                                    : json_is(value, JSON_NUMBER) && (s->takes & TAKES_NUMBER))
        add_literal(s, text);
}

static void add_types(ValueRule *s, const Json *schema)
{
    if (json_is(schema, JSON_BOOL) ? schema->boolean
                                   : !json_get(schema, "type") || names_type(schema, "string"))
        add_any_string(s);
    for (size_t i = 0; i < COUNT_OF(bare_types); i++) {
        if ((s->takes & bare_types[i].kind) && names_type(schema, bare_types[i].name)) {
            add_alternative(s, " call-");
            buffer_append_c(s->gbnf, bare_types[i].name);
        }
    }
}

/* For a schema that neither refers nor branches. */
static bool add_plain(ValueRule *s, const Json *schema)
{
    if (s->tool->strict &&
        !check_keywords(schema, string_keywords, COUNT_OF(string_keywords), s->err))
        return false;
    const Json *only = json_get(schema, "const"), *list = json_get(schema, "enum");
    if (s->tool->strict && only && list)
        return fail(s->err, "'enum' cannot be enforced beside 'const'" IN_THIS_FORMAT);
    if (only)
        add_value(s, schema, only);
    else if (json_is(list, JSON_ARRAY))
        for (size_t i = 0; i < list->count; i++)
            add_value(s, schema, &list->items[i]);
    else
        add_types(s, schema);
    return true;
}

/* tools_read has looked at all that this does, so it has bounded the time. */
static bool add_strings(ValueRule *s, const Json *schema, int depth)
{
    const Json *target = tool_reference(s->tool, schema);
    const char *way = target ? "$ref" : json_get(schema, "anyOf") ? "anyOf" : "oneOf";
    const Json *branches = target ? NULL : json_get(schema, way);
    /* A strict oneOf is left for add_plain to refuse, since its branches may overlap. */
    bool branching = json_is(branches, JSON_ARRAY) && !(s->tool->strict && way[0] == 'o');
    bool has_values = json_get(schema, "enum") || json_get(schema, "const");
    if ((!target && !branching) || has_values || depth + 1 == PARAMETER_DEPTH_MAX)
        return add_plain(s, schema);
    Str known = str_from_c(way);
    if (s->tool->strict && !check_keywords(schema, &known, 1, s->err))
        return false;
    for (size_t i = 0; i < json_count(branches); i++)
        if (!add_strings(s, json_at(branches, i), depth + 1))
            return false;
    return !target || add_strings(s, target, depth + 1);
}

static void add_words(ValueRule *s)
{
    for (size_t i = 0; i < COUNT_OF(tagged_words); i++)
        if (s->takes & tagged_words[i].kind)
            add_literal(s, str_from_c(tagged_words[i].word));
}

/* The rule for a parameter, from its key to its closing tag. */
static bool write_parameter(ValueRule *s, const char *rule, Str name, const Json *schema,
                            SchemaOptions options)
{
    char json_rule[64];
    format_text(json_rule, sizeof json_rule, " %s-json", rule);
    bool is_json = !(s->takes & TAKES_STRING);
    buffer_printf(s->gbnf, "%s ::= call-key", rule);
    gbnf_write_literal(s->gbnf, name);
    gbnf_write_literal(s->gbnf, str_from_c(s->tags->middle));
    buffer_append_c(s->gbnf, " ((");
    if (is_json)
        add_alternative(s, json_rule);
    else if (!add_strings(s, schema, 0))
        return false;
    add_words(s);
    if (!s->written && s->tool->strict)
        return fail(s->err, "no value that the schema allows can be written");
    if (!s->written)
        add_any_string(s);
    buffer_printf(s->gbnf, ") call-close%s)\n", s->may_be_empty ? " | call-tag" : "");
    return !is_json || schema_write_rules(s->gbnf, json_rule + 1, schema, options, s->err);
}

static bool takes_undeclared(const Tool *tool)
{
    const Json *others = json_get(tool->object, "additionalProperties");
    if (tool->strict || tool->parameter_count)
        return false;
    return json_present(others) ? !json_is(others, JSON_BOOL) || others->boolean
                                : !json_get(tool->object, "properties");
}

/* The parameters whose order is free, and which come at most once. */
typedef struct {
    size_t places[REMEMBERED_MAX], count;
    unsigned required; /* a bit for each */
} Remembered;

static Remembered choose_remembered(const Tool *tool)
{
    Remembered chosen = { 0 };
    for (int required = 1; required >= 0; required--) {
        for (size_t i = 0; i < tool->parameter_count && chosen.count < REMEMBERED_MAX; i++) {
            if (tool->parameters[i].required == required) {
                chosen.required |= (unsigned)required << chosen.count;
                chosen.places[chosen.count++] = i;
            }
        }
    }
    return chosen;
}

static bool is_remembered(const Remembered *remembered, size_t place)
{
    for (size_t i = 0; i < remembered->count; i++)
        if (remembered->places[i] == place)
            return true;
    return false;
}

static bool may_repeat(const Tool *tool, const Remembered *remembered, size_t place)
{
    return !tool->strict && !tool->parameters[place].required && !is_remembered(remembered, place);
}

/* RULE-any is a run of the parameters that may repeat. RULE-end has the rest, in order. */
static void write_others(Buffer *gbnf, const char *rule, const Tool *tool,
                         const Remembered *remembered)
{
    size_t written = 0;
    buffer_printf(gbnf, "%s-any ::=%s", rule, takes_undeclared(tool) ? " call-undeclared*" : "");
    for (size_t i = 0; i < tool->parameter_count; i++)
        if (may_repeat(tool, remembered, i))
            buffer_printf(gbnf, "%s%s-p%zu", written++ ? " | " : " (", rule, i);
    buffer_printf(gbnf, "%s\n%s-end ::=", written ? ")*" : "", rule);
    for (size_t i = 0; i < tool->parameter_count; i++)
        if (!may_repeat(tool, remembered, i) && !is_remembered(remembered, i))
            buffer_printf(gbnf, " %s-p%zu%s %s-any", rule, i,
                          tool->parameters[i].required ? "" : "?", rule);
    buffer_append_c(gbnf, " call-end\n");
}

/* Models keep to an order of their own, so the schema's would shut out what they had passed over.
 * RULE-N is the rest of the list, after the remembered parameters that are the bits of N. */
static void write_list(Buffer *gbnf, const char *rule, const Tool *tool)
{
    Remembered remembered = choose_remembered(tool);
    write_others(gbnf, rule, tool, &remembered);
    buffer_printf(gbnf, "%s ::= %s-0\n", rule, rule);
    for (unsigned seen = 0; seen < 1U << remembered.count; seen++) {
        bool may_end = (seen & remembered.required) == remembered.required;
        buffer_printf(gbnf, "%s-%u ::= %s-any (", rule, seen, rule);
        if (may_end)
            buffer_printf(gbnf, "%s-end", rule);
        size_t written = may_end;
        for (size_t i = 0; i < remembered.count; i++)
            if (!(seen >> i & 1))
                buffer_printf(gbnf, "%s%s-p%zu %s-%u", written++ ? "|" : "", rule,
                              remembered.places[i], rule, seen | 1U << i);
        buffer_append_c(gbnf, ")\n");
    }
}

bool tagged_grammar_write(Buffer *gbnf, const char *rule, const TaggedArguments *tags,
                          const Tool *tool, uint64_t *work, Error *err)
{
    if (tool->strict &&
        !check_keywords(tool->schema, object_keywords, COUNT_OF(object_keywords), err))
        return false;
    write_list(gbnf, rule, tool);
    SchemaOptions options = { .lenient = !tool->strict, .document = tool->schema, .work = work };
    for (size_t i = 0; i < tool->parameter_count; i++) {
        const Parameter *parameter = &tool->parameters[i];
        ValueRule value = { gbnf, tags, tool, parameter->takes, .err = err };
        if (!takes_numbers(value.takes))
            value.takes &= ~(unsigned)TAKES_NUMBER;
        char name[48];
        format_text(name, sizeof name, "%s-p%zu", rule, i);
        if (!write_parameter(&value, name, parameter->name, parameter->schema, options))
            return fail(err, "in '%.*s', %s", STR_ARG(parameter->name), err->text);
    }
    return true;
}
