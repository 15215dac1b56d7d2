#include "net/client.h"

#include "net/api/metrics.h"
#include "net/api/routes.h"
#include "rt/format.h"
#include "rt/str.h"

enum {
    MOVES_PER_TURN = 16, /* reads, writes and pieces, before the next client has its turn */
    MAX_ERROR_REPLY = 4 << 10,
    MAX_LOGGED_METHOD = 16,
    MAX_LOGGED_PATH = 100,
    STATUS_HUNG_UP = 499, /* only in the log, as in nginx */
};

struct Client {
    Site *site;
    OsSocket socket;
    bool open, surplus;
    bool has_more_to_do;

    /* The request in hand. */
    const Route *route;
    enum {
        WORK_NONE,
        WORK_IN_INTAKE, /* which has the exchange for now */
        WORK_PARKED,    /* until its model is loaded */
        WORK_PRODUCING, /* the exchange has more pieces */
    } work;
    IntakeTask task;
    Exchange *exchange;
    uint64_t started_at, last_piece_at;
    int status; /* 0 until the reply has begun */
    const char *error_code;
    bool unlogged;
    Arena lookup_mem; /* a GET's reply, until it has been sent */
    uint8_t error_reply[MAX_ERROR_REPLY];

    HttpConnection http;
};

Client *client_open(Site *site, OsSocket socket, bool surplus, uint64_t now)
{
    Client *client = os_reserve(sizeof *client);
    if (!client) {
        os_socket_close(socket);
        return NULL;
    }
    client->site = site;
    client->socket = socket;
    client->open = true;
    client->surplus = surplus;
    metrics_connections.open++;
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
static void log_request(const Client *client, int status, uint64_t now)
{
    char storage[2048];
    Buffer line = buffer_fixed(storage, sizeof storage);
    const ApiError *error = client->exchange ? exchange_error(client->exchange) : NULL;
    const char *code = error ? error->code : client->error_code;
    append_logged(&line, client->http.request.method, MAX_LOGGED_METHOD);
    append_logged(&line, client->http.request.path, MAX_LOGGED_PATH);
    buffer_printf(&line, "%d %llums", status,
                  (unsigned long long)((now - client->started_at) / NS_PER_MS));
    if (code)
        buffer_printf(&line, " error=%s", code);
    if (client->exchange)
        exchange_describe(client->exchange, &line);
    print_err("%.*s\n", STR_ARG(buffer_str(&line)));
}

static void report_request(const Client *client, int status)
{
    /* The loop's time may be from before the answer's first token. */
    uint64_t now = os_monotonic_ns();
    log_request(client, status, now);
    metrics_count_request(client->route, status, now - client->started_at);
    uint64_t first_token = client->exchange ? exchange_first_token_ns(client->exchange) : 0;
    if (first_token)
        metrics_count_first_token(client->route, first_token - client->started_at);
}

/* Not while the intake has the exchange. */
static void end_request(Client *client, bool delivered)
{
    if (client->unlogged)
        report_request(client, delivered ? client->status : STATUS_HUNG_UP);
    exchange_destroy(client->exchange);
    client->exchange = NULL;
    arena_destroy(&client->lookup_mem);
    client->work = WORK_NONE;
    client->unlogged = false;
    client->error_code = NULL;
    client->status = 0;
}

void client_hang_up(Client *client)
{
    if (!client->open)
        return;
    client->open = false;
    client->has_more_to_do = true;
    metrics_connections.open--;
    os_socket_close(client->socket);
    if (client->work != WORK_IN_INTAKE || intake_withdraw(&client->site->intake, &client->task))
        end_request(client, false);
}

/* ---- Replies ---- */

static void begin_reply(Client *client, HttpReply reply, uint64_t now)
{
    char storage[HTTP_MAX_REPLY_FIELDS];
    Buffer fields = buffer_fixed(storage, sizeof storage);
    access_write_fields(&client->site->access, &client->http.request, &fields);
    buffer_append(&fields, reply.fields);
    if (reply.status == HTTP_UNAVAILABLE)
        buffer_append_c(&fields, "Retry-After: 1\r\n");
    if (reply.status == HTTP_UNAUTHORIZED)
        buffer_append_c(&fields, "WWW-Authenticate: Bearer\r\n");
    if (client->route &&
        (reply.status == HTTP_METHOD_NOT_ALLOWED || reply.status == HTTP_NO_CONTENT))
        buffer_printf(&fields, "Allow: %s\r\n", route_methods(client->route));
    /* A proxy that buffers would hold tokens back. */
    if (reply.more)
        buffer_append_c(&fields, "Cache-Control: no-cache\r\nX-Accel-Buffering: no\r\n");
    ASSERT(!fields.overflow);
    reply.fields = buffer_str(&fields);
    reply.last = client->surplus || client->site->stage >= SITE_DRAINING;
    client->status = (int)reply.status;
    http_reply(&client->http, &reply, now);
}

static void reply_with_error(Client *client, const ApiError *error, uint64_t now)
{
    Buffer body = buffer_fixed(client->error_reply, sizeof client->error_reply);
    route_write_error(client->route, error, &body);
    ASSERT(!body.overflow);
    client->error_code = error->code;
    begin_reply(client, (HttpReply){ error->status, JSON_TYPE, .body = buffer_str(&body) }, now);
}

static bool answer_at_once(Client *client, Str tail, uint64_t now, ApiError *error)
{
    /* Twice the limit, for the copies that a growing buffer can leave behind. */
    if (!arena_create(&client->lookup_mem, 2 * (size_t)MAX_LOOKUP_REPLY, &error->message))
        return api_no_memory(error);
    Buffer body = buffer_make(&client->lookup_mem, MAX_LOOKUP_REPLY);
    Lookup lookup = { .catalog = store_borrow_catalog(client->site->store),
                      .request = &client->http.request,
                      .tail = tail,
                      .content_type = client->route->content_type };
    bool answered = client->route->answer(&lookup, &body, error);
    store_return_catalog(lookup.catalog);
    if (!answered)
        return false;
    if (body.overflow)
        return api_fail(error, HTTP_INTERNAL_ERROR, NULL, "reply_too_large",
                        "the reply would be over the limit of %d bytes", MAX_LOOKUP_REPLY);
    begin_reply(client,
                (HttpReply){ HTTP_OK, lookup.content_type, .fields = str_from_c(lookup.fields),
                             .body = buffer_str(&body) },
                now);
    return true;
}

static void hand_to_intake(Client *client)
{
    client->work = WORK_IN_INTAKE;
    intake_add(&client->site->intake, &client->task, client->exchange,
               buffer_str(&client->http.body));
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
    if (!site_admits(site, route, request, error))
        return false;
    if (str_equal_c(request->method, "OPTIONS")) {
        begin_reply(client, (HttpReply){ .status = HTTP_NO_CONTENT }, now);
        return true;
    }
    if (!site_is_open(site, route, client->surplus, error))
        return false;
    if (!str_equal_c(request->method, "POST"))
        return answer_at_once(client, tail, now, error);
    client->exchange = exchange_create(site->store, route, tail, request->query, now);
    if (!client->exchange)
        return api_no_memory(error);
    hand_to_intake(client);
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
    Site *site = client->site;
    if (site->stage == SITE_STOPPING && intake_withdraw(&site->intake, &client->task)) {
        client->work = WORK_NONE;
        reply_with_error(client, &site_stopping_error, now);
        return true;
    }
    if (!atomic_load(&client->task.done))
        return false;
    client->work = WORK_PARKED;
    return true;
}

/* A server that is going down loads nothing more. */
static bool unpark(Client *client)
{
    if (client->site->stage >= SITE_DRAINING && exchange_stage(client->exchange) == EXCHANGE_PARKED)
        exchange_abort(client->exchange, &site_stopping_error);
    ExchangeStage stage = exchange_stage(client->exchange);
    if (stage == EXCHANGE_RESTART)
        hand_to_intake(client);
    if (stage == EXCHANGE_STARTED)
        client->work = WORK_PRODUCING;
    return stage != EXCHANGE_PARKED;
}

static uint64_t ping_deadline(const Client *client)
{
    bool silent = client->work == WORK_PRODUCING && exchange_is_stream(client->exchange) &&
                  http_reply_is_drained(&client->http);
    return silent ? client->last_piece_at + client->site->ping_ns : UINT64_MAX;
}

/* Pieces are made only as the peer takes them; until then the tokens wait in their jobs. */
static bool produce(Client *client, uint64_t now)
{
    Str piece;
    if (client->site->stage == SITE_STOPPING)
        exchange_abort(client->exchange, &site_stopping_error);
    PieceKind kind = exchange_next(client->exchange, now >= ping_deadline(client), &piece);
    if (kind == PIECE_NONE)
        return false;
    bool more = kind == PIECE_MORE;
    client->work = more ? WORK_PRODUCING : WORK_NONE;
    client->last_piece_at = now;
    if (kind == PIECE_ERROR && client->status)
        client_hang_up(client);
    else if (kind == PIECE_ERROR)
        reply_with_error(client, exchange_error(client->exchange), now);
    else if (client->status)
        http_reply_more(&client->http, piece, more, now);
    else
        begin_reply(client,
                    (HttpReply){ exchange_status(client->exchange),
                                 exchange_content_type(client->exchange), .body = piece,
                                 .more = more },
                    now);
    return true;
}

static bool advance_work(Client *client, uint64_t now)
{
    switch (client->work) {
    case WORK_IN_INTAKE:
        return collect_from_intake(client, now);
    case WORK_PARKED:
        return unpark(client);
    case WORK_PRODUCING:
        return http_reply_is_drained(&client->http) && produce(client, now);
    case WORK_NONE:
        break;
    }
    return false;
}

/* ---- The socket ---- */

static bool transmit(Client *client, uint64_t now)
{
    size_t len;
    SocketResult result = os_socket_write(client->socket, http_output(&client->http), &len);
    if (result == SOCKET_DONE)
        http_sent(&client->http, len, now);
    if (result == SOCKET_FAILED)
        client_hang_up(client);
    return result == SOCKET_DONE;
}

static bool receive(Client *client)
{
    size_t len;
    SocketResult result = os_socket_read(client->socket, client->http.input, HTTP_IO_BYTES, &len);
    if (result == SOCKET_DONE)
        http_received(&client->http, len);
    if (result == SOCKET_FAILED)
        client_hang_up(client);
    return result == SOCKET_DONE;
}

/* Makes one move, if there is one. *ready loses what the socket turns out not to be ready for. */
static bool move(Client *client, uint8_t *ready, uint64_t now)
{
    HttpConnection *http = &client->http;
    if (client->status && http_reply_is_drained(http) && client->work == WORK_NONE)
        end_request(client, true);

    HttpState before = http->state, state = http_advance(http, now);
    if (state == HTTP_CLOSED) {
        client_hang_up(client);
        return false;
    }
    if (state == HTTP_DRAINING && before != HTTP_DRAINING)
        os_socket_end_output(client->socket);

    if ((state == HTTP_REQUEST || state == HTTP_REJECTED) && !client->unlogged) {
        begin_request(client, now);
        *ready |= SOCKET_WRITABLE;
        return true;
    }
    if (advance_work(client, now)) {
        *ready |= SOCKET_WRITABLE;
        return true;
    }
    if (http_output(http).len && (*ready & SOCKET_WRITABLE)) {
        if (transmit(client, now))
            return true;
        *ready &= (uint8_t)~SOCKET_WRITABLE;
    }
    return client->open && http_wants_input(http) && (*ready & SOCKET_READABLE) && receive(client);
}

bool client_serve(Client *client, uint8_t ready, uint64_t now)
{
    if ((ready & SOCKET_HUNG_UP) && client->work != WORK_NONE)
        client_hang_up(client);
    size_t moves = 0;
    while (client->open && moves < MOVES_PER_TURN && move(client, &ready, now))
        moves++;
    client->has_more_to_do = moves == MOVES_PER_TURN;
    if (client->open)
        return true;

    if (client->work == WORK_IN_INTAKE && !atomic_load(&client->task.done))
        return true; /* the intake is still reading the body */
    end_request(client, false);
    http_close(&client->http);
    os_release(client, sizeof *client);
    return false;
}

bool client_holds_place(const Client *client)
{
    return client->open && !client->surplus;
}

bool client_is_owed_reply(const Client *client)
{
    return client->open && client->unlogged;
}

bool client_is_bulky(const Client *client)
{
    return client->http.state == HTTP_BODY || client->http.state == HTTP_DRAINING ||
           client->work == WORK_PRODUCING;
}

bool client_watch(const Client *client, SocketWatch *watch)
{
    *watch = (SocketWatch){ .socket = client->socket };
    if (http_wants_input(&client->http))
        watch->wanted |= SOCKET_READABLE;
    if (http_output(&client->http).len)
        watch->wanted |= SOCKET_WRITABLE;
    if (client->work != WORK_NONE)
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
