/* The chat page, for browsers. Its sources are in net/api/page/. */
#include "net/api/embed.h"
#include "net/api/openai.h"
#include "net/api/routes.h"
#include "rt/str.h"

EMBED(page_html, "net/api/page/chat.html")
EMBED(page_style, "net/api/page/chat.css")
EMBED(page_script, "net/api/page/chat.js")
EMBED(page_icon, "net/api/page/icon.svg")

/* The page can load and reach only this server, and no script of it can turn a string into markup.
 * Nothing is cached, so that the files of two releases never meet. */
#define PAGE_FIELDS                                                                                \
    "Content-Security-Policy: default-src 'none'; script-src 'self'; style-src 'self'; "           \
    "img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "                    \
    "frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'\r\n"         \
    "X-Content-Type-Options: nosniff\r\n"                                                          \
    "Cache-Control: no-cache\r\n"

/* Whether an Accept field names HTML itself, as a browser's does, and does not give it q=0. */
static bool wants_html(Str accepted)
{
    while (accepted.len) {
        Str range = str_take_until(&accepted, ',');
        if (!str_equal_nocase(str_trim(str_take_until(&range, ';')), STR("text/html")))
            continue;
        Str weight = str_trim(range);
        if (!str_take_prefix(&weight, STR("q=0")))
            return true;
        while (str_take_prefix(&weight, STR(".")) || str_take_prefix(&weight, STR("0")))
            continue;
        return weight.len > 0;
    }
    return false;
}

static bool answer_root(Lookup *lookup, Buffer *out, ApiError *error)
{
    (void)error;
    lookup->fields = PAGE_FIELDS "Vary: Accept\r\n";
    if (wants_html(http_field(lookup->request, "Accept"))) {
        lookup->content_type = "text/html; charset=utf-8";
        buffer_append(out, page_html());
    } else {
        /* Clients written for Ollama compare these exact words. */
        buffer_append_c(out, "Ollama is running");
    }
    return true;
}

static bool answer_asset(Lookup *lookup, Buffer *out, ApiError *error)
{
    static const struct {
        const char *name, *type;
        Str (*bytes)(void);
    } assets[] = {
        { "chat.css", "text/css; charset=utf-8", page_style },
        { "chat.js", "text/javascript; charset=utf-8", page_script },
        { "icon.svg", "image/svg+xml", page_icon },
    };
    for (size_t i = 0; i < COUNT_OF(assets); i++) {
        if (!str_equal_c(lookup->tail, assets[i].name))
            continue;
        lookup->content_type = assets[i].type;
        lookup->fields = PAGE_FIELDS;
        buffer_append(out, assets[i].bytes());
        return true;
    }
    return api_fail(error, HTTP_NOT_FOUND, NULL, "unknown_url", "there is no route %.*s",
                    STR_ARG(lookup->request->path));
}

const Route page_routes[] = {
    { "/", openai_write_error, .answer = answer_root, .content_type = "text/plain; charset=utf-8",
      .while_loading = true, .without_key = true },
    { "/page/*", openai_write_error, .answer = answer_asset, .while_loading = true,
      .without_key = true },
    { 0 },
};
