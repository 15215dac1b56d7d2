#include "rt/json.h"

#include "rt/decimal.h"
#include "rt/str.h"
#include "rt/utf8.h"

static void append_escape(Buffer *out, uint8_t c)
{
    size_t named = str_find_byte(STR("\"\\\b\f\n\r\t"), c);
    if (named != STR_NOT_FOUND)
        buffer_printf(out, "\\%c", "\"\\bfnrt"[named]);
    else
        buffer_printf(out, "\\u%04x", c);
}

void json_quote(Buffer *out, Str text)
{
    buffer_append_byte(out, '"');
    size_t copied = 0;
    for (size_t at = 0; at < text.len;) {
        Utf8Char c = utf8_decode(str_skip(text, at));
        if (c.status != UTF8_OK || c.code < ' ' || c.code == '"' || c.code == '\\') {
            buffer_append(out, str_slice(text, copied, at));
            if (c.status == UTF8_OK)
                append_escape(out, (uint8_t)c.code);
            else
                buffer_append(out, STR("\xEF\xBF\xBD"));
            copied = at + c.len;
        }
        at += c.len;
    }
    buffer_append(out, str_skip(text, copied));
    buffer_append_byte(out, '"');
}

static Buffer *begin_value(JsonWriter *w)
{
    if (w->after_value)
        buffer_append_byte(w->out, ',');
    w->after_value = true;
    return w->out;
}

static void open_container(JsonWriter *w, uint8_t bracket)
{
    buffer_append_byte(begin_value(w), bracket);
    w->after_value = false;
}

static void close_container(JsonWriter *w, uint8_t bracket)
{
    buffer_append_byte(w->out, bracket);
    w->after_value = true;
}

void json_begin_object(JsonWriter *w)
{
    open_container(w, '{');
}

void json_end_object(JsonWriter *w)
{
    close_container(w, '}');
}

void json_begin_array(JsonWriter *w)
{
    open_container(w, '[');
}

void json_end_array(JsonWriter *w)
{
    close_container(w, ']');
}

void json_write_key_str(JsonWriter *w, Str key)
{
    json_write_string(w, key);
    buffer_append_byte(w->out, ':');
    w->after_value = false;
}

void json_write_key(JsonWriter *w, const char *key)
{
    json_write_key_str(w, str_from_c(key));
}

void json_write_raw(JsonWriter *w, Str json)
{
    buffer_append(begin_value(w), json);
}

void json_write_null(JsonWriter *w)
{
    json_write_raw(w, STR("null"));
}

void json_write_bool(JsonWriter *w, bool value)
{
    json_write_raw(w, value ? STR("true") : STR("false"));
}

void json_write_i64(JsonWriter *w, int64_t value)
{
    buffer_printf(begin_value(w), "%lld", (long long)value);
}

void json_write_u64(JsonWriter *w, uint64_t value)
{
    buffer_printf(begin_value(w), "%llu", (unsigned long long)value);
}

void json_write_fixed(JsonWriter *w, int64_t value, unsigned fraction_bits, unsigned decimals)
{
    DecimalText decimal = decimal_from_fixed(value, fraction_bits, decimals);
    json_write_raw(w, decimal_str(&decimal));
}

void json_write_string(JsonWriter *w, Str text)
{
    json_quote(begin_value(w), text);
}

void json_write_cstr(JsonWriter *w, const char *text)
{
    json_write_string(w, str_from_c(text));
}

void json_write_tree(JsonWriter *w, const Json *value)
{
    switch (value ? (JsonType)value->type : JSON_NULL) {
    case JSON_NULL:
        json_write_null(w);
        break;
    case JSON_BOOL:
        json_write_bool(w, value->boolean);
        break;
    case JSON_NUMBER:
        json_write_raw(w, json_text(value));
        break;
    case JSON_STRING:
        json_write_string(w, json_text(value));
        break;
    case JSON_ARRAY:
        json_begin_array(w);
        for (size_t i = 0; i < value->count; i++)
            json_write_tree(w, &value->items[i]);
        json_end_array(w);
        break;
    case JSON_OBJECT:
        json_begin_object(w);
        for (size_t i = 0; i < value->count; i++) {
            json_write_key_str(w, value->members[i].key);
            json_write_tree(w, &value->members[i].value);
        }
        json_end_object(w);
        break;
    }
}
