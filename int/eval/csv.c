#include "int/eval/csv.h"

#include "rt/str.h"
#include "rt/utf8.h"

static bool at_line_end(Str in)
{
    return !in.len || in.ptr[0] == '\n' || in.ptr[0] == '\r';
}

static Str take_plain(Str *in)
{
    Str start = *in;
    while (!at_line_end(*in) && in->ptr[0] != ',')
        *in = str_skip(*in, 1);
    return str_slice(start, 0, start.len - in->len);
}

/* The opening quote has been taken. */
static bool take_quoted(Str *in, Arena *mem, Str *field, Error *err)
{
    Buffer text = buffer_make(mem, SIZE_MAX);
    for (uint8_t byte; str_take_u8(in, &byte);) {
        if (byte == '"' && !str_take_prefix(in, STR("\""))) {
            *field = buffer_str(&text);
            return !text.overflow || fail(err, "no room for a field");
        }
        if (byte != '\r' || !str_starts_with(*in, STR("\n")))
            buffer_append_byte(&text, byte);
    }
    return fail(err, "a quoted field is never closed");
}

bool csv_take_row(Str *in, Arena *mem, Json *row, Error *err)
{
    *row = json_make_array();
    do {
        Str field;
        if (!str_take_prefix(in, STR("\"")))
            field = take_plain(in);
        else if (!take_quoted(in, mem, &field, err))
            return false;
        if (!utf8_is_valid(field))
            return fail(err, "field %u is not UTF-8", row->count + 1);
        if (!json_push(row, json_make_string(field), mem))
            return fail(err, "no room for a row");
    } while (str_take_prefix(in, STR(",")));
    if (!at_line_end(*in))
        return fail(err, "field %u goes on after its closing quote", row->count);
    *in = str_skip(*in, str_starts_with(*in, STR("\r\n")) ? 2 : in->len > 0);
    return true;
}
