#include "int/decode/answer.h"

#include "rt/str.h"

enum { REPLACEMENT_BYTES = 3 }; /* the most text that one appended byte can become */

/* Knuth-Morris-Pratt, so that the cost of a byte does not grow with a stop string's length. */
struct StopMatcher {
    Str text;
    uint32_t *border; /* [n]: the longest proper prefix of text[0, n) that also ends it */
    size_t matched;   /* the longest prefix of text that ends the answer */
};

static size_t matcher_step(const StopMatcher *stop, size_t matched, uint8_t byte)
{
    while (matched && (matched == stop->text.len || stop->text.ptr[matched] != byte))
        matched = stop->border[matched];
    return matched + (stop->text.ptr[matched] == byte);
}

static bool matcher_init(StopMatcher *stop, Str text, Arena *mem)
{
    stop->border = ARENA_ARRAY(mem, uint32_t, text.len + 1);
    if (!stop->border || !str_copy(mem, text, &stop->text))
        return false;
    for (size_t n = 1; n < text.len; n++)
        stop->border[n + 1] = (uint32_t)matcher_step(stop, stop->border[n], text.ptr[n]);
    return true;
}

size_t answer_capacity(size_t max_bytes)
{
    return max_bytes * REPLACEMENT_BYTES;
}

size_t answer_size(size_t max_bytes, const Str *stops, size_t stop_count)
{
    size_t size = answer_capacity(max_bytes) + stop_count * sizeof(StopMatcher);
    for (size_t i = 0; i < stop_count; i++)
        size += (stops[i].len + 1) * (1 + sizeof(uint32_t));
    return size + (2 + 2 * stop_count) * ARENA_BLOCK_OVERHEAD;
}

bool answer_init(Answer *answer, size_t max_bytes, const Str *stops, size_t stop_count, Arena *mem)
{
    *answer = (Answer){ .cap = answer_capacity(max_bytes), .stop_count = stop_count };
    answer->text = ARENA_ARRAY(mem, uint8_t, answer->cap);
    answer->stops = ARENA_ARRAY(mem, StopMatcher, stop_count);
    if (!answer->text || !answer->stops)
        return false;
    for (size_t i = 0; i < stop_count; i++)
        if (!matcher_init(&answer->stops[i], stops[i], mem))
            return false;
    return true;
}

static void emit(Answer *answer, uint32_t code)
{
    uint8_t bytes[UTF8_MAX_BYTES];
    size_t len = utf8_encode(code, bytes);
    ASSERT(len <= answer->cap - answer->len);
    memcpy(answer->text + answer->len, bytes, len);
    answer->len += len;
    answer->partial_len = 0;
}

/* Returns the offset of the character that the byte belongs to. */
static size_t push_byte(Answer *answer, uint8_t byte)
{
    answer->partial[answer->partial_len++] = byte;
    Utf8Char next = utf8_decode(str_make(answer->partial, answer->partial_len));
    if (next.status == UTF8_INVALID && answer->partial_len > 1) {
        emit(answer, UTF8_REPLACEMENT);
        answer->partial[answer->partial_len++] = byte;
        next = utf8_decode(str_make(answer->partial, 1));
    }
    size_t offset = answer->len;
    if (next.status != UTF8_INCOMPLETE)
        emit(answer, next.code);
    return offset;
}

/* Runs the matchers over the text from `begin` on, and moves `released`. */
static void search_stops(Answer *answer, size_t begin)
{
    size_t cut = SIZE_MAX;
    size_t held = 0;
    for (size_t i = 0; i < answer->stop_count; i++) {
        StopMatcher *stop = &answer->stops[i];
        for (size_t at = begin; stop->text.len && at < answer->len; at++) {
            stop->matched = matcher_step(stop, stop->matched, answer->text[at]);
            if (stop->matched == stop->text.len && at + 1 - stop->matched < cut) {
                cut = at + 1 - stop->matched;
                answer->stop_index = i;
            }
        }
        held = MAX(held, stop->matched);
    }
    answer->stopped = cut != SIZE_MAX;
    answer->released = answer->stopped ? cut : answer->len - held;
}

size_t answer_append(Answer *answer, Str bytes)
{
    ASSERT(!answer->stopped);
    size_t begin = answer->len;
    size_t offset = bytes.len ? push_byte(answer, bytes.ptr[0]) : begin;
    for (size_t i = 1; i < bytes.len; i++)
        push_byte(answer, bytes.ptr[i]);
    search_stops(answer, begin);
    return offset;
}

void answer_finish(Answer *answer)
{
    if (!answer->stopped && answer->partial_len) {
        size_t begin = answer->len;
        emit(answer, UTF8_REPLACEMENT);
        search_stops(answer, begin);
    }
    if (!answer->stopped)
        answer->released = answer->len;
}
