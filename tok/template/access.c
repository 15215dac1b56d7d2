/* Attributes, items and slices. As in Jinja, a.name prefers a method and a['name'] prefers a key,
 * and each falls back on the other. */
#include "tok/template/builtins.h"
#include "tok/template/interpreter.h"

static Value member(Render *r, Value dict, Str name)
{
    const Value *found = dict_find_name(r, dict.list, name);
    return found ? *found : value_undefined(name);
}

static Value bind_method(Render *r, Value value, const Builtin *method)
{
    /* Jinja's sandbox hides these, so they are reachable only by a direct call. */
    if (method->changes_self)
        return value_undefined(str_from_c(method->name));
    Value *self = render_alloc(r, 1, sizeof *self);
    if (!self)
        return VALUE_FAILED;
    *self = value;
    return (Value){ .kind = VALUE_BUILTIN, .builtin = { method, self } };
}

Value value_attribute(Render *r, Value value, Str name)
{
    if (value.kind == VALUE_UNDEFINED)
        return value_refuse(r, "take an attribute of", value);
    const Builtin *method = builtin_method(value, name);
    if (method)
        return bind_method(r, value, method);
    if (value.kind == VALUE_DICT || value.kind == VALUE_NAMESPACE)
        return member(r, value, name);
    if (value.kind == VALUE_LOOP)
        return loop_attribute(r, value.loop, name);
    return value_undefined(name);
}

/* The offset `count` characters on from `at`. */
static size_t skip_characters(Text text, size_t at, int64_t count)
{
    for (; count > 0 && at < text.str.len; count--)
        at += text_char_at(text, at).len;
    return at;
}

static Value substring(Value string, int64_t start, int64_t count)
{
    size_t begin = skip_characters(string.text, 0, start);
    size_t end = skip_characters(string.text, begin, count);
    return value_string_like(string, text_slice(string.text, begin, end));
}

static Value item_at(Render *r, Value value, int64_t index)
{
    int64_t length = (int64_t)value_length(r, value);
    if (index < 0)
        index += length;
    if (index < 0 || index >= length)
        return value_undefined(STR(""));
    return value.kind == VALUE_STRING ? substring(value, index, 1) : value.list->items[index];
}

Value value_item(Render *r, Value value, Value key)
{
    if (value.kind == VALUE_UNDEFINED)
        return value_refuse(r, "take an item of", value);
    if (value.kind == VALUE_DICT && value_is_hashable(r, key)) {
        const Value *found = dict_find(r, value.list, key);
        if (found)
            return *found;
    }
    if (value_is_int(key) && (value.kind == VALUE_STRING || value_is_indexed(value)))
        return item_at(r, value, key.integer);
    if (key.kind == VALUE_STRING)
        return value_attribute(r, value, key.text.str);
    return value_undefined(STR(""));
}

/* Walking backward, -1 is the place before the first item. */
static int64_t slice_bound(Render *r, Value bound, int64_t length, bool backward, bool is_start)
{
    int64_t low = backward ? -1 : 0, high = length + low;
    if (bound.kind == VALUE_NONE)
        return is_start == backward ? high : low;
    int64_t index = value_need_int(r, bound);
    return index < 0 ? MAX(index + length, low) : MIN(index, high);
}

Value value_slice(Render *r, Value value, const Value parts[3])
{
    if (value.kind != VALUE_STRING && !value_is_indexed(value))
        return value_refuse(r, "slice", value);
    int64_t length = (int64_t)value_length(r, value);
    int64_t step = parts[2].kind == VALUE_NONE ? 1 : value_need_int(r, parts[2]);
    if (step == 0)
        return value_fail(r, "a slice's step cannot be zero");
    step = MAX(MIN(step, length + 1), -length - 1); /* the same items, and no overflow below */
    int64_t start = slice_bound(r, parts[0], length, step < 0, true);
    int64_t stop = slice_bound(r, parts[1], length, step < 0, false);
    if (value.kind == VALUE_STRING && step == 1)
        return substring(value, start, stop - start);

    List all = value_items(r, value), chosen = { 0 };
    TextBuilder text = text_builder(r);
    for (int64_t i = start; (step > 0 ? i < stop : i > stop) && r->status == CHAT_OK; i += step) {
        if (value.kind == VALUE_STRING)
            text_append(r, &text, all.items[i].text);
        else
            list_push(r, &chosen, all.items[i]);
    }
    if (value.kind == VALUE_STRING)
        return value_string_like(value, text_built(&text));
    return value_box(r, value.kind, chosen);
}
