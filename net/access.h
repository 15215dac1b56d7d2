/* Which Host and Origin headers are let in. Both rules keep a web page that the user happens to
 * open from using the server; neither authenticates anybody. */
#ifndef NET_ACCESS_H
#define NET_ACCESS_H

#include "net/http/request.h"
#include "rt/buffer.h"

typedef struct {
    bool loopback_only; /* the server listens on nothing else, so Host is checked */
    Str machine_name;
    Str origins; /* further origins, separated by commas; one '*' in each matches anything */
} AccessRules;

/* Refuses an entry that no browser's Origin could match. */
MUST_USE bool access_check_origin_list(Str origins, Error *err);

MUST_USE bool access_check(const AccessRules *rules, const HttpRequest *request, Error *err);

/* Appends the CORS fields for the reply, in under 3 KiB: none unless the origin is allowed. */
void access_write_fields(const AccessRules *rules, const HttpRequest *request, Buffer *fields);

#endif
