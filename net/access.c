#include "net/access.h"

#include "net/address.h"
#include "rt/str.h"

enum { MAX_ORIGIN = 512, MAX_ECHOED_HEADERS = 2048 };

static bool has_ends_nocase(Str text, Str prefix, Str suffix)
{
    return text.len >= prefix.len + suffix.len &&
           str_equal_nocase(str_slice(text, 0, prefix.len), prefix) &&
           str_equal_nocase(str_skip(text, text.len - suffix.len), suffix);
}

static bool matches_any(Str text, Str patterns)
{
    while (patterns.len) {
        Str pattern = str_trim(str_take_until(&patterns, ','));
        if (str_ends_with(pattern, STR("/")))
            pattern.len--;
        size_t star = str_find_byte(pattern, '*');
        if (star == STR_NOT_FOUND
                ? str_equal_nocase(text, pattern)
                : has_ends_nocase(text, str_slice(pattern, 0, star), str_skip(pattern, star + 1)))
            return true;
    }
    return false;
}

bool access_check_origin_list(Str origins, Error *err)
{
    while (origins.len) {
        Str pattern = str_trim(str_take_until(&origins, ','));
        size_t star = str_find_byte(pattern, '*');
        if (star != str_find_last_byte(pattern, '*'))
            return fail(err, "'%.*s' has more than one *", STR_ARG(pattern));
        if (pattern.len && star == STR_NOT_FOUND && !str_equal_nocase(pattern, STR("null")) &&
            str_find(pattern, STR("://")) == STR_NOT_FOUND)
            return fail(err, "'%.*s' needs a scheme, as in https://example.com", STR_ARG(pattern));
    }
    return true;
}

static bool host_of(Str authority, Str *host)
{
    Str port;
    if (!authority_split(authority, host, &port))
        return false;
    if (str_ends_with(*host, STR(".")))
        host->len--;
    return true;
}

static bool is_this_machine(Str host)
{
    IpAddress address;
    if (ip_parse(host, &address))
        return ip_is_loopback(address) || ip_is_wildcard(address);
    return matches_any(host, STR("localhost, *.localhost"));
}

/* A page can point its own public name at 127.0.0.1, but it cannot change the name it sends. */
static bool host_is_allowed(const AccessRules *rules, Str authority)
{
    Str host;
    IpAddress address;
    if (!rules->loopback_only || !authority.len)
        return true;
    return host_of(authority, &host) &&
           (is_this_machine(host) || str_equal_nocase(host, rules->machine_name) ||
            (ip_parse(host, &address) && ip_is_private(address)) ||
            matches_any(host, STR("*.local, *.internal")));
}

static bool origin_is_allowed(const AccessRules *rules, const HttpRequest *request, Str origin)
{
    static const Str editors =
        STR_INIT("app://*, file://*, tauri://*, vscode-webview://*, vscode-file://*");
    if (origin.len > MAX_ORIGIN)
        return false;
    if (matches_any(origin, editors) || matches_any(origin, rules->origins))
        return true;
    if (!str_take_prefix(&origin, STR("http://")) && !str_take_prefix(&origin, STR("https://")))
        return false;
    Str host;
    return str_equal_nocase(origin, request->host) ||
           (host_of(origin, &host) && is_this_machine(host));
}

bool access_check(const AccessRules *rules, const HttpRequest *request, Error *err)
{
    Str origin = http_field(request, "Origin");
    if (!host_is_allowed(rules, request->host))
        return fail(err, "this server listens on loopback only and refuses the Host '%.*s'",
                    STR_ARG(request->host));
    if (origin.len && !origin_is_allowed(rules, request, origin))
        return fail(err, "--cors-origins does not allow the Origin '%.*s'", STR_ARG(origin));
    return true;
}

void access_write_fields(const AccessRules *rules, const HttpRequest *request, Buffer *fields)
{
    Str origin = http_field(request, "Origin");
    if (!origin.len || !origin_is_allowed(rules, request, origin))
        return;
    buffer_printf(fields, "Access-Control-Allow-Origin: %.*s\r\nVary: Origin\r\n", STR_ARG(origin));
    if (!str_equal_c(request->method, "OPTIONS")) {
        buffer_append_c(fields, "Access-Control-Expose-Headers: Retry-After\r\n");
        return;
    }
    /* Echoing the list covers families such as x-stainless-*, which grow with each release. */
    Str asked = http_field(request, "Access-Control-Request-Headers");
    if (!asked.len || asked.len > MAX_ECHOED_HEADERS)
        asked = STR("Authorization, Content-Type, x-api-key");
    buffer_printf(fields,
                  "Access-Control-Allow-Methods: GET, HEAD, POST, OPTIONS\r\n"
                  "Access-Control-Allow-Headers: %.*s\r\nAccess-Control-Max-Age: 43200\r\n",
                  STR_ARG(asked));
}
