/* One accepted socket: moves its bytes, routes its requests and logs them. */
#ifndef NET_CLIENT_H
#define NET_CLIENT_H

#include "net/access.h"
#include "net/http/connection.h"
#include "net/intake.h"
#include "rt/platform.h"

/* What all clients share. Other threads set only the atomic fields, after what those guard. */
typedef struct {
    Served served;
    _Atomic bool loaded;
    char sha256[SHA256_HEX_SIZE];
    _Atomic bool hashed;
    AccessRules access;
    HttpLimits limits;
    uint64_t ping_ns; /* the silence after which a stream sends an empty delta */
    Intake intake;
    bool stopping;
} Site;

typedef struct Client Client;

/* Takes over the socket. NULL, with the socket closed, if there is no memory. */
MUST_USE Client *client_open(Site *site, OsSocket socket, uint64_t now);

/* Does a bounded share of work, given what the socket is ready for. False once it has been freed.
 */
MUST_USE bool client_serve(Client *client, uint8_t ready, uint64_t now);

/* What to wait for. Returns false if it is only a wake-up. */
MUST_USE bool client_watch(const Client *client, SocketWatch *watch);
/* When to serve it even if nothing happens; UINT64_MAX for never. */
uint64_t client_deadline(const Client *client);

/* Since when the next move has been the peer's; UINT64_MAX if it is ours. */
uint64_t client_stalled_since(const Client *client);
/* Closes the socket and cancels its work. A later client_serve frees it. */
void client_hang_up(Client *client, uint64_t now);

#endif
