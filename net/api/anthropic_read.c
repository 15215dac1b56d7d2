/* Anthropic's requests: everything but the conversation. */
#include "net/api/anthropic.h"
#include "net/api/openai_fields.h"
#include "rt/str.h"

static const Unsupported unsupported[] = {
    { "mcp_servers", "[[]]" },
    { "container", "[]" },
    { "compaction", "[]" },
    { "thread", "[]" },
    { 0 },
};

static const Unsupported unsupported_in_tools[] = {
    { "defer_loading", "[false]" },
    { "allowed_callers", "[[\"direct\"]]" },
    { 0 },
};

static const Unsupported unsupported_in_output_config[] = {
    { "task_budget", "[]" },
    { 0 },
};

/* ---- Tools ---- */

/* Templates have no place for examples, so they follow the description. */
static bool describe_tool(const Json *tool, Arena *mem, Json *out, ApiError *error)
{
    const Json *description, *examples;
    if (!field_of_type(tool, "description", JSON_STRING, &description, error) ||
        !field_of_type(tool, "input_examples", JSON_ARRAY, &examples, error))
        return false;
    *out = description ? *description : (Json){ 0 };
    if (!json_count(examples))
        return true;
    Buffer text = buffer_make(mem, SIZE_MAX);
    buffer_append(&text, json_text(description));
    buffer_append_c(&text, "\nExamples of input: ");
    json_write_tree(&(JsonWriter){ .out = &text }, examples);
    *out = json_make_string(str_trim(buffer_str(&text)));
    return !text.overflow || api_no_memory(error);
}

static bool read_tool(const Json *tool, size_t index, Transcript *transcript, ApiError *error)
{
    const Json *type = json_get(tool, "type"), *schema = json_get(tool, "input_schema");
    if (json_present(type) && !json_equals(type, "custom"))
        return api_unsupported(error, "tools",
                               "tools[%zu] has the type '%.*s'; only tools with an 'input_schema' "
                               "of their own, which the client runs, are supported",
                               index, STR_ARG(json_text(type)));
    Str name;
    if (!json_to_str(json_get(tool, "name"), &name) || !json_is(schema, JSON_OBJECT))
        return api_refuse(error, "tools",
                          "tools[%zu] must have a string 'name' and an object 'input_schema'",
                          index);
    Json description;
    bool strict = false;
    if (!fields_check_unsupported(tool, unsupported_in_tools, transcript->mem, error) ||
        !field_bool(tool, "strict", &strict, error) ||
        !describe_tool(tool, transcript->mem, &description, error))
        return false;
    transcript_add_tool(transcript, name, &description, schema, strict);
    return true;
}

static bool read_tools(const Json *body, Transcript *transcript, ApiError *error)
{
    const Json *tools;
    bool ok = field_of_type(body, "tools", JSON_ARRAY, &tools, error);
    for (size_t i = 0; ok && i < json_count(tools); i++)
        ok = read_tool(json_at(tools, i), i, transcript, error);
    return ok;
}

static bool read_tool_choice(const Json *body, Request *request, ApiError *error)
{
    static const char *const types[] = { [TOOLS_AUTO] = "auto",
                                         [TOOLS_NONE] = "none",
                                         [TOOLS_REQUIRED] = "any",
                                         [TOOLS_NAMED] = "tool" };
    const Json *choice;
    if (!field_of_type(body, "tool_choice", JSON_OBJECT, &choice, error) ||
        !field_bool(choice, "disable_parallel_tool_use", &request->single_tool_call, error))
        return false;
    if (!choice)
        return true;
    for (ToolChoice kind = 0; kind < COUNT_OF(types); kind++) {
        request->tool_choice = kind;
        if (json_equals(json_get(choice, "type"), types[kind]) &&
            (kind != TOOLS_NAMED || json_to_str(json_get(choice, "name"), &request->tool_name)))
            return true;
    }
    return api_refuse(error, "tool_choice",
                      "'tool_choice' must have the 'type' auto, any or none, or tool and a 'name'");
}

/* ---- Thinking and the form of the answer ---- */

static bool read_effort(const Json *config, Arena *mem, Request *request, ApiError *error)
{
    static const Str levels[] = { STR_INIT("low"), STR_INIT("medium"), STR_INIT("high"),
                                  STR_INIT("xhigh"), STR_INIT("max") };
    const Json *effort = json_get(config, "effort");
    if (!json_present(effort))
        return true;
    /* Not set_reasoning_effort: here an effort does not turn thinking on. */
    return str_is_among(json_text(effort), levels, COUNT_OF(levels))
               ? set_template_argument(request, "reasoning_effort", *effort, mem, error)
               : api_refuse(error, "effort", "'effort' must be low, medium, high, xhigh or max");
}

/* It allows thinking and does not demand it, so a model that cannot think is no error. */
static bool read_thinking(const Json *body, Arena *mem, Request *request, AnthropicNotes *notes,
                          ApiError *error)
{
    const Json *thinking;
    if (!field_of_type(body, "thinking", JSON_OBJECT, &thinking, error))
        return false;
    if (!thinking)
        return true;
    const Json *type = json_get(thinking, "type"), *display = json_get(thinking, "display");
    bool on = json_equals(type, "enabled") || json_equals(type, "adaptive");
    if (!on && !json_equals(type, "disabled"))
        return api_refuse(error, "thinking",
                          "'thinking' must have the 'type' enabled, adaptive or disabled");
    notes->omits_thinking = json_equals(display, "omitted");
    if (json_present(display) && !notes->omits_thinking && !json_equals(display, "summarized"))
        return api_refuse(error, "display", "'display' must be summarized or omitted");
    return set_template_argument(request, "enable_thinking", json_make_bool(on), mem, error);
}

static bool read_format(const Json *object, const char *key, Request *request, ApiError *error)
{
    const Json *format = json_get(object, key), *schema = json_get(format, "schema");
    if (!json_present(format))
        return true;
    if (!json_equals(json_get(format, "type"), "json_schema") || !json_is(schema, JSON_OBJECT))
        return api_refuse(error, key,
                          "'%s' must have the 'type' json_schema and an object 'schema'", key);
    request->format = FORMAT_SCHEMA;
    request->schema = schema;
    request->format_field = key;
    return true;
}

static bool read_output_config(const Json *body, Arena *mem, Request *request, ApiError *error)
{
    const Json *config;
    return field_of_type(body, "output_config", JSON_OBJECT, &config, error) &&
           fields_check_unsupported(config, unsupported_in_output_config, mem, error) &&
           read_effort(config, mem, request, error) &&
           read_format(body, "output_format", request, error) && /* its place while in beta */
           read_format(config, "format", request, error);
}

/* ---- The rest ---- */

/* Claude Code sends the one edit that removes nothing. */
static bool check_context_edits(const Json *body, ApiError *error)
{
    const Json *management, *edits;
    if (!field_of_type(body, "context_management", JSON_OBJECT, &management, error) ||
        !field_of_type(management, "edits", JSON_ARRAY, &edits, error))
        return false;
    for (size_t i = 0; i < json_count(edits); i++) {
        Str type = json_text(json_get(json_at(edits, i), "type"));
        const Json *keep = json_get(json_at(edits, i), "keep");
        bool keeps_all = json_equals(keep, "all") || json_equals(json_get(keep, "type"), "all");
        if (!keeps_all || !str_starts_with(type, STR("clear_thinking_")))
            return api_unsupported(error, "context_management",
                                   "the edit '%.*s' in 'context_management' is not supported: "
                                   "this server never drops part of a conversation",
                                   STR_ARG(type));
    }
    return true;
}

bool anthropic_read_messages(const Incoming *in, Call *out, ApiError *error)
{
    const Json *body = in->body;
    Arena *mem = in->scratch;
    Request request = in->served->defaults;
    Transcript transcript = transcript_start(mem);
    AnthropicNotes *notes = out->reply.notes = ARENA_NEW(in->keep, AnthropicNotes);
    if (!notes)
        return api_no_memory(error);
    return fields_check_unsupported(body, unsupported, mem, error) &&
           check_context_edits(body, error) &&
           field_bool(body, "stream", &out->reply.stream, error) &&
           openai_read_template_arguments(body, mem, &request, error) &&
           read_thinking(body, mem, &request, notes, error) &&
           read_output_config(body, mem, &request, error) &&
           settings_read(in, body, ON_MESSAGES, &request, error) &&
           keep_stops(&request, in->keep, &notes->stops, error) &&
           read_tool_choice(body, &request, error) && read_tools(body, &transcript, error) &&
           anthropic_read_conversation(body, &transcript, error) &&
           transcript_finish(&transcript, &request, error) &&
           call_set_prompts(out, &request, 1, mem, error);
}
