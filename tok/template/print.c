/* Values as text. An escape inherits the mark of the character it stands for. Quotes, brackets and
 * words such as None are never the template's own, because the data's shape chooses them. */
#include "rt/decimal.h"
#include "rt/format.h"
#include "tok/template/letters.h"
#include "tok/template/value.h"

typedef char Escape[16];

static void put(Render *r, TextBuilder *out, const char *text)
{
    text_append_str(r, out, str_from_c(text), false);
}

/* Each of these two returns the escape's length, or 0 if the character stands for itself. */
static size_t python_escape(uint32_t code, uint8_t quote, Escape escape)
{
    if (code == quote || code == '\\')
        return format_text(escape, sizeof(Escape), "\\%c", (int)code);
    if (code == '\t' || code == '\n' || code == '\r')
        return format_text(escape, sizeof(Escape), "\\%c", "tn..r"[code - '\t']);
    if (letter_is_printable(code))
        return 0;
    if (code > 0xFFFF)
        return format_text(escape, sizeof(Escape), "\\U%08x", code);
    return format_text(escape, sizeof(Escape), code > 0xFF ? "\\u%04x" : "\\x%02x", code);
}

static size_t json_escape(uint32_t code, bool ensure_ascii, Escape escape)
{
    if (code == '"' || code == '\\')
        return format_text(escape, sizeof(Escape), "\\%c", (int)code);
    if (code >= '\b' && code <= '\r' && code != '\v')
        return format_text(escape, sizeof(Escape), "\\%c", "btn.fr"[code - '\b']);
    if (code >= ' ' && (code <= '~' || !ensure_ascii))
        return 0;
    if (code > 0xFFFF)
        return format_text(escape, sizeof(Escape), "\\u%04x\\u%04x",
                           0xD800 + ((code - 0x10000) >> 10), 0xDC00 + (code & 0x3FF));
    return format_text(escape, sizeof(Escape), "\\u%04x", code);
}

/* As JSON, or as Python's repr if style is NULL. */
static void append_quoted(Render *r, TextBuilder *out, Text text, const JsonStyle *style)
{
    bool single = !style && (str_find_byte(text.str, '\'') == STR_NOT_FOUND ||
                             str_find_byte(text.str, '"') != STR_NOT_FOUND);
    put(r, out, single ? "'" : "\"");
    size_t copied = 0;
    for (size_t at = 0; at < text.str.len && render_spend(r, 1);) {
        Utf8Char c = text_char_at(text, at);
        Escape escape;
        size_t len = style ? json_escape(c.code, style->ensure_ascii, escape)
                           : python_escape(c.code, single ? '\'' : '"', escape);
        if (len) {
            text_append(r, out, text_slice(text, copied, at));
            text_append_str(r, out, str_make(escape, len), text_is_own(text, at));
            copied = at + c.len;
        }
        at += c.len;
    }
    text_append(r, out, text_skip(text, copied));
    put(r, out, single ? "'" : "\"");
}

static void append_number(Render *r, TextBuilder *out, Value value)
{
    if (value.kind == VALUE_BIG_INT) {
        text_append(r, out, value.text);
    } else if (value.kind == VALUE_INT) {
        DecimalText digits = decimal_from_fixed(value.integer, 0, 0);
        text_append_str(r, out, decimal_str(&digits), value.own);
    } else if (render_spend(r, RENDER_STEPS_PER_FLOAT)) {
        put(r, out, decimal_from_f64(value.bits).text);
    }
}

static void append_container_repr(Render *r, TextBuilder *out, Value value, const char *open,
                                  const char *close)
{
    if (!render_enter(r))
        return;
    bool has_keys = value.kind == VALUE_DICT || value.kind == VALUE_NAMESPACE;
    put(r, out, open);
    for (size_t i = 0; i < value.list->count && r->status == CHAT_OK; i++) {
        if (i > 0)
            put(r, out, has_keys && i % 2 ? ": " : ", ");
        value_append_repr(r, out, value.list->items[i]);
    }
    put(r, out, close);
    render_leave(r);
}

void value_append_repr(Render *r, TextBuilder *out, Value value)
{
    switch (value.kind) {
    case VALUE_UNDEFINED:
        put(r, out, "Undefined");
        break;
    case VALUE_NONE:
        put(r, out, "None");
        break;
    case VALUE_BOOL:
        put(r, out, value.integer ? "True" : "False");
        break;
    case VALUE_INT:
    case VALUE_BIG_INT:
    case VALUE_FLOAT:
        append_number(r, out, value);
        break;
    case VALUE_STRING:
        put(r, out, value.markup ? "Markup(" : "");
        append_quoted(r, out, value.text, NULL);
        put(r, out, value.markup ? ")" : "");
        break;
    case VALUE_LIST:
        append_container_repr(r, out, value, "[", "]");
        break;
    case VALUE_TUPLE:
        append_container_repr(r, out, value, "(", value.list->count == 1 ? ",)" : ")");
        break;
    case VALUE_DICT:
        append_container_repr(r, out, value, "{", "}");
        break;
    case VALUE_NAMESPACE:
        append_container_repr(r, out, value, "<Namespace {", "}>");
        break;
    default:
        render_fail(r, "printing %s is unsupported", value_kind_name(value));
    }
}

Text value_to_text(Render *r, Value value)
{
    if (value.kind == VALUE_STRING)
        return value.text;
    TextBuilder out = text_builder(r);
    if (value.kind != VALUE_UNDEFINED && value.kind != VALUE_ABSENT)
        value_append_repr(r, &out, value);
    return text_built(&out);
}

static void append_json_scalar(Render *r, TextBuilder *out, Value value, const JsonStyle *style)
{
    if (value.kind == VALUE_STRING)
        append_quoted(r, out, value.text, style);
    else if (value.kind == VALUE_NONE)
        put(r, out, "null");
    else if (value.kind == VALUE_BOOL)
        put(r, out, value.integer ? "true" : "false");
    else if (value.kind == VALUE_FLOAT && (value.bits & ~FLOAT_SIGN) == FLOAT_INFINITY)
        put(r, out, value.bits & FLOAT_SIGN ? "-Infinity" : "Infinity");
    else if (value_is_number(value))
        append_number(r, out, value);
    else
        value_refuse(r, "write as JSON", value);
}

static void append_json_key(Render *r, TextBuilder *out, Value key, const JsonStyle *style)
{
    const char *quote = key.kind == VALUE_STRING ? "" : "\"";
    put(r, out, quote);
    append_json_scalar(r, out, key, style);
    put(r, out, quote);
    text_append(r, out, style->after_key);
}

static void begin_json_line(Render *r, TextBuilder *out, const JsonStyle *style, int level)
{
    if (!style->indented)
        return;
    put(r, out, "\n");
    for (int i = 0; i < level; i++)
        text_append(r, out, style->indent);
}

static void append_json(Render *r, TextBuilder *out, Value value, const JsonStyle *style, int level)
{
    bool is_dict = value.kind == VALUE_DICT;
    if (!is_dict && value.kind != VALUE_LIST && value.kind != VALUE_TUPLE) {
        append_json_scalar(r, out, value, style);
        return;
    }
    if (!render_enter(r))
        return;
    List items = is_dict ? dict_pairs(r, value.list) : *value.list;
    if (is_dict && style->sort_keys)
        items = list_sorted(r, items, items, false);
    put(r, out, is_dict ? "{" : "[");
    for (size_t i = 0; i < items.count && r->status == CHAT_OK; i++) {
        if (i > 0)
            text_append(r, out, style->after_item);
        begin_json_line(r, out, style, level + 1);
        const Value *item = &items.items[i];
        if (is_dict) {
            append_json_key(r, out, item->list->items[0], style);
            item = &item->list->items[1];
        }
        append_json(r, out, *item, style, level + 1);
    }
    if (items.count)
        begin_json_line(r, out, style, level);
    put(r, out, is_dict ? "}" : "]");
    render_leave(r);
}

void value_append_json(Render *r, TextBuilder *out, Value value, const JsonStyle *style)
{
    append_json(r, out, value, style, 0);
}
