/* Expressions. C leaves the order of a call's arguments open, so no call here has two that can
 * fail: the first error, like the text, must be the same from every compiler. */
#include "tok/template/interpreter.h"

static Value look_up(Render *r, const Scope *scope, Str name)
{
    for (; scope; scope = scope->parent) {
        const Value *found = dict_find_name(r, &scope->variables, name);
        if (found)
            return *found;
    }
    const Builtin *global = builtin_find(builtin_globals, name);
    if (global)
        return (Value){ .kind = VALUE_BUILTIN, .builtin = { global, NULL } };
    return value_undefined(name);
}

static Value evaluate_sequence(Render *r, Scope *scope, const Node *node)
{
    List items = { 0 };
    for (const Node *item = node->items; item; item = item->next)
        list_push(r, &items, jinja_evaluate(r, scope, item));
    return value_box(r, node->kind == NODE_LIST ? VALUE_LIST : VALUE_TUPLE, items);
}

static Value evaluate_dict(Render *r, Scope *scope, const Node *node)
{
    List members = { 0 };
    for (const Node *item = node->items; item; item = item->next->next) {
        Value key = jinja_evaluate(r, scope, item);
        dict_set(r, &members, key, jinja_evaluate(r, scope, item->next));
    }
    return value_box(r, VALUE_DICT, members);
}

static Value evaluate_leaf(Render *r, Scope *scope, const Node *node)
{
    return node->kind == NODE_NAME ? look_up(r, scope, node->name) : node->constant;
}

static Value evaluate_unary(Render *r, Scope *scope, const Node *node)
{
    Value subject = jinja_evaluate(r, scope, node->subject);
    if (node->kind == NODE_ATTRIBUTE)
        return value_attribute(r, subject, node->name);
    if (node->kind == NODE_NOT)
        return value_bool(!value_is_true(subject));
    return operator_sign(r, node->op == OP_SUBTRACT, subject);
}

static Value evaluate_binary(Render *r, Scope *scope, const Node *node)
{
    Value left = jinja_evaluate(r, scope, node->subject);
    Value right = jinja_evaluate(r, scope, node->operand);
    return node->kind == NODE_ITEM ? value_item(r, left, right)
                                   : operator_apply(r, node->op, left, right);
}

static Value evaluate_slice(Render *r, Scope *scope, const Node *node)
{
    Value subject = jinja_evaluate(r, scope, node->subject), parts[3];
    const Node *part = node->items;
    for (size_t i = 0; i < COUNT_OF(parts); i++, part = part->next)
        parts[i] = jinja_evaluate(r, scope, part);
    return value_slice(r, subject, parts);
}

static Value evaluate_logic(Render *r, Scope *scope, const Node *node)
{
    Value left = jinja_evaluate(r, scope, node->subject);
    bool decided = value_is_true(left) == (node->kind == NODE_OR);
    return decided ? left : jinja_evaluate(r, scope, node->operand);
}

static Value evaluate_comparison(Render *r, Scope *scope, const Node *node)
{
    Value left = jinja_evaluate(r, scope, node->subject);
    for (const Node *link = node->items; link; link = link->next) {
        Value right = jinja_evaluate(r, scope, link->operand);
        if (!operator_compare(r, link->op, left, right))
            return value_bool(false);
        left = right;
    }
    return value_bool(true);
}

static Value evaluate_choice(Render *r, Scope *scope, const Node *node)
{
    bool chosen = value_is_true(jinja_evaluate(r, scope, node->condition));
    const Node *side = chosen ? node->subject : node->otherwise;
    return side ? jinja_evaluate(r, scope, side) : value_undefined(STR(""));
}

static Arguments evaluate_arguments(Render *r, Scope *scope, const Node *node)
{
    Arguments arguments = { 0 };
    for (const Node *item = node->items; item; item = item->next) {
        Value value = jinja_evaluate(r, scope, item);
        if (item->keyword.len)
            dict_set(r, &arguments.named, value_string(text_own(r, item->keyword)), value);
        else
            list_push(r, &arguments.positional, value);
    }
    return arguments;
}

static Value apply_builtin(Render *r, Scope *scope, const Node *node, Value subject)
{
    Arguments arguments = evaluate_arguments(r, scope, node);
    if (!node->builtin)
        return value_fail(r, "the %s '%.*s' is unsupported",
                          node->kind == NODE_TEST ? "test" : "filter", STR_ARG(node->name));
    return builtin_call(r, node->builtin, subject, &arguments);
}

static Value evaluate_builtin(Render *r, Scope *scope, const Node *node)
{
    return apply_builtin(r, scope, node, jinja_evaluate(r, scope, node->subject));
}

Value jinja_filter_block(Render *r, Scope *scope, const Node *filter, Value input)
{
    if (!filter || !render_enter(r))
        return input;
    input = apply_builtin(r, scope, filter, jinja_filter_block(r, scope, filter->subject, input));
    render_leave(r);
    return input;
}

/* Takes from the arguments each one that it binds. Defaults may refer to other parameters. */
static void bind_parameters(Render *r, Scope *scope, const Node *macro, Arguments *arguments)
{
    List *positional = &arguments->positional;
    for (const Node *parameter = macro->items; parameter; parameter = parameter->next) {
        Value *named = dict_find_name(r, &arguments->named, parameter->name);
        Value value;
        if (positional->count) {
            value = positional->items[0];
            *positional = (List){ .items = positional->items + 1, .count = positional->count - 1 };
        } else if (named) {
            value = *named;
            dict_remove(&arguments->named, named);
        } else {
            value = parameter->operand ? jinja_evaluate(r, scope, parameter->operand)
                                       : value_undefined(parameter->name);
        }
        scope_set(r, scope, parameter->name, value);
    }
}

/* A parameter of the same name wins over varargs, kwargs or caller. */
static bool bind_special(Render *r, Scope *scope, bool wanted, Str name, Value value)
{
    if (!wanted || dict_find_name(r, &scope->variables, name))
        return false;
    scope_set(r, scope, name, value);
    return true;
}

static Value call_macro(Render *r, Value callee, Arguments *arguments, const Value *caller)
{
    const Node *macro = callee.macro.node;
    Scope *scope = scope_open(r, callee.macro.scope);
    if (!scope)
        return VALUE_FAILED;
    bind_parameters(r, scope, macro, arguments);
    bool varargs = bind_special(r, scope, macro->takes_varargs, STR("varargs"),
                                value_box(r, VALUE_TUPLE, arguments->positional));
    bool kwargs = bind_special(r, scope, macro->takes_kwargs, STR("kwargs"),
                               value_box(r, VALUE_DICT, arguments->named));
    bool calls = bind_special(r, scope, macro->takes_caller, STR("caller"),
                              caller ? *caller : value_undefined(STR("caller")));
    if ((arguments->positional.count && !varargs) || (arguments->named.count && !kwargs) ||
        (caller && !calls))
        return value_fail(r, "the macro '%.*s' was given an argument that it does not take",
                          STR_ARG(macro->name));
    TextBuilder out = text_builder(r);
    jinja_execute(r, scope, macro->body, &out);
    return value_string(text_built(&out));
}

/* `self` is storage for the receiver of a method. */
static Value evaluate_callee(Render *r, Scope *scope, const Node *node, Value *self)
{
    if (node->kind != NODE_ATTRIBUTE)
        return jinja_evaluate(r, scope, node);
    *self = jinja_evaluate(r, scope, node->subject);
    const Builtin *method = builtin_method(*self, node->name);
    if (method)
        return (Value){ .kind = VALUE_BUILTIN, .builtin = { method, self } };
    Value callee = value_attribute(r, *self, node->name);
    if (callee.kind == VALUE_UNDEFINED)
        render_fail(r, "%s has no method '%.*s'", value_kind_name(*self), STR_ARG(node->name));
    return callee;
}

Value jinja_call(Render *r, Scope *scope, const Node *call, const Value *caller)
{
    Value self, callee = evaluate_callee(r, scope, call->subject, &self);
    Arguments arguments = evaluate_arguments(r, scope, call);
    if (callee.kind == VALUE_MACRO)
        return call_macro(r, callee, &arguments, caller);
    if (callee.kind != VALUE_BUILTIN || caller)
        return value_refuse(r, caller ? "pass a block to" : "call", callee);
    return builtin_call(r, callee.builtin.entry,
                        callee.builtin.self ? *callee.builtin.self : value_none(), &arguments);
}

static Value evaluate_call(Render *r, Scope *scope, const Node *node)
{
    if (!render_enter(r)) /* a second level, for the size of these frames */
        return VALUE_FAILED;
    Value result = jinja_call(r, scope, node, NULL);
    render_leave(r);
    return result;
}

/* A table and not a switch, so that a level of recursion takes only its own kind's stack frame. */
static Value (*const evaluators[])(Render *r, Scope *scope, const Node *node) = {
    [NODE_CONSTANT] = evaluate_leaf,      [NODE_NAME] = evaluate_leaf,
    [NODE_LIST] = evaluate_sequence,      [NODE_TUPLE] = evaluate_sequence,
    [NODE_DICT] = evaluate_dict,          [NODE_ATTRIBUTE] = evaluate_unary,
    [NODE_ITEM] = evaluate_binary,        [NODE_SLICE] = evaluate_slice,
    [NODE_CALL] = evaluate_call,          [NODE_FILTER] = evaluate_builtin,
    [NODE_TEST] = evaluate_builtin,       [NODE_NOT] = evaluate_unary,
    [NODE_SIGN] = evaluate_unary,         [NODE_AND] = evaluate_logic,
    [NODE_OR] = evaluate_logic,           [NODE_BINARY] = evaluate_binary,
    [NODE_COMPARE] = evaluate_comparison, [NODE_CHOICE] = evaluate_choice,
};

Value jinja_evaluate(Render *r, Scope *scope, const Node *node)
{
    if (!render_enter(r))
        return VALUE_FAILED;
    int outer_line = r->line;
    r->line = node->line;
    Value value = evaluators[node->kind](r, scope, node);
    r->line = outer_line;
    render_leave(r);
    return r->status == CHAT_OK ? value : VALUE_FAILED;
}
