/* Renders one case per line of standard input, for comparison with Jinja2. A case is a JSON object
 * of `template` and ChatRequest's fields; the answer holds `status`, and `text` or `error`. */
#include <stdio.h>
#include <stdlib.h>

#include "rt/str.h"
#include "tok/template/chat.h"

static bool is_true(const Json *value)
{
    return json_is(value, JSON_BOOL) && value->boolean;
}

static void answer(const Json *test, Arena *mem, JsonWriter *w)
{
    static const char *const statuses[] = { "ok", "request", "template", "limit" };
    ChatRequest request = {
        .messages = json_get(test, "messages"),
        .tools = json_get(test, "tools"),
        .keywords = json_get(test, "keywords"),
        .bos_token = STR("<s>"),
        .eos_token = STR("</s>"),
        .date = { 2024, 2, 29 },
        .add_generation_prompt = is_true(json_get(test, "add_generation_prompt")),
        .continue_final_message = is_true(json_get(test, "continue_final_message")),
    };
    const ChatTemplate *chat;
    ChatPrompt prompt = { 0 };
    Error err;
    bool compiled = chat_template_compile(json_text(json_get(test, "template")), mem, &chat, &err);
    ChatStatus status =
        compiled ? chat_render(chat, &request, mem, &prompt, &err) : CHAT_BAD_TEMPLATE;
    json_begin_object(w);
    json_write_key(w, "status");
    json_write_cstr(w, compiled ? statuses[status] : "syntax");
    json_write_key(w, status == CHAT_OK ? "text" : "error");
    json_write_string(w, status == CHAT_OK ? prompt.text : str_from_c(err.text));
    json_end_object(w);
}

int main(void)
{
    Arena mem;
    Error err;
    char *line = NULL;
    size_t room = 0;
    bool ok = arena_create(&mem, GIB, &err);
    for (ssize_t len; ok && (len = getline(&line, &room, stdin)) > 0; arena_rewind(&mem, 0)) {
        Json test;
        ok = json_parse(str_make(line, (size_t)len), &mem, &test, &err);
        if (ok) {
            Buffer out = buffer_make(&mem, SIZE_MAX);
            answer(&test, &mem, &(JsonWriter){ .out = &out });
            printf("%.*s\n", STR_ARG(buffer_str(&out)));
        }
    }
    free(line);
    if (!ok)
        fprintf(stderr, "%s\n", err.text);
    return !ok;
}
