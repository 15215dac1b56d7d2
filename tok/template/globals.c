/* The functions that every template can call. */
#include "tok/template/builtins.h"

enum { RANGE_MAX_ITEMS = 100000 }; /* as in Jinja's sandbox */

static Value global_range(const BuiltinCall *call)
{
    Render *r = call->r;
    bool has_start = call->arg[1].kind != VALUE_ABSENT;
    Value start = has_start ? call->arg[0] : value_int(0, true);
    Value step = call->arg[2].kind ? call->arg[2] : value_int(1, true);
    int64_t next = value_need_int(r, start), stop = value_need_int(r, call->arg[has_start]);
    int64_t stride = value_need_int(r, step);
    if (stride == 0)
        return value_fail(r, "a range's step cannot be zero");
    List items = { 0 };
    while ((stride > 0 ? next < stop : next > stop) && r->status == CHAT_OK) {
        if (items.count == RANGE_MAX_ITEMS)
            render_stop(r, CHAT_TOO_LARGE, "a range has more than %d items", RANGE_MAX_ITEMS);
        list_push(r, &items, value_int(next, start.own && step.own));
        if (__builtin_add_overflow(next, stride, &next))
            break;
    }
    return value_box(r, VALUE_RANGE, items);
}

static Value global_dict(const BuiltinCall *call)
{
    List members = { 0 };
    builtin_update_dict(call->r, &members, call->all);
    return value_box(call->r, (ValueKind)call->variant, members);
}

static Value global_raise_exception(const BuiltinCall *call)
{
    Text message = value_to_text(call->r, call->arg[0]);
    message = text_replace(call->r, message, STR("\n"), text_unmarked(STR(" ")), -1);
    render_stop(call->r, CHAT_BAD_REQUEST, "%.*s", STR_ARG(message.str));
    return VALUE_FAILED;
}

const Builtin builtin_globals[] = {
    BUILTIN("dict", global_dict, "*", VALUE_DICT),
    BUILTIN("namespace", global_dict, "*", VALUE_NAMESPACE),
    BUILTIN("raise_exception", global_raise_exception, "message", 0),
    BUILTIN("range", global_range, "start stop? step?", 0),
    BUILTIN("strftime_now", builtin_strftime_now, "format", 0),
    { 0 },
};
