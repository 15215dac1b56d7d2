#include "tests/tok/template/rendering.h"

#include <string.h>

const Json *json_literal(const char *text)
{
    size_t len = strlen(text);
    char *copy = test_alloc(len);
    for (size_t i = 0; i < len; i++)
        copy[i] = text[i] == '`' ? '"' : text[i];
    Json *root = test_alloc(sizeof *root);
    Error err;
    CHECK_OK(json_parse(str_make(copy, len), test_arena(), root, &err), err);
    return root;
}

const ChatTemplate *must_compile(const char *source)
{
    const ChatTemplate *chat = NULL;
    Error err;
    CHECK_MSG(chat_template_compile(test_exact(source, strlen(source)), test_arena(), &chat, &err),
              "%s: %s", source, err.text);
    return chat;
}

ChatRequest request_of(const char *messages)
{
    return (ChatRequest){ .messages = json_literal(messages),
                          .bos_token = STR("<s>"),
                          .eos_token = STR("</s>"),
                          .add_generation_prompt = true };
}

ChatPrompt must_render(const ChatTemplate *chat, const ChatRequest *request)
{
    ChatPrompt prompt = { 0 };
    Error err;
    CHECK_MSG(chat_render(chat, request, test_arena(), &prompt, &err) == CHAT_OK, "%.*s: %s",
              STR_ARG(chat_template_source(chat)), err.text);
    return prompt;
}

void must_fail(const char *source, const ChatRequest *request, ChatStatus status, const char *part)
{
    ChatPrompt prompt;
    Error err = { "it rendered" };
    CHECK_MSG(chat_render(must_compile(source), request, test_arena(), &prompt, &err) == status,
              "%s: %s", source, err.text);
    CHECK_CONTAINS(err.text, part);
}

Str with_marks_shown(ChatPrompt prompt)
{
    Buffer out = buffer_make(test_arena(), SIZE_MAX);
    bool was_own = true;
    for (size_t i = 0; i <= prompt.text.len; i++) {
        bool own = i == prompt.text.len || prompt.from_template[i];
        if (own != was_own)
            buffer_append_c(&out, own ? "»" : "«");
        if (i < prompt.text.len)
            buffer_append_byte(&out, prompt.text.ptr[i]);
        was_own = own;
    }
    return buffer_str(&out);
}
