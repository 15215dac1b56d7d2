/* engine serve: binds the port, then loads the model on a thread of its own while it answers. */
#include "boot/cmd/generation_flags.h"
#include "boot/cmd/open_model.h"
#include "int/model/instance.h"
#include "net/access.h"
#include "net/api/routes.h"
#include "net/server.h"
#include "rt/format.h"
#include "rt/str.h"

static const Flag host = { .names = "--host",
                           .kind = FLAG_TEXT,
                           .value_name = "HOST",
                           .help = "IP address to listen on (default: $OLLAMA_HOST, or loopback)" };
static const Flag port = { .names = "--port",
                           .kind = FLAG_INTEGER,
                           .value_name = "N",
                           .max = UINT16_MAX,
                           .help = "port to listen on; 0 picks a free one (default: 11434)" };
static const Flag alias = { .names = "-a, --alias",
                            .kind = FLAG_TEXT,
                            .value_name = "NAME",
                            .help = "the model's name for clients (default: the file's name)" };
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
                                .help = "answers running and waiting; more get 503" };
static const Flag timeout = { .names = "-to, --timeout",
                              .kind = FLAG_INTEGER,
                              .value_name = "SECONDS",
                              .min = 1,
                              .max = INT32_MAX,
                              .fallback = "60",
                              .help = "wait this long for a client that stops sending or reading" };
static const Flag ping = { .names = "--sse-ping-interval",
                           .kind = FLAG_INTEGER,
                           .value_name = "SECONDS",
                           .min = 1,
                           .max = INT32_MAX,
                           .fallback = "10",
                           .help = "send an empty delta on a stream that is silent this long" };

static const Flag *const flags[] = { MODEL_FLAGS,    &host,          &port,    &alias,
                                     &origins,       &max_queue,     &timeout, &ping,
                                     SAMPLING_FLAGS, TEMPLATE_FLAGS, NULL };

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

/* Without the folder, ".gguf" and a split model's "-00001-of-00003". */
static Str file_stem(const char *path)
{
    Str name = str_from_c(path), extension = STR(".gguf"), first_part = STR("-00001-of-");
    size_t slash = str_find_last_byte(name, '/'), split_len = first_part.len + 5;
    if (slash != STR_NOT_FOUND)
        name = str_skip(name, slash + 1);
    if (name.len > extension.len &&
        str_equal_nocase(str_skip(name, name.len - extension.len), extension))
        name.len -= extension.len;
    if (name.len > split_len && str_starts_with(str_skip(name, name.len - split_len), first_part))
        name.len -= split_len;
    return name;
}

/* The quick checks, so that a wrong file is refused before anything listens. */
static bool identify_model(const Args *args, const char *path, ServerOptions *options, Error *err)
{
    Gguf *gguf;
    if (!gguf_open(path, &gguf, err))
        return false;
    bool runnable = gguf_check_runnable(gguf, err);
    gguf_close(gguf);
    if (!runnable)
        model_name_in_error(path, err);
    FileInfo info;
    if (!runnable || !os_path_info(path, &info, err))
        return false;
    options->created = MAX(info.modified_ns, 0) / (int64_t)NS_PER_SECOND;
    options->other_name = file_stem(path);
    options->name = args_given(args, &alias) ? args_str(args, &alias) : options->other_name;
    if (!options->name.len || options->name.len > MAX_MODEL_NAME)
        return fail(err, "--alias must have 1 to %d bytes, not %zu", MAX_MODEL_NAME,
                    options->name.len);
    return true;
}

typedef struct {
    const Args *args;
    ModelFlags flags;
    Arena *mem; /* the loader's alone, once it has started */
    Server *server;
    TextModel model;
} Loader;

/* The digest comes last, because serving need not wait for it. It fails if the file is no longer
 * the one that was loaded, and a server that cannot say what it runs should not go on. */
static bool load_and_hash(Loader *loader, Error *err)
{
    uint8_t digest[SHA256_BYTES];
    if (!open_model(loader->args, &loader->flags, loader->mem, &loader->model, err) ||
        !server_set_model(loader->server, &loader->model, err) ||
        !gguf_sha256(instance_gguf(loader->model.instance), NULL, digest, err))
        return false;
    server_set_sha256(loader->server, digest);
    return true;
}

static void load(void *context)
{
    Loader *loader = context;
    Error err;
    if (!load_and_hash(loader, &err) && !os_stop_requested())
        server_fail(loader->server, &err);
}

static bool run(const Args *args, Arena *mem, Error *err)
{
    os_catch_stop_signals();
    Loader *loader = ARENA_NEW(mem, Loader);
    ASSERT(loader);
    *loader = (Loader){ .args = args, .mem = mem };
    ServerOptions options = {
        .max_queue = (size_t)args_integer(args, &max_queue),
        .timeout_ns = (uint64_t)args_integer(args, &timeout) * NS_PER_SECOND,
        .ping_ns = (uint64_t)args_integer(args, &ping) * NS_PER_SECOND,
    };
    if (!read_listen_plan(args, &options.listen, err) ||
        !read_origins(args, &options.origins, err) ||
        !generation_flags_read(args, mem, &options.defaults, err) ||
        !model_flags_read(args, mem, &loader->flags, err) ||
        !identify_model(args, loader->flags.path, &options, err) ||
        !server_open(&options, mem, &loader->server, err))
        return false;
    if (!os_thread_start(load, loader))
        return fail(err, "cannot start a thread to load the model");

    /* Loading or a forward pass may have minutes to go, and nothing needs saving. Returning would
     * free the arena under them. */
    bool ok = server_run(loader->server, err);
    if (ok)
        print_err("stopped\n");
    else
        print_err("engine serve: %s\n", err->text);
    os_exit(ok ? 0 : 1);
}

const Command command_serve = {
    .name = "serve",
    .summary = "answer OpenAI-style HTTP requests",
    .details = "Routes: /v1/chat/completions, /v1/completions, /v1/models and /health.\n"
               "The sampling flags set the defaults for what a request leaves out.\n",
    .flags = flags,
    .run = run,
};
