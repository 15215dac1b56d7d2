/* The HTTP server: one thread runs its event loop, and never waits for the model or for a client.
 * It is meant to last until the process exits, so nothing here is freed. */
#ifndef NET_SERVER_H
#define NET_SERVER_H

#include "int/audit/log.h"
#include "net/address.h"
#include "net/keys.h"
#include "net/models/store.h"

enum {
    SERVER_MAX_CONNECTIONS = 1000, /* within the usual limit of 1024 descriptors */
    SERVER_MAX_QUEUE = 900,        /* so that a full queue leaves connections for other requests */
};

typedef struct Server Server;

/* Whatever these point to must outlive the server. */
typedef struct {
    ListenPlan listen;
    Str origins; /* as in AccessRules */
    ApiKeys keys;
    StoreOptions models;    /* the server fills in `wake` and `recorder` */
    AuditLog *audit_log;    /* may be NULL */
    size_t max_connections; /* from 1 to SERVER_MAX_CONNECTIONS */
    uint64_t timeout_ns, ping_ns;
    uint64_t drain_ns; /* that running answers get, once a stop is requested */
} ServerOptions;

/* Checks the models' path, then binds the port and logs it. Clients wait in the backlog until
 * server_run. It starts no thread, which a sandbox with folders could not confine. */
MUST_USE bool server_open(const ServerOptions *options, Arena *mem, Server **out, Error *err);

/* Starts loading, and serves until a stop is requested or the models fail; then drains.
 * Other threads may still be running on return, so exit rather than free what they use. */
MUST_USE bool server_run(Server *server, Arena *mem, Error *err);

#endif
