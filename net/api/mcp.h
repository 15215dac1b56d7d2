/* The Model Context Protocol over streamable HTTP, without sessions. docs/api-mcp.md has the rules.
 */
#ifndef NET_API_MCP_H
#define NET_API_MCP_H

#include "net/api/api.h"

extern const Dialect mcp_dialect;

/* ---- JSON-RPC: mcp_rpc.c ---- */

typedef enum {
    RPC_PARSE_ERROR = -32700,
    RPC_INVALID_REQUEST = -32600,
    RPC_METHOD_NOT_FOUND = -32601,
    RPC_INVALID_PARAMS = -32602,
    RPC_INTERNAL_ERROR = -32603,
    RPC_UNSUPPORTED_VERSION = -32022,
} RpcCode;

/* What a reply needs of its request. It outlives the body. */
typedef struct {
    Json id;             /* null if the request has none that can be echoed */
    Json progress_token; /* null unless progress is wanted */
    bool modern;         /* of 2026-07-28 or later: it names its version, with no handshake */
    size_t tokens_reported;
    const Json *claimed; /* the receipt that `verify` replays; NULL for any other call */
} McpRequest;

/* Each begins a whole message, and leaves the object of its result or error open. */
void mcp_begin_result(JsonWriter *w, const McpRequest *request);
void mcp_begin_error(JsonWriter *w, const Json *id, RpcCode code, const char *message);
void mcp_end_message(JsonWriter *w);
void mcp_put_server_info(JsonWriter *w, const char *key);
/* For a failure outside the protocol, such as a full queue. The request's id is not known. */
void mcp_write_error(const ApiError *error, Buffer *out);

/* ---- The tools: mcp_tools.c ---- */

typedef struct {
    const char *name;
    ModelNeed need;
    /* Either fills in the call's prompt, or writes the tool's output as one JSON object. A failure
     * is the tool's own, which a model may read and put right. */
    bool (*run)(const Incoming *in, const Json *arguments, Call *call, JsonWriter *output,
                ApiError *error);
} McpTool;

/* NULL if there is none of that name. */
const McpTool *mcp_find_tool(Str name);
/* The array that tools/list gives. */
MUST_USE bool mcp_tool_list(Arena *mem, Json *out, ApiError *error);
/* Refuses an argument that the tool's schema lacks, and then runs it. */
MUST_USE bool mcp_run_tool(const McpTool *tool, const Incoming *in, const Json *arguments,
                           Call *call, JsonWriter *output, ApiError *error);
/* A result's "content": one text. */
void mcp_put_content(JsonWriter *w, Str text);
/* The "content" and "structuredContent" of a finished generation. */
void mcp_put_generation(Reply *reply);

/* ---- The verify tool: mcp_verify.c ---- */

/* The SHA-256 that the receipt names. */
Str mcp_verify_model(const Json *arguments);
MUST_USE bool mcp_run_verify(const Incoming *in, const Json *arguments, Call *call,
                             JsonWriter *output, ApiError *error);
/* As mcp_put_generation, for a finished replay. */
void mcp_put_verdict(Reply *reply);

#endif
