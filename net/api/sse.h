/* Server-sent events, each holding one JSON value. */
#ifndef NET_API_SSE_H
#define NET_API_SSE_H

#include "rt/json.h"

#define SSE_TYPE "text/event-stream"

/* name may be NULL. */
static inline void sse_open(JsonWriter *w, const char *name)
{
    if (name)
        buffer_printf(w->out, "event: %s\n", name);
    buffer_append_c(w->out, "data: ");
    w->after_value = false;
}

static inline void sse_close(JsonWriter *w)
{
    buffer_append_c(w->out, "\n\n");
}

/* A named event whose data is an object that repeats the name as its "type". */
static inline void sse_open_typed(JsonWriter *w, const char *type)
{
    sse_open(w, type);
    json_begin_object(w);
    json_write_key(w, "type");
    json_write_cstr(w, type);
}

static inline void sse_close_typed(JsonWriter *w)
{
    json_end_object(w);
    sse_close(w);
}

#endif
