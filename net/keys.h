/* API keys. Only their hashes are kept. */
#ifndef NET_KEYS_H
#define NET_KEYS_H

#include "net/http/request.h"
#include "rt/arena.h"
#include "rt/sha256.h"

enum { MAX_KEYS = 4096, MAX_KEY_BYTES = 4096 };

/* With none, every request is let in. */
typedef struct {
    uint8_t (*hashes)[SHA256_BYTES];
    size_t count;
} ApiKeys;

/* Input:   one key of visible ASCII on each line. Blank lines, white space round a key, and a
 *          comment that begins with '#', at the start of a line or after white space, are ignored.
 * Failure: also if there is no key. The message gives the line, and never quotes it. */
MUST_USE bool keys_parse(Str text, Arena *mem, ApiKeys *out, Error *err);

typedef enum { KEY_ACCEPTED, KEY_MISSING, KEY_WRONG } KeyVerdict;

/* Looks in "Authorization: Bearer" and in "x-api-key"; one right key is enough. The time that it
 * takes says nothing of the keys but their number. */
KeyVerdict keys_check(const ApiKeys *keys, const HttpRequest *request);

#endif
