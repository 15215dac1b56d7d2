#include "int/decode/prepare.h"

#include "int/decode/sampler.h"
#include "rt/utf8.h"
#include "tok/reply/history.h"
#include "tok/token_bound.h"

#define RENDER_ARENA (512 * MIB) /* address space; a template's working memory is bounded by it */

static bool check_limits(const Request *request, Refusal *refusal)
{
    if (request->max_tokens < MAX_TOKENS_UNLIMITED)
        return refuse(refusal, REFUSAL_INVALID, "max_tokens",
                      "max_tokens must be 0 or more, or -1 for no limit, not %lld",
                      (long long)request->max_tokens);
    if (request->logprobs < LOGPROBS_OFF || request->logprobs > LOGPROBS_MAX)
        return refuse(refusal, REFUSAL_INVALID, "logprobs",
                      "logprobs can list 0 to %d tokens, not %lld", LOGPROBS_MAX,
                      (long long)request->logprobs);
    if (request->stop_count > STOPS_MAX)
        return refuse(refusal, REFUSAL_INVALID, "stop", "stop has %zu strings; the limit is %d",
                      request->stop_count, STOPS_MAX);
    size_t bytes = 0;
    for (size_t i = 0; i < request->stop_count; i++) {
        if (!utf8_is_valid(request->stops[i]))
            return refuse(refusal, REFUSAL_INVALID, "stop", "stop string %zu is not valid UTF-8",
                          i + 1);
        bytes += request->stops[i].len;
    }
    if (bytes > STOP_BYTES_MAX)
        return refuse(refusal, REFUSAL_INVALID, "stop",
                      "the stop strings have %zu bytes in all; the limit is %d", bytes,
                      STOP_BYTES_MAX);
    return true;
}

static bool check_id(const Target *target, int32_t id, const char *field, Refusal *refusal)
{
    if (id < 0 || (size_t)id >= target->vocab)
        return refuse(refusal, REFUSAL_INVALID, field,
                      "%s has token id %d, but this model's ids are 0 to %zu", field, id,
                      target->vocab - 1);
    return true;
}

static bool check_biases(const Target *target, const Request *request, Refusal *refusal)
{
    for (size_t i = 0; i < request->bias_count; i++)
        if (!check_id(target, request->biases[i].token, "logit_bias", refusal))
            return false;
    Arena mem = { 0 };
    if (!reserve_or_refuse(&mem, target->vocab + ARENA_BLOCK_OVERHEAD, refusal))
        return false;
    bool *banned = ARENA_ARRAY(&mem, bool, target->vocab);
    ASSERT(banned);
    for (size_t i = 0; i < request->bias_count; i++)
        banned[request->biases[i].token] |= request->biases[i].bias == BIAS_BAN;
    TokenRole first_banned = request->ignore_eos ? ROLE_END : ROLE_PADDING;
    bool any_left = false;
    for (size_t id = 0; id < target->vocab && !any_left; id++)
        any_left = !banned[id] && target->roles[id] < first_banned;
    arena_destroy(&mem);
    return any_left ||
           refuse(refusal, REFUSAL_INVALID, "logit_bias", "logit_bias leaves no token to choose");
}

static bool check_chat(const TextModel *model, const Request *request, Refusal *refusal)
{
    if (!model->chat)
        return refuse(refusal, REFUSAL_NO_TEMPLATE, "messages", "%s", model->chat_problem.text);
    return json_count(request->messages) ||
           refuse(refusal, REFUSAL_INVALID, "messages",
                  "messages must be an array of at least one message");
}

static bool render_chat(const TextModel *model, const Request *request, Prepared *prepared,
                        ChatPrompt *out, Refusal *refusal)
{
    const Tokenizer *tok = model->tokenizer;
    ChatRequest chat = {
        .messages = request->messages,
        .tools = prepared->reply.shows_tools ? request->tools : NULL,
        .keywords = request->template_arguments,
        .bos_token = tokenizer_spelling(tok, tokenizer_bos(tok)),
        .eos_token = tokenizer_spelling(tok, tokenizer_eos(tok)),
        .date = model->identity.date,
        .add_generation_prompt = !request_continues(request),
        .continue_final_message = request_continues(request),
    };
    if (!reserve_or_refuse(&prepared->text_mem, RENDER_ARENA, refusal))
        return false;
    return history_render(model->chat, &chat, &prepared->text_mem, out, &refusal->error) ==
               CHAT_OK ||
           refuse_field(refusal, "messages");
}

/* from_template is NULL for raw text. */
static bool encode(const Tokenizer *tok, ChatPrompt source, Arena *mem, Tokens *out,
                   Refusal *refusal)
{
    if (!reserve_or_refuse(mem, tokenizer_encode_size(source.text.len), refusal))
        return false;
    refusal->kind = REFUSAL_INVALID;
    if (source.from_template)
        return tokenizer_encode_marked(tok, source.text, source.from_template, true, mem, out,
                                       &refusal->error);
    EncodeOptions options = { .add_special = true, .parse_control = true };
    return tokenizer_encode(tok, source.text, options, mem, out, &refusal->error);
}

static bool copy_ids(const Request *request, Arena *mem, Tokens *out, Refusal *refusal)
{
    size_t size = request->token_count * sizeof(int32_t);
    if (!reserve_or_refuse(mem, size + ARENA_BLOCK_OVERHEAD, refusal))
        return false;
    *out = (Tokens){ ARENA_ARRAY(mem, int32_t, request->token_count), request->token_count };
    ASSERT(out->ids);
    copy_bytes(out->ids, request->tokens, size);
    return true;
}

static const char *prompt_field(const Request *request)
{
    return request->kind == PROMPT_CHAT ? "messages" : "prompt";
}

static bool check_room(const Target *target, const Request *request, size_t count, bool exact,
                       Refusal *refusal)
{
    size_t context = request_context(target, request);
    if (count < context)
        return true;
    refusal->prompt_tokens = count;
    refusal->context = context;
    return refuse(refusal, REFUSAL_CONTEXT_LENGTH, prompt_field(request),
                  "the prompt has %s%zu tokens, but the context holds %zu, the answer included",
                  exact ? "" : "at least ", count, context);
}

/* Spares the tokenizer a long text that cannot fit. */
static bool check_size(const Target *target, const Request *request, Str text, bool counting,
                       Refusal *refusal)
{
    if (text.len <= (counting ? COUNT_EXACT_BYTES : PROMPT_EXACT_BYTES))
        return true;
    size_t least = tokenizer_least_tokens(target->model->tokenizer, text);
    if (counting && least >= target->context)
        return refuse(refusal, REFUSAL_INVALID, prompt_field(request),
                      "the prompt has at least %zu tokens, but the context holds %zu; such a "
                      "prompt is counted only up to %zu bytes, and this one has %zu",
                      least, target->context, COUNT_EXACT_BYTES, text.len);
    return check_room(target, request, least, false, refusal);
}

static bool check_prompt(const Target *target, const Request *request, Tokens prompt,
                         Refusal *refusal)
{
    if (prompt.count == 0)
        return refuse(refusal, REFUSAL_INVALID, prompt_field(request),
                      "the prompt is empty, and this model adds no start token to it");
    for (size_t i = 0; i < prompt.count; i++)
        if (!check_id(target, prompt.ids[i], prompt_field(request), refusal))
            return false;
    return check_room(target, request, prompt.count, true, refusal);
}

bool prepare_request(const Target *target, const Request *request, bool counting, Prepared *out,
                     Refusal *refusal)
{
    const TextModel *model = target->model;
    bool is_chat = request->kind == PROMPT_CHAT;
    ChatPrompt source = { .text = request->text };
    *out = (Prepared){ 0 };
    *refusal = (Refusal){ 0 };
    Pooling pooling = model->instance ? instance_info(model->instance)->pooling : POOLING_NONE;
    if (!passages_check_kind(pooling, request->kind, refusal))
        return false;
    if (pooling)
        return passages_prepare(target, request, &out->prompt_mem, &out->passages, &out->prompt,
                                refusal);
    if (!check_limits(request, refusal) || !check_biases(target, request, refusal) ||
        (is_chat && !check_chat(model, request, refusal)) ||
        !reply_plan_tools(&out->reply, target, request, refusal) ||
        (is_chat && !render_chat(model, request, out, &source, refusal)))
        return false;
    bool has_ids =
        request->kind == PROMPT_TOKENS
            ? copy_ids(request, &out->prompt_mem, &out->prompt, refusal)
            : check_size(target, request, source.text, counting, refusal) &&
                  encode(model->tokenizer, source, &out->prompt_mem, &out->prompt, refusal);
    return has_ids && check_prompt(target, request, out->prompt, refusal) &&
           reply_plan_grammars(&out->reply, target, request, source, refusal);
}

void prepared_destroy(Prepared *prepared)
{
    reply_plan_destroy(&prepared->reply);
    arena_destroy(&prepared->text_mem);
    arena_destroy(&prepared->prompt_mem);
}
