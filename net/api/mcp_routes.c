/* POST /mcp: checks a message, and answers its method. */
#include "net/api/mcp.h"
#include "net/api/put.h"
#include "net/api/routes.h"
#include "net/api/sse.h"
#include "rt/str.h"

#define VERSION_KEY      "io.modelcontextprotocol/protocolVersion"
#define CAPABILITIES_KEY "io.modelcontextprotocol/clientCapabilities"

enum { TOKENS_PER_PROGRESS = 16, LIST_LIFE_MS = 60 * 1000 };

/* Newest first. The modern ones are named in each request, and the rest are agreed by initialize.
 */
static const Str versions[] = { STR_INIT("2026-07-28"), STR_INIT("2025-11-25"),
                                STR_INIT("2025-06-18"), STR_INIT("2025-03-26"),
                                STR_INIT("2024-11-05") };
enum { MODERN_VERSIONS = 1 };

static const char instructions[] =
    "Runs a local language model. The same arguments always give the same answer; change seed for "
    "another. Call status for the names of the models.";

/* One request that is being answered. */
typedef struct {
    const Incoming *in;
    const Json *params;
    McpRequest *request;
    Call *call;
    JsonWriter w; /* of the direct reply */
} Turn;

/* Leaves the error open for its data. With a handshake, only a malformed message has an HTTP error.
 */
static void begin_refusal(Turn *turn, RpcCode code, const char *message)
{
    if (turn->request->modern || code == RPC_INVALID_REQUEST)
        turn->call->direct.status =
            code == RPC_METHOD_NOT_FOUND ? HTTP_NOT_FOUND : HTTP_BAD_REQUEST;
    mcp_begin_error(&turn->w, &turn->request->id, code, message);
}

static void refuse(Turn *turn, RpcCode code, const char *message)
{
    begin_refusal(turn, code, message);
    mcp_end_message(&turn->w);
}

static void refuse_name(Turn *turn, RpcCode code, const char *kind, Str name)
{
    Error message;
    error_set(&message, "there is no %s '%.*s'", kind, STR_ARG(name));
    refuse(turn, code, message.text);
}

static void put_versions(JsonWriter *w, const char *key)
{
    open_array(w, key);
    for (size_t i = 0; i < COUNT_OF(versions); i++)
        json_write_string(w, versions[i]);
    json_end_array(w);
}

static void put_capabilities(JsonWriter *w)
{
    json_write_key(w, "capabilities");
    json_write_raw(w, STR("{\"tools\":{\"listChanged\":false}}"));
    put_text(w, "instructions", instructions);
}

/* Private, because an API key may guard it. */
static void put_cache_hints(JsonWriter *w)
{
    put_count(w, "ttlMs", LIST_LIFE_MS);
    put_text(w, "cacheScope", "private");
}

/* ---- Methods ---- */

static void answer_initialize(Turn *turn)
{
    Str version;
    if (!json_to_str(json_get(turn->params, "protocolVersion"), &version)) {
        refuse(turn, RPC_INVALID_PARAMS, "'protocolVersion' must be a string");
        return;
    }
    const Str *offered = versions + MODERN_VERSIONS;
    if (!str_is_among(version, offered, COUNT_OF(versions) - MODERN_VERSIONS))
        version = offered[0];
    mcp_begin_result(&turn->w, turn->request);
    put_str(&turn->w, "protocolVersion", version);
    put_capabilities(&turn->w);
    mcp_put_server_info(&turn->w, "serverInfo");
    mcp_end_message(&turn->w);
}

static void answer_discover(Turn *turn)
{
    mcp_begin_result(&turn->w, turn->request);
    put_versions(&turn->w, "supportedVersions");
    put_capabilities(&turn->w);
    put_cache_hints(&turn->w);
    mcp_end_message(&turn->w);
}

static void answer_ping(Turn *turn)
{
    mcp_begin_result(&turn->w, turn->request);
    mcp_end_message(&turn->w);
}

static void answer_list(Turn *turn)
{
    Json tools;
    ApiError error;
    if (json_present(json_get(turn->params, "cursor"))) {
        refuse(turn, RPC_INVALID_PARAMS, "the list has one page, so no 'cursor' is valid");
    } else if (!mcp_tool_list(turn->in->scratch, &tools, &error)) {
        refuse(turn, RPC_INTERNAL_ERROR, error.message.text);
    } else {
        mcp_begin_result(&turn->w, turn->request);
        json_write_key(&turn->w, "tools");
        json_write_tree(&turn->w, &tools);
        if (turn->request->modern)
            put_cache_hints(&turn->w);
        mcp_end_message(&turn->w);
    }
}

/* The output goes out as text too, for clients from before structuredContent. */
static void write_tool_result(Turn *turn, Str output, bool failed)
{
    JsonWriter *w = &turn->w;
    mcp_begin_result(w, turn->request);
    mcp_put_content(w, output);
    if (!failed) {
        json_write_key(w, "structuredContent");
        json_write_raw(w, output);
    }
    put_bool(w, "isError", failed);
    mcp_end_message(w);
}

static void run_tool(Turn *turn, const McpTool *tool, const Json *arguments)
{
    Call *call = turn->call;
    Buffer output = buffer_make(turn->in->keep, SIZE_MAX);
    ApiError error;
    call->reply.notes = turn->request;
    if (!mcp_run_tool(tool, turn->in, arguments, call, &(JsonWriter){ .out = &output }, &error))
        write_tool_result(turn, str_from_c(error.message.text), true);
    else if (output.overflow)
        write_tool_result(turn, STR("the output is too large"), true);
    else if (!call->prompt_count)
        write_tool_result(turn, buffer_str(&output), false);
    call->reply.stream = call->prompt_count && json_present(&turn->request->progress_token);
}

static void answer_call(Turn *turn)
{
    const Json *name = json_get(turn->params, "name");
    const Json *arguments = json_get(turn->params, "arguments");
    const McpTool *tool = mcp_find_tool(json_text(name));
    if (!json_is(name, JSON_STRING))
        refuse(turn, RPC_INVALID_PARAMS, "'name' must be a string");
    else if (!tool)
        refuse_name(turn, RPC_INVALID_PARAMS, "tool", json_text(name));
    else if (json_present(arguments) && !json_is(arguments, JSON_OBJECT))
        refuse(turn, RPC_INVALID_PARAMS, "'arguments' must be an object");
    else
        run_tool(turn, tool, arguments);
}

static const struct {
    const char *name;
    void (*answer)(Turn *turn);
    bool with_handshake, modern;
} methods[] = {
    { "initialize", answer_initialize, true, false },    { "ping", answer_ping, true, false },
    { "server/discover", answer_discover, false, true }, { "tools/list", answer_list, true, true },
    { "tools/call", answer_call, true, true },
};

static void answer_method(Turn *turn, Str method)
{
    for (size_t i = 0; i < COUNT_OF(methods); i++) {
        bool offered = turn->request->modern ? methods[i].modern : methods[i].with_handshake;
        if (offered && str_equal_c(method, methods[i].name)) {
            methods[i].answer(turn);
            return;
        }
    }
    refuse_name(turn, RPC_METHOD_NOT_FOUND, "method", method);
}

/* ---- The envelope ---- */

static bool is_identifier(const Json *value)
{
    return json_is(value, JSON_STRING) || json_is(value, JSON_NUMBER);
}

/* Leaves *out null if the value is no identifier. False if mem is full. */
static bool keep_identifier(const Json *value, Arena *mem, Json *out)
{
    Str text;
    if (!is_identifier(value))
        return true;
    if (!str_copy(mem, json_text(value), &text))
        return false;
    *out = json_is(value, JSON_STRING) ? json_make_string(text) : json_make_number(text);
    return true;
}

/* NULL for a well-formed request, notification or response. */
static const char *envelope_fault(const Json *body)
{
    const Json *id = json_get(body, "id"), *method = json_get(body, "method");
    const Json *params = json_get(body, "params");
    if (!json_equals(json_get(body, "jsonrpc"), "2.0"))
        return "'jsonrpc' must be \"2.0\"";
    if (!method && (json_get(body, "result") || json_get(body, "error")))
        return NULL;
    if (!json_is(method, JSON_STRING))
        return "'method' must be a string";
    if (id && !is_identifier(id))
        return "'id' must be a string or a number";
    return json_present(params) && !json_is(params, JSON_OBJECT) ? "'params' must be an object"
                                                                 : NULL;
}

/* Refuses the request, unless it names a version that needs no handshake. */
static bool check_modern(Turn *turn, const Json *meta)
{
    Str version;
    if (!json_to_str(json_get(meta, VERSION_KEY), &version) ||
        !json_is(json_get(meta, CAPABILITIES_KEY), JSON_OBJECT)) {
        refuse(turn, RPC_INVALID_PARAMS,
               "'_meta' needs the string '" VERSION_KEY "' and the object '" CAPABILITIES_KEY "'");
        return false;
    }
    if (str_is_among(version, versions, MODERN_VERSIONS))
        return true;
    begin_refusal(turn, RPC_UNSUPPORTED_VERSION, "that protocol version is not supported");
    open_object(&turn->w, "data");
    put_versions(&turn->w, "supported");
    put_str(&turn->w, "requested", version);
    json_end_object(&turn->w);
    mcp_end_message(&turn->w);
    return false;
}

static ModelNeed choose_model(const Json *body, Str *name)
{
    const Json *params = json_get(body, "params");
    const Json *model = json_get(json_get(params, "arguments"), "model");
    const McpTool *tool = mcp_find_tool(json_text(json_get(params, "name")));
    /* A bad call loads nothing, and is refused by read_message, which can give its id. */
    if (!tool || !json_equals(json_get(body, "method"), "tools/call") || !json_get(body, "id") ||
        envelope_fault(body) || (json_present(model) && !json_is(model, JSON_STRING)))
        return NEED_NO_MODEL;
    *name = tool->run == mcp_run_verify ? mcp_verify_model(json_get(params, "arguments"))
                                        : json_text(model);
    /* mcp_run_tool reports a wrong name, as a result that the caller's model can read. */
    return tool->need == NEED_LOADED ? NEED_LOADED_IF_ANY : tool->need;
}

static bool read_message(const Incoming *in, Call *out, ApiError *error)
{
    const Json *id = json_get(in->body, "id"), *method = json_get(in->body, "method");
    const Json *params = json_get(in->body, "params"), *meta = json_get(params, "_meta");
    McpRequest *request = ARENA_NEW(in->keep, McpRequest);
    if (!request || !keep_identifier(id, in->keep, &request->id) ||
        !keep_identifier(json_get(meta, "progressToken"), in->keep, &request->progress_token))
        return api_no_memory(error);
    request->modern = json_get(meta, VERSION_KEY) || json_equals(method, "server/discover");

    Turn turn = { in, params, request, out, { .out = &out->direct.body } };
    const char *fault = envelope_fault(in->body);
    if (fault)
        refuse(&turn, RPC_INVALID_REQUEST, fault);
    else if (!id || !method) /* a notification or a response */
        out->direct.status = HTTP_ACCEPTED;
    else if (!request->modern || check_modern(&turn, meta))
        answer_method(&turn, json_text(method));
    return true;
}

/* ---- The reply to a tool that runs the model ---- */

static void write_start(Reply *reply)
{
    mcp_begin_result(&reply->json, reply->options.notes);
}

static bool write_part(Reply *reply, size_t choice, size_t part)
{
    (void)choice, (void)part;
    const McpRequest *request = reply->options.notes;
    (request->claimed ? mcp_put_verdict : mcp_put_generation)(reply);
    return false;
}

static void write_end(Reply *reply)
{
    put_bool(&reply->json, "isError", false);
    mcp_end_message(&reply->json);
}

static void stream_progress(Reply *reply, size_t index)
{
    McpRequest *request = reply->options.notes;
    const Choice *choice = &reply->choices[index];
    JsonWriter *w = &reply->json;
    if (choice->summary)
        return;
    /* Progress must rise, so a keep-alive cannot be a notification. */
    if (choice->tokens_sent == choice->token_count && choice->text_sent == choice->text.len)
        buffer_append_c(w->out, ": waiting\n\n");
    size_t due = request->tokens_reported ? request->tokens_reported + TOKENS_PER_PROGRESS : 1;
    if (choice->token_count < due)
        return;
    request->tokens_reported = choice->token_count;
    sse_open(w, "message");
    json_begin_object(w);
    put_text(w, "jsonrpc", "2.0");
    put_text(w, "method", "notifications/progress");
    open_object(w, "params");
    json_write_key(w, "progressToken");
    json_write_tree(w, &request->progress_token);
    put_count(w, "progress", choice->token_count);
    mcp_end_message(w);
    sse_close(w);
}

static void stream_end(Reply *reply)
{
    sse_open(&reply->json, "message");
    write_start(reply);
    write_part(reply, 0, 0);
    write_end(reply);
    sse_close(&reply->json);
}

static void stream_error(Reply *reply, const ApiError *error)
{
    const McpRequest *request = reply->options.notes;
    sse_open(&reply->json, "message");
    mcp_begin_error(&reply->json, &request->id, RPC_INTERNAL_ERROR, error->message.text);
    mcp_end_message(&reply->json);
    sse_close(&reply->json);
}

const Dialect mcp_dialect = {
    .choose_model = choose_model,
    .read = read_message,
    .write_start = write_start,
    .write_part = write_part,
    .write_end = write_end,
    .stream_type = SSE_TYPE,
    .stream_delta = stream_progress,
    .stream_end = stream_end,
    .stream_error = stream_error,
};

const Route mcp_routes[] = {
    { "/mcp", mcp_write_error, .dialect = &mcp_dialect },
    { 0 },
};
