/* The frames of JSON-RPC 2.0 replies. */
#include "net/api/mcp.h"
#include "net/api/put.h"
#include "rt/str.h"
#include "rt/version.h"

static void begin_message(JsonWriter *w, const Json *id)
{
    json_begin_object(w);
    put_text(w, "jsonrpc", "2.0");
    json_write_key(w, "id");
    json_write_tree(w, id);
}

void mcp_put_server_info(JsonWriter *w, const char *key)
{
    open_object(w, key);
    put_text(w, "name", "engine");
    put_text(w, "version", ENGINE_VERSION);
    json_end_object(w);
}

void mcp_begin_result(JsonWriter *w, const McpRequest *request)
{
    begin_message(w, &request->id);
    open_object(w, "result");
    if (!request->modern)
        return;
    put_text(w, "resultType", "complete");
    open_object(w, "_meta");
    mcp_put_server_info(w, "io.modelcontextprotocol/serverInfo");
    json_end_object(w);
}

void mcp_begin_error(JsonWriter *w, const Json *id, RpcCode code, const char *message)
{
    begin_message(w, id);
    open_object(w, "error");
    json_write_key(w, "code");
    json_write_i64(w, code);
    put_text(w, "message", message);
}

void mcp_end_message(JsonWriter *w)
{
    json_end_object(w);
    json_end_object(w);
}

static RpcCode code_of(const ApiError *error)
{
    if (str_equal_c(str_from_c(error->code), "invalid_json"))
        return RPC_PARSE_ERROR;
    if (error->status >= HTTP_INTERNAL_ERROR)
        return RPC_INTERNAL_ERROR;
    return error->param ? RPC_INVALID_PARAMS : RPC_INVALID_REQUEST;
}

void mcp_write_error(const ApiError *error, Buffer *out)
{
    JsonWriter w = { .out = out };
    mcp_begin_error(&w, &(Json){ 0 }, code_of(error), error->message.text);
    mcp_end_message(&w);
}
