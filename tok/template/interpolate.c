/* Python's two kinds of string formatting, without widths, precisions or other options. */
#include "tok/template/value.h"

static void append_conversion(Render *r, TextBuilder *out, uint8_t conversion, Value value)
{
    if (conversion == 's')
        text_append(r, out, value_to_text(r, value));
    else if (conversion == 'r')
        value_append_repr(r, out, value);
    else if (conversion == 'd' && value_is_int(value))
        value_append_repr(r, out, value_int(value.integer, value.own));
    else
        render_fail(r, "formats other than %%s, %%r and %%d of an integer are unsupported");
}

Value value_percent_format(Render *r, Text format, Value values)
{
    List given = values.kind == VALUE_TUPLE ? *values.list : (List){ &values, 1, 1 };
    TextBuilder out = text_builder(r);
    size_t used = 0;
    for (size_t at; (at = text_find(r, format, STR("%"), 0)) != STR_NOT_FOUND;) {
        if (at + 1 == format.str.len)
            return value_fail(r, "a format ends in '%%'");
        uint8_t conversion = format.str.ptr[at + 1];
        text_append(r, &out, text_slice(format, 0, at + (conversion == '%')));
        format = text_skip(format, at + 2);
        if (conversion == '%')
            continue;
        if (used == given.count)
            return value_fail(r, "a format has too few arguments");
        append_conversion(r, &out, conversion, given.items[used++]);
    }
    /* Python lets anything that might be a mapping go unused. */
    bool may_be_mapping = values.kind == VALUE_DICT || values.kind == VALUE_LIST ||
                          values.kind == VALUE_RANGE || values.kind == VALUE_UNDEFINED;
    if (used < given.count && !may_be_mapping)
        return value_fail(r, "a format has too many arguments");
    text_append(r, &out, format);
    return value_string(text_built(&out));
}

static const Value *find_field(Render *r, Str field, size_t *next, List positional,
                               const List *named)
{
    uint64_t index;
    if (field.len == 0)
        index = (*next)++;
    else if (!str_parse_u64(field, &index))
        return dict_find_name(r, named, field);
    return index < positional.count ? &positional.items[index] : NULL;
}

Value value_brace_format(Render *r, Text format, List positional, const List *named)
{
    TextBuilder out = text_builder(r);
    size_t next = 0;
    for (size_t at = 0; at < format.str.len && r->status == CHAT_OK; at++) {
        uint8_t c = format.str.ptr[at];
        bool brace = c == '{' || c == '}';
        if (!brace || (at + 1 < format.str.len && format.str.ptr[at + 1] == c)) {
            text_append(r, &out, text_slice(format, at, at + 1));
            at += brace;
            continue;
        }
        size_t end = text_find(r, format, STR("}"), at);
        if (c == '}' || end == STR_NOT_FOUND)
            return value_fail(r, "a format has a single '%c'", c);
        Str field = str_slice(format.str, at + 1, end);
        const Value *value = find_field(r, field, &next, positional, named);
        if (!value)
            return value_fail(r, "the field {%.*s} has no argument or is unsupported",
                              STR_ARG(field));
        text_append(r, &out, value_to_text(r, *value));
        at = end;
    }
    return value_string(text_built(&out));
}
