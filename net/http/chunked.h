/* Decodes a chunked request body (RFC 9112, section 7.1) that arrives in pieces of any size. */
#ifndef NET_HTTP_CHUNKED_H
#define NET_HTTP_CHUNKED_H

#include "rt/buffer.h"

/* Starts as {0}. */
typedef struct {
    enum {
        CHUNK_SIZE,
        CHUNK_EXTENSION,
        CHUNK_DATA,
        CHUNK_DATA_END,
        CHUNK_TRAILER,
    } place;
    bool after_cr;
    uint64_t remaining; /* of this chunk's data */
    size_t line_len;
    size_t ignored; /* bytes of extensions and trailers */
} ChunkedDecoder;

typedef enum { CHUNKED_MORE, CHUNKED_DONE, CHUNKED_MALFORMED, CHUNKED_TOO_LARGE } ChunkedStatus;

/* Moves data from the front of *in to body, up to body's limit. CHUNKED_MORE takes all of *in;
 * CHUNKED_DONE leaves what follows the body. Any other status is final too. */
MUST_USE ChunkedStatus chunked_decode(ChunkedDecoder *decoder, Str *in, Buffer *body);

#endif
