/* Shorthand for writing a reply's texts as JSON. */
#ifndef NET_API_PUT_H
#define NET_API_PUT_H

#include "net/api/api.h"
#include "rt/json_put.h"

/* Adds text to the string that was written last. */
static inline void extend_string(JsonWriter *w, Str text)
{
    Buffer *out = w->out;
    size_t seam = out->len;
    json_quote(out, text);
    if (out->overflow)
        return;
    memmove(out->ptr + seam - 1, out->ptr + seam + 1, out->len - seam - 1); /* two quotes go */
    out->len -= 2;
}

/* The texts of one kind, as one string. */
static inline void put_parts(JsonWriter *w, const char *key, Parts parts, PartKind kind)
{
    put_str(w, key, STR(""));
    for (size_t i = 0, taken = 0; i < parts.count; i++) {
        if (parts.items[i].kind != kind)
            continue;
        if (taken++)
            extend_string(w, STR(TEXT_GAP));
        extend_string(w, parts.items[i].text);
    }
}

/* With the request, these decide the answer. */
static inline void put_origin(Reply *reply)
{
    put_count(&reply->json, "seed", reply->seed);
    put_text(&reply->json, "system_fingerprint", reply->served->fingerprint.text);
}

/* Of a complete choice: its digest, and its receipt if that was asked for. */
static inline void put_evidence(JsonWriter *w, const Choice *choice)
{
    put_sha256(w, "digest", choice->summary->digest);
    if (!job_receipt(choice->job).len)
        return;
    json_write_key(w, "receipt");
    json_write_raw(w, job_receipt(choice->job));
}

#endif
