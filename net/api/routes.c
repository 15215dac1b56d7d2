#include "net/api/routes.h"

#include "int/audit/recorder.h"
#include "net/api/metrics.h"
#include "net/api/openai.h"
#include "net/models/store.h"
#include "rt/str.h"

static bool answer_health(Lookup *lookup, Buffer *out, ApiError *error)
{
    if (!recorder_check(store_recorder(lookup->catalog->store), &error->message))
        return api_fail(error, HTTP_UNAVAILABLE, NULL, UNRECORDED_CODE, "%s", error->message.text);
    size_t running = 0, waiting = 0;
    for (size_t i = 0; i < catalog_count(lookup->catalog); i++) {
        ServiceLoad load = catalog_state(lookup->catalog, catalog_at(lookup->catalog, i)).load;
        running += load.running;
        waiting += load.waiting;
    }
    buffer_printf(out, "{\"status\":\"ok\",\"running\":%zu,\"waiting\":%zu}\n", running, waiting);
    return true;
}

static const Route operator_routes[] = {
    { "/health", openai_write_error, .answer = answer_health, .content_type = JSON_TYPE,
      .without_key = true },
    { "/v1/health", openai_write_error, .answer = answer_health, .content_type = JSON_TYPE,
      .without_key = true },
    { "/metrics", openai_write_error, .answer = metrics_answer, .content_type = METRICS_TYPE,
      .while_loading = true },
    { 0 },
};

static const Route *const tables[] = { operator_routes,  openai_routes, ollama_routes,
                                       anthropic_routes, mcp_routes,    tokenizer_routes,
                                       slot_routes,      page_routes };

const Route *route_find(Str path, Str *tail)
{
    if (str_starts_with(path, STR("//")))
        path = str_skip(path, 1);
    if (path.len > 1 && str_ends_with(path, STR("/")))
        path.len--;
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        for (const Route *route = tables[i]; route->path; route++) {
            Str pattern = str_from_c(route->path);
            bool open_ended = str_ends_with(pattern, STR("*"));
            pattern.len -= open_ended;
            *tail = path;
            if (str_take_prefix(tail, pattern) && (open_ended || !tail->len))
                return route;
        }
    }
    return NULL;
}

bool route_takes(const Route *route, Str method)
{
    if (str_equal_c(method, "POST"))
        return route->dialect;
    return route->answer && (str_equal_c(method, "GET") || str_equal_c(method, "HEAD"));
}

bool route_is_for_operators(const Route *route)
{
    return route->answer == answer_health || route->answer == metrics_answer;
}

const char *route_methods(const Route *route)
{
    if (!route->answer)
        return "POST, OPTIONS";
    return route->dialect ? "GET, HEAD, POST, OPTIONS" : "GET, HEAD, OPTIONS";
}

void route_write_error(const Route *route, const ApiError *error, Buffer *out)
{
    (route ? route->write_error : openai_write_error)(error, out);
    buffer_append_byte(out, '\n');
}
