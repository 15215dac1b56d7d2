/* One accepted socket: moves its bytes, routes its requests and logs them. */
#ifndef NET_CLIENT_H
#define NET_CLIENT_H

#include "net/site.h"
#include "rt/platform.h"

typedef struct Client Client;

/* Takes over the socket. NULL, with the socket closed, if there is no memory. A surplus client is
 * one past the limit: it gets one reply, which is a 503 unless an operator asks. */
MUST_USE Client *client_open(Site *site, OsSocket socket, bool surplus, uint64_t now);

/* Does a bounded share of work, given what the socket is ready for. False once it has been freed.
 */
MUST_USE bool client_serve(Client *client, uint8_t ready, uint64_t now);

/* Whether it holds one of the site's max_connections. */
bool client_holds_place(const Client *client);
/* Whether a request has arrived whose reply has not all been sent. */
bool client_is_owed_reply(const Client *client);
/* Whether its next moves may be many: a body, or the pieces of a reply. */
bool client_is_bulky(const Client *client);

/* What to wait for. Returns false if it is only a wake-up. */
MUST_USE bool client_watch(const Client *client, SocketWatch *watch);
/* When to serve it even if nothing happens; UINT64_MAX for never. */
uint64_t client_deadline(const Client *client);

/* Since when the next move has been the peer's; UINT64_MAX if it is ours. */
uint64_t client_stalled_since(const Client *client);
/* Closes the socket and cancels its work. A later client_serve frees it. */
void client_hang_up(Client *client);

#endif
