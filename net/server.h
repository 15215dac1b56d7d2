/* The HTTP server: one thread runs its event loop, and never waits for the model or for a client.
 * It is meant to last until the process exits, so nothing here is freed. */
#ifndef NET_SERVER_H
#define NET_SERVER_H

#include "net/address.h"
#include "net/api/api.h"

enum {
    SERVER_MAX_CONNECTIONS = 1000, /* within the usual limit of 1024 descriptors */
    SERVER_MAX_QUEUE = 900,        /* so that a full queue leaves connections for /health */
};

typedef struct Server Server;

/* Whatever these point to must outlive the server. */
typedef struct {
    ListenPlan listen;
    Str origins;          /* as in AccessRules */
    Str name, other_name; /* as in Served; MAX_MODEL_NAME bytes at most */
    int64_t created;
    Request defaults;
    size_t max_queue; /* answers running and waiting, from 1 to SERVER_MAX_QUEUE */
    uint64_t timeout_ns, ping_ns;
} ServerOptions;

/* Binds the port and logs it. Clients wait in the backlog until server_run. */
MUST_USE bool server_open(const ServerOptions *options, Arena *mem, Server **out, Error *err);

/* Serves until a stop is requested or server_fail is called, then gives replies a moment to end.
 * Other threads may still be running on return, so exit rather than free what they use. */
MUST_USE bool server_run(Server *server, Error *err);

/* Any thread may call each of the rest, once. */

/* Ends the 503s of loading, and logs a command to try. */
MUST_USE bool server_set_model(Server *server, const TextModel *model, Error *err);
void server_set_sha256(Server *server, const uint8_t digest[SHA256_BYTES]);
/* Makes server_run fail with this error. */
void server_fail(Server *server, const Error *why);

#endif
