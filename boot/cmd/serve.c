/* engine serve: binds the port, then answers while models load on a thread of their own. */
#include "boot/cmd/generation_flags.h"
#include "boot/cmd/sandbox.h"
#include "boot/cmd/scheduler_flags.h"
#include "boot/cmd/serve_models.h"
#include "boot/cmd/serve_sessions.h"
#include "boot/cmd/text_file.h"
#include "net/access.h"
#include "net/server.h"
#include "rt/format.h"
#include "rt/log.h"
#include "rt/str.h"

#define LOG_FLUSH_NS (500 * NS_PER_MS)

static const Flag host = { .names = "--host",
                           .kind = FLAG_TEXT,
                           .value_name = "HOST",
                           .help = "IP address to listen on (default: $OLLAMA_HOST, or loopback)" };
static const Flag port = { .names = "--port",
                           .kind = FLAG_INTEGER,
                           .value_name = "N",
                           .max = UINT16_MAX,
                           .help = "port to listen on; 0 picks a free one (default: 11434)" };
static const Flag key_file = { .names = "--api-key-file",
                               .value_name = "FILE",
                               .help =
                                   "require one of the API keys in this file, one on each line" };
static const Flag origins = {
    .names = "--cors-origins",
    .kind = FLAG_TEXT,
    .value_name = "LIST",
    .help = "further web origins to allow, such as https://*.example.com (default: $OLLAMA_ORIGINS)"
};
static const Flag max_queue = { .names = "--max-queue",
                                .kind = FLAG_INTEGER,
                                .value_name = "N",
                                .min = 1,
                                .max = SERVER_MAX_QUEUE,
                                .fallback = "256",
                                .help =
                                    "answers running and waiting, for each model; more get 503" };
static const Flag max_connections = { .names = "--max-connections",
                                      .kind = FLAG_INTEGER,
                                      .value_name = "N",
                                      .min = 1,
                                      .max = SERVER_MAX_CONNECTIONS,
                                      .fallback = "1000",
                                      .help = "connections served at once; more get 503" };
static const Flag timeout = {
    .names = "-to, --timeout",
    .kind = FLAG_INTEGER,
    .value_name = "SECONDS",
    .min = 1,
    .max = INT32_MAX,
    .fallback = "60",
    .help = "drop a client that falls this far behind sending or reading 1 KiB a second"
};
static const Flag ping = { .names = "--sse-ping-interval",
                           .kind = FLAG_INTEGER,
                           .value_name = "SECONDS",
                           .min = 1,
                           .max = INT32_MAX,
                           .fallback = "10",
                           .help = "send an empty delta on a stream that is silent this long" };
static const Flag drain = { .names = "--drain-timeout",
                            .kind = FLAG_INTEGER,
                            .value_name = "SECONDS",
                            .max = INT32_MAX,
                            .fallback = "5",
                            .help = "after SIGTERM, let running answers go on for this long" };

static const Flag audit_log = { .names = "--audit-log",
                                .value_name = "FILE",
                                .help = "append every answer's receipt to this hash-chained log" };

static const Flag *const flags[] = { MODEL_FLAGS,
                                     SERVED_MODEL_FLAGS,
                                     &host,
                                     &port,
                                     &key_file,
                                     &origins,
                                     &max_queue,
                                     &max_connections,
                                     &timeout,
                                     &ping,
                                     &drain,
                                     &audit_log,
                                     SERVED_SESSION_FLAGS,
                                     &flag_require_sandbox,
                                     SCHEDULER_FLAGS,
                                     SAMPLING_FLAGS,
                                     TEMPLATE_FLAGS,
                                     NULL };

static bool read_listen_plan(const Args *args, ListenPlan *plan, Error *err)
{
    bool by_flag = args_given(args, &host);
    Str text = by_flag ? args_str(args, &host) : str_from_c(os_getenv("OLLAMA_HOST"));
    if (!listen_plan_parse(text, plan, err))
        return fail(err, "%s: %s", by_flag ? "--host" : "OLLAMA_HOST", err->text);
    if (args_given(args, &port))
        plan->port = (uint16_t)args_integer(args, &port);
    return true;
}

static bool read_origins(const Args *args, Str *out, Error *err)
{
    bool by_flag = args_given(args, &origins);
    *out = by_flag ? args_str(args, &origins) : str_from_c(os_getenv("OLLAMA_ORIGINS"));
    return access_check_origin_list(*out, err) ||
           fail(err, "%s: %s", by_flag ? "--cors-origins" : "OLLAMA_ORIGINS", err->text);
}

static bool read_keys(const Args *args, Arena *mem, ApiKeys *out, Error *err)
{
    const char *path = args_text(args, &key_file);
    Str text;
    if (!path)
        return true;
    if (!text_file_read(path, mem, &text, err))
        return fail(err, "--api-key-file: %s", err->text);
    return keys_parse(text_without_mark(text), mem, out, err) ||
           fail(err, "--api-key-file: %s: %s", path, err->text);
}

/* Before any thread is started. */
static bool open_audit_log(const Args *args, Arena *mem, AuditLog **out, Error *err)
{
    const char *path = args_text(args, &audit_log);
    if (!path)
        return true;
    if (str_equal_c(STR("-"), path))
        return fail(err, "--audit-log needs a file, which it reads back after a restart");
    os_ignore_hangups();
    return audit_log_open(path, mem, out, err) || fail(err, "--audit-log: %s", err->text);
}

static uint64_t read_ns(const Args *args, const Flag *seconds)
{
    return (uint64_t)args_integer(args, seconds) * NS_PER_SECOND;
}

static bool run(const Args *args, Arena *mem, Error *err)
{
    os_catch_stop_signals();
    ServerOptions options = {
        .models.max_queue = (size_t)args_integer(args, &max_queue),
        .max_connections = (size_t)args_integer(args, &max_connections),
        .timeout_ns = read_ns(args, &timeout),
        .ping_ns = read_ns(args, &ping),
        .drain_ns = read_ns(args, &drain),
    };
    SandboxGrants grants = { 0 };
    if (!read_listen_plan(args, &options.listen, err) ||
        !read_origins(args, &options.origins, err) || !read_keys(args, mem, &options.keys, err) ||
        !serve_models_read(args, mem, &options.models, &grants, err) ||
        !serve_sessions_read(args, mem, &options.models, &grants, err) ||
        !open_audit_log(args, mem, &options.audit_log, err))
        return false;

    /* Loading or a forward pass may have minutes to go, and nothing is left to save. Returning
     * would free the arena under them. */
    Server *server;
    grants.journal = options.audit_log ? audit_log_journal(options.audit_log) : NULL;
    bool ok = server_open(&options, mem, &server, err) && sandbox_enter(args, &grants, err) &&
              log_start_queue(err) && server_run(server, mem, err);
    if (ok)
        print_err("stopped\n");
    else
        print_err("engine serve: %s\n", err->text);
    log_flush(LOG_FLUSH_NS);
    os_exit(ok ? 0 : 1);
}

const Command command_serve = {
    .name = "serve",
    .summary = "answer HTTP requests in the OpenAI, Ollama, Anthropic and MCP dialects",
    .details =
        "Serves one model (-m) or a folder of them (--models).\n"
        "  OpenAI     /v1/chat/completions, /v1/completions, /v1/responses, /v1/models\n"
        "  Ollama     /api/chat, /api/generate, /api/tags, /api/show, /api/ps\n"
        "  Anthropic  /v1/messages\n"
        "  Encoders   /v1/embeddings, /api/embed, /v1/rerank\n"
        "  MCP        /mcp\n"
        "  Others     /health, /metrics, /tokenize, /detokenize, /slots, and a chat page at /\n"
        "The sampling flags set the defaults for what a request leaves out.\n",
    .flags = flags,
    .run = run,
};
