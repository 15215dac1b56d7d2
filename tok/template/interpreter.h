/* Running a compiled template. */
#ifndef TOK_TEMPLATE_INTERPRETER_H
#define TOK_TEMPLATE_INTERPRETER_H

#include "tok/template/builtins.h"
#include "tok/template/syntax.h"

/* A loop's body, a macro and a block each have a scope of their own; an `if` has none. */
struct Scope {
    List variables; /* a dict */
    Scope *parent;
};

/* How a run of statements ended. A failure counts as FLOW_BREAK. */
typedef enum { FLOW_NEXT, FLOW_BREAK, FLOW_CONTINUE } Flow;

/* NULL if memory is full. A macro may keep a scope until the rendering ends. */
Scope *scope_open(Render *r, Scope *parent);
void scope_set(Render *r, Scope *scope, Str name, Value value);
/* Assigns to a name, a namespace's attribute or a tuple of such. */
void scope_assign(Render *r, Scope *scope, const Node *target, Value value);

Value jinja_evaluate(Render *r, Scope *scope, const Node *node);
/* Applies a chain of filters, the innermost of which has no subject, to the input. */
Value jinja_filter_block(Render *r, Scope *scope, const Node *filter, Value input);
/* `caller` is the macro of a call block, or NULL. */
Value jinja_call(Render *r, Scope *scope, const Node *call, const Value *caller);
Flow jinja_execute(Render *r, Scope *scope, const Node *statements, TextBuilder *out);

Flow loop_run(Render *r, Scope *scope, const Node *node, TextBuilder *out);
Value loop_attribute(Render *r, Loop *loop, Str name);

#endif
