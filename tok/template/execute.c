/* Statements and scopes. */
#include "tok/template/interpreter.h"

Scope *scope_open(Render *r, Scope *parent)
{
    Scope *scope = render_alloc(r, 1, sizeof *scope);
    if (scope)
        scope->parent = parent;
    return scope;
}

void scope_set(Render *r, Scope *scope, Str name, Value value)
{
    dict_set(r, &scope->variables, value_unmarked(name), value);
}

void scope_assign(Render *r, Scope *scope, const Node *target, Value value)
{
    if (target->kind == NODE_NAME) {
        scope_set(r, scope, target->name, value);
        return;
    }
    if (target->kind == NODE_ATTRIBUTE) {
        Value owner = jinja_evaluate(r, scope, target->subject);
        if (owner.kind == VALUE_NAMESPACE)
            dict_set(r, owner.list, value_unmarked(target->name), value);
        else
            value_refuse(r, "set an attribute of", owner);
        return;
    }
    if (!render_enter(r))
        return;
    List items = value_items(r, value);
    size_t wanted = 0;
    for (const Node *part = target->items; part; part = part->next, wanted++)
        if (wanted < items.count)
            scope_assign(r, scope, part, items.items[wanted]);
    if (wanted != items.count)
        render_fail(r, "cannot unpack %zu values into %zu variables", items.count, wanted);
    render_leave(r);
}

static Value make_macro(Scope *scope, const Node *node)
{
    return (Value){ .kind = VALUE_MACRO, .macro = { node, scope } };
}

static Flow run_print(Render *r, Scope *scope, const Node *node, TextBuilder *out)
{
    text_append(r, out, value_to_text(r, jinja_evaluate(r, scope, node->subject)));
    return FLOW_NEXT;
}

static Flow run_if(Render *r, Scope *scope, const Node *node, TextBuilder *out)
{
    for (const Node *branch = node->items; branch; branch = branch->next)
        if (!branch->condition || value_is_true(jinja_evaluate(r, scope, branch->condition)))
            return jinja_execute(r, scope, branch->body, out);
    return FLOW_NEXT;
}

static Flow run_definition(Render *r, Scope *scope, const Node *node, TextBuilder *out)
{
    (void)out;
    if (node->kind == NODE_MACRO)
        scope_set(r, scope, node->name, make_macro(scope, node));
    else
        scope_assign(r, scope, node->target, jinja_evaluate(r, scope, node->subject));
    return FLOW_NEXT;
}

static Flow run_block(Render *r, Scope *scope, const Node *node, TextBuilder *out)
{
    Scope *inner = scope_open(r, scope);
    TextBuilder body = text_builder(r);
    Flow flow = inner ? jinja_execute(r, inner, node->body, &body) : FLOW_BREAK;
    if (flow != FLOW_NEXT)
        return flow;
    Value value = jinja_filter_block(r, inner, node->subject, value_string(text_built(&body)));
    if (node->target)
        scope_assign(r, scope, node->target, value);
    else
        text_append(r, out, value_need_string(r, value));
    return FLOW_NEXT;
}

static Flow run_call_block(Render *r, Scope *scope, const Node *node, TextBuilder *out)
{
    Value caller = make_macro(scope, node->operand);
    if (render_enter(r)) {
        text_append(r, out, value_to_text(r, jinja_call(r, scope, node->subject, &caller)));
        render_leave(r);
    }
    return FLOW_NEXT;
}

static Flow (*const runners[])(Render *r, Scope *scope, const Node *node, TextBuilder *out) = {
    [NODE_PRINT] = run_print,           [NODE_IF] = run_if,       [NODE_FOR] = loop_run,
    [NODE_SET] = run_definition,        [NODE_BLOCK] = run_block, [NODE_MACRO] = run_definition,
    [NODE_CALL_BLOCK] = run_call_block,
};

Flow jinja_execute(Render *r, Scope *scope, const Node *statements, TextBuilder *out)
{
    if (!render_enter(r))
        return FLOW_BREAK;
    Flow flow = FLOW_NEXT;
    for (const Node *node = statements; node && flow == FLOW_NEXT; node = node->next) {
        r->line = node->line;
        if (node->kind == NODE_BREAK || node->kind == NODE_CONTINUE)
            flow = node->kind == NODE_BREAK ? FLOW_BREAK : FLOW_CONTINUE;
        else
            flow = runners[node->kind](r, scope, node, out);
        if (!render_spend(r, 1))
            flow = FLOW_BREAK;
    }
    render_leave(r);
    return flow;
}
