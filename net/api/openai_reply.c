/* `seed`, and each choice's `digest`, are our additions. */
#include "net/api/openai_reply.h"

#include "rt/format.h"

enum {
    LOGPROB_DECIMALS = 10, /* enough to tell apart any two values of LOGPROB_BITS */
    SETTING_DECIMALS = 6,
};

void openai_write_error(const ApiError *error, Buffer *out)
{
    JsonWriter w = { .out = out };
    json_begin_object(&w);
    open_object(&w, "error");
    put_text(&w, "message", error->message.text);
    put_text(&w, "type",
             error->status >= HTTP_INTERNAL_ERROR ? "server_error" : "invalid_request_error");
    put_text(&w, "param", error->param);
    put_text(&w, "code", error->code);
    json_end_object(&w);
    json_end_object(&w);
}

/* ---- Counts and times ---- */

static void put_usage(Reply *reply)
{
    JsonWriter *w = &reply->json;
    Usage usage = reply_usage(reply);
    open_object(w, "usage");
    put_count(w, "prompt_tokens", usage.prompt);
    put_count(w, "completion_tokens", usage.completion);
    put_count(w, "total_tokens", usage.prompt + usage.completion);
    open_object(w, "prompt_tokens_details");
    put_count(w, "cached_tokens", usage.cached);
    json_end_object(w);
    open_object(w, "completion_tokens_details");
    put_count(w, "reasoning_tokens", reply_reasoning_tokens(reply));
    put_count(w, "accepted_prediction_tokens", usage.accepted);
    put_count(w, "rejected_prediction_tokens", usage.drafted - usage.accepted);
    json_end_object(w);
    json_end_object(w);
}

static void put_thousandths(JsonWriter *w, const char *phase, const char *suffix, uint64_t value)
{
    char key[32], number[32];
    format_text(key, sizeof key, "%s_%s", phase, suffix);
    size_t len =
        format_text(number, sizeof number, "%llu.%03llu", (unsigned long long)(value / 1000),
                    (unsigned long long)(value % 1000));
    json_write_key(w, key);
    json_write_raw(w, (Str){ (const uint8_t *)number, len });
}

/* Bound: tokens is under 2^32, so times 10^9 it fits. */
static void put_speed(JsonWriter *w, const char *phase, uint64_t tokens, uint64_t ns)
{
    uint64_t us = ns / 1000;
    put_thousandths(w, phase, "ms", us);
    put_thousandths(w, phase, "per_token_ms", tokens ? us / tokens : 0);
    put_thousandths(w, phase, "per_second", us ? tokens * 1000000000 / us : 0);
}

/* Choices run side by side, so the time is that of the slowest. */
void openai_put_timings(Reply *reply, size_t first, size_t count)
{
    JsonWriter *w = &reply->json;
    Reply some = { .choices = reply->choices + first,
                   .choice_count = count,
                   .options = reply->options };
    Usage usage = reply_usage(&some);
    uint64_t prefill_ns = 0, decode_ns = 0;
    for (size_t i = 0; i < count; i++) {
        prefill_ns = MAX(prefill_ns, some.choices[i].summary->prefill_ns);
        decode_ns = MAX(decode_ns, some.choices[i].summary->decode_ns);
    }
    open_object(w, "timings");
    put_count(w, "cache_n", usage.cached);
    put_count(w, "prompt_n", usage.prompt - usage.cached);
    put_speed(w, "prompt", usage.prompt - usage.cached, prefill_ns);
    put_count(w, "predicted_n", usage.completion);
    put_speed(w, "predicted", usage.completion, decode_ns);
    if (usage.drafted) {
        put_count(w, "draft_n", usage.drafted);
        put_count(w, "draft_n_accepted", usage.accepted);
    }
    json_end_object(w);
}

void openai_put_fraction(JsonWriter *w, const char *key, int64_t setting)
{
    json_write_key(w, key);
    json_write_fixed(w, setting, SETTING_BITS, SETTING_DECIMALS);
}

void openai_put_settings(JsonWriter *w, const Request *request)
{
    const Sampling *sampling = &request->sampling;
    openai_put_fraction(w, "temperature", sampling->temperature);
    put_signed(w, "top_k", sampling->top_k);
    openai_put_fraction(w, "top_p", sampling->top_p);
    openai_put_fraction(w, "min_p", sampling->min_p);
    openai_put_fraction(w, "typical_p", sampling->typical_p);
    openai_put_fraction(w, "xtc_probability", sampling->xtc_probability);
    openai_put_fraction(w, "xtc_threshold", sampling->xtc_threshold);
    openai_put_fraction(w, "repeat_penalty", sampling->repeat_penalty);
    openai_put_fraction(w, "frequency_penalty", sampling->frequency_penalty);
    openai_put_fraction(w, "presence_penalty", sampling->presence_penalty);
    put_signed(w, "repeat_last_n", sampling->repeat_last_n);
    put_signed(w, "n_predict", request->max_tokens);
    put_bool(w, "ignore_eos", request->ignore_eos);
}

/* ---- Envelopes ---- */

void openai_open_reply(Reply *reply, const char *id_prefix, const char *object)
{
    JsonWriter *w = &reply->json;
    char id[sizeof "chatcmpl-" + sizeof reply->id];
    format_text(id, sizeof id, "%s-%s", id_prefix, reply->id);
    json_begin_object(w);
    put_text(w, "id", id);
    put_text(w, "object", object);
    put_count(w, "created", (uint64_t)reply->created);
    put_str(w, "model", reply->served->name);
    put_origin(reply);
    open_array(w, "choices");
}

void openai_close_reply(Reply *reply)
{
    json_end_array(&reply->json);
    put_usage(reply);
    openai_put_timings(reply, 0, reply->choice_count);
    json_end_object(&reply->json);
}

void openai_open_chunk(Reply *reply, const char *id_prefix, const char *object)
{
    sse_open(&reply->json, NULL);
    openai_open_reply(reply, id_prefix, object);
}

static bool all_complete(const Reply *reply)
{
    for (size_t i = 0; i < reply->choice_count; i++) {
        if (!reply->choices[i].summary)
            return false;
    }
    return true;
}

/* As in llama-server, the timings are in the last chunk, whichever that is. */
void openai_close_chunk(Reply *reply, bool finishes)
{
    json_end_array(&reply->json);
    if (reply->options.include_usage)
        put_text(&reply->json, "usage", NULL);
    else if (finishes && all_complete(reply))
        openai_put_timings(reply, 0, reply->choice_count);
    json_end_object(&reply->json);
    sse_close(&reply->json);
}

void openai_end_stream(Reply *reply, const char *id_prefix, const char *object)
{
    if (reply->options.include_usage) {
        openai_open_chunk(reply, id_prefix, object);
        openai_close_reply(reply);
        sse_close(&reply->json);
    }
    buffer_append_c(reply->json.out, "data: [DONE]\n\n");
}

void openai_stream_error(Reply *reply, const ApiError *error)
{
    sse_open(&reply->json, NULL);
    openai_write_error(error, reply->json.out);
    sse_close(&reply->json);
}

void openai_open_choice(JsonWriter *w, size_t index)
{
    json_begin_object(w);
    put_count(w, "index", index);
}

void openai_close_choice(JsonWriter *w, const Choice *choice, const char *reason)
{
    const Summary *summary = choice ? choice->summary : NULL;
    if (summary && !reason)
        reason = summary_stopped(summary) ? "stop" : "length";
    put_text(w, "finish_reason", reason);
    if (summary)
        put_evidence(w, choice);
    json_end_object(w);
}

/* ---- Tokens ---- */

Str openai_token_text(const Tokenizer *tok, int32_t id)
{
    Str bytes = tokenizer_bytes(tok, id);
    return bytes.len ? bytes : tokenizer_spelling(tok, id);
}

void openai_write_bytes(JsonWriter *w, Str bytes)
{
    json_begin_array(w);
    for (size_t i = 0; i < bytes.len; i++)
        json_write_u64(w, bytes.ptr[i]);
    json_end_array(w);
}

void openai_write_logprob(JsonWriter *w, int64_t logprob)
{
    json_write_fixed(w, logprob, LOGPROB_BITS, LOGPROB_DECIMALS);
}

static void open_score(Reply *reply, TokenScore score)
{
    JsonWriter *w = &reply->json;
    const Tokenizer *tok = reply->served->tokenizer;
    json_begin_object(w);
    put_signed(w, "id", score.id);
    put_str(w, "token", openai_token_text(tok, score.id));
    json_write_key(w, "logprob");
    openai_write_logprob(w, score.logprob);
    json_write_key(w, "bytes");
    openai_write_bytes(w, tokenizer_bytes(tok, score.id));
}

void openai_write_scored_token(Reply *reply, const OutputToken *token)
{
    JsonWriter *w = &reply->json;
    open_score(reply, token->score);
    open_array(w, "top_logprobs");
    for (size_t i = 0; i < token->top_count; i++) {
        open_score(reply, token->top[i]);
        json_end_object(w);
    }
    json_end_array(w);
    json_end_object(w);
}
