#include "net/server.h"

#include "int/audit/recorder.h"
#include "net/api/metrics.h"
#include "net/client.h"
#include "rt/format.h"
#include "rt/str.h"

#define MAX_BODY        (16 * MIB)
#define BODY_BUDGET     (256 * MIB)
#define IDLE_NS         (300 * NS_PER_SECOND) /* longer than clients' pools, so that they close first */
#define LINGER_NS       (10 * NS_PER_SECOND)
#define NS_PER_BYTE     (NS_PER_SECOND / KIB) /* the slowest pace that a client may keep up */
#define LAST_WORDS_NS   (1500 * NS_PER_MS)    /* for clients to read that their answers were cut */
#define LAST_ENTRIES_NS (10 * NS_PER_SECOND)  /* for the log, which waits for a forward pass */
#define EVICT_AFTER_NS  NS_PER_SECOND
#define ACCEPT_PAUSE_NS (20 * NS_PER_MS)
#define BULK_SLICE_NS   (2 * NS_PER_MS)

enum {
    FREE_PORT_TRIES = 16,
    NOT_WATCHED = -1,
    SURPLUS_CONNECTIONS = 12,
    MAX_CLIENTS = SERVER_MAX_CONNECTIONS + SURPLUS_CONNECTIONS,
    ACCEPTS_PER_TURN = 32,
};

_Static_assert(MAX_CLIENTS + MAX_LISTENERS <= SOCKET_MAX_WATCHES, "one wait for all");

struct Server {
    Site site;
    AuditLog *audit_log;
    uint64_t drain_ns;
    char machine_name[HOST_NAME_SIZE];
    EndpointText endpoint; /* where a client on this machine finds us */

    OsSocket listeners[MAX_LISTENERS];
    size_t listener_count;
    uint64_t accept_after;
    Client *clients[MAX_CLIENTS];
    size_t client_count;
    size_t unserved;     /* bulky clients that the present round has yet to reach */
    bool round_is_stale; /* news has come since it began, so another must follow */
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
    if (!ip_is_loopback(first) && !server->site.keys.count)
        print_err(
            "warning: anyone who can reach this address can use the model; see --api-key-file\n");
    server->endpoint = endpoint_text(ip_is_wildcard(first) ? ip_loopback_v4 : first, port);
    return true;
}

static void wake(void *context)
{
    (void)context;
    os_socket_wake();
}

bool server_open(const ServerOptions *options, Arena *mem, Server **out, Error *err)
{
    Server *server = ARENA_NEW(mem, Server);
    if (!server)
        return fail(err, "no memory for the server");
    Site *site = &server->site;
    os_host_name(server->machine_name);
    server->audit_log = options->audit_log;
    server->drain_ns = options->drain_ns;
    site->access = (AccessRules){ .machine_name = str_from_c(server->machine_name),
                                  .origins = options->origins };
    site->keys = options->keys;
    site->limits = (HttpLimits){ .max_body = MAX_BODY,
                                 .body_budget = BODY_BUDGET,
                                 .timeout_ns = options->timeout_ns,
                                 .idle_ns = IDLE_NS,
                                 .drain_ns = LINGER_NS,
                                 .ns_per_byte = NS_PER_BYTE,
                                 .small_body = SMALL_BODY,
                                 .wants_body = site_wants_body,
                                 .context = site };
    site->ping_ns = options->ping_ns;
    site->max_connections = options->max_connections;
    metrics_connections.limit = options->max_connections;
    metrics_connections.start_seconds = os_wall_seconds();
    StoreOptions models = options->models;
    models.wake = wake;
    *out = server;
    return store_open(&models, mem, &site->store, err) &&
           start_listening(server, &options->listen, err);
}

/* ---- Accepting ---- */

/* Closes the connection that has kept us waiting longest, unless that has not been long. */
static bool displace_slowest(Server *server, uint64_t now)
{
    Client *slowest = NULL;
    uint64_t since = UINT64_MAX;
    for (size_t i = 0; i < server->client_count; i++) {
        if (client_stalled_since(server->clients[i]) < since) {
            slowest = server->clients[i];
            since = client_stalled_since(slowest);
        }
    }
    if (!slowest || now - since < EVICT_AFTER_NS)
        return false;
    client_hang_up(slowest);
    metrics_connections.displaced++;
    return true;
}

static bool has_free_place(const Server *server)
{
    size_t held = 0;
    if (server->client_count < server->site.max_connections)
        return true;
    for (size_t i = 0; i < server->client_count; i++)
        held += client_holds_place(server->clients[i]);
    return held < server->site.max_connections;
}

/* With no descriptor or slot even to refuse it, a newcomer stays in the backlog. If nobody can be
 * displaced either, the listeners go unwatched for a while so that the loop can sleep. */
static bool accept_client(Server *server, OsSocket listener, bool surely_waits, uint64_t now)
{
    OsSocket socket;
    SocketResult result = server->client_count < server->site.max_connections + SURPLUS_CONNECTIONS
                              ? os_socket_accept(listener, &socket)
                              : SOCKET_FAILED;
    if (result == SOCKET_FAILED && surely_waits && !displace_slowest(server, now))
        server->accept_after = now + ACCEPT_PAUSE_NS;
    if (result != SOCKET_DONE)
        return false;
    bool surplus =
        !has_free_place(server) && !(displace_slowest(server, now) && has_free_place(server));
    metrics_connections.accepted++;
    metrics_connections.surplus += surplus;
    Client *client = client_open(&server->site, socket, surplus, now);
    if (client && client_serve(client, SOCKET_READABLE, now))
        server->clients[server->client_count++] = client;
    return true;
}

static void accept_clients(Server *server, OsSocket listener, size_t most)
{
    for (size_t i = 0; i < most && accept_client(server, listener, i == 0, os_monotonic_ns()); i++)
        continue;
}

/* ---- The event loop ---- */

/* Small requests are served in every turn. Those that move many bytes share a slice of each, and
 * carry on in the next, so that /health waits for one slice however many of them there are. */
static void serve_clients(Server *server, const uint8_t *ready)
{
    Client **clients = server->clients;
    size_t count = server->client_count;
    uint64_t now = os_monotonic_ns();
    for (size_t i = 0; i < count; i++)
        if (!client_is_bulky(clients[i]) && !client_serve(clients[i], ready[i], now))
            clients[i] = NULL;

    /* A wake-up in the middle of a round may have been for a client that it had passed. */
    server->round_is_stale = server->unserved != 0;
    size_t next = server->unserved ? server->unserved : count;
    for (uint64_t end = os_monotonic_ns() + BULK_SLICE_NS; next && now < end;) {
        Client **client = &clients[--next];
        if (!*client || !client_is_bulky(*client))
            continue;
        if (!client_serve(*client, ready[next], now))
            *client = NULL;
        now = os_monotonic_ns();
    }

    server->client_count = server->unserved = 0;
    for (size_t i = 0; i < count; i++) {
        if (!clients[i])
            continue;
        clients[server->client_count++] = clients[i];
        server->unserved += i < next;
    }
}

/* Sleeps until something happens, or until the deadline, then serves. */
static void take_turn(Server *server, uint64_t deadline)
{
    SocketWatch watches[SOCKET_MAX_WATCHES];
    int watch_of[MAX_CLIENTS];
    uint64_t now = os_monotonic_ns();
    size_t listeners = now >= server->accept_after ? server->listener_count : 0;
    if (now < server->accept_after)
        deadline = MIN(deadline, server->accept_after);
    if (server->unserved || server->round_is_stale)
        deadline = 0;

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

    uint8_t ready[MAX_CLIENTS] = { 0 };
    for (size_t i = 0; i < clients; i++)
        ready[i] = watch_of[i] == NOT_WATCHED ? 0 : watches[watch_of[i]].ready;
    serve_clients(server, ready);
    for (size_t i = 0; i < listeners; i++)
        if (watches[i].ready)
            accept_clients(server, server->listeners[i], ACCEPTS_PER_TURN);
}

/* ---- Starting and stopping ---- */

static const char *sample_call(const Served *served, bool chats)
{
    Pooling pooling = pooling_of_file(served->card.file);
    if (pooling == POOLING_RANK)
        return "rerank -d '{\"query\":\"A pet\",\"documents\":[\"A car\",\"A cat\"]}'";
    if (pooling)
        return "embeddings -d '{\"input\":\"Hi\"}'";
    return chats ? "chat/completions -d '{\"messages\":" SAMPLE_MESSAGES "}'"
                 : "completions -d '{\"prompt\":\"Once upon a time\",\"max_tokens\":32}'";
}

static void announce(const Server *server, bool chats)
{
    const Catalog *catalog = store_borrow_catalog(server->site.store);
    const char *key = server->site.keys.count ? " -H \"Authorization: Bearer $KEY\"" : "";
    if (catalog_count(catalog) == 1)
        print_err("ready, serving '%.*s'; try:\n  curl%s http://%s/v1/%s\n",
                  STR_ARG(catalog_at(catalog, 0)->name), key, server->endpoint.text,
                  sample_call(catalog_at(catalog, 0), chats));
    else
        print_err("ready, serving %zu models; try:\n  curl%s http://%s/v1/models\n",
                  catalog_count(catalog), key, server->endpoint.text);
    store_return_catalog(catalog);
}

static bool owes_replies(const Server *server)
{
    for (size_t i = 0; i < server->client_count; i++)
        if (client_is_owed_reply(server->clients[i]))
            return true;
    return false;
}

/* Serves until no reply is owed, or for so long. Another Ctrl-C cuts that short. */
static void wind_down(Server *server, SiteStage stage, uint64_t patience_ns)
{
    uint64_t deadline = os_monotonic_ns() + patience_ns;
    server->site.stage = stage;
    os_socket_wake();
    do {
        os_clear_stop_request(); /* or the wait would not sleep */
        bool terminating = os_stop_requested();
        take_turn(server, deadline);
        if (!terminating && os_stop_requested())
            return;
    } while (owes_replies(server) && os_monotonic_ns() < deadline);
}

/* Hanging up cancels the answers of clients who have stopped reading, so that those are logged. */
static bool finish_audit_log(Server *server, Error *err)
{
    Recorder *recorder = store_recorder(server->site.store);
    if (!recorder_has_log(recorder))
        return true;
    for (size_t i = 0; i < server->client_count; i++)
        client_hang_up(server->clients[i]);
    RecorderState state = recorder_state(recorder, LAST_ENTRIES_NS);
    log_head_announce(state.head);
    return !state.outstanding ||
           fail(err, "unfinished answers that are not in the audit log: %zu", state.outstanding);
}

static void stop(Server *server, uint64_t drain_ns)
{
    /* Closing would reset those in the backlog, and a 503 is clearer. */
    server->site.stage = SITE_DRAINING;
    for (size_t i = 0; i < server->listener_count; i++)
        accept_clients(server, server->listeners[i], MAX_CLIENTS);
    close_listeners(server);
    if (drain_ns)
        print_err("draining: running answers have %llu s to finish\n",
                  (unsigned long long)(drain_ns / NS_PER_SECOND));
    wind_down(server, SITE_DRAINING, drain_ns);
    wind_down(server, SITE_STOPPING, LAST_WORDS_NS);
}

bool server_run(Server *server, Arena *mem, Error *err)
{
    Site *site = &server->site;
    Recorder *recorder;
    if (!recorder_start(server->audit_log, wake, mem, &recorder, err) ||
        !intake_start(&site->intake, err) || !store_start(site->store, recorder, err))
        return false;
    while (!os_stop_requested()) {
        StoreStatus status = store_status(site->store);
        if (status.stage == STORE_FAILED) {
            stop(server, 0);
            return fail(err, "%s", status.failure->text);
        }
        if (status.stage == STORE_READY && site->stage == SITE_LOADING) {
            site->stage = SITE_SERVING;
            announce(server, status.chats);
        }
        take_turn(server, UINT64_MAX);
    }
    stop(server, server->drain_ns);
    bool logged = finish_audit_log(server, err);
    store_save_prompts(site->store);
    return logged;
}
