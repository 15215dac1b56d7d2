/* A growable byte buffer. An append that would pass the limit or exhaust the arena adds nothing
 * and sets `overflow`; so does every later one. Check the flag once, at the end. */
#ifndef RT_BUFFER_H
#define RT_BUFFER_H

#include <stdarg.h>

#include "rt/arena.h"
#include "rt/base.h"

typedef struct {
    uint8_t *ptr; /* growth may move the bytes; the old copy stays valid in the arena */
    size_t len, cap, limit;
    Arena *mem;
    bool overflow;
} Buffer;

/* Allocates nothing yet. A limit of SIZE_MAX leaves the arena as the only bound. */
Buffer buffer_make(Arena *mem, size_t limit);
/* A buffer over the caller's storage, which never grows. */
Buffer buffer_fixed(void *storage, size_t size);

void buffer_append(Buffer *buffer, Str bytes);
void buffer_append_c(Buffer *buffer, const char *text);
void buffer_append_byte(Buffer *buffer, uint8_t byte);
PRINTF_LIKE(2, 3) void buffer_printf(Buffer *buffer, const char *format, ...);
PRINTF_LIKE(2, 0) void buffer_vprintf(Buffer *buffer, const char *format, va_list args);

/* Appends len bytes for the caller to fill, and returns them; NULL on overflow. */
MUST_USE uint8_t *buffer_extend(Buffer *buffer, size_t len);

/* Empties the buffer and clears the flag, keeping the storage. */
void buffer_clear(Buffer *buffer);

static inline Str buffer_str(const Buffer *buffer)
{
    return (Str){ buffer->ptr, buffer->len };
}

#endif
