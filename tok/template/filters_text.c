/* Filters on one string or number. */
#include "rt/decimal.h"
#include "tok/template/builtins.h"
#include "tok/template/letters.h"
#include "tok/template/operators.h"

static Value filter_default(const BuiltinCall *call)
{
    bool missing = call->self.kind == VALUE_UNDEFINED ||
                   (value_is_true(call->arg[1]) && !value_is_true(call->self));
    if (!missing)
        return call->self;
    return call->arg[0].kind == VALUE_ABSENT ? value_unmarked(STR("")) : call->arg[0];
}

enum { AS_STRING, AS_SAFE, AS_ESCAPED };

static Value filter_string(const BuiltinCall *call)
{
    Value string = value_string_like(call->self, value_to_text(call->r, call->self));
    if (call->variant == AS_ESCAPED && !string.markup)
        string.text = text_escape_html(call->r, string.text);
    string.markup |= call->variant != AS_STRING;
    return string;
}

static Value filter_replace(const BuiltinCall *call)
{
    Render *r = call->r;
    Text text = value_to_text(r, call->self), old = value_to_text(r, call->arg[0]);
    Text replacement = value_to_text(r, call->arg[1]);
    int64_t count = value_is_given(call->arg[2]) ? value_need_int(r, call->arg[2]) : -1;
    return value_string(text_replace(r, text, old.str, replacement, count));
}

/* A string as it is, or that many spaces. */
static Text indentation(Render *r, Value width)
{
    if (width.kind != VALUE_STRING)
        width = operator_apply(r, OP_MULTIPLY, value_unmarked(STR(" ")), width);
    return value_need_string(r, width);
}

static Value filter_indent(const BuiltinCall *call)
{
    Render *r = call->r;
    Text indent = indentation(r, call->arg[0].kind ? call->arg[0] : value_int(4, true));
    bool first = value_is_true(call->arg[1]), blank = value_is_true(call->arg[2]);
    Text rest = text_concat(r, value_need_string(r, call->self), text_unmarked(STR("\n")));
    TextBuilder out = text_builder(r);
    for (size_t number = 0; rest.str.len && r->status == CHAT_OK; number++) {
        Text whole = rest, line = text_take_line(&rest, false);
        if (number == 0 ? first : blank || line.str.len)
            text_append(r, &out, indent);
        text_append(r, &out, line);
        if (rest.str.len)
            text_append_str(r, &out, STR("\n"), text_is_own(whole, line.str.len));
    }
    return value_string_like(call->self, text_built(&out));
}

static Value filter_format(const BuiltinCall *call)
{
    Render *r = call->r;
    if (call->all->named.count)
        return value_fail(r, "named arguments to the format filter are unsupported");
    Text format = value_to_text(r, call->self);
    return value_percent_format(r, format, value_box(r, VALUE_TUPLE, call->all->positional));
}

static Value filter_tojson(const BuiltinCall *call)
{
    Render *r = call->r;
    JsonStyle style = { .ensure_ascii = value_is_true(call->arg[0]),
                        .indented = value_is_given(call->arg[1]),
                        .sort_keys = value_is_true(call->arg[3]),
                        .after_key = text_unmarked(STR(": ")) };
    style.after_item = text_unmarked(style.indented ? STR(",") : STR(", "));
    if (style.indented)
        style.indent = indentation(r, call->arg[1]);
    if (value_is_given(call->arg[2])) {
        List separators = value_items(r, call->arg[2]);
        if (separators.count != 2)
            return value_fail(r, "tojson needs two separators");
        style.after_item = value_need_string(r, separators.items[0]);
        style.after_key = value_need_string(r, separators.items[1]);
    }
    TextBuilder out = text_builder(r);
    value_append_json(r, &out, call->self, &style);
    return value_string(text_built(&out));
}

static Value filter_from_json(const BuiltinCall *call)
{
    Render *r = call->r;
    Str text = value_need_string(r, call->self).str;
    Json json;
    Error err;
    if (!render_spend(r, text.len))
        return VALUE_FAILED;
    if (!json_parse(text, r->mem, &json, &err))
        return value_fail(r, "from_json: %s", err.text);
    return value_from_json(r, &json);
}

/* The number that a value is or spells; otherwise VALUE_ABSENT. */
static Value as_number(Render *r, Value value)
{
    if (value.kind == VALUE_UNDEFINED)
        return value_refuse(r, "make a number of", value);
    if (value_is_number(value))
        return value;
    if (value.kind == VALUE_STRING && render_spend(r, value.text.str.len)) {
        Str text = text_strip(r, value.text, SIDE_BOTH, NULL).str;
        int64_t integer;
        if (decimal_to_i64(text, &integer) != DECIMAL_MALFORMED)
            return value_from_number(r, text);
    }
    return (Value){ 0 };
}

static Value filter_int(const BuiltinCall *call)
{
    Value number = as_number(call->r, call->self);
    if (!value_is_number(number))
        return call->arg[0].kind ? call->arg[0] : value_int(0, true);
    if (value_is_int(number))
        return value_int(number.integer, number.own);
    int64_t whole;
    bool exact;
    if (number.kind == VALUE_BIG_INT || !float_truncate(number.bits, 0, &whole, &exact))
        return value_fail(call->r, "the int filter beyond 64 bits is unsupported");
    return value_int(whole, false);
}

static Value filter_float(const BuiltinCall *call)
{
    Render *r = call->r;
    Value number = as_number(r, call->self);
    if (!value_is_number(number))
        return call->arg[0].kind ? call->arg[0] : value_float(0);
    if (number.kind == VALUE_FLOAT)
        return number;
    if (number.kind == VALUE_BOOL)
        number.kind = VALUE_INT;
    Text digits = text_concat(r, value_to_text(r, number), text_unmarked(STR(".0")));
    return value_from_number(r, digits.str);
}

static Value filter_abs(const BuiltinCall *call)
{
    Value number = call->self;
    if (number.kind == VALUE_FLOAT)
        return value_float(number.bits & ~FLOAT_SIGN);
    return operator_sign(call->r, value_is_int(number) && number.integer < 0, number);
}

const Builtin builtin_text_filters[] = {
    BUILTIN("abs", filter_abs, "", 0),
    BUILTIN("capitalize", builtin_change_case, "", CASE_CAPITALIZE),
    BUILTIN("d", filter_default, "default_value? boolean?", 0),
    BUILTIN("default", filter_default, "default_value? boolean?", 0),
    BUILTIN("e", filter_string, "", AS_ESCAPED),
    BUILTIN("escape", filter_string, "", AS_ESCAPED),
    BUILTIN("float", filter_float, "default?", 0),
    BUILTIN("format", filter_format, "*", 0),
    BUILTIN("from_json", filter_from_json, "", 0),
    BUILTIN("indent", filter_indent, "width? first? blank?", 0),
    BUILTIN("int", filter_int, "default?", 0),
    BUILTIN("lower", builtin_change_case, "", CASE_LOWER),
    BUILTIN("replace", filter_replace, "old new count?", 0),
    BUILTIN("safe", filter_string, "", AS_SAFE),
    BUILTIN("string", filter_string, "", AS_STRING),
    BUILTIN("title", builtin_change_case, "", CASE_TITLE_WORDS),
    BUILTIN("tojson", filter_tojson, "ensure_ascii? indent? separators? sort_keys?", 0),
    BUILTIN("trim", builtin_strip, "chars?", SIDE_BOTH),
    BUILTIN("upper", builtin_change_case, "", CASE_UPPER),
    { 0 },
};
