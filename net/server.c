#include "net/server.h"

#include "int/model/instance.h"
#include "net/client.h"
#include "rt/format.h"
#include "rt/str.h"

#define MAX_BODY        (16 * MIB)
#define BODY_BUDGET     (256 * MIB)
#define IDLE_NS         (300 * NS_PER_SECOND) /* longer than clients' pools, so that they close first */
#define DRAIN_NS        (10 * NS_PER_SECOND)
#define STOP_NS         (2 * NS_PER_SECOND)
#define EVICT_AFTER_NS  NS_PER_SECOND
#define ACCEPT_PAUSE_NS (100 * NS_PER_MS)
#define SAMPLE_MESSAGES "[{\"role\":\"user\",\"content\":\"Hi\"}]"

enum { FREE_PORT_TRIES = 16, NOT_WATCHED = -1 };

_Static_assert(SERVER_MAX_CONNECTIONS + MAX_LISTENERS <= SOCKET_MAX_WATCHES, "one wait for all");

struct Server {
    Site site;
    size_t max_queue;
    char machine_name[HOST_NAME_SIZE];
    EndpointText endpoint; /* where a client on this machine finds us */
    Error failure;
    _Atomic bool failed;

    OsSocket listeners[MAX_LISTENERS];
    size_t listener_count;
    uint64_t accept_after;
    Client *clients[SERVER_MAX_CONNECTIONS];
    size_t client_count;
};

/* ---- Listening ---- */

static void close_listeners(Server *server)
{
    while (server->listener_count)
        os_socket_close(server->listeners[--server->listener_count]);
}

/* On failure nothing stays bound. */
static ListenResult bind_all(Server *server, const ListenPlan *plan, uint16_t *port, Error *err)
{
    *port = plan->port;
    for (size_t i = 0; i < plan->count; i++) {
        EndpointText where = endpoint_text(plan->addresses[i], *port);
        ListenResult result =
            os_socket_listen(plan->addresses[i], port, where.text, &server->listeners[i], err);
        if (result == LISTEN_NO_SUCH_ADDRESS && i > 0)
            break;
        if (result == LISTEN_OK) {
            server->listener_count++;
            continue;
        }
        close_listeners(server);
        if (result == LISTEN_PORT_TAKEN)
            error_set(err, "cannot listen on %s: port %d is taken%s; choose another with --port",
                      where.text, *port, *port == DEFAULT_PORT ? ", perhaps by Ollama" : "");
        return result;
    }
    return LISTEN_OK;
}

static bool start_listening(Server *server, const ListenPlan *plan, Error *err)
{
    /* A port that is free on the first address may be taken on the second. */
    uint16_t port;
    ListenResult result = bind_all(server, plan, &port, err);
    for (int i = 1; result == LISTEN_PORT_TAKEN && !plan->port && i < FREE_PORT_TRIES; i++)
        result = bind_all(server, plan, &port, err);
    if (result != LISTEN_OK)
        return false;

    IpAddress first = plan->addresses[0];
    server->site.access.loopback_only = ip_is_loopback(first);
    for (size_t i = 0; i < server->listener_count; i++)
        print_err("listening on http://%s\n", endpoint_text(plan->addresses[i], port).text);
    if (!ip_is_loopback(first))
        print_err("warning: anyone who can reach this address can use the model\n");
    server->endpoint = endpoint_text(ip_is_wildcard(first) ? ip_loopback_v4 : first, port);
    return true;
}

bool server_open(const ServerOptions *options, Arena *mem, Server **out, Error *err)
{
    Server *server = ARENA_NEW(mem, Server);
    if (!server)
        return fail(err, "no memory for the server");
    Site *site = &server->site;
    os_host_name(server->machine_name);
    server->max_queue = options->max_queue;
    site->served = (Served){ .name = options->name,
                             .other_name = options->other_name,
                             .created = options->created,
                             .defaults = options->defaults,
                             .max_choices = MIN(options->max_queue, (size_t)MAX_CHOICES) };
    site->access = (AccessRules){ .machine_name = str_from_c(server->machine_name),
                                  .origins = options->origins };
    site->limits = (HttpLimits){ .max_body = MAX_BODY,
                                 .body_budget = BODY_BUDGET,
                                 .timeout_ns = options->timeout_ns,
                                 .idle_ns = IDLE_NS,
                                 .drain_ns = DRAIN_NS };
    site->ping_ns = options->ping_ns;
    *out = server;
    return start_listening(server, &options->listen, err) &&
           intake_start(&site->intake, &site->served, err);
}

/* ---- News from other threads ---- */

static void wake(void *context)
{
    (void)context;
    os_socket_wake();
}

/* A bad default would otherwise show only as a 400 to every client. */
static bool check_defaults(const Served *served, Error *err)
{
    Request request = served->defaults;
    request.kind = PROMPT_TOKENS;
    request.tokens = (const int32_t[]){ 0 };
    request.token_count = 1;
    Refusal refusal;
    return service_check(served->service, &request, &refusal) ||
           fail(err, "with these flags every request would be refused: %s", refusal.error.text);
}

/* Only a warning: completions need no template, and a template may want other messages. */
static bool try_chat(const Served *served, bool *works, Error *err)
{
    Arena mem;
    if (!arena_create(&mem, MIB, err))
        return false;
    Json messages;
    bool ok = json_parse(STR(SAMPLE_MESSAGES), &mem, &messages, err);
    Request request = served->defaults;
    request.kind = PROMPT_CHAT;
    request.messages = &messages;
    Refusal refusal;
    *works = ok && service_check(served->service, &request, &refusal);
    if (ok && !*works)
        print_err("warning: a simple chat would be refused: %s\n", refusal.error.text);
    arena_destroy(&mem);
    return ok;
}

bool server_set_model(Server *server, const TextModel *model, Error *err)
{
    Served *served = &server->site.served;
    ServiceOptions options = { .model = model, .max_jobs = server->max_queue, .wake = wake };
    bool chats;
    if (!service_start(&options, &served->service, err) || !check_defaults(served, err) ||
        !try_chat(served, &chats, err))
        return false;
    served->tokenizer = model->tokenizer;
    served->context = instance_info(model->instance)->context;
    atomic_store(&server->site.loaded, true);
    print_err("ready, serving '%.*s'; try:\n  curl http://%s/v1/%s\n", STR_ARG(served->name),
              server->endpoint.text,
              chats ? "chat/completions -d '{\"messages\":" SAMPLE_MESSAGES "}'"
                    : "completions -d '{\"prompt\":\"Once upon a time\",\"max_tokens\":32}'");
    return true;
}

void server_set_sha256(Server *server, const uint8_t digest[SHA256_BYTES])
{
    format_hex(server->site.sha256, digest, SHA256_BYTES);
    atomic_store(&server->site.hashed, true);
    print_err("model sha256: %s\n", server->site.sha256);
}

void server_fail(Server *server, const Error *why)
{
    server->failure = *why;
    atomic_store(&server->failed, true);
    os_socket_wake();
}

/* ---- The event loop ---- */

/* Out of room, a newcomer displaces whoever has kept us waiting longest. If nobody has for long,
 * it stays in the backlog, and the listeners go unwatched for a while so the loop can sleep. */
static void make_room(Server *server, uint64_t now)
{
    Client *slowest = NULL;
    uint64_t since = UINT64_MAX;
    for (size_t i = 0; i < server->client_count; i++) {
        if (client_stalled_since(server->clients[i]) < since) {
            slowest = server->clients[i];
            since = client_stalled_since(slowest);
        }
    }
    if (slowest && now - since >= EVICT_AFTER_NS)
        client_hang_up(slowest, now);
    else
        server->accept_after = now + ACCEPT_PAUSE_NS;
}

static void accept_client(Server *server, OsSocket listener, uint64_t now)
{
    OsSocket socket;
    SocketResult result = server->client_count < SERVER_MAX_CONNECTIONS
                              ? os_socket_accept(listener, &socket)
                              : SOCKET_FAILED;
    if (result == SOCKET_FAILED)
        make_room(server, now);
    Client *client = result == SOCKET_DONE ? client_open(&server->site, socket, now) : NULL;
    if (client)
        server->clients[server->client_count++] = client;
}

/* Sleeps until something happens, or until the deadline, then serves everybody once. */
static void take_turn(Server *server, uint64_t deadline)
{
    SocketWatch watches[SOCKET_MAX_WATCHES];
    int watch_of[SERVER_MAX_CONNECTIONS];
    uint64_t now = os_monotonic_ns();
    size_t listeners = now >= server->accept_after ? server->listener_count : 0;
    if (now < server->accept_after)
        deadline = MIN(deadline, server->accept_after);

    size_t watched = 0, clients = server->client_count;
    for (; watched < listeners; watched++)
        watches[watched] = (SocketWatch){ server->listeners[watched], .wanted = SOCKET_READABLE };
    for (size_t i = 0; i < clients; i++) {
        uint64_t due = client_deadline(server->clients[i]);
        deadline = MIN(deadline, due);
        watch_of[i] =
            client_watch(server->clients[i], &watches[watched]) ? (int)watched++ : NOT_WATCHED;
    }
    os_socket_wait(watches, watched,
                   deadline == UINT64_MAX ? OS_FOREVER : deadline - MIN(deadline, now));

    now = os_monotonic_ns();
    server->client_count = 0;
    for (size_t i = 0; i < clients; i++) {
        uint8_t ready = watch_of[i] == NOT_WATCHED ? 0 : watches[watch_of[i]].ready;
        if (client_serve(server->clients[i], ready, now))
            server->clients[server->client_count++] = server->clients[i];
    }
    for (size_t i = 0; i < listeners; i++) {
        if (watches[i].ready)
            accept_client(server, server->listeners[i], now);
    }
}

bool server_run(Server *server, Error *err)
{
    while (!os_stop_requested() && !atomic_load(&server->failed))
        take_turn(server, UINT64_MAX);
    bool failed = atomic_load(&server->failed);

    close_listeners(server);
    server->site.stopping = true;
    os_socket_wake();
    uint64_t deadline = os_monotonic_ns() + STOP_NS;
    while (server->client_count && os_monotonic_ns() < deadline) {
        os_clear_stop_request(); /* or the wait would not sleep */
        take_turn(server, deadline);
    }
    return !failed || fail(err, "%s", server->failure.text);
}
