#include "int/decode/prepare.h"

#include "int/decode/sampler.h"
#include "rt/utf8.h"

#define RENDER_ARENA (512 * MIB) /* address space; a template's working memory is bounded by it */

static bool reserve(Arena *mem, size_t size, Refusal *refusal)
{
    refusal->kind = REFUSAL_BUSY;
    return arena_create(mem, size, &refusal->error);
}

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
    if (!reserve(&mem, target->vocab + ARENA_BLOCK_OVERHEAD, refusal))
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

static bool render_chat(const TextModel *model, const Request *request, Arena *mem, ChatPrompt *out,
                        Refusal *refusal)
{
    if (!model->chat)
        return refuse(refusal, REFUSAL_NO_TEMPLATE, "messages", "%s", model->chat_problem.text);
    size_t count = json_count(request->messages);
    if (count == 0)
        return refuse(refusal, REFUSAL_INVALID, "messages",
                      "messages must be an array of at least one message");
    if (json_count(request->tools) && !chat_template_knows_tools(model->chat))
        return refuse(refusal, REFUSAL_INVALID, "tools",
                      "tools were given, but this model's chat template does not use them");
    const Json *last = json_at(request->messages, count - 1);
    bool continues = json_equals(json_get(last, "role"), "assistant");
    const Tokenizer *tok = model->tokenizer;
    ChatRequest chat = {
        .messages = request->messages,
        .tools = request->tools,
        .keywords = request->template_arguments,
        .bos_token = tokenizer_spelling(tok, tokenizer_bos(tok)),
        .eos_token = tokenizer_spelling(tok, tokenizer_eos(tok)),
        .date = model->date,
        .add_generation_prompt = !continues,
        .continue_final_message = continues,
    };
    if (!reserve(mem, RENDER_ARENA, refusal))
        return false;
    return chat_render(model->chat, &chat, mem, out, &refusal->error) == CHAT_OK ||
           refuse(refusal, REFUSAL_INVALID, "messages", "%s", refusal->error.text);
}

/* from_template is NULL for raw text. */
static bool encode(const Tokenizer *tok, ChatPrompt source, Arena *mem, Tokens *out,
                   Refusal *refusal)
{
    if (!reserve(mem, tokenizer_encode_size(source.text.len), refusal))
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
    if (!reserve(mem, size + ARENA_BLOCK_OVERHEAD, refusal))
        return false;
    *out = (Tokens){ ARENA_ARRAY(mem, int32_t, request->token_count), request->token_count };
    ASSERT(out->ids);
    copy_bytes(out->ids, request->tokens, size);
    return true;
}

static bool read_prompt(const TextModel *model, const Request *request, Arena *mem, Tokens *out,
                        Refusal *refusal)
{
    if (request->kind == PROMPT_TOKENS)
        return copy_ids(request, mem, out, refusal);
    Arena scratch = { 0 };
    ChatPrompt source = { .text = request->text };
    bool ok =
        (request->kind == PROMPT_TEXT || render_chat(model, request, &scratch, &source, refusal)) &&
        encode(model->tokenizer, source, mem, out, refusal);
    arena_destroy(&scratch);
    return ok;
}

bool prepare_request(const Target *target, const Request *request, Arena *mem, Tokens *prompt,
                     Refusal *refusal)
{
    if (!check_limits(request, refusal) || !check_biases(target, request, refusal) ||
        !read_prompt(target->model, request, mem, prompt, refusal))
        return false;
    const char *field = request->kind == PROMPT_CHAT ? "messages" : "prompt";
    if (prompt->count == 0)
        return refuse(refusal, REFUSAL_INVALID, field,
                      "the prompt is empty, and this model adds no start token to it");
    for (size_t i = 0; i < prompt->count; i++)
        if (!check_id(target, prompt->ids[i], field, refusal))
            return false;
    if (prompt->count >= target->context) {
        refusal->prompt_tokens = prompt->count;
        refusal->context = target->context;
        return refuse(refusal, REFUSAL_CONTEXT_LENGTH, field,
                      "the prompt has %zu tokens, but the context holds %zu, the answer included",
                      prompt->count, target->context);
    }
    return true;
}
