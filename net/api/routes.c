#include "net/api/routes.h"

#include "net/api/openai.h"
#include "rt/str.h"

/* Clients written for Ollama compare these exact words. */
static bool answer_root(const Lookup *lookup, Buffer *out, ApiError *error)
{
    (void)lookup, (void)error;
    buffer_append_c(out, "Ollama is running");
    return true;
}

static bool answer_health(const Lookup *lookup, Buffer *out, ApiError *error)
{
    (void)error;
    ServiceLoad load = service_load(lookup->served->service);
    buffer_printf(out, "{\"status\":\"ok\",\"running\":%zu,\"waiting\":%zu}\n", load.running,
                  load.waiting);
    return true;
}

static bool answer_models(const Lookup *lookup, Buffer *out, ApiError *error)
{
    (void)error;
    openai_write_models(lookup->served, lookup->sha256, &(JsonWriter){ .out = out });
    buffer_append_byte(out, '\n');
    return true;
}

static bool answer_model(const Lookup *lookup, Buffer *out, ApiError *error)
{
    /* Anything longer is no model's name, however it is escaped, and stays so when cut. */
    uint8_t name[4 * MAX_MODEL_NAME];
    Str escaped = str_slice(lookup->tail, 0, MIN(lookup->tail.len, sizeof name));
    if (!served_check_name(lookup->served, http_percent_decode(escaped, name), error))
        return false;
    openai_write_model(lookup->served, lookup->sha256, &(JsonWriter){ .out = out });
    buffer_append_byte(out, '\n');
    return true;
}

static const Route routes[] = {
    { "/", openai_write_error, .answer = answer_root, .content_type = "text/plain; charset=utf-8",
      .while_loading = true },
    { "/health", openai_write_error, .answer = answer_health, .content_type = JSON_TYPE },
    { "/v1/health", openai_write_error, .answer = answer_health, .content_type = JSON_TYPE },
    { "/v1/models", openai_write_error, .answer = answer_models, .content_type = JSON_TYPE },
    { "/v1/models/*", openai_write_error, .answer = answer_model, .content_type = JSON_TYPE },
    { "/v1/chat/completions", openai_write_error, .dialect = &openai_chat },
    { "/v1/completions", openai_write_error, .dialect = &openai_completions },
    /* For a client whose base URL lacks /v1, as llama-server allows. */
    { "/models", openai_write_error, .answer = answer_models, .content_type = JSON_TYPE },
    { "/chat/completions", openai_write_error, .dialect = &openai_chat },
};

const Route *route_find(Str path, Str *tail)
{
    if (str_starts_with(path, STR("//")))
        path = str_skip(path, 1);
    if (path.len > 1 && str_ends_with(path, STR("/")))
        path.len--;
    for (size_t i = 0; i < COUNT_OF(routes); i++) {
        Str pattern = str_from_c(routes[i].path);
        bool open_ended = str_ends_with(pattern, STR("*"));
        pattern.len -= open_ended;
        *tail = path;
        if (str_take_prefix(tail, pattern) && (open_ended || !tail->len))
            return &routes[i];
    }
    return NULL;
}

bool route_takes(const Route *route, Str method)
{
    if (route->dialect)
        return str_equal_c(method, "POST");
    return str_equal_c(method, "GET") || str_equal_c(method, "HEAD");
}

const char *route_methods(const Route *route)
{
    return route->dialect ? "POST, OPTIONS" : "GET, HEAD, OPTIONS";
}

void route_write_error(const Route *route, const ApiError *error, Buffer *out)
{
    (route ? route->write_error : openai_write_error)(error, out);
    buffer_append_byte(out, '\n');
}
