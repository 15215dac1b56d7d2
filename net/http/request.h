/* The head of an HTTP/1.0 or HTTP/1.1 request (RFC 9112). */
#ifndef NET_HTTP_REQUEST_H
#define NET_HTTP_REQUEST_H

#include "rt/base.h"

typedef enum {
    HTTP_OK = 200,
    HTTP_ACCEPTED = 202,
    HTTP_NO_CONTENT = 204,
    HTTP_BAD_REQUEST = 400,
    HTTP_UNAUTHORIZED = 401,
    HTTP_FORBIDDEN = 403,
    HTTP_NOT_FOUND = 404,
    HTTP_METHOD_NOT_ALLOWED = 405,
    HTTP_REQUEST_TIMEOUT = 408,
    HTTP_CONTENT_TOO_LARGE = 413,
    HTTP_UNSUPPORTED_MEDIA_TYPE = 415,
    HTTP_EXPECTATION_FAILED = 417,
    HTTP_HEADERS_TOO_LARGE = 431,
    HTTP_INTERNAL_ERROR = 500,
    HTTP_UNAVAILABLE = 503,
} HttpStatus;

const char *http_status_text(HttpStatus status);

/* Every Str points into the parsed head. None holds a line break or a zero byte. */
typedef struct {
    Str method;
    Str path;  /* without the query; still percent-encoded */
    Str query; /* after the '?', likewise */
    Str host;  /* with its port, if any; may be empty in HTTP/1.0 */
    Str fields;
    uint64_t content_length;
    bool chunked;
    bool expects_continue;
    bool keep_alive;
    bool http_1_0;
} HttpRequest;

/* Input:   untrusted: the request line, the fields and the empty line. Lines end in CRLF or LF.
 * Failure: returns a 4xx status and fills err. What was read up to the fault is in *out. */
MUST_USE HttpStatus http_parse_head(Str head, HttpRequest *out, Error *err);

/* The value of the first field of that name, in any letter case; empty if there is none. */
Str http_field(const HttpRequest *request, const char *name);

/* Decodes %XX into out[text.len]; a '%' without two hex digits after it stands for itself. */
Str http_percent_decode(Str text, uint8_t *out);

#endif
