/* What all clients share, and the checks that a request must pass before its body matters. */
#ifndef NET_SITE_H
#define NET_SITE_H

#include "net/access.h"
#include "net/http/connection.h"
#include "net/intake.h"
#include "net/keys.h"
#include "net/models/store.h"

typedef enum {
    SITE_LOADING,
    SITE_SERVING,
    SITE_DRAINING, /* new requests are refused, and running ones may finish */
    SITE_STOPPING, /* those are ended too */
} SiteStage;

/* The event loop's own. */
typedef struct {
    SiteStage stage;
    ModelStore *store;
    AccessRules access;
    ApiKeys keys;
    HttpLimits limits;
    uint64_t ping_ns; /* the silence after which a stream sends an empty delta */
    size_t max_connections;
    Intake intake;
} Site;

extern const ApiError site_stopping_error;

/* Host, origin, key, path and method: the verdict on a head never changes. route may be NULL. */
MUST_USE bool site_admits(const Site *site, const Route *route, const HttpRequest *request,
                          ApiError *error);
/* Whether the route can be served just now. `surplus` is for a connection past the limit. */
MUST_USE bool site_is_open(const Site *site, const Route *route, bool surplus, ApiError *error);
/* For HttpLimits, with the site as the context. */
bool site_wants_body(const void *site, const HttpRequest *request);

#endif
