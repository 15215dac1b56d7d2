/* On every POST route, any body becomes a call within its stated bounds, a direct reply, or a 4xx.
 * Whatever is written is JSON. Calls are rendered and checked on a generated model, but not run. */
#include "gguf/generated.h"
#include "net/api/routes.h"
#include "rt/str.h"

enum { CONTEXT = 512 };

static const char template_text[] =
    "{% for tool in tools or [] %}{{ tool | tojson }}{% endfor %}"
    "{% for m in messages %}<|im_start|>{{ m.role }}"
    "{% if m.reasoning_content %}<think>{{ m.reasoning_content }}</think>{% endif %}{{ m.content }}"
    "{% for call in m.tool_calls %}<tool_call>{\"name\": \"{{ call.function.name }}\", "
    "\"arguments\": {{ call.function.arguments | tojson }}}</tool_call>{% endfor %}<|im_end|>"
    "{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant{% endif %}";

static void open_model(const char *name, Arena *mem, TextModel *model)
{
    Error err;
    Buffer bytes = buffer_make(mem, SIZE_MAX);
    InstanceOptions options = { .threads = 1, .context = CONTEXT, .batch = 1, .memory = GIB };
    ASSERT(generated_write(generated_model(name), NULL, &bytes, &err));
    ASSERT(gguf_open_memory(buffer_str(&bytes), &model->file, &err));
    ASSERT(instance_open(model->file, &options, &model->instance, &err));
    ASSERT(tokenizer_load(model->file, STR(""), mem, &model->tokenizer, &err));
    ASSERT(chat_template_compile(str_from_c(template_text), mem, &model->chat, &err));
}

static const Served *model_for(const Dialect *dialect, size_t body_size)
{
    static const char *const names[] = { "llama", "bert", "bert-rank", "qwen3-rank" };
    static Arena mem;
    static TextModel models[COUNT_OF(names)];
    static Served all[COUNT_OF(names)];
    size_t which = dialect->encoder_kind == PROMPT_RERANK
                       ? 2 + body_size % 2
                       : dialect->encoder_kind == PROMPT_EMBEDDING;
    TextModel *model = &models[which];
    Served *served = &all[which];
    if (served->service)
        return served;
    Error err;
    ASSERT(mem.base || arena_create(&mem, 64 * MIB, &err));
    open_model(names[which], &mem, model);
    *served = (Served){ .name = STR("m"),
                        .card.file = model->file,
                        .defaults = request_defaults(),
                        .max_choices = MAX_CHOICES,
                        .model = model,
                        .tokenizer = model->tokenizer,
                        .context = CONTEXT };
    ASSERT(
        service_start(&(ServiceOptions){ .model = model, .max_jobs = 1 }, &served->service, &err));
    return served;
}

static void check_json(const Buffer *text, Arena *mem)
{
    Json parsed;
    Error err;
    ASSERT(!text->overflow && json_parse(buffer_str(text), mem, &parsed, &err));
}

static bool check_call(const Incoming *in, const Call *call, ApiError *error)
{
    if (!call->prompt_count && call->direct.status != HTTP_ACCEPTED)
        check_json(&call->direct.body, in->keep);
    ASSERT(call->direct.status < HTTP_INTERNAL_ERROR);
    ASSERT(call->reply.n >= 1 && call->prompt_count * call->reply.n <= MAX_CHOICES);
    for (size_t i = 0; i < call->prompt_count; i++) {
        const Request *request = &call->prompts[i];
        ASSERT(request->max_tokens >= MAX_TOKENS_UNLIMITED && request->logprobs <= LOGPROBS_MAX);
        for (size_t m = 0; m < json_count(request->messages); m++) {
            const Json *content = json_get(json_at(request->messages, m), "content");
            ASSERT(!json_present(content) || json_is(content, JSON_STRING));
        }
        Refusal refusal;
        if (!service_check(in->served->service, request, NULL, &refusal))
            return api_refusal(&refusal, error);
    }
    return true;
}

static void post(const Route *route, const Json *body, Str sent, Arena *scratch, Arena *keep)
{
    const Dialect *dialect = route->dialect;
    const Served *served = model_for(dialect, sent.len);
    Catalog catalog = { &served, 1, NULL };
    Str name = { 0 };
    bool needs_model =
        !dialect->choose_model || dialect->choose_model(body, &name) != NEED_NO_MODEL;
    Incoming in = { &catalog, needs_model ? served : NULL, body, scratch, keep, .body_text = sent };
    Call call = call_start(keep);
    ApiError error;
    size_t scratch_mark = arena_mark(scratch), keep_mark = arena_mark(keep);
    if (!dialect->read(&in, &call, &error) || !check_call(&in, &call, &error)) {
        ASSERT(error.status == HTTP_BAD_REQUEST && error.message.text[0]);
        Buffer text = buffer_make(keep, SIZE_MAX);
        route_write_error(route, &error, &text);
        check_json(&text, keep);
    }
    ASSERT(arena_mark(scratch) - scratch_mark < json_parse_bound(sent.len) + call_bound(sent.len));
    arena_rewind(scratch, scratch_mark);
    arena_rewind(keep, keep_mark);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const Route *const tables[] = { openai_routes, ollama_routes, anthropic_routes,
                                           mcp_routes, tokenizer_routes };
    static Arena scratch, keep;
    Error err;
    ASSERT(scratch.base ||
           (arena_create(&scratch, 256 * MIB, &err) && arena_create(&keep, 256 * MIB, &err)));
    arena_rewind(&scratch, 0);
    Json body;
    if (!json_parse(str_make(data, size), &scratch, &body, &err) || !json_is(&body, JSON_OBJECT))
        return 0;
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        for (const Route *route = tables[i]; route->path; route++) {
            if (route->dialect)
                post(route, &body, str_make(data, size), &scratch, &keep);
        }
    }
    return 0;
}
