/* The server's side of one HTTP connection, as a state machine that does no I/O and reads no
 * clock. The caller moves bytes in and out, and calls http_advance after anything has changed:
 *
 *     HTTP_WAITING -> HTTP_HEAD -> HTTP_BODY -> HTTP_REQUEST -> HTTP_REPLYING -> HTTP_WAITING ...
 *
 * A fault on the way leads to HTTP_REJECTED, which is answered like a request. A connection that
 * is not kept alive ends with HTTP_DRAINING. Requests are handled one at a time, so pipelined ones
 * wait their turn. */
#ifndef NET_HTTP_CONNECTION_H
#define NET_HTTP_CONNECTION_H

#include "net/http/chunked.h"
#include "net/http/request.h"

enum { HTTP_MAX_HEAD = 32 << 10, HTTP_IO_BYTES = 16 << 10, HTTP_MAX_REPLY_FIELDS = 4 << 10 };

/* What all connections share. */
typedef struct {
    size_t max_body;
    size_t body_budget; /* bytes left for the bodies of all requests together */
    /* For a whole head; and how far a body, or the reading of a reply, may fall behind the pace. */
    uint64_t timeout_ns;
    uint64_t idle_ns; /* between requests */
    uint64_t drain_ns;
    uint64_t ns_per_byte; /* that pace: the time that each byte earns, which cannot be saved up */
    /* This much of each body is outside the budget, so that large ones cannot shut out the rest. */
    size_t small_body;
    /* Asked before a body that is not small, or that waits for a 100, is read. If it gives false
     * the request comes without its body, and is the connection's last. May be NULL. */
    bool (*wants_body)(const void *context, const HttpRequest *request);
    const void *context;
} HttpLimits;

typedef enum {
    HTTP_WAITING,
    HTTP_HEAD,
    HTTP_BODY,
    HTTP_REQUEST,  /* request and body are whole: reply, now or later */
    HTTP_REJECTED, /* reply with `rejection` and `why`; request may be partly filled */
    HTTP_REPLYING,
    /* End the output but go on reading: closing a socket with unread input resets it, and the
     * client would lose the reply. */
    HTTP_DRAINING,
    HTTP_CLOSED,
} HttpState;

typedef struct {
    /* For the caller to read. The request and its body last until the reply has been sent. */
    HttpState state;
    HttpRequest request;
    Buffer body;
    HttpStatus rejection;
    Error why;

    HttpLimits *limits;
    uint64_t waiting_since; /* as if the peer had kept the pace until then, and stopped */
    uint64_t drained_at;
    Arena body_mem;
    ChunkedDecoder chunks;
    Str unsent; /* of the reply's body, not yet in output */
    bool body_skipped, reply_chunked, reply_bodiless, reply_ended, keep_alive;
    size_t head_len, input_start, input_end, output_start, output_end;
    uint8_t head[HTTP_MAX_HEAD], input[HTTP_IO_BYTES], output[HTTP_IO_BYTES];
} HttpConnection;

void http_open(HttpConnection *conn, HttpLimits *limits, uint64_t now);
/* Frees the body. */
void http_close(HttpConnection *conn);

/* Makes all the progress that the bytes at hand and the time allow. */
HttpState http_advance(HttpConnection *conn, uint64_t now);
/* When http_advance will next time out; UINT64_MAX while the server owes the next move. */
uint64_t http_deadline(const HttpConnection *conn);

/* If so, put up to HTTP_IO_BYTES in conn->input and report their number. */
bool http_wants_input(const HttpConnection *conn);
void http_received(HttpConnection *conn, size_t len);

/* Bytes to send, and how many of them went. */
Str http_output(const HttpConnection *conn);
void http_sent(HttpConnection *conn, size_t len, uint64_t now);

typedef struct {
    HttpStatus status;
    const char *content_type; /* NULL for none */
    Str fields;               /* whole lines, HTTP_MAX_REPLY_FIELDS bytes at most */
    Str body;                 /* borrowed until http_reply_is_drained */
    bool more;                /* http_reply_more will add to the body */
    bool last;                /* the connection closes after it */
} HttpReply;

/* In HTTP_REQUEST or HTTP_REJECTED. The reply to HEAD is sent without its body. */
void http_reply(HttpConnection *conn, const HttpReply *reply, uint64_t now);
/* Whether all of the reply so far has been sent. */
bool http_reply_is_drained(const HttpConnection *conn);
/* Adds a piece, borrowed like the first, to a drained reply. */
void http_reply_more(HttpConnection *conn, Str piece, bool more, uint64_t now);

#endif
