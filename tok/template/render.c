#include "tok/template/render.h"

#include "rt/format.h"

bool render_stop(Render *r, ChatStatus status, const char *format, ...)
{
    if (r->status != CHAT_OK)
        return false;
    r->status = status;
    char cause[2 * sizeof r->err->text]; /* longer, so that error_set does the cutting */
    va_list args;
    va_start(args, format);
    format_vtext(cause, sizeof cause, format, args);
    va_end(args);
    if (status == CHAT_BAD_REQUEST)
        return fail(r->err, "%s", cause);
    if (r->line == 0)
        return fail(r->err, "chat template: %s", cause);
    return fail(r->err, "chat template, line %d: %s", r->line, cause);
}

bool render_out_of_memory(Render *r)
{
    return render_stop(r, CHAT_TOO_LARGE, "rendering needs more than %zu bytes of memory",
                       r->mem->cap);
}

bool render_spend(Render *r, size_t steps)
{
    if (steps > r->steps_left)
        return render_stop(r, CHAT_TOO_LARGE, "rendering takes too many steps");
    r->steps_left -= steps;
    return r->status == CHAT_OK;
}

bool render_enter(Render *r)
{
    if (r->depth == RENDER_MAX_DEPTH)
        return render_stop(r, CHAT_TOO_LARGE, "recursion is more than %d deep", RENDER_MAX_DEPTH);
    if (!render_spend(r, 1))
        return false;
    r->depth++;
    return true;
}

void *render_alloc(Render *r, size_t count, size_t size)
{
    void *block = arena_array(r->mem, count, size);
    if (!block)
        render_out_of_memory(r);
    return block;
}
