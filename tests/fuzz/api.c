/* Any body becomes a call within its stated bounds, or a 4xx whose error object is valid JSON. */
#include "net/api/openai.h"
#include "net/api/routes.h"
#include "rt/str.h"

static void check_call(const Call *call)
{
    ASSERT(call->prompt_count >= 1 && call->reply.n >= 1);
    ASSERT(call->prompt_count * call->reply.n <= MAX_CHOICES);
    for (size_t i = 0; i < call->prompt_count; i++) {
        const Request *request = &call->prompts[i];
        ASSERT(request->max_tokens >= MAX_TOKENS_UNLIMITED && request->logprobs <= LOGPROBS_MAX);
        for (size_t m = 0; m < json_count(request->messages); m++) {
            const Json *content = json_get(json_at(request->messages, m), "content");
            ASSERT(!json_present(content) || json_is(content, JSON_STRING));
        }
    }
}

static void check_error(const ApiError *error, Arena *mem)
{
    ASSERT(error->status == HTTP_BAD_REQUEST || error->status == HTTP_NOT_FOUND);
    uint8_t storage[MAX_LOOKUP_REPLY];
    Buffer text = buffer_fixed(storage, sizeof storage);
    openai_write_error(error, &text);
    Json parsed;
    Error err;
    ASSERT(!text.overflow && json_parse(buffer_str(&text), mem, &parsed, &err));
    ASSERT(json_text(json_get(json_get(&parsed, "error"), "message")).len);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static Arena mem;
    Error err;
    ASSERT(mem.base || arena_create(&mem, 256 * MIB, &err));
    arena_rewind(&mem, 0);
    Json body;
    if (!json_parse(str_make(data, size), &mem, &body, &err))
        return 0;
    Served served = { .name = STR("m"),
                      .defaults = request_defaults(),
                      .max_choices = MAX_CHOICES };
    const Dialect *const dialects[] = { &openai_chat, &openai_completions };
    for (size_t i = 0; i < COUNT_OF(dialects); i++) {
        Call call;
        ApiError error;
        size_t mark = arena_mark(&mem);
        if (dialects[i]->read(&served, &body, &mem, &call, &error))
            check_call(&call);
        else
            check_error(&error, &mem);
        ASSERT(arena_mark(&mem) - mark < call_bound(size));
    }
    return 0;
}
