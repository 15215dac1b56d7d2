#include "tok/template/chat.h"

#include "tok/template/conversation.h"

#define TEMPLATE_KEY      "tokenizer.chat_template"
#define TOOL_TEMPLATE_KEY TEMPLATE_KEY ".tool_use"

enum { SOURCE_MAX_BYTES = 1 << 20 };

struct ChatTemplate {
    Str source, tool_source;
    Program plain, with_tools;
};

static bool compile(Str source, Arena *mem, Program *out, Error *err)
{
    if (source.len > SOURCE_MAX_BYTES)
        return fail(err, "chat template: its %zu bytes are over the limit of %d", source.len,
                    SOURCE_MAX_BYTES);
    Render r = { .mem = mem, .err = err, .steps_left = RENDER_MAX_STEPS };
    *out = (Program){ 0 };
    parse_template(&r, source, out);
    return r.status == CHAT_OK;
}

static bool compile_both(Str source, Str tool_source, Arena *mem, const ChatTemplate **out,
                         Error *err)
{
    ChatTemplate *chat = ARENA_NEW(mem, ChatTemplate);
    if (!chat || !str_copy(mem, source, &chat->source))
        return fail(err, "chat template: no room for its %zu bytes", source.len);
    if (!compile(source, mem, &chat->plain, err))
        return false;
    chat->with_tools = chat->plain;
    chat->tool_source = chat->source;
    if (!str_equal(source, tool_source)) {
        if (!compile(tool_source, mem, &chat->with_tools, err))
            return fail(err, "tool_use %s", err->text);
        if (!str_copy(mem, tool_source, &chat->tool_source))
            return fail(err, "tool_use chat template: no room for its %zu bytes", tool_source.len);
    }
    *out = chat;
    return true;
}

bool chat_template_compile(Str source, Arena *mem, const ChatTemplate **out, Error *err)
{
    return compile_both(source, source, mem, out, err);
}

bool chat_template_sources(const Gguf *file, Str *source, Str *tool_source, Error *err)
{
    *source = *tool_source = STR("");
    if (!gguf_get_string(file, TEMPLATE_KEY, GGUF_OPTIONAL, source, err) ||
        !gguf_get_string(file, TOOL_TEMPLATE_KEY, GGUF_OPTIONAL, tool_source, err))
        return false;
    if (source->len == 0)
        return fail(err, "the model has no chat template (" TEMPLATE_KEY ")");
    if (tool_source->len == 0)
        *tool_source = *source;
    return true;
}

bool chat_template_load(const Gguf *file, Arena *mem, const ChatTemplate **out, Error *err)
{
    Str source, tool_source;
    return chat_template_sources(file, &source, &tool_source, err) &&
           compile_both(source, tool_source, mem, out, err);
}

Str chat_template_source(const ChatTemplate *chat)
{
    return chat->source;
}

Str chat_template_tool_source(const ChatTemplate *chat)
{
    return chat->tool_source;
}

bool chat_template_knows_developer(const ChatTemplate *chat)
{
    return chat->plain.names_developer;
}

bool chat_template_knows_tools(const ChatTemplate *chat)
{
    return chat->with_tools.names_tools;
}

static Text run(Render *r, const Program *program, const ChatRequest *request, bool completes_tools)
{
    Scope scope = { 0 };
    Binding binding = { .knows_developer = program->names_developer,
                        .renames_results = program->names_tool_response && !program->names_tool,
                        .completes_tools = completes_tools };
    bool continues = conversation_bind(r, request, binding, &scope);
    TextBuilder builder = text_builder(r);
    jinja_execute(r, &scope, program->body, &builder);
    Text text = text_built(&builder);
    return continues ? conversation_cut(r, text) : text;
}

ChatStatus chat_render(const ChatTemplate *chat, const ChatRequest *request, Arena *mem,
                       ChatPrompt *out, Error *err)
{
    const Program *program = json_count(request->tools) ? &chat->with_tools : &chat->plain;
    Render r = { .mem = mem, .err = err, .date = request->date };
    r.steps_left = request->max_steps ? request->max_steps : RENDER_MAX_STEPS;
    const Render fresh = r;
    size_t mark = arena_mark(mem);
    Text text = run(&r, program, request, false);
    /* Defaults come only after a failure, since a template that prints tools would show them. */
    if (r.status == CHAT_BAD_TEMPLATE && json_count(request->tools)) {
        arena_rewind(mem, mark);
        r = fresh;
        text = run(&r, program, request, true);
    }
    if (r.status == CHAT_OK)
        *out = text.str.len ? (ChatPrompt){ text.str, text.marks }
                            : (ChatPrompt){ STR(""), STR("").ptr };
    return r.status;
}
