/* Filters on lists, dicts and anything else that can be iterated over. */
#include "tok/template/builtins.h"
#include "tok/template/letters.h"
#include "tok/template/operators.h"

/* Follows a path such as "function.name" or "calls.0". With no path, the item itself. */
static Value follow(Render *r, Value item, Value path, Value fallback)
{
    if (!value_is_given(path))
        return item;
    Str rest = path.kind == VALUE_STRING ? path.text.str : STR("");
    do {
        Str name = str_take_until(&rest, '.');
        Value key = path.kind == VALUE_STRING ? value_unmarked(name) : path;
        int64_t index;
        if (str_parse_i64(name, &index) && name.ptr[0] != '-')
            key = value_int(index, false);
        item = value_item(r, item, key);
        if (item.kind == VALUE_UNDEFINED && value_is_given(fallback))
            item = fallback;
        render_spend_bytes(r, name.len);
    } while (rest.len && r->status == CHAT_OK);
    return item;
}

static Value pick(Render *r, Value item, Value path)
{
    return follow(r, item, path, value_none());
}

static Value sort_key(Render *r, Value item, Value path, Value case_sensitive)
{
    Value key = pick(r, item, path);
    if (key.kind == VALUE_STRING && !value_is_true(case_sensitive))
        key.text = letters_change_case(r, key.text, CASE_LOWER);
    return key;
}

static Value filter_length(const BuiltinCall *call)
{
    return value_int((int64_t)value_length(call->r, call->self), false);
}

static Value filter_list(const BuiltinCall *call)
{
    List copy = { 0 };
    list_extend(call->r, &copy, value_items(call->r, call->self));
    return value_box(call->r, VALUE_LIST, copy);
}

static Value filter_first(const BuiltinCall *call)
{
    List items = value_items(call->r, call->self);
    if (items.count == 0)
        return value_undefined(STR(""));
    if (call->self.kind == VALUE_ITERATOR)
        *call->self.list = (List){ .items = items.items + 1, .count = items.count - 1 };
    return items.items[0];
}

static Value filter_last(const BuiltinCall *call)
{
    if (call->self.kind == VALUE_ITERATOR)
        return value_refuse(call->r, "take the last item of", call->self);
    List items = value_items(call->r, call->self);
    return items.count ? items.items[items.count - 1] : value_undefined(STR(""));
}

static Value filter_reverse(const BuiltinCall *call)
{
    Render *r = call->r;
    if (call->self.kind == VALUE_STRING)
        return value_slice(r, call->self,
                           (Value[]){ value_none(), value_none(), value_int(-1, true) });
    List items = value_items(r, call->self), reversed = { 0 };
    for (size_t i = items.count; i > 0; i--)
        list_push(r, &reversed, items.items[i - 1]);
    return value_box(r, call->self.kind == VALUE_ITERATOR ? VALUE_LIST : VALUE_ITERATOR, reversed);
}

static Value filter_join(const BuiltinCall *call)
{
    Render *r = call->r;
    Text separator = value_to_text(r, call->arg[0]);
    List items = value_items(r, call->self);
    TextBuilder out = text_builder(r);
    for (size_t i = 0; i < items.count && r->status == CHAT_OK; i++) {
        if (i > 0)
            text_append(r, &out, separator);
        text_append(r, &out, value_to_text(r, pick(r, items.items[i], call->arg[1])));
    }
    return value_string(text_built(&out));
}

static List pairs_of(Render *r, Value dict)
{
    if (dict.kind == VALUE_DICT)
        return dict_pairs(r, dict.list);
    value_refuse(r, "take the items of", dict);
    return (List){ 0 };
}

static Value filter_items(const BuiltinCall *call)
{
    List pairs = call->self.kind == VALUE_UNDEFINED ? (List){ 0 } : pairs_of(call->r, call->self);
    return value_box(call->r, VALUE_ITERATOR, pairs);
}

static Value filter_dictsort(const BuiltinCall *call)
{
    Render *r = call->r;
    Str by = call->arg[1].kind ? value_need_string(r, call->arg[1]).str : STR("key");
    if (!str_equal_c(by, "key") && !str_equal_c(by, "value"))
        return value_fail(r, "dictsort sorts by 'key' or by 'value'");
    Value place = value_int(str_equal_c(by, "value"), true);
    List pairs = pairs_of(r, call->self), keys = { 0 };
    for (size_t i = 0; i < pairs.count && r->status == CHAT_OK; i++)
        list_push(r, &keys, sort_key(r, pairs.items[i], place, call->arg[0]));
    return value_box(r, VALUE_LIST, list_sorted(r, pairs, keys, value_is_true(call->arg[2])));
}

/* Each key is a list, with one part for each of the attributes between commas. */
static Value filter_sort(const BuiltinCall *call)
{
    Render *r = call->r;
    Value paths = call->arg[2];
    List items = value_items(r, call->self), keys = { 0 };
    for (size_t i = 0; i < items.count && r->status == CHAT_OK; i++) {
        List key = { 0 };
        Str rest = paths.kind == VALUE_STRING ? paths.text.str : STR("");
        do {
            Value path = rest.len ? value_unmarked(str_take_until(&rest, ',')) : paths;
            list_push(r, &key, sort_key(r, items.items[i], path, call->arg[1]));
        } while (rest.len && r->status == CHAT_OK);
        list_push(r, &keys, value_box(r, VALUE_LIST, key));
    }
    return value_box(r, VALUE_LIST, list_sorted(r, items, keys, value_is_true(call->arg[0])));
}

static Value filter_unique(const BuiltinCall *call)
{
    Render *r = call->r;
    List items = value_items(r, call->self), seen = { 0 }, kept = { 0 };
    for (size_t i = 0; i < items.count && r->status == CHAT_OK; i++) {
        size_t before = seen.count;
        dict_set(r, &seen, sort_key(r, items.items[i], call->arg[1], call->arg[0]), value_none());
        if (seen.count > before)
            list_push(r, &kept, items.items[i]);
    }
    return value_box(r, VALUE_ITERATOR, kept);
}

static Value filter_extreme(const BuiltinCall *call)
{
    Render *r = call->r;
    List items = value_items(r, call->self);
    Value best = value_undefined(STR("")), best_key = best;
    for (size_t i = 0; i < items.count && r->status == CHAT_OK; i++) {
        Value key = sort_key(r, items.items[i], call->arg[1], call->arg[0]);
        if (i == 0 || operator_compare(r, (Operator)call->variant, key, best_key)) {
            best = items.items[i];
            best_key = key;
        }
    }
    return best;
}

static Value filter_sum(const BuiltinCall *call)
{
    Render *r = call->r;
    List items = value_items(r, call->self);
    Value total = call->arg[1].kind ? call->arg[1] : value_int(0, true);
    for (size_t i = 0; i < items.count && render_spend(r, 1); i++)
        total = operator_apply(r, OP_ADD, total, pick(r, items.items[i], call->arg[0]));
    return total;
}

/* Applies the filter or test that a positional argument names, with the arguments after it. */
static Value apply_named(const BuiltinCall *call, size_t place, bool is_test, Value item)
{
    Render *r = call->r;
    List positional = call->all->positional;
    Str name = value_need_string(r, positional.items[place]).str;
    const Builtin *builtin = is_test ? builtin_find(builtin_tests, name) : builtin_filter(name);
    if (!builtin)
        return value_fail(r, "the %s '%.*s' is unsupported", is_test ? "test" : "filter",
                          STR_ARG(name));
    List rest = { .items = positional.items + place + 1, .count = positional.count - place - 1 };
    if (!render_enter(r)) /* map can name itself, and its frames are large */
        return VALUE_FAILED;
    Value result = builtin_call(r, builtin, item, &(Arguments){ rest, call->all->named });
    render_leave(r);
    return result;
}

/* map and select treat every false value, such as none, as empty. */
static List items_if_true(const BuiltinCall *call)
{
    return value_is_true(call->self) ? value_items(call->r, call->self) : (List){ 0 };
}

static Value filter_map(const BuiltinCall *call)
{
    Render *r = call->r;
    const Value *path = dict_find_name(r, &call->all->named, STR("attribute"));
    const Value *fallback = dict_find_name(r, &call->all->named, STR("default"));
    bool by_filter = call->all->positional.count > 0;
    if (!by_filter && (!path || call->all->named.count / 2 != (fallback ? 2U : 1U)))
        return value_fail(r, "map takes a filter's name, or attribute= and perhaps default=");
    List items = items_if_true(call), mapped = { 0 };
    for (size_t i = 0; i < items.count && r->status == CHAT_OK; i++) {
        Value item = items.items[i];
        list_push(r, &mapped,
                  by_filter ? apply_named(call, 0, false, item)
                            : follow(r, item, *path, fallback ? *fallback : value_none()));
    }
    return value_box(r, VALUE_ITERATOR, mapped);
}

enum { REJECT = 1, BY_ATTRIBUTE = 2 };

static Value filter_select(const BuiltinCall *call)
{
    Render *r = call->r;
    List positional = call->all->positional;
    size_t test_place = call->variant & BY_ATTRIBUTE ? 1 : 0;
    if (positional.count < test_place)
        return value_fail(r, "selectattr and rejectattr need an attribute's name");
    List items = items_if_true(call), kept = { 0 };
    for (size_t i = 0; i < items.count && render_spend(r, 1); i++) {
        Value tested = test_place ? pick(r, items.items[i], positional.items[0]) : items.items[i];
        if (positional.count > test_place)
            tested = apply_named(call, test_place, true, tested);
        if (value_is_true(tested) == !(call->variant & REJECT))
            list_push(r, &kept, items.items[i]);
    }
    return value_box(r, VALUE_ITERATOR, kept);
}

const Builtin builtin_sequence_filters[] = {
    BUILTIN("count", filter_length, "", 0),
    BUILTIN("dictsort", filter_dictsort, "case_sensitive? by? reverse?", 0),
    BUILTIN("first", filter_first, "", 0),
    BUILTIN("items", filter_items, "", 0),
    BUILTIN("join", filter_join, "d? attribute?", 0),
    BUILTIN("last", filter_last, "", 0),
    BUILTIN("length", filter_length, "", 0),
    BUILTIN("list", filter_list, "", 0),
    BUILTIN("map", filter_map, "*", 0),
    BUILTIN("max", filter_extreme, "case_sensitive? attribute?", OP_GREATER),
    BUILTIN("min", filter_extreme, "case_sensitive? attribute?", OP_LESS),
    BUILTIN("reject", filter_select, "*", REJECT),
    BUILTIN("rejectattr", filter_select, "*", REJECT | BY_ATTRIBUTE),
    BUILTIN("reverse", filter_reverse, "", 0),
    BUILTIN("select", filter_select, "*", 0),
    BUILTIN("selectattr", filter_select, "*", BY_ATTRIBUTE),
    BUILTIN("sort", filter_sort, "reverse? case_sensitive? attribute?", 0),
    BUILTIN("sum", filter_sum, "attribute? start?", 0),
    BUILTIN("unique", filter_unique, "case_sensitive? attribute?", 0),
    { 0 },
};
