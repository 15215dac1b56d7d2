#include "net/http/chunked.h"

#include "rt/str.h"

enum { MAX_SIZE_DIGITS = 16, MAX_IGNORED_BYTES = 16 << 10 };

static ChunkedStatus end_line(ChunkedDecoder *decoder, const Buffer *body)
{
    bool empty = decoder->line_len == 0;
    decoder->line_len = 0;
    if (decoder->place == CHUNK_TRAILER)
        return empty ? CHUNKED_DONE : CHUNKED_MORE;
    if (decoder->place == CHUNK_DATA_END) {
        decoder->place = CHUNK_SIZE;
        return CHUNKED_MORE;
    }
    if (empty)
        return CHUNKED_MALFORMED;
    if (decoder->remaining > body->limit - body->len)
        return CHUNKED_TOO_LARGE;
    decoder->place = decoder->remaining ? CHUNK_DATA : CHUNK_TRAILER;
    return CHUNKED_MORE;
}

/* Only CRLF ends a line here: parsers that disagree on a lone LF disagree on where a body ends. */
static ChunkedStatus read_framing(ChunkedDecoder *decoder, uint8_t c, const Buffer *body)
{
    if (decoder->after_cr != (c == '\n'))
        return CHUNKED_MALFORMED;
    decoder->after_cr = c == '\r';
    if (c == '\r')
        return CHUNKED_MORE;
    if (c == '\n')
        return end_line(decoder, body);

    decoder->line_len++;
    if (decoder->place == CHUNK_DATA_END)
        return CHUNKED_MALFORMED;
    if (decoder->place != CHUNK_SIZE)
        return ++decoder->ignored > MAX_IGNORED_BYTES ? CHUNKED_MALFORMED : CHUNKED_MORE;

    int digit = hex_digit_value(c);
    if (digit >= 0 && decoder->line_len <= MAX_SIZE_DIGITS)
        decoder->remaining = decoder->remaining << 4 | (uint64_t)digit;
    else if (decoder->line_len > 1 && (c == ';' || c == ' ' || c == '\t'))
        decoder->place = CHUNK_EXTENSION;
    else
        return CHUNKED_MALFORMED;
    return CHUNKED_MORE;
}

ChunkedStatus chunked_decode(ChunkedDecoder *decoder, Str *in, Buffer *body)
{
    ChunkedStatus status = CHUNKED_MORE;
    while (status == CHUNKED_MORE && in->len) {
        size_t len = 1;
        if (decoder->place == CHUNK_DATA) {
            len = (size_t)MIN(decoder->remaining, in->len);
            buffer_append(body, str_slice(*in, 0, len));
            decoder->remaining -= len;
            if (!decoder->remaining)
                decoder->place = CHUNK_DATA_END;
        } else {
            status = read_framing(decoder, in->ptr[0], body);
        }
        *in = str_skip(*in, len);
    }
    return status;
}
