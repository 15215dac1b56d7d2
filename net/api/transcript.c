#include "net/api/transcript.h"

#include "rt/str.h"

Transcript transcript_start(Arena *mem)
{
    return (Transcript){ .mem = mem, .messages = json_make_array(), .tools = json_make_array() };
}

static void set(Transcript *transcript, Json *object, const char *key, Json value)
{
    transcript->overflow |= !json_set(object, str_from_c(key), value, transcript->mem);
}

static void push(Transcript *transcript, Json *array, Json item)
{
    transcript->overflow |= !json_push(array, item, transcript->mem);
}

static void set_in_last(Transcript *transcript, const char *key, Json value)
{
    if (transcript->overflow)
        return;
    ASSERT(transcript->messages.count);
    set(transcript, &transcript->messages.items[transcript->messages.count - 1], key, value);
}

void transcript_add(Transcript *transcript, Str role, Str content)
{
    Json message = json_make_object();
    set(transcript, &message, "role", json_make_string(role));
    set(transcript, &message, "content", json_make_string(content));
    push(transcript, &transcript->messages, message);
}

void transcript_set(Transcript *transcript, const char *key, Str text)
{
    set_in_last(transcript, key, json_make_string(text));
}

void transcript_extend(Transcript *transcript, Str text)
{
    Str before = json_text(json_get(transcript_last(transcript), "content"));
    Buffer *content = &transcript->extended;
    if (!content->mem || before.ptr != content->ptr) {
        *content = buffer_make(transcript->mem, SIZE_MAX);
        buffer_append(content, before);
    }
    buffer_append_c(content, before.len ? TEXT_GAP : "");
    buffer_append(content, text);
    transcript->overflow |= content->overflow;
    transcript_set(transcript, "content", buffer_str(content));
}

const Json *transcript_last(const Transcript *transcript)
{
    size_t count = transcript->messages.count;
    return count ? json_at(&transcript->messages, count - 1) : NULL;
}

static void set_function(Transcript *transcript, Json *object, Json function)
{
    set(transcript, object, "type", json_make_string(STR("function")));
    set(transcript, object, "function", function);
}

void transcript_add_call(Transcript *transcript, Str id, Str name, Json arguments)
{
    if (!json_equals(json_get(transcript_last(transcript), "role"), "assistant"))
        transcript_add(transcript, STR("assistant"), STR(""));
    Json call = json_make_object(), function = json_make_object();
    set(transcript, &function, "name", json_make_string(name));
    set(transcript, &function, "arguments", arguments);
    if (id.len)
        set(transcript, &call, "id", json_make_string(id));
    set_function(transcript, &call, function);

    const Json *earlier = json_get(transcript_last(transcript), "tool_calls");
    Json calls = earlier ? *earlier : json_make_array();
    push(transcript, &calls, call);
    set_in_last(transcript, "tool_calls", calls);
}

static bool instructs(const Json *message)
{
    const Json *role = json_get(message, "role");
    return json_equals(role, "system") || json_equals(role, "developer");
}

void transcript_merge_instructions(Transcript *transcript)
{
    Json *messages = &transcript->messages;
    uint32_t count = 0;
    while (instructs(json_at(messages, count)))
        count++;
    if (count < 2)
        return;
    Buffer text = buffer_make(transcript->mem, SIZE_MAX);
    for (size_t i = 0; i < count; i++) {
        buffer_append_c(&text, i ? "\n\n" : "");
        buffer_append(&text, json_text(json_get(&messages->items[i], "content")));
    }
    transcript->overflow |= text.overflow;
    set(transcript, messages->items, "content", json_make_string(buffer_str(&text)));
    memmove(messages->items + 1, messages->items + count, (messages->count - count) * sizeof(Json));
    messages->count -= count - 1;
}

void transcript_add_tool(Transcript *transcript, Str name, const Json *description,
                         const Json *parameters, bool strict)
{
    Json tool = json_make_object(), function = json_make_object();
    set(transcript, &function, "name", json_make_string(name));
    if (json_present(description))
        set(transcript, &function, "description", *description);
    if (json_present(parameters))
        set(transcript, &function, "parameters", *parameters);
    if (strict)
        set(transcript, &function, "strict", json_make_bool(true));
    set_function(transcript, &tool, function);
    push(transcript, &transcript->tools, tool);
}

bool transcript_finish(const Transcript *transcript, Request *out, ApiError *error)
{
    Transcript *kept = ARENA_NEW(transcript->mem, Transcript);
    if (!kept || transcript->overflow)
        return api_no_memory(error);
    *kept = *transcript;
    out->kind = PROMPT_CHAT;
    out->messages = &kept->messages;
    out->tools = kept->tools.count ? &kept->tools : NULL;
    return true;
}
