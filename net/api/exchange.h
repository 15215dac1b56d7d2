/* One generating request, from its body to the last byte of its reply, in any dialect.
 * It does no I/O. One thread at a time may use it. */
#ifndef NET_API_EXCHANGE_H
#define NET_API_EXCHANGE_H

#include "net/api/api.h"

typedef struct Exchange Exchange;

/* tail and query are copied, for Incoming. NULL if there is no memory. */
MUST_USE Exchange *exchange_create(ModelStore *store, const Route *route, Str tail, Str query,
                                   uint64_t arrived_ns);
/* Parses the body, renders, tokenizes and queues it: slow for a large body, so keep it off the
 * event loop. Nothing points into the body afterwards. A refusal queues nothing, and comes as
 * PIECE_ERROR. */
void exchange_start(Exchange *exchange, Str body);

typedef enum {
    EXCHANGE_STARTED,
    EXCHANGE_PARKED,  /* its model is not loaded: wait for the store's wake-up */
    EXCHANGE_RESTART, /* that wait is over: call exchange_start again */
} ExchangeStage;

/* After exchange_start. */
ExchangeStage exchange_stage(const Exchange *exchange);
/* Cancels whatever still runs. Accepts NULL. */
void exchange_destroy(Exchange *exchange);

typedef enum {
    PIECE_NONE, /* wait for the service's wake-up */
    PIECE_MORE, /* may be empty, at the start of a stream */
    PIECE_LAST,
    PIECE_ERROR, /* see exchange_error; after a PIECE_MORE, all that is left is to hang up */
} PieceKind;

/* The next bytes of the reply, which last until the next call. It does a bounded amount of work.
 * With keep_alive, a stream that has nothing to say gives an empty delta. */
MUST_USE PieceKind exchange_next(Exchange *exchange, bool keep_alive, Str *piece);
/* Makes exchange_next report this error, unless all generation is over. */
void exchange_abort(Exchange *exchange, const ApiError *error);

bool exchange_is_stream(const Exchange *exchange);
HttpStatus exchange_status(const Exchange *exchange);
const char *exchange_content_type(const Exchange *exchange);
/* NULL if there has been none. */
const ApiError *exchange_error(const Exchange *exchange);
/* When exchange_next met the first token; 0 if it has not. */
uint64_t exchange_first_token_ns(const Exchange *exchange);
/* Model, counts, seed and digest for the log, and no text. */
void exchange_describe(const Exchange *exchange, Buffer *out);

#endif
