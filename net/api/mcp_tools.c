/* The tools. mcp_tools.json describes them to clients, and decides which arguments each takes. */
#include "net/api/embed.h"
#include "net/api/fields.h"
#include "net/api/mcp.h"
#include "net/api/put.h"
#include "net/api/transcript.h"
#include "rt/str.h"
#include "rt/version.h"

EMBED(mcp_tools_json, "net/api/mcp_tools.json")

void mcp_put_content(JsonWriter *w, Str text)
{
    open_array(w, "content");
    json_begin_object(w);
    put_text(w, "type", "text");
    put_str(w, "text", text);
    json_end_object(w);
    json_end_array(w);
}

/* ---- generate ---- */

static bool add_message(Transcript *chat, const Json *message, size_t index, ApiError *error)
{
    static const Str roles[] = { STR_INIT("system"), STR_INIT("user"), STR_INIT("assistant") };
    Str role = json_text(json_get(message, "role")), content;
    if (json_count(message) != 2 || !str_is_among(role, roles, COUNT_OF(roles)) ||
        !json_to_str(json_get(message, "content"), &content))
        return api_refuse(error, "messages",
                          "item %zu of 'messages' must have just a 'role' (system, user or "
                          "assistant) and a string 'content'",
                          index);
    transcript_add(chat, role, content);
    return true;
}

static bool read_prompt(const Json *arguments, Arena *mem, Request *out, ApiError *error)
{
    const Json *prompt, *system, *messages;
    bool raw = false;
    if (!field_of_type(arguments, "prompt", JSON_STRING, &prompt, error) ||
        !field_of_type(arguments, "system", JSON_STRING, &system, error) ||
        !field_of_type(arguments, "messages", JSON_ARRAY, &messages, error) ||
        !field_bool(arguments, "raw", &raw, error))
        return false;
    if (!prompt && !json_count(messages))
        return api_refuse(error, "prompt", "give 'prompt' or 'messages'");
    if (raw) {
        out->kind = PROMPT_TEXT;
        out->text = json_text(prompt);
        return !(system || json_count(messages) || json_present(json_get(arguments, "think"))) ||
               api_refuse(error, "raw", "'raw' cannot go with 'system', 'messages' or 'think'");
    }
    Transcript chat = transcript_start(mem);
    if (system)
        transcript_add(&chat, STR("system"), json_text(system));
    for (size_t i = 0; i < json_count(messages); i++)
        if (!add_message(&chat, json_at(messages, i), i, error))
            return false;
    if (prompt)
        transcript_add(&chat, STR("user"), json_text(prompt));
    return transcript_finish(&chat, out, error);
}

static bool read_settings(const Json *arguments, Arena *mem, Request *out, ApiError *error)
{
    const Json *schema, *think;
    if (!field_integer(arguments, "max_tokens", 0, INT32_MAX, &out->max_tokens, error) ||
        !fields_sampling(arguments, &out->sampling, error) ||
        !field_stop(arguments, "stop", mem, out, error) ||
        !field_of_type(arguments, "json_schema", JSON_OBJECT, &schema, error) ||
        !field_of_type(arguments, "think", JSON_BOOL, &think, error))
        return false;
    if (schema) {
        out->format = FORMAT_SCHEMA;
        out->schema = schema;
        out->format_field = "json_schema";
    }
    return !think || set_template_argument(out, "enable_thinking", *think, mem, error);
}

static bool run_generate(const Incoming *in, const Json *arguments, Call *call, JsonWriter *output,
                         ApiError *error)
{
    (void)output;
    Request request = in->served->defaults;
    if (!read_prompt(arguments, in->scratch, &request, error) ||
        !read_settings(arguments, in->scratch, &request, error) ||
        !field_bool(arguments, "receipt", &call->reply.receipt, error))
        return false;
    /* Submitting would find these faults too, but too late to make them the tool's result. */
    Refusal refusal;
    if (in->served->service && !service_check(in->served->service, &request, NULL, &refusal))
        return api_refusal(&refusal, error);
    return call_set_prompts(call, &request, 1, in->scratch, error);
}

void mcp_put_generation(Reply *reply)
{
    const Choice *choice = &reply->choices[0];
    const Summary *summary = choice->summary;
    JsonWriter *w = &reply->json;
    open_array(w, "content");
    json_begin_object(w);
    put_text(w, "type", "text");
    put_parts(w, "text", choice->parts, PART_TEXT);
    json_end_object(w);
    json_end_array(w);

    open_object(w, "structuredContent");
    put_parts(w, "text", choice->parts, PART_TEXT);
    put_parts(w, "reasoning", choice->parts, PART_REASONING);
    put_text(w, "finish_reason", summary_stopped(summary) ? "stop" : "length");
    put_str(w, "model", reply->served->name);
    put_count(w, "prompt_tokens", summary->prompt_tokens);
    put_count(w, "completion_tokens", summary->completion_tokens);
    put_origin(reply);
    put_evidence(w, choice);
    json_end_object(w);
}

/* ---- tokenize ---- */

static void write_tokens(JsonWriter *w, Str model, Tokens tokens)
{
    json_begin_object(w);
    put_str(w, "model", model);
    put_count(w, "count", tokens.count);
    open_array(w, "tokens");
    write_ids(w, tokens.ids, tokens.count);
    json_end_array(w);
    json_end_object(w);
}

static bool run_tokenize(const Incoming *in, const Json *arguments, Call *call, JsonWriter *output,
                         ApiError *error)
{
    (void)call;
    const Json *text;
    EncodeOptions options = { 0 };
    if (!field_of_type(arguments, "text", JSON_STRING, &text, error) ||
        !field_bool(arguments, "add_special", &options.add_special, error) ||
        !field_bool(arguments, "parse_special", &options.parse_control, error))
        return false;
    if (!text)
        return api_refuse(error, "text", "give 'text'");
    Arena mem = { 0 };
    Tokens tokens;
    bool ok = arena_create(&mem, tokenizer_encode_size(text->count), &error->message) &&
              tokenizer_encode(in->served->tokenizer, json_text(text), options, &mem, &tokens,
                               &error->message);
    if (ok)
        write_tokens(output, in->served->name, tokens);
    arena_destroy(&mem);
    return ok || api_no_memory(error);
}

/* ---- status ---- */

static bool run_status(const Incoming *in, const Json *arguments, Call *call, JsonWriter *w,
                       ApiError *error)
{
    (void)arguments, (void)call, (void)error;
    json_begin_object(w);
    put_text(w, "version", ENGINE_VERSION);
    put_count(w, "arithmetic_version", ARITHMETIC_VERSION);
    open_array(w, "models");
    for (size_t i = 0; i < catalog_count(in->catalog); i++) {
        const Served *served = catalog_at(in->catalog, i);
        ModelState state = catalog_state(in->catalog, served);
        json_begin_object(w);
        put_str(w, "name", served->name);
        put_text(w, "sha256", card_sha256(&served->card));
        put_bool(w, "loaded", state.loaded);
        put_count(w, "context", state.context);
        put_count(w, "running", state.load.running);
        put_count(w, "waiting", state.load.waiting);
        json_end_object(w);
    }
    json_end_array(w);
    json_end_object(w);
    return true;
}

/* ---- The table ---- */

/* In the order of mcp_tools.json. */
static const McpTool tools[] = {
    { "generate", NEED_LOADED, run_generate },
    { "tokenize", NEED_LOADED, run_tokenize },
    { "status", NEED_NO_MODEL, run_status },
    { "verify", NEED_LOADED_IF_ANY, mcp_run_verify },
};

const McpTool *mcp_find_tool(Str name)
{
    for (size_t i = 0; i < COUNT_OF(tools); i++)
        if (str_equal_c(name, tools[i].name))
            return &tools[i];
    return NULL;
}

bool mcp_tool_list(Arena *mem, Json *out, ApiError *error)
{
    return json_parse(mcp_tools_json(), mem, out, &error->message) || api_no_memory(error);
}

bool mcp_run_tool(const McpTool *tool, const Incoming *in, const Json *arguments, Call *call,
                  JsonWriter *output, ApiError *error)
{
    Json list;
    if (!mcp_tool_list(in->scratch, &list, error))
        return false;
    const Json *described = json_at(&list, (size_t)(tool - tools));
    ASSERT(json_equals(json_get(described, "name"), tool->name));
    const Json *known = json_get(json_get(described, "inputSchema"), "properties");
    for (size_t i = 0; i < json_count(arguments); i++)
        if (!json_get_str(known, arguments->members[i].key))
            return api_refuse(error, NULL, "%s has no argument '%.*s'", tool->name,
                              STR_ARG(arguments->members[i].key));
    /* No model was chosen if this is not a string. */
    Str name = STR("");
    if (!field_string(arguments, "model", &name, error))
        return false;
    if (in->served || tool->need != NEED_LOADED)
        return tool->run(in, arguments, call, output, error);
    /* Looking again gives the reason, unless the name is a digest that has just been computed. */
    return catalog_find(in->catalog, name, error) &&
           api_refuse(error, "model", "the model has only just been listed; try again");
}
