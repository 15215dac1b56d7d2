/* The state of one rendering, and its limits. The first failure is kept and later ones are ignored,
 * so code may carry on with a harmless value after one. Every loop must spend steps, which is also
 * how it learns to stop. */
#ifndef TOK_TEMPLATE_RENDER_H
#define TOK_TEMPLATE_RENDER_H

#include "tok/template/chat.h"

enum {
    RENDER_MAX_STEPS = 100000000,
    RENDER_BYTES_PER_STEP = 8,
    RENDER_STEPS_PER_FLOAT = 1000, /* to read or print one */
    RENDER_MAX_DEPTH = 400,        /* statements, expressions and data inside one another */
    RENDER_MAX_TEXT = 64 << 20,
};

typedef struct {
    Arena *mem;
    Error *err;
    ChatStatus status;
    size_t steps_left;
    int depth;
    int line; /* of the template, for messages; 0 outside it */
    ChatDate date;
} Render;

/* Records a failure and returns false. All but CHAT_BAD_REQUEST are given the line. */
PRINTF_LIKE(3, 4) bool render_stop(Render *r, ChatStatus status, const char *format, ...);
#define render_fail(r, ...) render_stop(r, CHAT_BAD_TEMPLATE, __VA_ARGS__)
bool render_out_of_memory(Render *r);

/* False once the rendering has failed, for this or any other reason. */
bool render_spend(Render *r, size_t steps);

static inline bool render_spend_bytes(Render *r, size_t bytes)
{
    return render_spend(r, 1 + bytes / RENDER_BYTES_PER_STEP);
}

/* Brackets every recursion. Leave only if entering succeeded. */
MUST_USE bool render_enter(Render *r);

static inline void render_leave(Render *r)
{
    r->depth--;
}

/* Zeroed memory, or NULL after recording the failure. */
MUST_USE void *render_alloc(Render *r, size_t count, size_t size);

#endif
