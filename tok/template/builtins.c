#include "tok/template/builtins.h"

const Builtin *builtin_find(const Builtin *table, Str name)
{
    for (; name.len && table->name; table++)
        if ((uint8_t)table->name[0] == name.ptr[0] && str_equal_c(name, table->name))
            return table;
    return NULL;
}

const Builtin *builtin_filter(Str name)
{
    const Builtin *filter = builtin_find(builtin_text_filters, name);
    return filter ? filter : builtin_find(builtin_sequence_filters, name);
}

const Builtin *builtin_method(Value self, Str name)
{
    switch (self.kind) {
    case VALUE_STRING:
        return builtin_find(builtin_string_methods, name);
    case VALUE_LIST:
        return builtin_find(builtin_list_methods, name);
    case VALUE_DICT:
        return builtin_find(builtin_dict_methods, name);
    case VALUE_LOOP:
        return builtin_find(builtin_loop_methods, name);
    default:
        return NULL;
    }
}

static bool bind_arguments(const Builtin *builtin, Str parameters, BuiltinCall *call)
{
    const Arguments *all = call->all;
    size_t count = 0, named_used = 0;
    for (; parameters.len; count++) {
        ASSERT(count < BUILTIN_MAX_PARAMETERS);
        Str name = str_take_until(&parameters, ' ');
        bool optional = str_ends_with(name, STR("?"));
        name.len -= optional;
        const Value *given = count < all->positional.count
                                 ? &all->positional.items[count]
                                 : dict_find_name(call->r, &all->named, name);
        if (!given && !optional)
            return render_fail(call->r, "'%s' needs its argument '%.*s'", builtin->name,
                               STR_ARG(name));
        if (given) {
            call->arg[count] = *given;
            named_used += count >= all->positional.count;
        }
    }
    if (all->positional.count > count || named_used < all->named.count / 2)
        return render_fail(call->r, "'%s' was given an unsupported argument; it takes (%s)",
                           builtin->name, builtin->parameters);
    return true;
}

Value builtin_call(Render *r, const Builtin *builtin, Value self, const Arguments *arguments)
{
    BuiltinCall call = { .r = r, .self = self, .all = arguments, .variant = builtin->variant };
    Str parameters = str_from_c(builtin->parameters);
    if (!str_equal_c(parameters, "*") && !bind_arguments(builtin, parameters, &call))
        return VALUE_FAILED;
    if (!render_enter(r))
        return VALUE_FAILED;
    Value result = builtin->run(&call);
    render_leave(r);
    return result;
}
