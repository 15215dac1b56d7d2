/* `for`, and its `loop` variable. A loop's condition may read a namespace that the body changes,
 * so it is tested no earlier than Jinja tests it: when an item is needed. */
#include "tok/template/interpreter.h"

struct Loop {
    const Node *node;
    Scope *condition_scope;
    List source, accepted;
    size_t tested; /* items of the source */
    size_t index;
};

/* Tests items until `index` is known to exist or not. */
static bool has_item(Render *r, Loop *loop, size_t index)
{
    while (index >= loop->accepted.count && loop->tested < loop->source.count &&
           r->status == CHAT_OK) {
        Value item = loop->source.items[loop->tested++];
        scope_assign(r, loop->condition_scope, loop->node->target, item);
        if (value_is_true(jinja_evaluate(r, loop->condition_scope, loop->node->condition)))
            list_push(r, &loop->accepted, item);
    }
    return index < loop->accepted.count;
}

static Value counter(size_t number)
{
    return value_int((int64_t)number, true);
}

static size_t length_of(Render *r, Loop *loop)
{
    has_item(r, loop, SIZE_MAX);
    return loop->accepted.count;
}

Value loop_attribute(Render *r, Loop *loop, Str name)
{
    size_t index = loop->index;
    if (str_equal_c(name, "index0") || str_equal_c(name, "index"))
        return counter(index + !str_ends_with(name, STR("0")));
    if (str_equal_c(name, "first"))
        return value_bool(index == 0);
    if (str_equal_c(name, "last"))
        return value_bool(!has_item(r, loop, index + 1));
    if (str_equal_c(name, "previtem") && index > 0)
        return loop->accepted.items[index - 1];
    if (str_equal_c(name, "nextitem") && has_item(r, loop, index + 1))
        return loop->accepted.items[index + 1];
    if (str_equal_c(name, "length"))
        return counter(length_of(r, loop));
    if (str_equal_c(name, "revindex0") || str_equal_c(name, "revindex"))
        return counter(length_of(r, loop) - index - str_ends_with(name, STR("0")));
    if (str_equal_c(name, "depth0") || str_equal_c(name, "depth"))
        return counter(!str_ends_with(name, STR("0")));
    return value_undefined(name);
}

static Value loop_cycle(const BuiltinCall *call)
{
    List choices = call->all->positional;
    if (choices.count == 0 || call->all->named.count)
        return value_fail(call->r, "cycle takes one or more positional arguments");
    return choices.items[call->self.loop->index % choices.count];
}

const Builtin builtin_loop_methods[] = {
    BUILTIN("cycle", loop_cycle, "*", 0),
    { 0 },
};

Flow loop_run(Render *r, Scope *scope, const Node *node, TextBuilder *out)
{
    List items = value_items(r, jinja_evaluate(r, scope, node->subject));
    Loop *loop = render_alloc(r, 1, sizeof *loop);
    Scope *inner = scope_open(r, scope), *condition_scope = scope_open(r, scope);
    if (!loop || !inner || !condition_scope)
        return FLOW_BREAK;
    *loop = (Loop){ .node = node, .condition_scope = condition_scope };
    *(node->condition ? &loop->source : &loop->accepted) = items;

    bool completed_once = false; /* Jinja runs `else` unless some pass reached the body's end */
    Flow flow = FLOW_NEXT;
    for (size_t index = 0; flow != FLOW_BREAK && has_item(r, loop, index); index++) {
        r->line = node->line;
        loop->index = index;
        inner->variables.count = 0;
        scope_set(r, inner, STR("loop"), (Value){ .kind = VALUE_LOOP, .loop = loop });
        scope_assign(r, inner, node->target, loop->accepted.items[index]);
        flow = jinja_execute(r, inner, node->body, out);
        completed_once |= flow == FLOW_NEXT;
    }
    inner->variables.count = 0;
    return completed_once ? FLOW_NEXT : jinja_execute(r, inner, node->otherwise, out);
}
