/* Shorthands for the tests of chat templates. */
#ifndef TESTS_TOK_TEMPLATE_RENDERING_H
#define TESTS_TOK_TEMPLATE_RENDERING_H

#include "rt/str.h"
#include "tests/harness.h"
#include "tok/template/chat.h"

typedef struct {
    const char *source, *expected;
} TemplateCase;

/* JSON in which ` stands for the double quote, to spare the escapes. */
const Json *json_literal(const char *text);
const ChatTemplate *must_compile(const char *source);
/* The messages, "<s>" and "</s>", and a generation prompt. */
ChatRequest request_of(const char *messages);
ChatPrompt must_render(const ChatTemplate *chat, const ChatRequest *request);
/* Rendering fails with this status and a message that holds the part. */
void must_fail(const char *source, const ChatRequest *request, ChatStatus status, const char *part);
/* The text, with « and » around each run of bytes that are not the template's own. */
Str with_marks_shown(ChatPrompt prompt);

#endif
