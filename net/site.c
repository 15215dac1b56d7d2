#include "net/site.h"

#include "net/api/routes.h"
#include "rt/str.h"

const ApiError site_stopping_error = { .status = HTTP_UNAVAILABLE,
                                       .code = "server_stopping",
                                       .message = { "the server is shutting down" } };

static bool check_key(const Site *site, const HttpRequest *request, ApiError *error)
{
    KeyVerdict verdict = keys_check(&site->keys, request);
    return verdict == KEY_ACCEPTED ||
           api_fail(error, HTTP_UNAUTHORIZED, NULL, "invalid_api_key", "%s",
                    verdict == KEY_WRONG ? "the API key is wrong"
                                         : "this server needs an API key; send it as "
                                           "'Authorization: Bearer KEY' or 'x-api-key: KEY'");
}

bool site_admits(const Site *site, const Route *route, const HttpRequest *request, ApiError *error)
{
    if (!access_check(&site->access, request, &error->message))
        return api_fail(error, HTTP_FORBIDDEN, NULL, "forbidden", "%s", error->message.text);
    /* A preflight never has the key. It passes for an unknown path, so a page can read the 404. */
    if (str_equal_c(request->method, "OPTIONS"))
        return true;
    if (!(route && route->without_key) && !check_key(site, request, error))
        return false;
    if (!route)
        return api_fail(error, HTTP_NOT_FOUND, NULL, "unknown_url", "there is no route %.*s",
                        STR_ARG(request->path));
    return route_takes(route, request->method) ||
           api_fail(error, HTTP_METHOD_NOT_ALLOWED, NULL, "method_not_allowed",
                    "%s takes %s, not %.*s", route->path, route_methods(route),
                    STR_ARG(request->method));
}

bool site_is_open(const Site *site, const Route *route, bool surplus, ApiError *error)
{
    if (site->stage >= SITE_DRAINING) {
        *error = site_stopping_error;
        return false;
    }
    if (site->stage == SITE_LOADING && !route->while_loading)
        return api_fail(error, HTTP_UNAVAILABLE, NULL, "model_loading", "the model is loading");
    /* A busy server is not a dead one, and is the one whose metrics are wanted. */
    return !surplus || route_is_for_operators(route) ||
           api_fail(error, HTTP_UNAVAILABLE, NULL, "server_busy",
                    "the server has its limit of %zu connections; try again shortly",
                    site->max_connections);
}

bool site_wants_body(const void *site, const HttpRequest *request)
{
    Str tail;
    ApiError ignored;
    return str_equal_c(request->method, "POST") &&
           site_admits(site, route_find(request->path, &tail), request, &ignored);
}
