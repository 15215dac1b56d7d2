/* A chat's messages, which reach the template with every key that the client gave them. */
#include "net/api/openai_fields.h"
#include "net/api/transcript.h"
#include "rt/str.h"

static bool read_text_part(const Json *part, Place place, Str *text, ApiError *error)
{
    static const Str text_types[] = { STR_INIT("text"),           STR_INIT("refusal"),
                                      STR_INIT("input_text"),     STR_INIT("output_text"),
                                      STR_INIT("reasoning_text"), STR_INIT("summary_text") };
    const Json *type = json_get(part, "type");
    const char *key = json_equals(type, "refusal") ? "refusal" : "text";
    if (json_present(type) && !str_is_among(json_text(type), text_types, COUNT_OF(text_types)))
        return api_unsupported(error, place.list,
                               "%s[%zu] has a part of type '%.*s'; only text is supported",
                               place.list, place.index, STR_ARG(json_text(type)));
    return json_to_str(part, text) || json_to_str(json_get(part, key), text) ||
           api_refuse(error, place.list, "%s[%zu] has a part without a string '%s'", place.list,
                      place.index, key);
}

bool openai_read_text(const Json *message, const char *key, Place place, Arena *mem, Str *out,
                      ApiError *error)
{
    const Json *parts = json_get(message, key);
    *out = STR("");
    if (!json_present(parts) || json_to_str(parts, out))
        return true;
    if (!json_is(parts, JSON_ARRAY))
        return api_refuse(error, place.list,
                          "the '%s' of %s[%zu] must be a string or an array, not %s", key,
                          place.list, place.index, json_type_name(parts));
    Buffer joined = buffer_make(mem, SIZE_MAX);
    for (size_t i = 0; i < parts->count; i++) {
        Str text;
        if (!read_text_part(&parts->items[i], place, &text, error))
            return false;
        if (i > 0)
            buffer_append_byte(&joined, '\n');
        buffer_append(&joined, text);
    }
    *out = buffer_str(&joined);
    return !joined.overflow || api_no_memory(error);
}

static bool check_message(const Json *message, size_t index, ApiError *error)
{
    const Json *role = json_get(message, "role");
    if (!json_is(role, JSON_STRING))
        return api_refuse(error, "messages", "messages[%zu] must be an object with a string 'role'",
                          index);
    /* Ollama's key, and OpenAI's for an earlier spoken answer. A template would skip them. */
    if (json_count(json_get(message, "images")) || json_present(json_get(message, "audio")))
        return api_unsupported(error, "messages",
                               "messages[%zu] has images or audio; only text is supported", index);
    bool needs_content =
        json_equals(role, "user") || json_equals(role, "system") || json_equals(role, "developer");
    if (needs_content && !json_present(json_get(message, "content")))
        return api_fail(error, HTTP_BAD_REQUEST, "messages", "missing_required_parameter",
                        "messages[%zu] has no 'content'", index);
    return true;
}

static bool check_call(const Json *function, size_t index, ApiError *error)
{
    return json_is(json_get(function, "name"), JSON_STRING) ||
           api_refuse(error, "messages", "messages[%zu] has a call without a function's 'name'",
                      index);
}

/* The older `function_call` becomes the one entry of `tool_calls`. */
static bool read_calls(Json *message, size_t index, Arena *mem, ApiError *error)
{
    const Json *calls = json_get(message, "tool_calls"), *old = json_get(message, "function_call");
    if (json_present(calls) && !json_is(calls, JSON_ARRAY))
        return api_refuse(error, "messages", "the 'tool_calls' of messages[%zu] must be an array",
                          index);
    for (size_t i = 0; i < json_count(calls); i++) {
        if (!check_call(json_get(json_at(calls, i), "function"), index, error))
            return false;
    }
    if (json_count(calls) || !json_present(old))
        return true;
    if (!check_call(old, index, error))
        return false;
    const Json *arguments = json_get(old, "arguments");
    Transcript made = transcript_start(mem);
    transcript_add_call(&made, STR(""), json_text(json_get(old, "name")),
                        json_present(arguments) ? *arguments : json_make_object());
    return (!made.overflow && json_set(message, STR("tool_calls"),
                                       *json_get(transcript_last(&made), "tool_calls"), mem)) ||
           api_no_memory(error);
}

/* Makes message[to] the text of message[from], if that is there. */
static bool flatten(Json *message, const char *from, const char *to, size_t index, Arena *mem,
                    ApiError *error)
{
    Str text;
    return !json_present(json_get(message, from)) ||
           (openai_read_text(message, from, (Place){ "messages", index }, mem, &text, error) &&
            (json_set(message, str_from_c(to), json_make_string(text), mem) ||
             api_no_memory(error)));
}

/* *message is a copy of the client's, and is edited. */
static bool read_message(Json *message, size_t index, Arena *mem, ApiError *error)
{
    /* vLLM, Ollama and OpenRouter send back the shorter key. */
    const char *reasoning =
        json_present(json_get(message, "reasoning_content")) ? "reasoning_content" : "reasoning";
    return check_message(message, index, error) &&
           flatten(message, "content", "content", index, mem, error) &&
           flatten(message, reasoning, "reasoning_content", index, mem, error) &&
           read_calls(message, index, mem, error) &&
           (!json_equals(json_get(message, "role"), "function") ||
            json_set(message, STR("role"), json_make_string(STR("tool")), mem) ||
            api_no_memory(error));
}

static bool read_messages(const Json *body, Arena *mem, Request *request, ApiError *error)
{
    const Json *given;
    if (!field_of_type(body, "messages", JSON_ARRAY, &given, error))
        return false;
    if (!json_count(given))
        return api_missing(error, "messages");
    Json *messages = ARENA_NEW(mem, Json), *items = ARENA_ARRAY(mem, Json, given->count);
    if (!messages || !items)
        return api_no_memory(error);
    *messages = (Json){ .type = JSON_ARRAY, .count = given->count, .items = items };
    for (size_t i = 0; i < given->count; i++) {
        items[i] = given->items[i];
        if (!read_message(&items[i], i, mem, error))
            return false;
    }
    request->kind = PROMPT_CHAT;
    request->messages = messages;
    return true;
}

static bool read_effort(const Json *object, const char *key, const char *label, Arena *mem,
                        Request *out, ApiError *error)
{
    const Json *level = json_get(object, key);
    return !json_present(level) || set_reasoning_effort(out, label, json_text(level), mem, error);
}

static bool read_switch(const Json *object, const char *key, Arena *mem, Request *out,
                        ApiError *error)
{
    const Json *on;
    return field_of_type(object, key, JSON_BOOL, &on, error) &&
           (!on || set_template_argument(out, "enable_thinking", *on, mem, error));
}

/* Of several that disagree, the last one here wins. */
bool openai_read_template_arguments(const Json *body, Arena *mem, Request *out, ApiError *error)
{
    const Json *reasoning;
    if (!field_of_type(body, "reasoning", JSON_OBJECT, &reasoning, error))
        return false;
    return read_effort(reasoning, "effort", "reasoning", mem, out, error) &&
           read_effort(body, "reasoning_effort", "reasoning_effort", mem, out, error) &&
           read_switch(reasoning, "enabled", mem, out, error) &&
           read_switch(body, "enable_thinking", mem, out, error) &&
           field_chat_template_kwargs(body, mem, out, error);
}

bool openai_read_conversation(const Json *body, Arena *mem, Request *out, ApiError *error)
{
    return read_messages(body, mem, out, error) && openai_read_tools(body, mem, out, error) &&
           openai_read_template_arguments(body, mem, out, error);
}
