#include "rt/buffer.h"

#include "rt/format.h"
#include "rt/str.h"

enum { FIRST_CAPACITY = 64 };

Buffer buffer_make(Arena *mem, size_t limit)
{
    return (Buffer){ .mem = mem, .limit = limit };
}

Buffer buffer_fixed(void *storage, size_t size)
{
    return (Buffer){ .ptr = storage, .cap = size, .limit = size };
}

static bool grow_to(Buffer *buffer, size_t cap)
{
    uint8_t *grown = buffer->mem ? arena_grow(buffer->mem, buffer->ptr, buffer->cap, cap, 1) : NULL;
    if (!grown)
        return false;
    buffer->ptr = grown;
    buffer->cap = cap;
    return true;
}

static bool make_room(Buffer *buffer, size_t len)
{
    if (len > buffer->limit - buffer->len)
        return false;
    size_t needed = buffer->len + len;
    if (buffer->ptr && needed <= buffer->cap)
        return true;
    size_t roomy = MIN(MAX(2 * buffer->cap, FIRST_CAPACITY), buffer->limit);
    return (roomy > needed && grow_to(buffer, roomy)) || grow_to(buffer, needed);
}

uint8_t *buffer_extend(Buffer *buffer, size_t len)
{
    if (buffer->overflow || !make_room(buffer, len)) {
        buffer->overflow = true;
        return NULL;
    }
    uint8_t *added = buffer->ptr + buffer->len;
    buffer->len += len;
    return added;
}

void buffer_append(Buffer *buffer, Str bytes)
{
    uint8_t *added = bytes.len ? buffer_extend(buffer, bytes.len) : NULL;
    if (added)
        memcpy(added, bytes.ptr, bytes.len);
}

void buffer_append_c(Buffer *buffer, const char *text)
{
    buffer_append(buffer, str_from_c(text));
}

void buffer_append_byte(Buffer *buffer, uint8_t byte)
{
    uint8_t *added = buffer_extend(buffer, 1);
    if (added)
        *added = byte;
}

static void append_formatted(void *buffer, Str bytes)
{
    buffer_append(buffer, bytes);
}

void buffer_vprintf(Buffer *buffer, const char *format, va_list args)
{
    size_t len = buffer->len;
    format_to(append_formatted, buffer, format, args);
    if (buffer->overflow)
        buffer->len = len;
}

void buffer_printf(Buffer *buffer, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    buffer_vprintf(buffer, format, args);
    va_end(args);
}

void buffer_clear(Buffer *buffer)
{
    buffer->len = 0;
    buffer->overflow = false;
}
