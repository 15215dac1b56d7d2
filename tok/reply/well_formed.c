#include "tok/reply/well_formed.h"

#include "rt/json.h"
#include "rt/str.h"

static bool take_one_of(Str *in, const char *bytes)
{
    bool found = in->len && str_find_byte(str_from_c(bytes), in->ptr[0]) != STR_NOT_FOUND;
    *in = str_skip(*in, found);
    return found;
}

static bool take_many_of(Str *in, const char *bytes)
{
    size_t before = in->len;
    while (take_one_of(in, bytes))
        continue;
    return in->len < before;
}

/* With the white space on both sides. */
static bool take_mark(Str *in, const char *mark)
{
    take_many_of(in, " \t\r\n");
    bool found = take_one_of(in, mark);
    take_many_of(in, " \t\r\n");
    return found;
}

static bool take_number(Str *in)
{
    static const char digits[] = "0123456789";
    take_one_of(in, "-");
    if (!(take_one_of(in, "0") || take_many_of(in, digits)) ||
        (take_one_of(in, ".") && !take_many_of(in, digits)))
        return false;
    if (!take_one_of(in, "eE"))
        return true;
    take_one_of(in, "+-");
    return take_many_of(in, digits);
}

/* The opening quote has been taken. */
static bool take_string(Str *in)
{
    enum { HIGH_SURROGATE = 0xD800 >> 10, LOW_SURROGATE = 0xDC00 >> 10 };
    bool half_pair = false;
    for (uint8_t byte; str_take_u8(in, &byte) && byte >= ' ';) {
        uint64_t unit = 0;
        Str hex;
        if (byte == '\\' && !take_one_of(in, "\"\\/bfnrt") &&
            !(take_one_of(in, "u") && str_take(in, 4, &hex) && str_parse_hex(hex, &unit)))
            return false;
        if (half_pair != (unit >> 10 == LOW_SURROGATE))
            return false;
        half_pair = unit >> 10 == HIGH_SURROGATE;
        if (byte == '"')
            return true;
    }
    return false;
}

static bool take_value(Str *in, int depth)
{
    if (take_one_of(in, "\""))
        return take_string(in);
    bool is_object = str_byte_at(*in, 0) == '{';
    if (!take_mark(in, "[{"))
        return str_take_prefix(in, STR("true")) || str_take_prefix(in, STR("false")) ||
               str_take_prefix(in, STR("null")) || take_number(in);
    const char *closer = is_object ? "}" : "]";
    if (depth == JSON_MAX_DEPTH)
        return false;
    if (take_mark(in, closer))
        return true;
    do {
        if (is_object && !(take_one_of(in, "\"") && take_string(in) && take_mark(in, ":")))
            return false;
        if (!take_value(in, depth + 1))
            return false;
    } while (take_mark(in, ","));
    return take_mark(in, closer);
}

bool is_well_formed(Str text)
{
    take_many_of(&text, " \t\r\n");
    bool taken = take_value(&text, 1);
    take_many_of(&text, " \t\r\n");
    return taken && text.len == 0;
}
