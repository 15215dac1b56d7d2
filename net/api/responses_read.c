/* A request to /v1/responses becomes a chat. */
#include "net/api/openai_fields.h"
#include "net/api/openai_reply.h"
#include "net/api/responses.h"
#include "net/api/transcript.h"
#include "rt/format.h"
#include "rt/str.h"

enum { MAX_LOGGED_TYPE = 40 };

static const Unsupported unsupported[] = {
    { "background", "[false]" },
    { "context_management", "[[]]" },
    { "truncation", "[\"disabled\", \"auto\"]" },
    { "max_tool_calls", "[1]" },
    { 0 },
};

static bool check_supported(const Json *body, Arena *mem, ApiError *error)
{
    static const char *const stored[] = { "previous_response_id", "conversation", "prompt" };
    for (size_t i = 0; i < COUNT_OF(stored); i++) {
        if (json_present(json_get(body, stored[i])))
            return api_unsupported(error, stored[i],
                                   "'%s' is not supported: this server stores nothing, so send the "
                                   "whole conversation as 'input'",
                                   stored[i]);
    }
    const Json *include, *text;
    if (!field_of_type(body, "include", JSON_ARRAY, &include, error) ||
        !field_of_type(body, "text", JSON_OBJECT, &text, error))
        return false;
    for (size_t i = 0; i < json_count(include); i++) {
        if (json_equals(json_at(include, i), "message.output_text.logprobs"))
            return api_unsupported(error, "include",
                                   "logprobs in 'include' are not supported; chat has them");
    }
    const Json *verbosity = json_get(text, "verbosity");
    if (json_present(verbosity) && !json_equals(verbosity, "medium"))
        return api_unsupported(error, "text", "verbosity in 'text' is supported only as medium");
    return fields_check_unsupported(body, unsupported, mem, error);
}

/* ---- Input ---- */

typedef struct {
    Transcript *transcript;
    const Json *json;
    Place place;
    ApiError *error;
} Item;

static bool item_string(const Item *item, const char *key, Str *out)
{
    return json_to_str(json_get(item->json, key), out) ||
           api_refuse(item->error, "input", "input[%zu] needs a string '%s'", item->place.index,
                      key);
}

static bool item_text(const Item *item, const char *key, Str *out)
{
    return openai_read_text(item->json, key, item->place, item->transcript->mem, out, item->error);
}

static bool item_required_text(const Item *item, const char *key, Str *out)
{
    if (!json_present(json_get(item->json, key)))
        return api_fail(item->error, HTTP_BAD_REQUEST, "input", "missing_required_parameter",
                        "input[%zu] has no '%s'", item->place.index, key);
    return item_text(item, key, out);
}

/* One turn of the assistant comes as several items: its reasoning, its text and its calls. */
static bool read_message(const Item *item)
{
    Str role, content;
    if (!item_string(item, "role", &role) || !item_required_text(item, "content", &content))
        return false;
    const Json *last = transcript_last(item->transcript);
    bool same_turn = str_equal_c(role, "assistant") &&
                     json_equals(json_get(last, "role"), "assistant") &&
                     (json_equals(json_get(last, "content"), "") || json_get(last, "tool_calls"));
    if (same_turn)
        transcript_extend(item->transcript, content);
    else
        transcript_add(item->transcript, role, content);
    return true;
}

/* One that is only encrypted comes from another server, and says nothing to this model. */
static bool read_reasoning(const Item *item)
{
    Str text;
    if (!item_text(item, "content", &text) || (!text.len && !item_text(item, "summary", &text)))
        return false;
    if (text.len) {
        transcript_add(item->transcript, STR("assistant"), STR(""));
        transcript_set(item->transcript, "reasoning_content", text);
    }
    return true;
}

static bool read_call(const Item *item)
{
    Str id, name, arguments;
    if (!item_string(item, "call_id", &id) || !item_string(item, "name", &name) ||
        !item_string(item, "arguments", &arguments))
        return false;
    transcript_add_call(item->transcript, id, name, json_make_string(arguments));
    return true;
}

static bool read_call_output(const Item *item)
{
    Str id, output;
    if (!item_string(item, "call_id", &id) || !item_required_text(item, "output", &output))
        return false;
    transcript_add(item->transcript, STR("tool"), output);
    transcript_set(item->transcript, "tool_call_id", id);
    return true;
}

static bool read_item(const Item *item)
{
    const Json *type = json_get(item->json, "type");
    if (!json_present(type) || json_equals(type, "message"))
        return read_message(item);
    if (json_equals(type, "reasoning"))
        return read_reasoning(item);
    if (json_equals(type, "function_call"))
        return read_call(item);
    if (json_equals(type, "function_call_output"))
        return read_call_output(item);
    return api_unsupported(item->error, "input",
                           "input[%zu] must be a message, reasoning, function_call or "
                           "function_call_output, not '%.*s'",
                           item->place.index, STR_ARG(json_text(type)));
}

static bool read_input(const Json *body, Transcript *transcript, ApiError *error)
{
    Str instructions = STR("");
    if (!field_string(body, "instructions", &instructions, error))
        return false;
    if (instructions.len)
        transcript_add(transcript, STR("system"), instructions);
    const Json *input = json_get(body, "input");
    if (json_is(input, JSON_STRING)) {
        transcript_add(transcript, STR("user"), json_text(input));
        return true;
    }
    if (json_present(input) && !json_is(input, JSON_ARRAY))
        return api_fail(error, HTTP_BAD_REQUEST, "input", "invalid_type",
                        "'input' must be a string or an array, not %s", json_type_name(input));
    for (size_t i = 0; i < json_count(input); i++) {
        if (!read_item(&(Item){ transcript, json_at(input, i), { "input", i }, error }))
            return false;
    }
    transcript_merge_instructions(transcript);
    return json_count(input) || api_missing(error, "input");
}

/* ---- Tools ---- */

static bool is_function(const Json *tool)
{
    return json_equals(json_get(tool, "type"), "function");
}

static void log_skipped(size_t count, Str first_type)
{
    Error line; /* which makes the client's text safe to print */
    first_type.len = MIN(first_type.len, MAX_LOGGED_TYPE);
    error_set(&line,
              "warning: /v1/responses skipped %zu tool(s) that are not functions, first '%.*s'",
              count, STR_ARG(first_type));
    print_err("%s\n", line.text);
}

/* Agents offer hosted tools such as web search unasked, and work without them. */
static bool read_tools(const Json *body, Transcript *transcript, ApiError *error)
{
    const Json *tools;
    if (!field_of_type(body, "tools", JSON_ARRAY, &tools, error))
        return false;
    size_t skipped = 0;
    Str first_skipped = STR("");
    for (size_t i = 0; i < json_count(tools); i++) {
        const Json *tool = json_at(tools, i);
        Str type, name;
        if (!json_to_str(json_get(tool, "type"), &type))
            return api_refuse(error, "tools", "tools[%zu] needs a string 'type'", i);
        if (!is_function(tool)) {
            first_skipped = skipped++ ? first_skipped : type;
            continue;
        }
        if (!json_to_str(json_get(tool, "name"), &name))
            return api_refuse(error, "tools", "tools[%zu] needs a string 'name' beside its 'type'",
                              i);
        bool strict = false;
        if (!field_bool(tool, "strict", &strict, error))
            return false;
        transcript_add_tool(transcript, name, json_get(tool, "description"),
                            json_get(tool, "parameters"), strict);
    }
    if (skipped)
        log_skipped(skipped, first_skipped);
    return true;
}

/* ---- What a response repeats ---- */

static void repeat(JsonWriter *w, const Json *body, const char *key, const char *otherwise)
{
    const Json *value = json_get(body, key);
    json_write_key(w, key);
    if (json_present(value))
        json_write_tree(w, value);
    else
        json_write_raw(w, str_from_c(otherwise));
}

static void put_settings(JsonWriter *w, const Json *body, const Request *request)
{
    repeat(w, body, "instructions", "null");
    repeat(w, body, "max_output_tokens", "null");
    repeat(w, body, "metadata", "{}");
    repeat(w, body, "parallel_tool_calls", "true");
    repeat(w, body, "reasoning", "null");
    repeat(w, body, "text", "{\"format\":{\"type\":\"text\"}}");
    repeat(w, body, "tool_choice", "\"auto\"");
    const Json *tools = json_get(body, "tools");
    open_array(w, "tools");
    for (size_t i = 0; i < json_count(tools); i++) {
        if (is_function(json_at(tools, i)))
            json_write_tree(w, json_at(tools, i));
    }
    json_end_array(w);
    openai_put_fraction(w, "temperature", request->sampling.temperature);
    openai_put_fraction(w, "top_p", request->sampling.top_p);
    put_text(w, "previous_response_id", NULL);
    put_bool(w, "store", false);
    put_text(w, "truncation", "disabled");
}

static bool take_notes(const Incoming *in, const Request *request, Call *call, ApiError *error)
{
    ResponseNotes *notes = ARENA_NEW(in->keep, ResponseNotes);
    Buffer settings = buffer_make(in->keep, SIZE_MAX);
    put_settings(&(JsonWriter){ .out = &settings }, in->body, request);
    if (!notes || settings.overflow)
        return api_no_memory(error);
    notes->settings = buffer_str(&settings);
    call->reply.notes = notes;
    return true;
}

bool responses_read(const Incoming *in, Call *out, ApiError *error)
{
    const Json *body = in->body;
    Arena *mem = in->scratch;
    Transcript transcript = transcript_start(mem);
    Request request;
    if (!check_supported(body, mem, error) ||
        !openai_read_settings(in, ON_RESPONSES, &request, &out->reply, error))
        return false;
    request.single_tool_call = json_present(json_get(body, "max_tool_calls"));
    return read_input(body, &transcript, error) && read_tools(body, &transcript, error) &&
           transcript_finish(&transcript, &request, error) &&
           openai_read_tool_choice(body, mem, &request, error) &&
           openai_read_template_arguments(body, mem, &request, error) &&
           take_notes(in, &request, out, error) && call_set_prompts(out, &request, 1, mem, error);
}
