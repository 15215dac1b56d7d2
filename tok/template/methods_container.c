/* Methods of lists and dicts. Jinja's sandbox refuses those that change their container, but
 * published templates use them, and here each rendering has its own copy of the request. */
#include "tok/template/builtins.h"

static Value method_copy(const BuiltinCall *call)
{
    List copy = { 0 };
    list_extend(call->r, &copy, *call->self.list);
    return value_box(call->r, call->self.kind, copy);
}

static Value list_append(const BuiltinCall *call)
{
    list_push(call->r, call->self.list, call->arg[0]);
    return value_none();
}

static Value list_pop(const BuiltinCall *call)
{
    List *list = call->self.list;
    int64_t index = call->arg[0].kind ? value_need_int(call->r, call->arg[0]) : -1;
    if (index < 0)
        index += (int64_t)list->count;
    if (index < 0 || index >= (int64_t)list->count)
        return value_fail(call->r, "pop's index is outside the list");
    Value item = list->items[index];
    size_t after = --list->count - (size_t)index;
    render_spend(call->r, after);
    memmove(list->items + index, list->items + index + 1, after * sizeof item);
    return item;
}

static Value list_index(const BuiltinCall *call)
{
    for (size_t i = 0; i < call->self.list->count; i++)
        if (value_equal(call->r, call->self.list->items[i], call->arg[0]))
            return value_int((int64_t)i, false);
    return value_fail(call->r, "index's argument is not in the list");
}

static Value list_count(const BuiltinCall *call)
{
    int64_t count = 0;
    for (size_t i = 0; i < call->self.list->count; i++)
        count += value_equal(call->r, call->self.list->items[i], call->arg[0]);
    return value_int(count, false);
}

const Builtin builtin_list_methods[] = {
    BUILTIN("copy", method_copy, "", 0),
    BUILTIN("count", list_count, "value", 0),
    BUILTIN("index", list_index, "value", 0),
    { "append", list_append, "item", .changes_self = true },
    { "pop", list_pop, "index?", .changes_self = true },
    { 0 },
};

static Value dict_get(const BuiltinCall *call)
{
    const Value *found = dict_find(call->r, call->self.list, call->arg[0]);
    if (found)
        return *found;
    return call->arg[1].kind ? call->arg[1] : value_none();
}

static Value dict_items(const BuiltinCall *call)
{
    return value_box(call->r, VALUE_VIEW, dict_pairs(call->r, call->self.list));
}

enum { KEYS, VALUES };

static Value dict_column(const BuiltinCall *call)
{
    List column = { 0 };
    for (size_t i = (size_t)call->variant; i < call->self.list->count; i += 2)
        list_push(call->r, &column, call->self.list->items[i]);
    return value_box(call->r, VALUE_VIEW, column);
}

static Value dict_pop(const BuiltinCall *call)
{
    Value *found = dict_find(call->r, call->self.list, call->arg[0]);
    if (!found)
        return call->arg[1].kind ? call->arg[1] : value_fail(call->r, "pop's key is absent");
    Value value = *found;
    render_spend(call->r, call->self.list->count);
    dict_remove(call->self.list, found);
    return value;
}

void builtin_update_dict(Render *r, List *dict, const Arguments *arguments)
{
    if (arguments->positional.count > 1)
        render_fail(r, "a dict is made from one dict or list of pairs, and named arguments");
    if (arguments->positional.count == 1) {
        Value source = arguments->positional.items[0];
        List pairs =
            source.kind == VALUE_DICT ? dict_pairs(r, source.list) : value_items(r, source);
        for (size_t i = 0; i < pairs.count && r->status == CHAT_OK; i++) {
            List pair = value_items(r, pairs.items[i]);
            if (pair.count == 2)
                dict_set(r, dict, pair.items[0], pair.items[1]);
            else
                render_fail(r, "a dict needs pairs, but item %zu has %zu parts", i, pair.count);
        }
    }
    for (size_t i = 0; i < arguments->named.count; i += 2)
        dict_set(r, dict, arguments->named.items[i], arguments->named.items[i + 1]);
}

static Value dict_update(const BuiltinCall *call)
{
    builtin_update_dict(call->r, call->self.list, call->all);
    return value_none();
}

const Builtin builtin_dict_methods[] = {
    BUILTIN("copy", method_copy, "", 0),
    BUILTIN("get", dict_get, "key default?", 0),
    BUILTIN("items", dict_items, "", 0),
    BUILTIN("keys", dict_column, "", KEYS),
    BUILTIN("values", dict_column, "", VALUES),
    { "pop", dict_pop, "key default?", .changes_self = true },
    { "update", dict_update, "*", .changes_self = true },
    { 0 },
};
