/* OpenAI's replies. `seed`, and each choice's `digest`, are our additions. */
#include "net/api/openai.h"
#include "rt/format.h"
#include "rt/str.h"
#include "rt/utf8.h"

enum { LOGPROB_DECIMALS = 10 }; /* enough to tell apart any two values of LOGPROB_BITS */

static void put_text(JsonWriter *w, const char *key, const char *text)
{
    json_write_key(w, key);
    if (text)
        json_write_cstr(w, text);
    else
        json_write_null(w);
}

static void put_str(JsonWriter *w, const char *key, Str text)
{
    json_write_key(w, key);
    json_write_string(w, text);
}

static void put_count(JsonWriter *w, const char *key, uint64_t count)
{
    json_write_key(w, key);
    json_write_u64(w, count);
}

static void open_object(JsonWriter *w, const char *key)
{
    json_write_key(w, key);
    json_begin_object(w);
}

static void open_array(JsonWriter *w, const char *key)
{
    json_write_key(w, key);
    json_begin_array(w);
}

/* ---- Errors and models ---- */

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

void openai_write_model(const Served *served, const char *sha256, JsonWriter *w)
{
    json_begin_object(w);
    put_str(w, "id", served->name);
    put_text(w, "object", "model");
    put_count(w, "created", (uint64_t)served->created);
    put_text(w, "owned_by", "local");
    put_count(w, "max_model_len", served->context);
    put_text(w, "sha256", sha256);
    json_end_object(w);
}

void openai_write_models(const Served *served, const char *sha256, JsonWriter *w)
{
    json_begin_object(w);
    put_text(w, "object", "list");
    open_array(w, "data");
    openai_write_model(served, sha256, w);
    json_end_array(w);
    json_end_object(w);
}

/* ---- What chat and completions share ---- */

/* Ends inside the array of choices. */
static void open_envelope(Reply *reply, const char *id_prefix, const char *object)
{
    JsonWriter *w = &reply->json;
    char id[sizeof "chatcmpl-" + sizeof reply->id];
    format_text(id, sizeof id, "%s-%s", id_prefix, reply->id);
    json_begin_object(w);
    put_text(w, "id", id);
    put_text(w, "object", object);
    put_count(w, "created", (uint64_t)reply->created);
    put_str(w, "model", reply->served->name);
    put_count(w, "seed", reply->seed);
    open_array(w, "choices");
}

static void close_with_usage(Reply *reply)
{
    JsonWriter *w = &reply->json;
    Usage usage = reply_usage(reply);
    json_end_array(w);
    open_object(w, "usage");
    put_count(w, "prompt_tokens", usage.prompt);
    put_count(w, "completion_tokens", usage.completion);
    put_count(w, "total_tokens", usage.prompt + usage.completion);
    open_object(w, "prompt_tokens_details");
    put_count(w, "cached_tokens", usage.cached);
    json_end_object(w);
    json_end_object(w);
    json_end_object(w);
}

static void open_choice(JsonWriter *w, size_t index)
{
    json_begin_object(w);
    put_count(w, "index", index);
}

/* summary is NULL in a chunk that does not end the choice. */
static void close_choice(JsonWriter *w, const Summary *summary)
{
    if (summary) {
        char digest[SHA256_HEX_SIZE];
        format_hex(digest, summary->digest, SHA256_BYTES);
        bool stopped = summary->reason == FINISH_END_TOKEN || summary->reason == FINISH_STOP_STRING;
        put_text(w, "finish_reason", stopped ? "stop" : "length");
        put_text(w, "digest", digest);
    } else {
        put_text(w, "finish_reason", NULL);
    }
    json_end_object(w);
}

static void open_event(Reply *reply)
{
    buffer_append_c(reply->json.out, "data: ");
    reply->json.after_value = false;
}

static void close_event(Reply *reply)
{
    buffer_append_c(reply->json.out, "\n\n");
}

static void close_chunk(Reply *reply)
{
    json_end_array(&reply->json);
    if (reply->options.include_usage)
        put_text(&reply->json, "usage", NULL);
    json_end_object(&reply->json);
    close_event(reply);
}

static void end_stream(Reply *reply, void (*open_chunk)(Reply *))
{
    if (reply->options.include_usage) {
        open_chunk(reply);
        close_with_usage(reply);
        close_event(reply);
    }
    buffer_append_c(reply->json.out, "data: [DONE]\n\n");
}

static void stream_error(Reply *reply, const ApiError *error)
{
    open_event(reply);
    openai_write_error(error, reply->json.out);
    close_event(reply);
}

static Str token_text(const Reply *reply, int32_t id)
{
    const Tokenizer *tok = reply->served->tokenizer;
    Str bytes = tokenizer_bytes(tok, id);
    return bytes.len ? bytes : tokenizer_spelling(tok, id);
}

static void write_logprob(JsonWriter *w, int64_t logprob)
{
    json_write_fixed(w, logprob, LOGPROB_BITS, LOGPROB_DECIMALS);
}

/* ---- Chat ---- */

static void put_chat_score(Reply *reply, TokenScore score)
{
    JsonWriter *w = &reply->json;
    Str bytes = tokenizer_bytes(reply->served->tokenizer, score.id);
    put_str(w, "token", token_text(reply, score.id));
    json_write_key(w, "logprob");
    write_logprob(w, score.logprob);
    open_array(w, "bytes");
    for (size_t i = 0; i < bytes.len; i++)
        json_write_u64(w, bytes.ptr[i]);
    json_end_array(w);
}

static void write_chat_token(Reply *reply, const OutputToken *token)
{
    JsonWriter *w = &reply->json;
    json_begin_object(w);
    put_chat_score(reply, token->score);
    open_array(w, "top_logprobs");
    for (size_t i = 0; i < token->top_count; i++) {
        json_begin_object(w);
        put_chat_score(reply, token->top[i]);
        json_end_object(w);
    }
    json_end_array(w);
    json_end_object(w);
}

/* One part of "logprobs" for the unsent tokens; returns whether more follow. */
static bool put_chat_logprobs(Reply *reply, const Choice *choice, size_t part)
{
    JsonWriter *w = &reply->json;
    if (!reply->options.logprobs) {
        put_text(w, "logprobs", NULL);
        return false;
    }
    if (part == 0) {
        open_object(w, "logprobs");
        open_array(w, "content");
    }
    size_t at = choice->tokens_sent + part;
    if (at < choice->token_count && !choice->tokens[at].ends_generation) {
        write_chat_token(reply, &choice->tokens[at]);
        return true;
    }
    json_end_array(w);
    json_end_object(w);
    return false;
}

static void put_message(JsonWriter *w, const char *key, Str content)
{
    open_object(w, key);
    put_text(w, "role", "assistant");
    put_str(w, "content", content);
    json_end_object(w);
}

static void chat_write_start(Reply *reply)
{
    open_envelope(reply, "chatcmpl", "chat.completion");
}

static bool chat_write_part(Reply *reply, size_t index, size_t part)
{
    const Choice *choice = &reply->choices[index];
    if (part == 0) {
        open_choice(&reply->json, index);
        put_message(&reply->json, "message", choice->text);
    }
    if (put_chat_logprobs(reply, choice, part))
        return true;
    close_choice(&reply->json, choice->summary);
    return false;
}

static void chat_open_chunk(Reply *reply)
{
    open_event(reply);
    open_envelope(reply, "chatcmpl", "chat.completion.chunk");
}

static void chat_stream_start(Reply *reply)
{
    for (size_t i = 0; i < reply->choice_count; i++) {
        chat_open_chunk(reply);
        open_choice(&reply->json, i);
        put_message(&reply->json, "delta", STR(""));
        put_text(&reply->json, "logprobs", NULL);
        close_choice(&reply->json, NULL);
        close_chunk(reply);
    }
}

static void chat_stream_delta(Reply *reply, size_t index)
{
    JsonWriter *w = &reply->json;
    const Choice *choice = &reply->choices[index];
    chat_open_chunk(reply);
    open_choice(w, index);
    open_object(w, "delta");
    if (choice->text_sent < choice->text.len || !choice->summary)
        put_str(w, "content", str_skip(choice->text, choice->text_sent));
    json_end_object(w);
    for (size_t part = 0; put_chat_logprobs(reply, choice, part);)
        part++;
    close_choice(w, choice->summary);
    close_chunk(reply);
}

static void chat_stream_end(Reply *reply)
{
    end_stream(reply, chat_open_chunk);
}

const Dialect openai_chat = {
    .read = openai_read_chat,
    .write_start = chat_write_start,
    .write_part = chat_write_part,
    .write_end = close_with_usage,
    .stream_type = "text/event-stream",
    .stream_start = chat_stream_start,
    .stream_delta = chat_stream_delta,
    .stream_end = chat_stream_end,
    .stream_error = stream_error,
};

/* ---- Completions ---- */

typedef enum { TOKENS, TOKEN_LOGPROBS, TOP_LOGPROBS, TEXT_OFFSET, COLUMN_COUNT } Column;

static const char *const column_keys[COLUMN_COUNT] = { "tokens", "token_logprobs", "top_logprobs",
                                                       "text_offset" };

enum { TOKEN_NAME_SIZE = 1024 };

/* Names serve as keys here, so part of a character is spelled "bytes:\xe2\x80", as OpenAI does. */
static Str token_name(const Reply *reply, int32_t id, char storage[TOKEN_NAME_SIZE])
{
    Str text = token_text(reply, id);
    if (utf8_is_valid(text))
        return text;
    Buffer name = buffer_fixed(storage, TOKEN_NAME_SIZE);
    buffer_append_c(&name, "bytes:");
    for (size_t i = 0; i < text.len; i++)
        buffer_printf(&name, "\\x%02x", text.ptr[i]);
    return name.overflow ? text : buffer_str(&name);
}

/* The likeliest tokens, then the chosen one. Of tokens with the same text, the likeliest stays. */
static void write_top_logprobs(Reply *reply, const OutputToken *token)
{
    JsonWriter *w = &reply->json;
    char storage[TOKEN_NAME_SIZE];
    json_begin_object(w);
    for (size_t i = 0; i <= token->top_count; i++) {
        TokenScore score = i < token->top_count ? token->top[i] : token->score;
        Str text = token_text(reply, score.id);
        size_t first = 0;
        while (first < i && !str_equal(text, token_text(reply, token->top[first].id)))
            first++;
        if (first == i) {
            json_write_key_str(w, token_name(reply, score.id, storage));
            write_logprob(w, score.logprob);
        }
    }
    json_end_object(w);
}

/* Offsets never go back, so each byte is counted once. */
static size_t character_offset(Choice *choice, size_t byte_offset)
{
    byte_offset = MIN(byte_offset, choice->text.len);
    choice->counted_characters +=
        utf8_count(str_slice(choice->text, choice->counted_bytes, byte_offset));
    choice->counted_bytes = byte_offset;
    return choice->counted_characters;
}

static void write_cell(Reply *reply, Choice *choice, Column column, const OutputToken *token)
{
    char storage[TOKEN_NAME_SIZE];
    if (column == TOKENS)
        json_write_string(&reply->json, token_name(reply, token->score.id, storage));
    else if (column == TOKEN_LOGPROBS)
        write_logprob(&reply->json, token->score.logprob);
    else if (column == TOP_LOGPROBS)
        write_top_logprobs(reply, token);
    else
        json_write_u64(&reply->json, character_offset(choice, token->text_offset));
}

/* As put_chat_logprobs. Each column takes a part for every token, and one to close it. */
static bool put_completion_logprobs(Reply *reply, Choice *choice, size_t part)
{
    JsonWriter *w = &reply->json;
    if (!reply->options.logprobs) {
        put_text(w, "logprobs", NULL);
        return false;
    }
    size_t rows = choice->token_count - choice->tokens_sent, row = part % (rows + 1);
    Column column = (Column)(part / (rows + 1));
    if (part == 0)
        open_object(w, "logprobs");
    if (column >= COLUMN_COUNT) {
        json_end_object(w);
        return false;
    }
    if (row == 0)
        open_array(w, column_keys[column]);
    if (row < rows)
        write_cell(reply, choice, column, &choice->tokens[choice->tokens_sent + row]);
    else
        json_end_array(w);
    return true;
}

static void completion_write_start(Reply *reply)
{
    open_envelope(reply, "cmpl", "text_completion");
}

static bool completion_write_part(Reply *reply, size_t index, size_t part)
{
    Choice *choice = &reply->choices[index];
    if (part == 0) {
        open_choice(&reply->json, index);
        put_str(&reply->json, "text", str_skip(choice->text, choice->text_sent));
    }
    if (put_completion_logprobs(reply, choice, part))
        return true;
    close_choice(&reply->json, choice->summary);
    return false;
}

static void completion_open_chunk(Reply *reply)
{
    open_event(reply);
    completion_write_start(reply);
}

static void completion_stream_delta(Reply *reply, size_t index)
{
    completion_open_chunk(reply);
    for (size_t part = 0; completion_write_part(reply, index, part);)
        part++;
    close_chunk(reply);
}

static void completion_stream_end(Reply *reply)
{
    end_stream(reply, completion_open_chunk);
}

const Dialect openai_completions = {
    .read = openai_read_completions,
    .write_start = completion_write_start,
    .write_part = completion_write_part,
    .write_end = close_with_usage,
    .stream_type = "text/event-stream",
    .stream_delta = completion_stream_delta,
    .stream_end = completion_stream_end,
    .stream_error = stream_error,
};
