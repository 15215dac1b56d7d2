/* What /api/chat and /api/generate both take: `options`, `format`, `think` and the like. */
#include "net/api/ollama.h"
#include "net/api/openai_fields.h"
#include "rt/str.h"
#include "tok/reply/format.h"

/* Options that nothing reads or refuses say how and where to compute, which never changes an answer
 * here, or are not Ollama's. */
static const Unsupported unsupported[] = {
    { "vocab_only", "[false]" },
    { "embedding_only", "[false]" },
    { "rope_frequency_base", "[0]" },
    { "rope_frequency_scale", "[0, 1]" },
    { 0 },
};

static bool read_sampling(const Incoming *in, const Json *object, Endpoint endpoint,
                          Request *request, ApiError *error)
{
    int64_t *cap = &request->max_tokens;
    bool ok = fields_check_unsupported(object, unsupported, in->scratch, error) &&
              settings_read(in, object, endpoint, request, error) &&
              field_integer(object, "num_predict", FILL_CONTEXT, INT64_MAX, cap, error);
    *cap = MAX(*cap, MAX_TOKENS_UNLIMITED);
    return ok;
}

/* A setting beside `options`, a common slip, is honoured too: Ollama would drop it unseen. */
static bool read_options(const Incoming *in, Endpoint endpoint, Request *request, ApiError *error)
{
    const Json *options;
    bool penalize_newline = true;
    if (!field_of_type(in->body, "options", JSON_OBJECT, &options, error) ||
        !read_sampling(in, in->body, endpoint, request, error) ||
        !read_sampling(in, options, endpoint, request, error) ||
        !field_bool(options, "penalize_newline", &penalize_newline, error))
        return false;
    const Sampling *s = &request->sampling;
    bool penalized = s->repeat_last_n && (s->repeat_penalty != SETTING_ONE ||
                                          s->frequency_penalty || s->presence_penalty);
    return penalize_newline || !penalized ||
           api_unsupported(error, "penalize_newline",
                           "'penalize_newline' cannot be false: penalties apply to every token");
}

static bool read_format(const Json *body, Request *request, ApiError *error)
{
    const Json *format = json_get(body, "format");
    if (!json_present(format) || json_equals(format, ""))
        return true;
    if (!json_is(format, JSON_OBJECT) && !json_equals(format, "json"))
        return api_refuse(error, "format", "'format' must be \"json\" or a JSON Schema object");
    request->format = json_is(format, JSON_OBJECT) ? FORMAT_SCHEMA : FORMAT_JSON;
    request->schema = json_is(format, JSON_OBJECT) ? format : NULL;
    request->format_field = "format";
    return true;
}

bool ollama_model_thinks(const Served *served)
{
    return reply_format_of_template(served->model->chat).thinks;
}

static bool read_think(const Incoming *in, Request *request, ApiError *error)
{
    const Json *think = json_get(in->body, "think");
    if (!json_present(think))
        return true;
    if (!json_is(think, JSON_BOOL) && !json_is(think, JSON_STRING))
        return api_refuse(error, "think", "'think' must be a boolean or a level, not %s",
                          json_type_name(think));
    if (json_is(think, JSON_BOOL)
            ? !set_template_argument(request, "enable_thinking", *think, in->scratch, error)
            : !set_reasoning_effort(request, "think", json_text(think), in->scratch, error))
        return false;
    /* Clients know these last words. */
    return !json_get(request->template_arguments, "enable_thinking")->boolean ||
           ollama_model_thinks(in->served) ||
           api_refuse(error, "think", "'think' was given, but \"%.*s\" does not support thinking",
                      STR_ARG(in->served->name));
}

static bool read_logprobs(const Json *body, Request *request, ApiError *error)
{
    bool wanted = false;
    int64_t top = 0;
    bool ok = field_bool(body, "logprobs", &wanted, error) &&
              field_integer(body, "top_logprobs", 0, LOGPROBS_MAX, &top, error);
    request->logprobs = wanted || top ? top : LOGPROBS_OFF;
    return ok;
}

bool ollama_read_settings(const Incoming *in, Endpoint endpoint, Request *request, ApiError *error)
{
    *request = in->served->defaults;
    return read_format(in->body, request, error) && read_options(in, endpoint, request, error) &&
           openai_read_template_arguments(in->body, in->scratch, request, error) &&
           read_think(in, request, error) && read_logprobs(in->body, request, error);
}

/* The context is fixed when a model loads. A smaller num_ctx is a bound on the prompt and the
 * answer together. A larger one differs only once ours is full, and that is always reported. */
bool ollama_apply_num_ctx(const Incoming *in, Request *request, ApiError *error)
{
    int64_t limit = 0;
    if (!field_integer(in->body, "num_ctx", -1, INT64_MAX, &limit, error) ||
        !field_integer(json_get(in->body, "options"), "num_ctx", -1, INT64_MAX, &limit, error))
        return false;
    if (limit <= 0 || (uint64_t)limit >= in->served->context)
        return true;
    size_t prompt;
    Refusal refusal;
    if (!service_check(in->served->service, request, &prompt, &refusal))
        return api_refusal(&refusal, error);
    int64_t room = limit - (int64_t)prompt;
    if (room <= 0)
        return api_fail(error, HTTP_BAD_REQUEST, "num_ctx", "context_length_exceeded",
                        "the prompt has %zu tokens, but 'num_ctx' allows %lld, the answer included",
                        prompt, (long long)limit);
    if (request->max_tokens == MAX_TOKENS_UNLIMITED || request->max_tokens > room)
        request->max_tokens = room;
    return true;
}
