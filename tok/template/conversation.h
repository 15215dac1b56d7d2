/* A request as the variables that a template sees. */
#ifndef TOK_TEMPLATE_CONVERSATION_H
#define TOK_TEMPLATE_CONVERSATION_H

#include "tok/template/interpreter.h"

/* Checks the request and sets its variables in the scope. */
void conversation_bind(Render *r, const ChatRequest *request, bool knows_developer, Scope *scope);

/* For continue_final_message: the rendered text up to the end of the last message's content. */
Text conversation_cut(Render *r, Text rendered);

#endif
