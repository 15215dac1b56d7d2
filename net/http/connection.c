#include "net/http/connection.h"

#include "rt/str.h"

enum {
    TLS_HANDSHAKE = 0x16,
    CHUNK_FRAMING = 16, /* a size line, the CRLF after the data, and the last chunk */
};

void http_open(HttpConnection *conn, HttpLimits *limits, uint64_t now)
{
    /* The three buffers stay untouched, so they cost memory only as far as they are used. */
    memset(conn, 0, offsetof(HttpConnection, head));
    conn->state = HTTP_WAITING;
    conn->limits = limits;
    conn->waiting_since = now;
}

static size_t budgeted(const HttpConnection *conn, size_t body_len)
{
    return body_len - MIN(body_len, conn->limits->small_body);
}

static void earn_time(HttpConnection *conn, size_t bytes, uint64_t now)
{
    conn->waiting_since = MIN(now, conn->waiting_since + bytes * conn->limits->ns_per_byte);
}

static void free_body(HttpConnection *conn)
{
    conn->limits->body_budget += budgeted(conn, conn->body.len);
    conn->body = (Buffer){ 0 };
    arena_destroy(&conn->body_mem);
}

void http_close(HttpConnection *conn)
{
    free_body(conn);
    conn->state = HTTP_CLOSED;
}

/* ---- Reading a request ---- */

/* The caller has filled conn->why. */
static void reject(HttpConnection *conn, HttpStatus status)
{
    free_body(conn);
    conn->state = HTTP_REJECTED;
    conn->rejection = status;
}

static void reject_large_body(HttpConnection *conn)
{
    error_set(&conn->why, "the request's body is over the limit of %zu bytes",
              conn->limits->max_body);
    reject(conn, HTTP_CONTENT_TOO_LARGE);
}

static void reject_for_memory(HttpConnection *conn)
{
    error_set(&conn->why, "the server has no room for another request's body; try again shortly");
    reject(conn, HTTP_UNAVAILABLE);
}

static Buffer output_room(HttpConnection *conn)
{
    return buffer_fixed(conn->output + conn->output_end, HTTP_IO_BYTES - conn->output_end);
}

static void commit_output(HttpConnection *conn, const Buffer *room)
{
    ASSERT(!room->overflow);
    conn->output_end += room->len;
}

static bool should_skip_body(const HttpConnection *conn)
{
    const HttpRequest *request = &conn->request;
    const HttpLimits *limits = conn->limits;
    bool small = !request->chunked && request->content_length <= limits->small_body;
    return limits->wants_body && (!small || request->expects_continue) &&
           !limits->wants_body(limits->context, request);
}

static void begin_body(HttpConnection *conn)
{
    const HttpRequest *request = &conn->request;
    conn->body_skipped = should_skip_body(conn);
    if (!conn->body_skipped && request->content_length > conn->limits->max_body) {
        reject_large_body(conn);
        return;
    }
    if (conn->body_skipped || (!request->chunked && !request->content_length)) {
        conn->state = HTTP_REQUEST;
        return;
    }
    size_t size = request->chunked ? conn->limits->max_body : (size_t)request->content_length;
    void *storage = NULL;
    if (arena_create(&conn->body_mem, size + ARENA_BLOCK_OVERHEAD, &conn->why))
        storage = arena_array(&conn->body_mem, size, 1);
    if (!storage) {
        reject_for_memory(conn);
        return;
    }
    conn->body = buffer_fixed(storage, size);
    conn->chunks = (ChunkedDecoder){ 0 };
    conn->state = HTTP_BODY;
    if (request->expects_continue) {
        Buffer room = output_room(conn);
        buffer_append_c(&room, "HTTP/1.1 100 Continue\r\n\r\n");
        commit_output(conn, &room);
    }
}

static void read_head_byte(HttpConnection *conn, uint8_t c)
{
    if (conn->head_len == 0 && c == TLS_HANDSHAKE) {
        error_set(&conn->why, "this server speaks plain HTTP; use http:// and not https://");
        reject(conn, HTTP_BAD_REQUEST);
        return;
    }
    if (conn->head_len == HTTP_MAX_HEAD) {
        error_set(&conn->why, "the request's headers are over the limit of %d bytes",
                  HTTP_MAX_HEAD);
        reject(conn, HTTP_HEADERS_TOO_LARGE);
        return;
    }
    conn->head[conn->head_len++] = c;
    Str head = str_make(conn->head, conn->head_len);
    if (c != '\n' || !(str_ends_with(head, STR("\n\r\n")) || str_ends_with(head, STR("\n\n"))))
        return;
    HttpStatus status = http_parse_head(head, &conn->request, &conn->why);
    if (status == HTTP_OK)
        begin_body(conn);
    else
        reject(conn, status);
}

static void read_body(HttpConnection *conn, uint64_t now)
{
    Buffer *body = &conn->body;
    Str in = str_make(conn->input + conn->input_start, conn->input_end - conn->input_start);
    size_t old_len = body->len;
    ChunkedStatus status;
    if (conn->request.chunked) {
        status = chunked_decode(&conn->chunks, &in, body);
    } else {
        size_t len = MIN(in.len, body->limit - body->len);
        buffer_append(body, str_slice(in, 0, len));
        in = str_skip(in, len);
        status = body->len == body->limit ? CHUNKED_DONE : CHUNKED_MORE;
    }
    conn->input_start = conn->input_end - in.len;

    /* Bytes count as they arrive, so that merely announcing a large body shuts nobody out. */
    size_t cost = budgeted(conn, body->len) - budgeted(conn, old_len);
    if (cost > conn->limits->body_budget) {
        body->len = old_len;
        reject_for_memory(conn);
        return;
    }
    conn->limits->body_budget -= cost;
    earn_time(conn, body->len - old_len, now);

    if (status == CHUNKED_DONE) {
        conn->state = HTTP_REQUEST;
    } else if (status == CHUNKED_TOO_LARGE) {
        reject_large_body(conn);
    } else if (status == CHUNKED_MALFORMED) {
        error_set(&conn->why, "the request's chunked body is malformed");
        reject(conn, HTTP_BAD_REQUEST);
    }
}

static bool is_reading_request(const HttpConnection *conn)
{
    return conn->state == HTTP_WAITING || conn->state == HTTP_HEAD || conn->state == HTTP_BODY;
}

static void read_request(HttpConnection *conn, uint64_t now)
{
    while (is_reading_request(conn) && conn->input_start < conn->input_end) {
        uint8_t c = conn->input[conn->input_start];
        if (conn->state == HTTP_BODY) {
            read_body(conn, now);
        } else if (conn->state == HTTP_HEAD) {
            conn->input_start++;
            read_head_byte(conn, c);
            if (conn->state != HTTP_HEAD)
                conn->waiting_since = now;
        } else if (c == '\r' || c == '\n') {
            conn->input_start++; /* some clients end a body with a line break */
        } else {
            conn->state = HTTP_HEAD;
            conn->waiting_since = now;
        }
    }
}

bool http_wants_input(const HttpConnection *conn)
{
    return (is_reading_request(conn) || conn->state == HTTP_DRAINING) &&
           conn->input_start == conn->input_end;
}

void http_received(HttpConnection *conn, size_t len)
{
    ASSERT(http_wants_input(conn) && len <= HTTP_IO_BYTES);
    conn->input_start = 0;
    conn->input_end = len;
}

/* ---- Writing a reply ---- */

static void fill_output(HttpConnection *conn)
{
    Buffer room = output_room(conn);
    if (room.limit <= CHUNK_FRAMING)
        return;
    size_t len = MIN(conn->unsent.len, room.limit - CHUNK_FRAMING);
    bool framed = conn->reply_chunked && len;
    if (framed)
        buffer_printf(&room, "%zx\r\n", len);
    buffer_append(&room, str_slice(conn->unsent, 0, len));
    if (framed)
        buffer_append_c(&room, "\r\n");
    conn->unsent = str_skip(conn->unsent, len);
    if (conn->reply_chunked && conn->reply_ended && !conn->unsent.len) {
        buffer_append_c(&room, "0\r\n\r\n");
        conn->reply_chunked = false;
    }
    commit_output(conn, &room);
}

static void add_to_reply(HttpConnection *conn, Str piece, bool more)
{
    conn->unsent = conn->reply_bodiless ? (Str){ 0 } : piece;
    conn->reply_ended = !more;
    fill_output(conn);
}

void http_reply(HttpConnection *conn, const HttpReply *reply, uint64_t now)
{
    ASSERT(conn->state == HTTP_REQUEST || conn->state == HTTP_REJECTED);
    const HttpRequest *request = &conn->request;
    bool chunked = reply->more && !request->http_1_0;
    /* After a fault nobody knows where the next request starts. HTTP/1.0 has no chunks, so there
     * only closing can end a stream. */
    conn->keep_alive = conn->state == HTTP_REQUEST && !conn->body_skipped && !reply->last &&
                       request->keep_alive && (chunked || !reply->more);
    conn->reply_bodiless = str_equal_c(request->method, "HEAD") || reply->status == HTTP_NO_CONTENT;
    conn->reply_chunked = chunked && !conn->reply_bodiless;
    conn->state = HTTP_REPLYING;

    Buffer room = output_room(conn);
    buffer_printf(&room, "HTTP/1.1 %d %s\r\n", (int)reply->status, http_status_text(reply->status));
    if (reply->content_type)
        buffer_printf(&room, "Content-Type: %s\r\n", reply->content_type);
    if (chunked)
        buffer_append_c(&room, "Transfer-Encoding: chunked\r\n");
    else if (!reply->more && reply->status != HTTP_NO_CONTENT)
        buffer_printf(&room, "Content-Length: %zu\r\n", reply->body.len);
    if (!conn->keep_alive)
        buffer_append_c(&room, "Connection: close\r\n");
    else if (request->http_1_0)
        buffer_append_c(&room, "Connection: keep-alive\r\n");
    buffer_append(&room, reply->fields);
    buffer_append_c(&room, "\r\n");
    commit_output(conn, &room);
    conn->waiting_since = now;
    add_to_reply(conn, reply->body, reply->more);
}

bool http_reply_is_drained(const HttpConnection *conn)
{
    return conn->output_end == 0;
}

void http_reply_more(HttpConnection *conn, Str piece, bool more, uint64_t now)
{
    ASSERT(conn->state == HTTP_REPLYING && !conn->reply_ended && http_reply_is_drained(conn));
    conn->waiting_since += now - conn->drained_at; /* that wait was not the peer's doing */
    conn->drained_at = now;
    add_to_reply(conn, piece, more);
}

Str http_output(const HttpConnection *conn)
{
    return str_make(conn->output + conn->output_start, conn->output_end - conn->output_start);
}

void http_sent(HttpConnection *conn, size_t len, uint64_t now)
{
    ASSERT(len <= conn->output_end - conn->output_start);
    conn->output_start += len;
    earn_time(conn, len, now);
    if (conn->output_start == conn->output_end) {
        conn->drained_at = now;
        conn->output_start = conn->output_end = 0;
        fill_output(conn);
    }
}

/* ---- Time ---- */

uint64_t http_deadline(const HttpConnection *conn)
{
    const HttpLimits *limits = conn->limits;
    if (conn->state == HTTP_WAITING)
        return conn->waiting_since + limits->idle_ns;
    if (conn->state == HTTP_DRAINING)
        return conn->waiting_since + limits->drain_ns;
    if (is_reading_request(conn) || (conn->state == HTTP_REPLYING && !http_reply_is_drained(conn)))
        return conn->waiting_since + limits->timeout_ns;
    return UINT64_MAX;
}

HttpState http_advance(HttpConnection *conn, uint64_t now)
{
    if (conn->state == HTTP_REPLYING && conn->reply_ended && http_reply_is_drained(conn)) {
        free_body(conn);
        conn->request = (HttpRequest){ 0 };
        conn->head_len = 0;
        conn->state = conn->keep_alive ? HTTP_WAITING : HTTP_DRAINING;
        conn->waiting_since = now;
    }
    if (conn->state == HTTP_DRAINING)
        conn->input_start = conn->input_end;
    read_request(conn, now);

    if (now < http_deadline(conn))
        return conn->state;
    if (conn->state == HTTP_HEAD || conn->state == HTTP_BODY) {
        error_set(&conn->why, "the rest of the request's %s did not arrive in time",
                  conn->state == HTTP_HEAD ? "headers" : "body");
        reject(conn, HTTP_REQUEST_TIMEOUT);
    } else {
        conn->state = HTTP_CLOSED;
    }
    return conn->state;
}
