/* The many ways to ask for structured output. */
#include "net/api/openai_fields.h"
#include "rt/str.h"
#include "tok/grammar/grammar.h"

#define SCHEMA_TEXT_MAX (1 * MIB)

typedef struct {
    const char *key; /* the body's, which is being read */
    Arena *mem;
    Request *request;
    ApiError *error;
    const char *chosen_by; /* the key that has set a format; NULL if none has */
} FormatReader;

/* The value is neither absent nor null. */
typedef bool FormatRead(FormatReader *r, const Json *value);

static bool refuse_type(const FormatReader *r, const char *wanted, const Json *value)
{
    return api_fail(r->error, HTTP_BAD_REQUEST, r->key, "invalid_type", "'%s' needs %s, not %s",
                    r->key, wanted, json_type_name(value));
}

static bool choose(FormatReader *r, OutputFormat format)
{
    if (r->chosen_by)
        return api_refuse(r->error, r->key, "'%s' and '%s' each set a format; send only one",
                          r->chosen_by, r->key);
    r->request->format = format;
    r->request->format_field = r->chosen_by = r->key;
    return true;
}

static bool read_schema(FormatReader *r, const Json *schema)
{
    if (!json_is(schema, JSON_OBJECT))
        return refuse_type(r, "an object as its schema", schema);
    r->request->schema = schema;
    return choose(r, FORMAT_SCHEMA);
}

/* vLLM also takes a schema as text. */
static bool read_schema_or_text(FormatReader *r, const Json *value)
{
    if (!json_is(value, JSON_STRING))
        return read_schema(r, value);
    if (value->count > SCHEMA_TEXT_MAX)
        return api_refuse(r->error, r->key, "the schema in '%s' is over %zu bytes", r->key,
                          SCHEMA_TEXT_MAX);
    Json *schema = ARENA_NEW(r->mem, Json);
    if (!schema)
        return api_no_memory(r->error);
    if (!json_parse(json_text(value), r->mem, schema, &r->error->message))
        return api_refuse(r->error, r->key, "the schema in '%s': %s", r->key,
                          r->error->message.text);
    return read_schema(r, schema);
}

static bool read_grammar(FormatReader *r, const Json *value)
{
    if (!json_is(value, JSON_STRING))
        return refuse_type(r, "a string as its grammar", value);
    if (!value->count)
        return true;
    r->request->grammar = json_text(value);
    return choose(r, FORMAT_GRAMMAR);
}

static bool read_choices(FormatReader *r, const Json *list)
{
    if (!json_is(list, JSON_ARRAY) || !list->count)
        return refuse_type(r, "an array of at least one string", list);
    Buffer gbnf = buffer_make(r->mem, GRAMMAR_TEXT_MAX);
    for (size_t i = 0; i < list->count; i++) {
        if (!json_is(&list->items[i], JSON_STRING))
            return refuse_type(r, "a string as each choice", &list->items[i]);
        buffer_append_c(&gbnf, i ? " | " : "root ::= ");
        grammar_write_literal(&gbnf, json_text(&list->items[i]));
    }
    if (gbnf.overflow)
        return api_refuse(r->error, r->key, "the choices in '%s' make a grammar of over %zu bytes",
                          r->key, GRAMMAR_TEXT_MAX);
    r->request->grammar = buffer_str(&gbnf);
    return choose(r, FORMAT_GRAMMAR);
}

static bool read_any_object(FormatReader *r, const Json *wanted)
{
    if (!json_is(wanted, JSON_BOOL))
        return refuse_type(r, "a boolean as its json_object", wanted);
    return !wanted->boolean || choose(r, FORMAT_JSON);
}

/* Chat nests the schema under "json_schema". Responses does not, nor does llama-server, which also
 * takes one beside "json_object". */
static bool read_typed_format(FormatReader *r, const Json *format)
{
    if (!json_is(format, JSON_OBJECT))
        return refuse_type(r, "an object as its format", format);
    const Json *type = json_get(format, "type");
    const Json *schema = json_get(json_get(format, "json_schema"), "schema");
    if (!json_present(schema))
        schema = json_get(format, "schema");
    if (json_equals(type, "json_object") && !json_present(schema))
        return choose(r, FORMAT_JSON);
    if (json_equals(type, "json_object") || json_equals(type, "json_schema"))
        return read_schema(r, schema);
    if (!json_equals(type, "text") && (json_present(type) || json_present(schema)))
        return api_refuse(r->error, r->key,
                          "the type in '%s' must be text, json_object or json_schema, not '%.*s'",
                          r->key, STR_ARG(json_text(type)));
    if (json_present(type) && !r->chosen_by)
        r->request->format = FORMAT_TEXT; /* in place of the server's default */
    return true;
}

static bool read_text_options(FormatReader *r, const Json *options)
{
    const Json *format = json_get(options, "format");
    return !json_present(format) || read_typed_format(r, format);
}

typedef struct {
    const char *key;
    FormatRead *read;
} FormatField;

static bool read_structured_outputs(FormatReader *r, const Json *object)
{
    static const FormatField kinds[] = { { "json", read_schema_or_text },
                                         { "json_object", read_any_object },
                                         { "choice", read_choices },
                                         { "grammar", read_grammar } };
    if (!json_is(object, JSON_OBJECT))
        return refuse_type(r, "an object", object);
    for (size_t i = 0; i < object->count; i++) {
        const JsonMember *member = &object->members[i];
        const Json *value = &member->value;
        if (!json_present(value) || (json_is(value, JSON_BOOL) && !value->boolean))
            continue;
        size_t kind = 0;
        while (kind < COUNT_OF(kinds) && !str_equal_c(member->key, kinds[kind].key))
            kind++;
        if (kind == COUNT_OF(kinds))
            return api_unsupported(r->error, r->key,
                                   "'%s' takes json, json_object, choice or grammar, not '%.*s'",
                                   r->key, STR_ARG(member->key));
        if (!kinds[kind].read(r, value))
            return false;
    }
    return true;
}

bool openai_read_format(const Json *body, Arena *mem, Request *out, ApiError *error)
{
    static const FormatField fields[] = {
        { "response_format", read_typed_format }, { "text", read_text_options },
        { "json_schema", read_schema },           { "grammar", read_grammar },
        { "guided_json", read_schema_or_text },   { "guided_choice", read_choices },
        { "guided_grammar", read_grammar },       { "structured_outputs", read_structured_outputs },
    };
    FormatReader reader = {
        .mem = mem, .request = out, .error = error, .chosen_by = out->format_field
    };
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        const Json *value = json_get(body, fields[i].key);
        reader.key = fields[i].key;
        if (json_present(value) && !fields[i].read(&reader, value))
            return false;
    }
    return true;
}
