#include "net/client.h"

#include "net/api/routes.h"
#include "rt/format.h"
#include "rt/str.h"

enum {
    MOVES_PER_TURN = 16, /* reads, writes and pieces, before the next client has its turn */
    MAX_LOGGED_METHOD = 16,
    MAX_LOGGED_PATH = 100,
    STATUS_HUNG_UP = 499, /* only in the log, as in nginx */
};

struct Client {
    Site *site;
    OsSocket socket;
    bool open;
    bool has_more_to_do;

    /* The request in hand. */
    const Route *route;
    bool in_intake;
    IntakeTask task;
    Exchange *exchange;
    bool producing; /* the exchange has more pieces */
    uint64_t started_at, last_piece_at;
    int status; /* 0 until the reply has begun */
    const char *error_code;
    bool unlogged;
    uint8_t small_reply[MAX_LOOKUP_REPLY];

    HttpConnection http;
};

Client *client_open(Site *site, OsSocket socket, uint64_t now)
{
    Client *client = os_reserve(sizeof *client);
    if (!client) {
        os_socket_close(socket);
        return NULL;
    }
    client->site = site;
    client->socket = socket;
    client->open = true;
    http_open(&client->http, &site->limits, now);
    return client;
}

/* ---- The log ---- */

static void append_logged(Buffer *line, Str text, size_t limit)
{
    for (size_t i = 0; i < MIN(text.len, limit); i++)
        buffer_append_byte(line, text.ptr[i] < 0x80 ? text.ptr[i] : '?');
    buffer_append_c(line, text.len ? " " : "- ");
}

/* An error's message may quote the prompt, so only its code is logged. */
static void log_request(const Client *client, bool delivered, uint64_t now)
{
    char storage[512];
    Buffer line = buffer_fixed(storage, sizeof storage);
    const ApiError *error = client->exchange ? exchange_error(client->exchange) : NULL;
    const char *code = error ? error->code : client->error_code;
    append_logged(&line, client->http.request.method, MAX_LOGGED_METHOD);
    append_logged(&line, client->http.request.path, MAX_LOGGED_PATH);
    buffer_printf(&line, "%d %llums", delivered ? client->status : STATUS_HUNG_UP,
                  (unsigned long long)((now - client->started_at) / NS_PER_MS));
    if (code)
        buffer_printf(&line, " error=%s", code);
    if (client->exchange)
        exchange_describe(client->exchange, &line);
    print_err("%.*s\n", STR_ARG(buffer_str(&line)));
}

static void end_request(Client *client, bool delivered, uint64_t now)
{
    if (client->unlogged)
        log_request(client, delivered, now);
    exchange_destroy(client->exchange);
    client->exchange = NULL;
    client->unlogged = client->producing = false;
    client->error_code = NULL;
    client->status = 0;
}

void client_hang_up(Client *client, uint64_t now)
{
    if (!client->open)
        return;
    client->open = false;
    client->has_more_to_do = true;
    os_socket_close(client->socket);
    if (client->in_intake && intake_withdraw(&client->site->intake, &client->task))
        client->in_intake = false;
    end_request(client, false, now);
}

/* ---- Replies ---- */

static void begin_reply(Client *client, HttpReply reply, uint64_t now)
{
    char storage[HTTP_MAX_REPLY_FIELDS];
    Buffer fields = buffer_fixed(storage, sizeof storage);
    access_write_fields(&client->site->access, &client->http.request, &fields);
    if (reply.status == HTTP_UNAVAILABLE)
        buffer_append_c(&fields, "Retry-After: 1\r\n");
    if (client->route &&
        (reply.status == HTTP_METHOD_NOT_ALLOWED || reply.status == HTTP_NO_CONTENT))
        buffer_printf(&fields, "Allow: %s\r\n", route_methods(client->route));
    /* A proxy that buffers would hold tokens back. */
    if (reply.more)
        buffer_append_c(&fields, "Cache-Control: no-cache\r\nX-Accel-Buffering: no\r\n");
    ASSERT(!fields.overflow);
    reply.fields = buffer_str(&fields);
    client->status = (int)reply.status;
    http_reply(&client->http, &reply, now);
}

static void reply_with_error(Client *client, const ApiError *error, uint64_t now)
{
    Buffer body = buffer_fixed(client->small_reply, sizeof client->small_reply);
    route_write_error(client->route, error, &body);
    ASSERT(!body.overflow);
    client->error_code = error->code;
    begin_reply(client, (HttpReply){ error->status, JSON_TYPE, .body = buffer_str(&body) }, now);
}

static const ApiError stopping_error = { .status = HTTP_UNAVAILABLE,
                                         .code = "server_stopping",
                                         .message = { "the server is shutting down" } };

static bool answer_at_once(Client *client, Str tail, uint64_t now, ApiError *error)
{
    Site *site = client->site;
    Buffer body = buffer_fixed(client->small_reply, sizeof client->small_reply);
    Lookup lookup = { &site->served, atomic_load(&site->hashed) ? site->sha256 : NULL, tail };
    if (!client->route->answer(&lookup, &body, error))
        return false;
    ASSERT(!body.overflow);
    begin_reply(client,
                (HttpReply){ HTTP_OK, client->route->content_type, .body = buffer_str(&body) },
                now);
    return true;
}

/* Replies, or hands the request to the intake, or fails. */
static bool dispatch(Client *client, uint64_t now, ApiError *error)
{
    Site *site = client->site;
    const HttpConnection *http = &client->http;
    const HttpRequest *request = &http->request;
    Str tail;
    const Route *route = client->route = route_find(request->path, &tail);
    if (http->state == HTTP_REJECTED)
        return api_fail(error, http->rejection, NULL,
                        http->rejection == HTTP_UNAVAILABLE ? "server_busy" : "invalid_http", "%s",
                        http->why.text);
    if (!access_check(&site->access, request, &error->message))
        return api_fail(error, HTTP_FORBIDDEN, NULL, "forbidden", "%s", error->message.text);
    /* Also for an unknown path, so that a page gets to read the 404. */
    if (str_equal_c(request->method, "OPTIONS")) {
        begin_reply(client, (HttpReply){ .status = HTTP_NO_CONTENT }, now);
        return true;
    }
    if (!route)
        return api_fail(error, HTTP_NOT_FOUND, NULL, "unknown_url", "there is no route %.*s",
                        STR_ARG(request->path));
    if (!route_takes(route, request->method))
        return api_fail(error, HTTP_METHOD_NOT_ALLOWED, NULL, "method_not_allowed",
                        "%s takes %s, not %.*s", route->path, route_methods(route),
                        STR_ARG(request->method));
    if (site->stopping) {
        *error = stopping_error;
        return false;
    }
    if (!route->while_loading && !atomic_load(&site->loaded))
        return api_fail(error, HTTP_UNAVAILABLE, NULL, "model_loading", "the model is loading");
    if (route->answer)
        return answer_at_once(client, tail, now, error);
    intake_add(&site->intake, &client->task, route->dialect, buffer_str(&http->body));
    client->in_intake = true;
    return true;
}

static void begin_request(Client *client, uint64_t now)
{
    ApiError error;
    client->unlogged = true;
    client->started_at = now;
    if (!dispatch(client, now, &error))
        reply_with_error(client, &error, now);
}

static bool collect_from_intake(Client *client, uint64_t now)
{
    IntakeTask *task = &client->task;
    if (client->site->stopping && intake_withdraw(&client->site->intake, task))
        task->error = stopping_error;
    else if (!atomic_load(&task->done))
        return false;
    client->in_intake = false;
    client->exchange = task->exchange;
    client->producing = task->exchange != NULL;
    if (!task->exchange && client->open)
        reply_with_error(client, &task->error, now);
    return true;
}

static uint64_t ping_deadline(const Client *client)
{
    bool silent = client->producing && exchange_is_stream(client->exchange) &&
                  http_reply_is_drained(&client->http);
    return silent ? client->last_piece_at + client->site->ping_ns : UINT64_MAX;
}

/* Pieces are made only as the peer takes them; until then the tokens wait in their jobs. */
static bool produce(Client *client, uint64_t now)
{
    Str piece;
    if (client->site->stopping)
        exchange_abort(client->exchange, &stopping_error);
    PieceKind kind = exchange_next(client->exchange, now >= ping_deadline(client), &piece);
    if (kind == PIECE_NONE)
        return false;
    client->producing = kind == PIECE_MORE;
    client->last_piece_at = now;
    if (kind == PIECE_ERROR && client->status)
        client_hang_up(client, now);
    else if (kind == PIECE_ERROR)
        reply_with_error(client, exchange_error(client->exchange), now);
    else if (client->status)
        http_reply_more(&client->http, piece, client->producing, now);
    else
        begin_reply(client,
                    (HttpReply){ HTTP_OK, exchange_content_type(client->exchange), .body = piece,
                                 .more = client->producing },
                    now);
    return true;
}

/* ---- The socket ---- */

static bool transmit(Client *client, uint64_t now)
{
    size_t len;
    SocketResult result = os_socket_write(client->socket, http_output(&client->http), &len);
    if (result == SOCKET_DONE)
        http_sent(&client->http, len, now);
    if (result == SOCKET_FAILED)
        client_hang_up(client, now);
    return result == SOCKET_DONE;
}

static bool receive(Client *client, uint64_t now)
{
    size_t len;
    SocketResult result = os_socket_read(client->socket, client->http.input, HTTP_IO_BYTES, &len);
    if (result == SOCKET_DONE)
        http_received(&client->http, len);
    if (result == SOCKET_FAILED)
        client_hang_up(client, now);
    return result == SOCKET_DONE;
}

static bool is_generating(const Client *client)
{
    return client->in_intake || client->producing;
}

/* Makes one move, if there is one. *ready loses what the socket turns out not to be ready for. */
static bool move(Client *client, uint8_t *ready, uint64_t now)
{
    HttpConnection *http = &client->http;
    bool drained = http_reply_is_drained(http);
    if (client->status && drained && !client->producing)
        end_request(client, true, now);

    HttpState before = http->state, state = http_advance(http, now);
    bool idle = state == HTTP_WAITING || state == HTTP_DRAINING;
    if (state == HTTP_CLOSED || (idle && client->site->stopping)) {
        client_hang_up(client, now);
        return false;
    }
    if (state == HTTP_DRAINING && before != HTTP_DRAINING)
        os_socket_end_output(client->socket);

    if ((state == HTTP_REQUEST || state == HTTP_REJECTED) && !client->unlogged) {
        begin_request(client, now);
        *ready |= SOCKET_WRITABLE;
        return true;
    }
    if ((client->in_intake && collect_from_intake(client, now)) ||
        (client->producing && drained && produce(client, now))) {
        *ready |= SOCKET_WRITABLE;
        return true;
    }
    if (http_output(http).len && (*ready & SOCKET_WRITABLE)) {
        if (transmit(client, now))
            return true;
        *ready &= (uint8_t)~SOCKET_WRITABLE;
    }
    return client->open && http_wants_input(http) && (*ready & SOCKET_READABLE) &&
           receive(client, now);
}

bool client_serve(Client *client, uint8_t ready, uint64_t now)
{
    if ((ready & SOCKET_HUNG_UP) && is_generating(client))
        client_hang_up(client, now);
    size_t moves = 0;
    while (client->open && moves < MOVES_PER_TURN && move(client, &ready, now))
        moves++;
    client->has_more_to_do = moves == MOVES_PER_TURN;
    if (client->open)
        return true;

    if (client->in_intake && !collect_from_intake(client, now))
        return true; /* the intake is still reading the body */
    end_request(client, false, now);
    http_close(&client->http);
    os_release(client, sizeof *client);
    return false;
}

bool client_watch(const Client *client, SocketWatch *watch)
{
    *watch = (SocketWatch){ .socket = client->socket };
    if (http_wants_input(&client->http))
        watch->wanted |= SOCKET_READABLE;
    if (http_output(&client->http).len)
        watch->wanted |= SOCKET_WRITABLE;
    if (is_generating(client))
        watch->wanted |= SOCKET_HUNG_UP;
    return client->open && watch->wanted;
}

uint64_t client_deadline(const Client *client)
{
    if (client->has_more_to_do)
        return 0;
    return client->open ? MIN(http_deadline(&client->http), ping_deadline(client)) : UINT64_MAX;
}

uint64_t client_stalled_since(const Client *client)
{
    bool stalled = client->open && http_deadline(&client->http) != UINT64_MAX;
    return stalled ? client->http.waiting_since : UINT64_MAX;
}
