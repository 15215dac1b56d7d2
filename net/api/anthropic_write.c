/* Anthropic's replies. Each part of the answer is one content block. `seed` and `digest` are our
 * additions. */
#include "net/api/anthropic.h"
#include "net/api/openai_reply.h"
#include "rt/format.h"
#include "rt/str.h"

/* ---- Errors ---- */

static const char *error_type(HttpStatus status)
{
    switch (status) {
    case HTTP_UNAUTHORIZED:
        return "authentication_error";
    case HTTP_FORBIDDEN:
        return "permission_error";
    case HTTP_NOT_FOUND:
        return "not_found_error";
    case HTTP_REQUEST_TIMEOUT:
        return "timeout_error";
    case HTTP_CONTENT_TOO_LARGE:
        return "request_too_large";
    case HTTP_UNAVAILABLE:
        return "overloaded_error";
    default:
        return status >= HTTP_INTERNAL_ERROR ? "api_error" : "invalid_request_error";
    }
}

void anthropic_write_error(const ApiError *error, Buffer *out)
{
    /* This dialect has no codes: its clients look for these words, and then shorten the prompt. */
    Error message = error->message;
    if (str_equal_c(str_from_c(error->code), "context_length_exceeded"))
        error_set(&message, "prompt is too long: %s", error->message.text);
    JsonWriter w = { .out = out };
    json_begin_object(&w);
    put_text(&w, "type", "error");
    open_object(&w, "error");
    put_text(&w, "type", error_type(error->status));
    put_text(&w, "message", message.text);
    json_end_object(&w);
    json_end_object(&w);
}

/* ---- What streams and whole replies share ---- */

static const AnthropicNotes *notes_of(const Reply *reply)
{
    return reply->options.notes;
}

/* Ends inside the array of blocks. */
static void open_message(Reply *reply)
{
    JsonWriter *w = &reply->json;
    char id[sizeof "msg_" + sizeof reply->id];
    format_text(id, sizeof id, "msg_%s", reply->id);
    json_begin_object(w);
    put_text(w, "id", id);
    put_text(w, "type", "message");
    put_text(w, "role", "assistant");
    put_str(w, "model", reply->served->name);
    put_origin(reply);
    open_array(w, "content");
}

/* The three counts of input add up to the prompt. Filling the cache costs nothing extra here. */
static void put_usage(JsonWriter *w, Usage usage)
{
    open_object(w, "usage");
    put_count(w, "input_tokens", usage.prompt - usage.cached);
    put_count(w, "cache_creation_input_tokens", 0);
    put_count(w, "cache_read_input_tokens", usage.cached);
    put_count(w, "output_tokens", usage.completion);
    json_end_object(w);
}

static void put_ending(Reply *reply)
{
    static const char *const reasons[] = {
        [FINISH_END_TOKEN] = "end_turn",    [FINISH_STOP_STRING] = "stop_sequence",
        [FINISH_MAX_TOKENS] = "max_tokens", [FINISH_CONTEXT] = "model_context_window_exceeded",
        [FINISH_CANCELLED] = "max_tokens",
    };
    JsonWriter *w = &reply->json;
    const Summary *summary = reply->choices->summary;
    bool calls = choice_ends_in_calls(reply->choices);
    put_text(w, "stop_reason", calls ? "tool_use" : reasons[summary->reason]);
    if (!calls && summary->reason == FINISH_STOP_STRING)
        put_str(w, "stop_sequence", notes_of(reply)->stops[summary->stop_index]);
    else
        put_text(w, "stop_sequence", NULL);
    put_evidence(w, reply->choices);
}

/* Some clients drop a thinking block that has no signature. Ours is the text's SHA-256. */
static void put_signature(JsonWriter *w, const Part *part)
{
    uint8_t digest[SHA256_BYTES];
    sha256(part->text.ptr, part->text.len, digest);
    put_sha256(w, "signature", digest);
}

/* Unless it is `filled`, the block is as a stream opens it. */
static void write_block(Reply *reply, const Part *part, bool filled)
{
    JsonWriter *w = &reply->json;
    Str text = filled ? part->text : STR("");
    json_begin_object(w);
    if (part->kind == PART_TEXT) {
        put_text(w, "type", "text");
        put_str(w, "text", text);
    } else if (part->kind == PART_REASONING) {
        put_text(w, "type", "thinking");
        put_str(w, "thinking", notes_of(reply)->omits_thinking ? STR("") : text);
        if (filled)
            put_signature(w, part);
        else
            put_text(w, "signature", "");
    } else {
        put_text(w, "type", "tool_use");
        put_str(w, "id", part->id);
        put_str(w, "name", part->name);
        json_write_key(w, "input");
        json_write_raw(w, filled ? text : STR("{}"));
    }
    json_end_object(w);
}

/* ---- Whole replies ---- */

static bool write_part(Reply *reply, size_t choice, size_t index)
{
    Parts parts = reply->choices[choice].parts;
    if (index == parts.count)
        return false;
    /* A call that was cut off has no input that could be given. */
    if (parts.items[index].closed)
        write_block(reply, &parts.items[index], true);
    return true;
}

static void write_end(Reply *reply)
{
    json_end_array(&reply->json);
    put_ending(reply);
    put_usage(&reply->json, reply_usage(reply));
    json_end_object(&reply->json);
}

/* ---- Streams ---- */

static void stream_start(Reply *reply)
{
    JsonWriter *w = &reply->json;
    sse_open_typed(w, "message_start");
    json_write_key(w, "message");
    open_message(reply);
    json_end_array(w);
    put_text(w, "stop_reason", NULL);
    put_text(w, "stop_sequence", NULL);
    /* How much is cached is not known yet: message_delta gives all the counts again. */
    put_usage(w, (Usage){ .prompt = job_prompt(reply->choices->job).count });
    json_end_object(w);
    sse_close_typed(w);
}

static void open_block_event(JsonWriter *w, const char *event, const PartStep *step)
{
    sse_open_typed(w, event);
    put_count(w, "index", step->index);
}

/* What the step adds to its block, which at the close is a signature. */
static void write_delta_event(JsonWriter *w, const PartStep *step)
{
    static const struct {
        const char *type, *key;
    } deltas[] = {
        [PART_TEXT] = { "text_delta", "text" },
        [PART_REASONING] = { "thinking_delta", "thinking" },
        [PART_TOOL_CALL] = { "input_json_delta", "partial_json" },
    };
    open_block_event(w, "content_block_delta", step);
    open_object(w, "delta");
    if (step->kind == STEP_CLOSE) {
        put_text(w, "type", "signature_delta");
        put_signature(w, step->part);
    } else {
        put_text(w, "type", deltas[step->part->kind].type);
        put_str(w, deltas[step->part->kind].key, step->delta);
    }
    json_end_object(w);
    sse_close_typed(w);
}

static void write_step(Reply *reply, const PartStep *step)
{
    JsonWriter *w = &reply->json;
    bool thinking = step->part->kind == PART_REASONING;
    if (step->kind == STEP_OPEN) {
        open_block_event(w, "content_block_start", step);
        json_write_key(w, "content_block");
        write_block(reply, step->part, false);
        sse_close_typed(w);
    } else if (step->kind == STEP_CLOSE) {
        if (thinking)
            write_delta_event(w, step);
        open_block_event(w, "content_block_stop", step);
        sse_close_typed(w);
    } else if (!thinking || !notes_of(reply)->omits_thinking) {
        write_delta_event(w, step);
    }
}

static void write_bare_event(JsonWriter *w, const char *event)
{
    sse_open_typed(w, event);
    sse_close_typed(w);
}

static void stream_delta(Reply *reply, size_t index)
{
    Choice *choice = &reply->choices[index];
    bool keep_alive = !choice->summary;
    for (PartStep step; choice_next_step(choice, &step); keep_alive = false)
        write_step(reply, &step);
    if (keep_alive)
        write_bare_event(&reply->json, "ping");
}

static void stream_end(Reply *reply)
{
    JsonWriter *w = &reply->json;
    sse_open_typed(w, "message_delta");
    open_object(w, "delta");
    put_ending(reply);
    json_end_object(w);
    put_usage(w, reply_usage(reply));
    sse_close_typed(w);
    write_bare_event(w, "message_stop");
}

static void stream_error(Reply *reply, const ApiError *error)
{
    sse_open(&reply->json, "error");
    anthropic_write_error(error, reply->json.out);
    sse_close(&reply->json);
}

const Dialect anthropic_messages = {
    .read = anthropic_read_messages,
    .write_start = open_message,
    .write_part = write_part,
    .write_end = write_end,
    .stream_type = SSE_TYPE,
    .stream_start = stream_start,
    .stream_delta = stream_delta,
    .stream_end = stream_end,
    .stream_error = stream_error,
};
