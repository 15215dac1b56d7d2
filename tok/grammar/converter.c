#include "tok/grammar/converter.h"

#include "rt/format.h"

enum { WORK_MAX = 1 << 25, NAME_SHOWN = 48 };

bool converter_has_room(Converter *c, bool condition)
{
    if (!condition && !c->failed)
        error_set(c->err, "the schema is too large or too intricate to turn into a grammar");
    c->failed |= !condition;
    return !c->failed;
}

bool converter_spend(Converter *c, size_t work)
{
    return converter_has_room(c, (c->work += work) <= WORK_MAX);
}

void decline(Converter *c, const char *name, const char *why, ...)
{
    if (c->lenient || c->failed)
        return;
    char reason[sizeof c->err->text];
    va_list args;
    va_start(args, why);
    format_vtext(reason, sizeof reason, why, args);
    va_end(args);
    Str property = str_slice(c->property, 0, MIN(c->property.len, (size_t)NAME_SHOWN));
    if (property.len)
        error_set(c->err, "'%s' under property '%.*s' %s", name, STR_ARG(property), reason);
    else
        error_set(c->err, "'%s' %s", name, reason);
    c->failed = true;
}

/* ---- Rules ---- */

Buffer text_begin(Converter *c)
{
    return buffer_make(&c->mem, GRAMMAR_TEXT_MAX);
}

void text_or(Buffer *body)
{
    if (body->len)
        buffer_append_c(body, " | ");
}

void text_add_value(Converter *c, Buffer *body, const Json *value)
{
    Buffer json = text_begin(c);
    json_write_tree(&(JsonWriter){ .out = &json }, value);
    if (converter_has_room(c, !json.overflow) && converter_spend(c, json.len))
        grammar_write_literal(body, buffer_str(&json));
}

Rule rule_numbered(Converter *c, uint32_t number)
{
    Buffer name = text_begin(c);
    buffer_printf(&name, "%s--%u%c", c->prefix, number, 0);
    return converter_has_room(c, !name.overflow) ? (Rule)name.ptr : NO_RULE;
}

void rule_define(Converter *c, Rule rule, const Buffer *body)
{
    if (!converter_has_room(c, !body->overflow))
        return;
    buffer_printf(c->gbnf, "%s ::= %.*s\n", rule,
                  STR_ARG(body->len ? buffer_str(body) : STR(NO_RULE)));
    converter_has_room(c, !c->gbnf->overflow);
}

bool rule_is_new(Converter *c, Table *numbers, Str key, Rule *out)
{
    *out = NO_RULE;
    uint32_t *number = c->failed ? NULL : table_slot(numbers, key);
    if (!converter_has_room(c, number) || !number)
        return false;
    bool is_new = !*number;
    if (is_new)
        *number = ++c->rule_count;
    *out = rule_numbered(c, *number);
    return is_new;
}

Rule rule_of(Converter *c, const Buffer *body)
{
    Rule rule = NO_RULE;
    if (converter_has_room(c, !body->overflow) && converter_spend(c, body->len) && body->len &&
        rule_is_new(c, &c->by_body, buffer_str(body), &rule))
        rule_define(c, rule, body);
    return rule;
}

Rule rule_printf(Converter *c, const char *format, ...)
{
    Buffer body = text_begin(c);
    va_list args;
    va_start(args, format);
    buffer_vprintf(&body, format, args);
    va_end(args);
    return rule_of(c, &body);
}

Rule rule_repeat(Converter *c, Rule item, uint32_t min, uint32_t max)
{
    if (max == REPEAT_FOREVER)
        return rule_printf(c, "%s{%u,}", item, min);
    return min > max ? NO_RULE : rule_printf(c, "%s{%u,%u}", item, min, max);
}

Rule rule_space(Converter *c)
{
    return rule_printf(c, "\"\" | \" \" | \"\\n\" [ \\t]{0,40}");
}

/* ---- Keywords ---- */

const Json *keyword(Converter *c, const Json *schema, const char *name)
{
    const Json *value = converter_spend(c, json_count(schema)) ? json_get(schema, name) : NULL;
    return json_present(value) ? value : NULL;
}

const Json *keyword_of_type(Converter *c, const Json *schema, const char *name, JsonType type)
{
    const Json *value = keyword(c, schema, name);
    if (!value || json_is(value, type))
        return value;
    decline(c, name, "must be %s, not %s", json_type_name(&(Json){ .type = (uint8_t)type }),
            json_type_name(value));
    return NULL;
}
