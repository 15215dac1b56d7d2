#include "tok/reply/tagged_grammar.h"

#include "rt/format.h"
#include "rt/str.h"
#include "tok/grammar/schema.h"
#include "tok/reply/gbnf.h"

#define IN_THIS_FORMAT " in this model's format of tool calls"

static const Str remarks[] = { STR_INIT("description"), STR_INIT("title"),    STR_INIT("default"),
                               STR_INIT("examples"),    STR_INIT("$comment"), STR_INIT("$schema") };
static const Str string_keywords[] = { STR_INIT("type"), STR_INIT("enum"), STR_INIT("const") };
static const Str object_keywords[] = { STR_INIT("type"),     STR_INIT("properties"),
                                       STR_INIT("required"), STR_INIT("additionalProperties"),
                                       STR_INIT("$defs"),    STR_INIT("definitions") };

void tagged_grammar_write_shared(Buffer *gbnf, const TaggedArguments *tags)
{
    gbnf_write_text_without(gbnf, "call-string", tags->close);
    buffer_append_c(gbnf, "call-key ::=");
    gbnf_write_pattern(gbnf, tags->open);
    buffer_printf(gbnf, "\ncall-any-name ::= [0-9A-Za-z_.\\x2d]{1,%d}\n", NAME_BYTES_MAX);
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
    size_t written; /* alternatives */
    Error *err;
} StringRule;

static void add_alternative(StringRule *s, const char *text)
{
    buffer_printf(s->gbnf, "%s%s", s->written++ ? " |" : "", text);
}

static void add_value(StringRule *s, const Json *value)
{
    if (json_is(value, JSON_NULL)) {
        add_alternative(s, " \"null\" | \"None\"");
    } else if (json_is(value, JSON_STRING) &&
               str_find(json_text(value), str_from_c(s->tags->close)) == STR_NOT_FOUND) {
        add_alternative(s, "");
        gbnf_write_literal(s->gbnf, json_text(value));
    }
}

static bool allows_strings(const Json *schema)
{
    const Json *type = json_get(schema, "type");
    for (size_t i = 0; json_at(type, i); i++)
        if (json_equals(json_at(type, i), "string"))
            return true;
    return json_is(schema, JSON_BOOL) ? schema->boolean : !type || json_equals(type, "string");
}

/* For a schema that neither refers nor branches. */
static bool add_plain(StringRule *s, const Json *schema)
{
    if (s->tool->strict &&
        !check_keywords(schema, string_keywords, COUNT_OF(string_keywords), s->err))
        return false;
    const Json *only = json_get(schema, "const"), *list = json_get(schema, "enum");
    const Json *type = json_get(schema, "type");
    if (s->tool->strict && only && list)
        return fail(s->err, "'enum' cannot be enforced beside 'const'" IN_THIS_FORMAT);
    if (only || json_equals(type, "null"))
        add_value(s, only ? only : &(Json){ .type = JSON_NULL });
    else if (json_is(list, JSON_ARRAY))
        for (size_t i = 0; i < list->count; i++)
            add_value(s, &list->items[i]);
    else if (allows_strings(schema))
        add_alternative(s, " call-string");
    return true;
}

/* tools_read has looked at all that this does, so it has bounded the time. */
static bool add_strings(StringRule *s, const Json *schema, int depth)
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

static bool write_string(Buffer *gbnf, const char *rule, const TaggedArguments *tags,
                         const Tool *tool, const Json *schema, Error *err)
{
    StringRule s = { .gbnf = gbnf, .tags = tags, .tool = tool, .err = err };
    buffer_printf(gbnf, "%s ::=", rule);
    if (!add_strings(&s, schema, 0))
        return false;
    buffer_append_c(gbnf, s.written ? "\n" : " call-string\n");
    return s.written || !tool->strict ||
           fail(err, "no value that the schema allows can be written");
}

static bool write_json(Buffer *gbnf, const char *rule, const Json *schema, unsigned takes,
                       SchemaOptions options, Error *err)
{
    char json_rule[64];
    format_text(json_rule, sizeof json_rule, "%s-json", rule);
    bool any_boolean =
        (takes & TAKES_BOOLEAN) && !json_get(schema, "enum") && !json_get(schema, "const");
    buffer_printf(gbnf, "%s ::= %s%s%s\n", rule, json_rule, takes & TAKES_NULL ? " | \"None\"" : "",
                  any_boolean ? " | \"True\" | \"False\"" : "");
    return schema_write_rules(gbnf, json_rule, schema, options, err);
}

static void write_list(Buffer *gbnf, const char *rule, const TaggedArguments *tags,
                       const Tool *tool)
{
    buffer_printf(gbnf, "%s ::=", rule);
    for (size_t i = 0; i < tool->parameter_count; i++) {
        buffer_append_c(gbnf, " (call-key");
        gbnf_write_literal(gbnf, tool->parameters[i].name);
        gbnf_write_literal(gbnf, str_from_c(tags->middle));
        buffer_printf(gbnf, " %s-value-%zu", rule, i);
        gbnf_write_literal(gbnf, str_from_c(tags->close));
        buffer_append_c(gbnf, tool->parameters[i].required ? ")" : ")?");
    }
    if (!tool->strict && !json_get(tool->schema, "properties")) {
        buffer_append_c(gbnf, " (call-key call-any-name");
        gbnf_write_literal(gbnf, str_from_c(tags->middle));
        buffer_append_c(gbnf, " call-string");
        gbnf_write_literal(gbnf, str_from_c(tags->close));
        buffer_append_c(gbnf, ")*");
    }
    gbnf_write_pattern(gbnf, tags->end);
    buffer_append_byte(gbnf, '\n');
}

bool tagged_grammar_write(Buffer *gbnf, const char *rule, const TaggedArguments *tags,
                          const Tool *tool, uint64_t *work, Error *err)
{
    if (tool->strict &&
        !check_keywords(tool->schema, object_keywords, COUNT_OF(object_keywords), err))
        return false;
    write_list(gbnf, rule, tags, tool);
    SchemaOptions options = { .lenient = !tool->strict, .document = tool->schema, .work = work };
    const Json *properties = json_get(tool->schema, "properties");
    for (size_t i = 0; i < tool->parameter_count; i++) {
        const Json *schema = &properties->members[i].value;
        unsigned takes = tool->parameters[i].takes;
        char value_rule[48];
        format_text(value_rule, sizeof value_rule, "%s-value-%zu", rule, i);
        bool written = takes & TAKES_STRING
                           ? write_string(gbnf, value_rule, tags, tool, schema, err)
                           : write_json(gbnf, value_rule, schema, takes, options, err);
        if (!written)
            return fail(err, "in '%.*s', %s", STR_ARG(tool->parameters[i].name), err->text);
    }
    return true;
}
