#include "tests/net/http/echo.h"

#include "rt/str.h"

static void answer(HttpConnection *conn, Arena *mem)
{
    Buffer body = buffer_make(mem, SIZE_MAX);
    bool rejected = conn->state == HTTP_REJECTED;
    if (rejected)
        buffer_append_c(&body, conn->why.text);
    else
        buffer_printf(&body, "%.*s %.*s [%.*s]", STR_ARG(conn->request.method),
                      STR_ARG(conn->request.path), STR_ARG(buffer_str(&conn->body)));
    http_reply(conn,
               &(HttpReply){ rejected ? conn->rejection : HTTP_OK, .body = buffer_str(&body) }, 0);
}

Str http_echo(Str input, size_t step, Arena *mem)
{
    HttpLimits limits = { ECHO_MAX_BODY, ECHO_MAX_BODY, .timeout_ns = 1, .idle_ns = 1,
                          .drain_ns = 1 };
    HttpConnection *conn = ARENA_NEW(mem, HttpConnection);
    ASSERT(conn);
    Buffer sent = buffer_make(mem, SIZE_MAX);
    http_open(conn, &limits, 0);
    for (;;) {
        HttpState state = http_advance(conn, 0);
        Str output = http_output(conn);
        if (state == HTTP_REQUEST || state == HTTP_REJECTED) {
            answer(conn, mem);
        } else if (output.len) {
            output.len = MIN(output.len, step);
            buffer_append(&sent, output);
            http_sent(conn, output.len, 0);
        } else if (input.len) {
            size_t len = MIN(MIN(input.len, step), (size_t)HTTP_IO_BYTES);
            memcpy(conn->input, input.ptr, len);
            http_received(conn, len);
            input = str_skip(input, len);
        } else {
            break;
        }
    }
    if (conn->state == HTTP_DRAINING)
        buffer_append_c(&sent, "<closed>");
    http_close(conn);
    ASSERT(limits.body_budget == ECHO_MAX_BODY && !sent.overflow);
    return buffer_str(&sent);
}
