/* A request as the variables that a template sees. */
#ifndef TOK_TEMPLATE_CONVERSATION_H
#define TOK_TEMPLATE_CONVERSATION_H

#include "tok/template/interpreter.h"

typedef struct {
    bool knows_developer;
    bool renames_results; /* the role `tool` becomes `tool_response`, the only one in Granite 3.0 */
    bool completes_tools; /* a tool gets an empty description and parameters if it has none */
} Binding;

/* Checks the request and sets its variables in the scope. Gives whether a message is continued. */
bool conversation_bind(Render *r, const ChatRequest *request, Binding binding, Scope *scope);

/* If one is: the rendered text up to the end of the last message's content. */
Text conversation_cut(Render *r, Text rendered);

#endif
