/* Anthropic's paths, and the count of a prompt's tokens. */
#include "net/api/anthropic.h"
#include "net/api/routes.h"

static bool count_tokens(const Incoming *in, Call *out, ApiError *error)
{
    Call call = call_start(in->keep);
    if (!anthropic_read_messages(in, &call, error))
        return false;
    /* Clients ask in order to learn whether a prompt fits, so one that does not is counted too. */
    size_t count;
    Refusal refusal;
    if (!service_check(in->served->service, call.prompts, &count, &refusal) &&
        refusal.kind != REFUSAL_CONTEXT_LENGTH)
        return api_refusal(&refusal, error);
    buffer_printf(&out->direct.body, "{\"input_tokens\":%zu}\n", count);
    return true;
}

static const Dialect counting = { .read = count_tokens };

const Route anthropic_routes[] = {
    { "/v1/messages", anthropic_write_error, .dialect = &anthropic_messages },
    { "/v1/messages/count_tokens", anthropic_write_error, .dialect = &counting },
    { 0 },
};
