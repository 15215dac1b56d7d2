#include "tok/template/builtins.h"
#include "tok/template/letters.h"

Value builtin_strip(const BuiltinCall *call)
{
    Render *r = call->r;
    Text text = value_to_text(r, call->self);
    bool has_set = value_is_given(call->arg[0]);
    Str set = has_set ? value_need_string(r, call->arg[0]).str : STR("");
    return value_string_like(call->self,
                             text_strip(r, text, (Side)call->variant, has_set ? &set : NULL));
}

Value builtin_change_case(const BuiltinCall *call)
{
    CaseStyle style = (CaseStyle)call->variant;
    Text text = letters_change_case(call->r, value_to_text(call->r, call->self), style);
    return style == CASE_TITLE_WORDS ? value_string(text) : value_string_like(call->self, text);
}

/* The first or last white space character, or STR_NOT_FOUND. */
static size_t find_space(Render *r, Text text, Side side)
{
    size_t at = side == SIDE_LEFT ? 0 : text.str.len;
    while ((side == SIDE_LEFT ? at < text.str.len : at > 0) && render_spend(r, 1)) {
        if (side == SIDE_RIGHT)
            at = text_previous(text, at);
        Utf8Char c = text_char_at(text, at);
        if (letter_is_space(c.code))
            return at;
        if (side == SIDE_LEFT)
            at += c.len;
    }
    return STR_NOT_FOUND;
}

static size_t find_from(Render *r, Text text, Str needle, Side side)
{
    return side == SIDE_LEFT ? text_find(r, text, needle, 0)
                             : text_find_last(r, text, needle, text.str.len);
}

static void reverse_items(List list)
{
    for (size_t i = 0; i < list.count / 2; i++) {
        Value first = list.items[i];
        list.items[i] = list.items[list.count - 1 - i];
        list.items[list.count - 1 - i] = first;
    }
}

static Value method_split(const BuiltinCall *call)
{
    Render *r = call->r;
    Side side = (Side)call->variant;
    bool on_space = !value_is_given(call->arg[0]);
    Str separator = on_space ? STR("") : value_need_string(r, call->arg[0]).str;
    if (!on_space && separator.len == 0)
        return value_fail(r, "cannot split on an empty separator");
    int64_t limit = call->arg[1].kind ? value_need_int(r, call->arg[1]) : -1;
    Text rest = call->self.text;
    List parts = { 0 };
    for (int64_t done = 0;; done++) {
        if (on_space)
            rest = text_strip(r, rest, side, NULL);
        size_t at = on_space ? find_space(r, rest, side) : find_from(r, rest, separator, side);
        if (done == limit || at == STR_NOT_FOUND)
            break;
        size_t end = at + (on_space ? text_char_at(rest, at).len : separator.len);
        Text before = text_slice(rest, 0, at), after = text_skip(rest, end);
        list_push(r, &parts, value_string_like(call->self, side == SIDE_LEFT ? before : after));
        rest = side == SIDE_LEFT ? after : before;
    }
    if (!on_space || rest.str.len)
        list_push(r, &parts, value_string_like(call->self, rest));
    if (side == SIDE_RIGHT)
        reverse_items(parts);
    return value_box(r, VALUE_LIST, parts);
}

static Value method_splitlines(const BuiltinCall *call)
{
    Text rest = call->self.text;
    List lines = { 0 };
    render_spend(call->r, rest.str.len);
    while (rest.str.len && call->r->status == CHAT_OK) {
        Text line = text_take_line(&rest, value_is_true(call->arg[0]));
        list_push(call->r, &lines, value_string_like(call->self, line));
    }
    return value_box(call->r, VALUE_LIST, lines);
}

static bool has_affix(const BuiltinCall *call, Value value)
{
    Str text = call->self.text.str, affix = value_need_string(call->r, value).str;
    if (!render_spend_bytes(call->r, affix.len))
        return false;
    return call->variant == SIDE_LEFT ? str_starts_with(text, affix) : str_ends_with(text, affix);
}

static Value method_has_affix(const BuiltinCall *call)
{
    if (call->arg[0].kind != VALUE_TUPLE)
        return value_bool(has_affix(call, call->arg[0]));
    const List *choices = call->arg[0].list;
    for (size_t i = 0; i < choices->count; i++)
        if (has_affix(call, choices->items[i]))
            return value_bool(true);
    return value_bool(false);
}

static Value method_remove_affix(const BuiltinCall *call)
{
    if (!has_affix(call, call->arg[0]))
        return call->self;
    Text text = call->self.text;
    size_t len = call->arg[0].text.str.len;
    text =
        call->variant == SIDE_LEFT ? text_skip(text, len) : text_slice(text, 0, text.str.len - len);
    return value_string_like(call->self, text);
}

static Value method_replace(const BuiltinCall *call)
{
    Render *r = call->r;
    Text old = value_need_string(r, call->arg[0]);
    Text replacement = value_need_string(r, call->arg[1]);
    if (call->self.markup && !call->arg[1].markup)
        replacement = text_escape_html(r, replacement);
    int64_t count = call->arg[2].kind ? value_need_int(r, call->arg[2]) : -1;
    return value_string_like(call->self,
                             text_replace(r, call->self.text, old.str, replacement, count));
}

static Value method_join(const BuiltinCall *call)
{
    Render *r = call->r;
    List items = value_items(r, call->arg[0]);
    TextBuilder out = text_builder(r);
    for (size_t i = 0; i < items.count && r->status == CHAT_OK; i++) {
        text_append(r, &out, text_slice(call->self.text, 0, i ? call->self.text.str.len : 0));
        text_append(r, &out, value_need_string(r, items.items[i]));
    }
    return value_string(text_built(&out));
}

static Value method_find(const BuiltinCall *call)
{
    Text text = call->self.text;
    Str needle = value_need_string(call->r, call->arg[0]).str;
    size_t at = find_from(call->r, text, needle, (Side)call->variant);
    if (at == STR_NOT_FOUND)
        return value_int(-1, false);
    return value_int((int64_t)value_length(call->r, value_string(text_slice(text, 0, at))), false);
}

static Value method_count(const BuiltinCall *call)
{
    Str needle = value_need_string(call->r, call->arg[0]).str;
    if (needle.len == 0)
        return value_int((int64_t)value_length(call->r, call->self) + 1, false);
    int64_t count = 0;
    for (size_t at = 0; (at = text_find(call->r, call->self.text, needle, at)) != STR_NOT_FOUND;
         at += needle.len)
        count += render_spend(call->r, 1);
    return value_int(count, false);
}

static Value method_format(const BuiltinCall *call)
{
    return value_brace_format(call->r, call->self.text, call->all->positional, &call->all->named);
}

const Builtin builtin_string_methods[] = {
    BUILTIN("capitalize", builtin_change_case, "", CASE_CAPITALIZE),
    BUILTIN("count", method_count, "sub", 0),
    BUILTIN("endswith", method_has_affix, "suffix", SIDE_RIGHT),
    BUILTIN("find", method_find, "sub", SIDE_LEFT),
    BUILTIN("format", method_format, "*", 0),
    BUILTIN("join", method_join, "iterable", 0),
    BUILTIN("lower", builtin_change_case, "", CASE_LOWER),
    BUILTIN("lstrip", builtin_strip, "chars?", SIDE_LEFT),
    BUILTIN("removeprefix", method_remove_affix, "prefix", SIDE_LEFT),
    BUILTIN("removesuffix", method_remove_affix, "suffix", SIDE_RIGHT),
    BUILTIN("replace", method_replace, "old new count?", 0),
    BUILTIN("rfind", method_find, "sub", SIDE_RIGHT),
    BUILTIN("rsplit", method_split, "sep? maxsplit?", SIDE_RIGHT),
    BUILTIN("rstrip", builtin_strip, "chars?", SIDE_RIGHT),
    BUILTIN("split", method_split, "sep? maxsplit?", SIDE_LEFT),
    BUILTIN("splitlines", method_splitlines, "keepends?", 0),
    BUILTIN("startswith", method_has_affix, "prefix", SIDE_LEFT),
    BUILTIN("strip", builtin_strip, "chars?", SIDE_BOTH),
    BUILTIN("title", builtin_change_case, "", CASE_TITLE),
    BUILTIN("upper", builtin_change_case, "", CASE_UPPER),
    { 0 },
};
