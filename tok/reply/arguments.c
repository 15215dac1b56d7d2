#include "tok/reply/arguments.h"

#include "rt/str.h"
#include "tok/reply/well_formed.h"

Fit arguments_begin(const CallFormat *format, Str in)
{
    return format->tagged ? FIT_YES : literal_take(&in, "{");
}

Arguments arguments_make(const CallFormat *format, const Tool *tool, Buffer *out)
{
    Arguments arguments = { .tagged = format->tagged, .tool = tool, .out = out };
    if (format->tagged)
        arguments.json.ptr = out->ptr + out->len;
    return arguments;
}

static Fit take_object(Arguments *a, Str *in)
{
    if (a->json.len == 0)
        a->json.ptr = in->ptr;
    for (uint8_t byte; str_take_u8(in, &byte);) {
        a->json.len++;
        if (a->in_string) {
            a->in_string = a->escaped || byte != '"';
            a->escaped = !a->escaped && byte == '\\';
        } else if (byte == '"') {
            a->in_string = true;
        } else if (byte == '{') {
            a->depth++;
        } else if (byte == '}' && --a->depth == 0) {
            return FIT_YES;
        }
    }
    return FIT_SO_FAR;
}

/* Takes a key with the markup round it. `depth` counts them. */
static Fit take_key(Arguments *a, Str *in)
{
    Str rest = *in, key;
    Fit fit = pattern_take(&rest, a->tagged->open);
    if (fit == FIT_YES)
        fit = name_take(&rest, &key);
    if (fit == FIT_YES)
        fit = literal_take(&rest, a->tagged->middle);
    if (fit != FIT_YES)
        return fit;
    buffer_append_c(a->out, a->depth++ ? ", " : "{");
    json_quote(a->out, key);
    buffer_append_c(a->out, ": ");
    a->takes = tool_parameter_takes(a->tool, key);
    a->place = TAGGED_VALUE_START;
    *in = rest;
    return FIT_YES;
}

static void begin_value(Arguments *a, bool is_string)
{
    a->place = is_string ? TAGGED_STRING : TAGGED_JSON;
    buffer_append_c(a->out, is_string ? "\"" : "");
}

static bool may_start_json(unsigned takes, uint8_t first)
{
    if (first == '[' || first == '{')
        return takes & (first == '[' ? TAKES_ARRAY : TAKES_OBJECT);
    return (first == '-' || ascii_is_digit(first)) && takes_numbers(takes);
}

/* Takes a whole value that is `word` and `close`. */
static Fit take_word(Arguments *a, Str *in, const char *word, const char *close, const char *json)
{
    Str rest = *in;
    Fit fit = literal_take(&rest, word);
    if (fit == FIT_YES)
        fit = literal_take(&rest, close);
    if (fit == FIT_YES) {
        buffer_append_c(a->out, json);
        a->place = TAGGED_KEY;
        *in = rest;
    }
    return fit;
}

static Fit take_value_start(Arguments *a, Str *in)
{
    Fit fit = take_word(a, in, "", a->tagged->tag, "\"\"");
    for (size_t i = 0; i < COUNT_OF(tagged_words) && fit == FIT_NO; i++)
        if (a->takes & tagged_words[i].kind)
            fit = take_word(a, in, tagged_words[i].word, a->tagged->close, tagged_words[i].json);
    if (fit != FIT_NO)
        return fit;
    if ((a->takes & TAKES_STRING) && may_start_json(a->takes, in->ptr[0]))
        a->place = TAGGED_EITHER;
    else
        begin_value(a, a->takes & TAKES_STRING);
    return FIT_YES;
}

static void append_escaped(Buffer *out, Str text)
{
    size_t start = out->len;
    json_quote(out, text);
    ASSERT(!out->overflow);
    out->len -= 2;
    memmove(out->ptr + start, out->ptr + start + 1, out->len - start);
}

static Fit take_value(Arguments *a, Str *in)
{
    size_t len = a->held;
    Str rest = str_skip(*in, len);
    Fit fit;
    while ((fit = literal_take(&rest, a->tagged->close)) == FIT_NO)
        rest = str_skip(*in, ++len);
    if (a->place == TAGGED_EITHER) {
        a->held = fit == FIT_YES ? 0 : len;
        if (fit != FIT_YES)
            return fit;
        begin_value(a, !is_well_formed(str_slice(*in, 0, len)));
    }
    if (a->place == TAGGED_STRING)
        append_escaped(a->out, str_slice(*in, 0, len));
    else
        buffer_append(a->out, str_slice(*in, 0, len));
    *in = rest;
    if (fit == FIT_YES) {
        buffer_append_c(a->out, a->place == TAGGED_STRING ? "\"" : "");
        a->place = TAGGED_KEY;
    }
    return fit;
}

static Fit take_tagged(Arguments *a, Str *in)
{
    Fit fit = FIT_YES;
    while (fit == FIT_YES) {
        if (a->place == TAGGED_KEY)
            fit = take_key(a, in);
        else
            fit = a->place == TAGGED_VALUE_START ? take_value_start(a, in) : take_value(a, in);
    }
    if (fit == FIT_NO) /* which only a key can be */
        fit = pattern_take(in, a->tagged->end);
    if (fit == FIT_YES)
        buffer_append_c(a->out, a->depth ? "}" : "{}");
    ASSERT(!a->out->overflow);
    a->json.len = (size_t)(a->out->ptr + a->out->len - a->json.ptr);
    return fit;
}

Fit arguments_take(Arguments *arguments, Str *in)
{
    return arguments->tagged ? take_tagged(arguments, in) : take_object(arguments, in);
}
