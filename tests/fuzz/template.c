/* A template, then perhaps a zero byte and the messages as JSON. The output must be UTF-8, and a
 * character that only the request holds must never be marked as the template's. */
#include "rt/str.h"
#include "rt/utf8.h"
#include "tok/template/chat.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define FOREIGN "\u16A0"

static void check_prompt(Str source, ChatPrompt prompt)
{
    ASSERT(utf8_is_valid(prompt.text));
    if (str_find(source, STR(FOREIGN)) != STR_NOT_FOUND ||
        str_find(source, STR("16")) != STR_NOT_FOUND)
        return; /* the template may spell it, perhaps as an escape */
    for (size_t at = 0; at < prompt.text.len; at++)
        ASSERT(!prompt.from_template[at] ||
               !str_starts_with(str_skip(prompt.text, at), STR(FOREIGN)));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static Arena mem;
    Error err;
    ASSERT(mem.base || arena_create(&mem, 2 * MIB, &err));
    arena_rewind(&mem, 0);
    Str rest = str_make(data, size), source = str_take_until(&rest, 0);
    Str usual = STR("[{\"role\": \"user\", \"content\": \" a" FOREIGN " b\\n\"},"
                    " {\"role\": \"assistant\", \"n\": [1, 2.5, null], \"tool_calls\":"
                    " [{\"function\": {\"arguments\": \"{\\\"" FOREIGN "\\\": true}\"}}]}]");
    Json messages;
    const ChatTemplate *chat;
    if (!json_parse(rest.len ? rest : usual, &mem, &messages, &err) ||
        !chat_template_compile(source, &mem, &chat, &err))
        return 0;
    ChatRequest request = { .messages = &messages,
                            .bos_token = STR("<s>"),
                            .continue_final_message = size % 8 == 0,
                            .max_steps = 100000 };
    ChatPrompt prompt;
    if (chat_render(chat, &request, &mem, &prompt, &err) == CHAT_OK)
        check_prompt(source, prompt);
    return 0;
}
