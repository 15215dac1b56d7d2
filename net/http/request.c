#include "net/http/request.h"

#include "rt/str.h"

const char *http_status_text(HttpStatus status)
{
    switch (status) {
    case HTTP_OK:
        return "OK";
    case HTTP_NO_CONTENT:
        return "No Content";
    case HTTP_BAD_REQUEST:
        return "Bad Request";
    case HTTP_ACCEPTED:
        return "Accepted";
    case HTTP_UNAUTHORIZED:
        return "Unauthorized";
    case HTTP_FORBIDDEN:
        return "Forbidden";
    case HTTP_NOT_FOUND:
        return "Not Found";
    case HTTP_METHOD_NOT_ALLOWED:
        return "Method Not Allowed";
    case HTTP_REQUEST_TIMEOUT:
        return "Request Timeout";
    case HTTP_CONTENT_TOO_LARGE:
        return "Content Too Large";
    case HTTP_UNSUPPORTED_MEDIA_TYPE:
        return "Unsupported Media Type";
    case HTTP_EXPECTATION_FAILED:
        return "Expectation Failed";
    case HTTP_HEADERS_TOO_LARGE:
        return "Request Header Fields Too Large";
    case HTTP_INTERNAL_ERROR:
        return "Internal Server Error";
    case HTTP_UNAVAILABLE:
        return "Service Unavailable";
    }
    return "";
}

static Str take_line(Str *in)
{
    Str line = str_take_until(in, '\n');
    if (str_ends_with(line, STR("\r")))
        line.len--;
    return line;
}

static bool is_token(Str text)
{
    for (size_t i = 0; i < text.len; i++) {
        uint8_t c = text.ptr[i];
        if (c <= ' ' || c >= 0x7F || str_find_byte(STR("\"(),/:;<=>?@[\\]{}"), c) != STR_NOT_FOUND)
            return false;
    }
    return text.len > 0;
}

/* A tab is white space here, not a control character. */
static bool has_control(Str text)
{
    for (size_t i = 0; i < text.len; i++) {
        if ((text.ptr[i] < ' ' && text.ptr[i] != '\t') || text.ptr[i] == 0x7F)
            return true;
    }
    return false;
}

static bool list_has(Str list, Str item)
{
    while (list.len) {
        if (str_equal_nocase(str_trim(str_take_until(&list, ',')), item))
            return true;
    }
    return false;
}

/* A proxy may send "http://host/path", and that host then overrides the Host field. */
static bool parse_target(Str target, HttpRequest *out, Error *err)
{
    out->query = target;
    target = str_take_until(&out->query, '?');
    if (str_take_prefix(&target, STR("http://")) || str_take_prefix(&target, STR("https://"))) {
        size_t slash = MIN(str_find_byte(target, '/'), target.len);
        out->host = str_slice(target, 0, slash);
        target = slash < target.len ? str_skip(target, slash) : STR("/");
    }
    if (!str_starts_with(target, STR("/")) && !str_equal_c(target, "*"))
        return fail(err, "the request's path does not start with '/'");
    out->path = target;
    return true;
}

static bool parse_request_line(Str line, HttpRequest *out, Error *err)
{
    bool control = has_control(line) || str_find_byte(line, '\t') != STR_NOT_FOUND;
    Str method = str_take_until(&line, ' ');
    Str target = str_take_until(&line, ' ');
    if (control || !is_token(method) || !str_starts_with(line, STR("HTTP/")))
        return fail(err, "the request line is not of the form 'METHOD /path HTTP/1.1'");
    out->method = method;
    out->http_1_0 = str_equal_c(line, "HTTP/1.0");
    if (!out->http_1_0 && !str_equal_c(line, "HTTP/1.1"))
        return fail(err, "%.*s is not supported; use HTTP/1.1", STR_ARG(line));
    return parse_target(target, out, err);
}

typedef struct {
    bool host, length, close;
} SeenFields;

static HttpStatus refuse(HttpStatus status, Str name, const char *problem, Error *err)
{
    error_set(err, "the header %.*s %s", STR_ARG(name), problem);
    return status;
}

static HttpStatus read_field(Str name, Str value, SeenFields *seen, HttpRequest *out, Error *err)
{
    if (str_equal_nocase(name, STR("Host"))) {
        if (seen->host)
            return refuse(HTTP_BAD_REQUEST, name, "is repeated", err);
        seen->host = true;
        if (!out->host.len)
            out->host = value;
    } else if (str_equal_nocase(name, STR("Content-Length"))) {
        uint64_t length;
        if (!str_parse_u64(value, &length))
            return refuse(HTTP_BAD_REQUEST, name, "is not a number of bytes", err);
        if (seen->length && length != out->content_length)
            return refuse(HTTP_BAD_REQUEST, name, "has two values", err);
        seen->length = true;
        out->content_length = length;
    } else if (str_equal_nocase(name, STR("Transfer-Encoding"))) {
        if (out->chunked || out->http_1_0 || !str_equal_nocase(value, STR("chunked")))
            return refuse(HTTP_BAD_REQUEST, name, "may only be 'chunked', in HTTP/1.1", err);
        out->chunked = true;
    } else if (str_equal_nocase(name, STR("Content-Encoding"))) {
        if (value.len && !str_equal_nocase(value, STR("identity")))
            return refuse(HTTP_UNSUPPORTED_MEDIA_TYPE, name,
                          "is not supported; send the body uncompressed", err);
    } else if (str_equal_nocase(name, STR("Expect")) && value.len && !out->http_1_0) {
        if (!str_equal_nocase(value, STR("100-continue")))
            return refuse(HTTP_EXPECTATION_FAILED, name, "may only be '100-continue'", err);
        out->expects_continue = true;
    } else if (str_equal_nocase(name, STR("Connection"))) {
        seen->close |= list_has(value, STR("close"));
        out->keep_alive |= list_has(value, STR("keep-alive"));
    }
    return HTTP_OK;
}

HttpStatus http_parse_head(Str head, HttpRequest *out, Error *err)
{
    *out = (HttpRequest){ 0 };
    if (!parse_request_line(take_line(&head), out, err))
        return HTTP_BAD_REQUEST;

    SeenFields seen = { 0 };
    out->fields = str_slice(head, 0, 0);
    for (Str rest = head, line; (line = take_line(&rest)).len;) {
        size_t colon = str_find_byte(line, ':');
        if (colon == STR_NOT_FOUND || !is_token(str_slice(line, 0, colon)) || has_control(line)) {
            error_set(err, "a header is not of the form 'Name: value'");
            return HTTP_BAD_REQUEST;
        }
        out->fields.len = head.len - rest.len;
        Str value = str_trim(str_skip(line, colon + 1));
        HttpStatus status = read_field(str_slice(line, 0, colon), value, &seen, out, err);
        if (status != HTTP_OK)
            return status;
    }

    if (!seen.host && !out->http_1_0)
        return refuse(HTTP_BAD_REQUEST, STR("Host"), "is missing", err);
    /* A proxy in front might believe the other one, and see another request inside the body. */
    if (seen.length && out->chunked)
        return refuse(HTTP_BAD_REQUEST, STR("Content-Length"), "conflicts with Transfer-Encoding",
                      err);
    out->keep_alive = !seen.close && (out->keep_alive || !out->http_1_0);
    return HTTP_OK;
}

Str http_field(const HttpRequest *request, const char *name)
{
    for (Str rest = request->fields; rest.len;) {
        Str line = take_line(&rest);
        if (str_equal_nocase(str_take_until(&line, ':'), str_from_c(name)))
            return str_trim(line);
    }
    return (Str){ 0 };
}

Str http_percent_decode(Str text, uint8_t *out)
{
    size_t len = 0;
    for (size_t i = 0; i < text.len; i++) {
        uint64_t byte;
        if (text.ptr[i] == '%' && text.len - i > 2 &&
            str_parse_hex(str_slice(text, i + 1, i + 3), &byte)) {
            out[len++] = (uint8_t)byte;
            i += 2;
        } else {
            out[len++] = text.ptr[i];
        }
    }
    return str_make(out, len);
}
