/* OpenAI's requests, with the fields that llama-server and vLLM add to them. */
#include "net/api/fields.h"
#include "net/api/openai.h"
#include "rt/str.h"

static const Unsupported unsupported[] = {
    /* OpenAI */
    { "tools", "[[]]" },
    { "tool_choice", "[\"auto\", \"none\"]" },
    { "functions", "[[]]" },
    { "function_call", "[\"auto\", \"none\"]" },
    { "response_format", "[{\"type\": \"text\"}]" },
    { "echo", "[false]" },
    { "suffix", "[\"\"]" },
    { "modalities", "[[\"text\"]]" },
    { "audio", "[]" },
    { "reasoning_effort", "[]" },
    { "verbosity", "[\"medium\"]" },
    { "web_search_options", "[]" },
    /* llama-server */
    { "grammar", "[\"\"]" },
    { "json_schema", "[]" },
    { "typical_p", "[1]" },
    { "typ_p", "[1]" },
    { "tfs_z", "[1]" },
    { "top_n_sigma", "[-1, 0]" },
    { "mirostat", "[0]" },
    { "dynatemp_range", "[0]" },
    { "xtc_probability", "[0]" },
    { "dry_multiplier", "[0]" },
    { "adaptive_target", "[-1]" },
    { "samplers", "[[]]" },
    { "min_keep", "[0, 1]" },
    { "n_probs", "[0]" },
    { "post_sampling_probs", "[false]" },
    { "n_cmpl", "[1]" },
    { "n_indent", "[0]" },
    { "t_max_predict_ms", "[0, -1]" },
    { "lora", "[[]]" },
    { "reasoning_format", "[\"none\"]" },
    { "reasoning_budget", "[-1]" },
    /* vLLM */
    { "min_tokens", "[0]" },
    { "stop_token_ids", "[[]]" },
    { "include_stop_str_in_output", "[false]" },
    { "skip_special_tokens", "[true]" },
    { "use_beam_search", "[false]" },
    { "length_penalty", "[1]" },
    { "bad_words", "[[]]" },
    { "allowed_token_ids", "[]" },
    { "truncate_prompt_tokens", "[]" },
    { "prompt_logprobs", "[]" },
    { "guided_json", "[]" },
    { "guided_regex", "[]" },
    { "guided_choice", "[]" },
    { "guided_grammar", "[]" },
    { "structured_outputs", "[{}]" },
    { "chat_template", "[]" },
    { "documents", "[[]]" },
    /* Ollama and OpenRouter */
    { "options", "[{}]" },
    { "format", "[\"\"]" },
    { "think", "[]" },
    { "reasoning", "[{}]" },
    { "enable_thinking", "[]" },
    { "top_a", "[0]" },
    { 0 },
};

static const Unsupported unsupported_in_completions[] = {
    { "add_special_tokens", "[true]" },
    { "top_logprobs", "[0]" },
    { 0 },
};

/* Of several keys for one setting, the last one here wins. */
static bool read_sampling(const Json *body, Request *request, ApiError *error)
{
    static const char *const caps[] = { "n_predict", "max_tokens", "max_completion_tokens" };
    for (size_t i = 0; i < COUNT_OF(caps); i++) {
        if (!field_integer(body, caps[i], MAX_TOKENS_UNLIMITED, INT64_MAX, &request->max_tokens,
                           error))
            return false;
    }
    Sampling *sampling = &request->sampling;
    if (!field_setting(body, "repetition_penalty", SETTING_REPEAT_PENALTY, sampling, error))
        return false;
    for (Setting setting = 0; setting < SETTING_COUNT; setting++) {
        if (!field_setting(body, setting_name(setting), setting, sampling, error))
            return false;
    }
    return field_bool(body, "ignore_eos", &request->ignore_eos, error);
}

static bool read_reply_options(const Served *served, const Json *body, ReplyOptions *out,
                               ApiError *error)
{
    const Json *stream_options;
    int64_t n = 1, best_of = 1;
    if (!field_integer(body, "n", 1, (int64_t)served->max_choices, &n, error) ||
        !field_integer(body, "best_of", 1, INT64_MAX, &best_of, error) ||
        !field_bool(body, "stream", &out->stream, error) ||
        !field_of_type(body, "stream_options", JSON_OBJECT, &stream_options, error) ||
        !field_bool(stream_options, "include_usage", &out->include_usage, error))
        return false;
    if (best_of > n)
        return api_fail(error, HTTP_BAD_REQUEST, "best_of", "unsupported_parameter",
                        "'best_of' is not supported above 'n'");
    out->n = (size_t)n;
    return true;
}

/* Everything but the prompt and the log-probabilities. */
static bool read_common(const Served *served, const Json *body, Arena *mem, Request *request,
                        Call *call, ApiError *error)
{
    const Json *model;
    *request = served->defaults;
    *call = (Call){ 0 };
    if (!json_is(body, JSON_OBJECT))
        return api_refuse(error, NULL, "the body must be a JSON object, not %s",
                          json_type_name(body));
    return field_of_type(body, "model", JSON_STRING, &model, error) &&
           served_check_name(served, json_text(model), error) &&
           fields_check_unsupported(body, unsupported, mem, error) &&
           read_sampling(body, request, error) && field_stop(body, mem, request, error) &&
           field_logit_bias(body, mem, request, error) &&
           read_reply_options(served, body, &call->reply, error);
}

static bool add_prompts(const Request *request, size_t count, Arena *mem, Call *call,
                        ApiError *error)
{
    call->prompts = ARENA_ARRAY(mem, Request, count);
    if (!call->prompts)
        return api_no_memory(error);
    for (size_t i = 0; i < count; i++)
        call->prompts[i] = *request;
    call->prompt_count = count;
    call->reply.logprobs = request->logprobs != LOGPROBS_OFF;
    return true;
}

static bool refuse_missing(const char *key, ApiError *error)
{
    return api_fail(error, HTTP_BAD_REQUEST, key, "missing_required_parameter",
                    "'%s' is missing or empty", key);
}

/* ---- Chat ---- */

static bool read_text_part(const Json *part, size_t message, Str *text, ApiError *error)
{
    const Json *type = json_get(part, "type");
    const char *key = json_equals(type, "refusal") ? "refusal" : "text";
    if (json_is(type, JSON_STRING) && !json_equals(type, key))
        return api_fail(error, HTTP_BAD_REQUEST, "messages", "unsupported_parameter",
                        "messages[%zu] has a part of type '%.*s'; only text is supported", message,
                        STR_ARG(json_text(type)));
    return json_to_str(part, text) || json_to_str(json_get(part, key), text) ||
           api_refuse(error, "messages", "messages[%zu] has a part without a string '%s'", message,
                      key);
}

/* Text parts become one string, with a newline between each two, as in llama-server and vLLM. */
static bool join_parts(const Json *parts, size_t message, Arena *mem, Json *out, ApiError *error)
{
    Buffer joined = buffer_make(mem, SIZE_MAX);
    for (size_t i = 0; i < parts->count; i++) {
        Str text;
        if (!read_text_part(&parts->items[i], message, &text, error))
            return false;
        if (i > 0)
            buffer_append_byte(&joined, '\n');
        buffer_append(&joined, text);
    }
    *out = json_make_string(buffer_str(&joined));
    return !joined.overflow || api_no_memory(error);
}

/* *message is a copy of the client's, and is edited. */
static bool read_message(Json *message, size_t index, Arena *mem, ApiError *error)
{
    const Json *role = json_get(message, "role"), *content = json_get(message, "content");
    if (!json_is(role, JSON_STRING))
        return api_refuse(error, "messages", "messages[%zu] must be an object with a string 'role'",
                          index);
    /* Ollama's key, and OpenAI's for an earlier spoken answer. A template would skip them. */
    if (json_count(json_get(message, "images")) || json_present(json_get(message, "audio")))
        return api_fail(error, HTTP_BAD_REQUEST, "messages", "unsupported_parameter",
                        "messages[%zu] has images or audio; only text is supported", index);
    bool needs_content =
        json_equals(role, "user") || json_equals(role, "system") || json_equals(role, "developer");
    if (needs_content && !json_present(content))
        return api_fail(error, HTTP_BAD_REQUEST, "messages", "missing_required_parameter",
                        "messages[%zu] has no 'content'", index);
    if (!json_present(content) || json_is(content, JSON_STRING))
        return true;
    if (!json_is(content, JSON_ARRAY))
        return api_refuse(error, "messages",
                          "the 'content' of messages[%zu] must be a string or an array, not %s",
                          index, json_type_name(content));
    Json text;
    return join_parts(content, index, mem, &text, error) &&
           (json_set(message, STR("content"), text, mem) || api_no_memory(error));
}

static bool read_messages(const Json *body, Arena *mem, Request *request, ApiError *error)
{
    const Json *given;
    if (!field_of_type(body, "messages", JSON_ARRAY, &given, error))
        return false;
    if (!json_count(given))
        return refuse_missing("messages", error);
    Json *messages = ARENA_NEW(mem, Json), *items = ARENA_ARRAY(mem, Json, given->count);
    if (!messages || !items)
        return api_no_memory(error);
    *messages = (Json){ .type = JSON_ARRAY, .count = given->count, .items = items };
    for (size_t i = 0; i < given->count; i++) {
        items[i] = given->items[i];
        if (!read_message(&items[i], i, mem, error))
            return false;
    }
    request->kind = PROMPT_CHAT;
    request->messages = messages;
    return true;
}

static bool read_chat_logprobs(const Json *body, Request *request, ApiError *error)
{
    bool wanted = false;
    int64_t top = 0;
    if (!field_bool(body, "logprobs", &wanted, error) ||
        !field_integer(body, "top_logprobs", 0, LOGPROBS_MAX, &top, error))
        return false;
    if (top && !wanted)
        return api_refuse(error, "top_logprobs", "'top_logprobs' needs 'logprobs': true");
    request->logprobs = wanted ? top : LOGPROBS_OFF;
    return true;
}

/* The last message decides whether it is continued; vLLM's switches may only agree with that. */
static bool check_continuation(const Json *body, const Json *messages, ApiError *error)
{
    bool continues =
        json_equals(json_get(json_at(messages, messages->count - 1), "role"), "assistant");
    bool continue_final = continues, generation_prompt = !continues;
    if (!field_bool(body, "continue_final_message", &continue_final, error) ||
        !field_bool(body, "add_generation_prompt", &generation_prompt, error))
        return false;
    if (continue_final == continues && generation_prompt != continues)
        return true;
    const char *key =
        continue_final != continues ? "continue_final_message" : "add_generation_prompt";
    return api_fail(error, HTTP_BAD_REQUEST, key, "unsupported_parameter",
                    "'%s' is not supported with this value: a final assistant message is always "
                    "continued, and any other is answered",
                    key);
}

bool openai_read_chat(const Served *served, const Json *body, Arena *mem, Call *out,
                      ApiError *error)
{
    Request request;
    return read_common(served, body, mem, &request, out, error) &&
           read_messages(body, mem, &request, error) &&
           check_continuation(body, request.messages, error) &&
           read_chat_logprobs(body, &request, error) &&
           field_chat_template_kwargs(body, mem, &request, error) &&
           add_prompts(&request, 1, mem, out, error);
}

/* ---- Completions ---- */

static bool read_prompt(const Json *prompt, Arena *mem, Request *out, ApiError *error)
{
    out->kind = json_to_str(prompt, &out->text) ? PROMPT_TEXT : PROMPT_TOKENS;
    if (out->kind == PROMPT_TEXT)
        return true;
    if (!json_is(prompt, JSON_ARRAY))
        return api_refuse(error, "prompt",
                          "'prompt' must be a string, token ids or a list of either, not %s",
                          json_type_name(prompt));
    int32_t *ids = ARENA_ARRAY(mem, int32_t, prompt->count);
    if (!ids)
        return api_no_memory(error);
    for (size_t i = 0; i < prompt->count; i++) {
        int64_t id;
        if (!json_to_i64(&prompt->items[i], &id) || id < 0 || id > INT32_MAX)
            return api_refuse(error, "prompt", "item %zu of the ids in 'prompt' is not a token id",
                              i);
        ids[i] = (int32_t)id;
    }
    out->tokens = ids;
    out->token_count = prompt->count;
    return true;
}

bool openai_read_completions(const Served *served, const Json *body, Arena *mem, Call *out,
                             ApiError *error)
{
    Request request;
    if (!read_common(served, body, mem, &request, out, error) ||
        !fields_check_unsupported(body, unsupported_in_completions, mem, error))
        return false;
    /* Clients that share code with chat send false here. */
    const Json *logprobs = json_get(body, "logprobs");
    if ((!json_is(logprobs, JSON_BOOL) || logprobs->boolean) &&
        !field_integer(body, "logprobs", 0, LOGPROBS_MAX, &request.logprobs, error))
        return false;

    const Json *prompt = json_get(body, "prompt");
    if (!json_present(prompt) || (json_is(prompt, JSON_ARRAY) && !prompt->count))
        return refuse_missing("prompt", error);
    bool is_list = json_is(prompt, JSON_ARRAY) && !json_is(json_at(prompt, 0), JSON_NUMBER);
    size_t count = is_list ? prompt->count : 1;
    if (count * out->reply.n > served->max_choices)
        return api_refuse(error, "prompt",
                          "%zu prompts with n = %zu are over the limit of %zu choices", count,
                          out->reply.n, served->max_choices);
    if (!add_prompts(&request, count, mem, out, error))
        return false;
    for (size_t i = 0; i < count; i++) {
        if (!read_prompt(is_list ? json_at(prompt, i) : prompt, mem, &out->prompts[i], error))
            return false;
    }
    return true;
}
