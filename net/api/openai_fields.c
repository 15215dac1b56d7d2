/* The settings and raw prompts that OpenAI's routes have in common. */
#include "net/api/openai_fields.h"

static bool read_reply_options(const Served *served, const Json *body, ReplyOptions *out,
                               ApiError *error)
{
    const Json *stream_options;
    int64_t n = 1, best_of = 1, most = (int64_t)served->max_choices;
    if (!field_integer(body, "n_cmpl", 1, most, &n, error) ||
        !field_integer(body, "n", 1, most, &n, error) ||
        !field_integer(body, "best_of", 1, INT64_MAX, &best_of, error) ||
        !field_bool(body, "stream", &out->stream, error) ||
        !field_of_type(body, "stream_options", JSON_OBJECT, &stream_options, error) ||
        !field_bool(stream_options, "include_usage", &out->include_usage, error))
        return false;
    if (best_of > n)
        return api_unsupported(error, "best_of", "'best_of' is not supported above 'n'");
    out->n = (size_t)n;
    return true;
}

bool openai_read_settings(const Incoming *in, Endpoint endpoint, Request *out, ReplyOptions *reply,
                          ApiError *error)
{
    *out = in->served->defaults;
    return settings_read(in, in->body, endpoint, out, error) &&
           read_reply_options(in->served, in->body, reply, error);
}

static bool read_prompt(const Incoming *in, const Json *prompt, Request *out, ApiError *error)
{
    out->kind = json_to_str(prompt, &out->text) ? PROMPT_TEXT : PROMPT_TOKENS;
    if (out->kind == PROMPT_TEXT)
        return true;
    if (!json_is(prompt, JSON_ARRAY))
        return api_refuse(error, "prompt",
                          "'prompt' must be a string, token ids or a list of either, not %s",
                          json_type_name(prompt));
    Tokens tokens;
    if (!read_ids_and_texts(prompt, "prompt", in->served->tokenizer, in->scratch, &tokens, error))
        return false;
    out->tokens = tokens.ids;
    out->token_count = tokens.count;
    return true;
}

/* An array with a token id in it is one prompt. */
static bool is_list_of_prompts(const Json *prompt)
{
    for (size_t i = 0; json_at(prompt, i); i++) {
        if (json_is(json_at(prompt, i), JSON_NUMBER))
            return false;
    }
    return json_is(prompt, JSON_ARRAY);
}

bool openai_read_prompts(const Incoming *in, const Request *request, Call *out, ApiError *error)
{
    const Json *prompt = json_get(in->body, "prompt");
    if (!json_present(prompt) || (json_is(prompt, JSON_ARRAY) && !prompt->count))
        return api_missing(error, "prompt");
    bool is_list = is_list_of_prompts(prompt);
    size_t count = is_list ? prompt->count : 1;
    if (count * out->reply.n > in->served->max_choices)
        return api_refuse(error, "prompt",
                          "%zu prompts with n = %zu are over the limit of %zu choices", count,
                          out->reply.n, in->served->max_choices);
    if (!call_set_prompts(out, request, count, in->scratch, error))
        return false;
    for (size_t i = 0; i < count; i++) {
        if (!read_prompt(in, is_list ? json_at(prompt, i) : prompt, &out->prompts[i], error))
            return false;
    }
    return true;
}
