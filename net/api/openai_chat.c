/* /v1/chat/completions */
#include "net/api/openai_fields.h"
#include "net/api/openai_reply.h"
#include "rt/str.h"

#define ID_PREFIX "chatcmpl"
#define CHUNK     "chat.completion.chunk"

typedef struct {
    bool function_call; /* the older shape, with at most one call */
    bool hide_reasoning;
    size_t calls_sent[]; /* by each choice of a stream */
} ChatNotes;

/* ---- The request ---- */

static bool read_logprobs(const Json *body, Request *request, ApiError *error)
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
static bool check_continuation(const Json *body, const Request *request, ApiError *error)
{
    bool continues = request_continues(request);
    bool continue_final = continues, generation_prompt = !continues;
    if (!field_bool(body, "continue_final_message", &continue_final, error) ||
        !field_bool(body, "add_generation_prompt", &generation_prompt, error))
        return false;
    if (continue_final == continues && generation_prompt != continues)
        return true;
    const char *key =
        continue_final != continues ? "continue_final_message" : "add_generation_prompt";
    return api_unsupported(error, key,
                           "'%s' is not supported with this value: a final assistant message is "
                           "always continued, and any other is answered",
                           key);
}

static bool read_reasoning_format(const Json *body, Request *request, ChatNotes *notes,
                                  ApiError *error)
{
    Str format = STR("auto");
    bool include = true;
    if (!field_string(body, "reasoning_format", &format, error) ||
        !field_bool(body, "include_reasoning", &include, error) ||
        !field_bool(json_get(body, "reasoning"), "exclude", &notes->hide_reasoning, error))
        return false;
    notes->hide_reasoning |= !include;
    bool apart = str_equal_c(format, "auto") || str_equal_c(format, "deepseek");
    request->inline_reasoning = !apart && !notes->hide_reasoning;
    return apart || str_equal_c(format, "none") ||
           api_unsupported(error, "reasoning_format",
                           "'reasoning_format' must be auto, deepseek or none, not '%.*s'",
                           STR_ARG(format));
}

static bool read_chat(const Incoming *in, Call *out, ApiError *error)
{
    const Json *body = in->body;
    Arena *mem = in->scratch;
    Request request;
    if (!openai_read_settings(in, ON_CHAT, &request, &out->reply, error))
        return false;
    ChatNotes *notes = arena_array(in->keep, 1, sizeof *notes + out->reply.n * sizeof(size_t));
    if (!notes)
        return api_no_memory(error);
    notes->function_call = openai_uses_functions(body);
    out->reply.notes = notes;
    return openai_read_conversation(body, mem, &request, error) &&
           check_continuation(body, &request, error) && read_logprobs(body, &request, error) &&
           read_reasoning_format(body, &request, notes, error) &&
           call_set_prompts(out, &request, 1, mem, error);
}

/* ---- What whole replies and streams share ---- */

/* One part of "logprobs" for the unsent tokens; returns whether more follow. */
static bool put_logprobs(Reply *reply, const Choice *choice, size_t part)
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
        openai_write_scored_token(reply, &choice->tokens[at]);
        return true;
    }
    json_end_array(w);
    json_end_object(w);
    return false;
}

/* named is NULL in the deltas after a call's first. */
static void put_function(JsonWriter *w, const char *key, const Part *named, Str arguments)
{
    open_object(w, key);
    if (named)
        put_str(w, "name", named->name);
    put_str(w, "arguments", arguments);
    json_end_object(w);
}

static void put_call(JsonWriter *w, const Part *named, Str arguments)
{
    if (named) {
        put_str(w, "id", named->id);
        put_text(w, "type", "function");
    }
    put_function(w, "function", named, arguments);
}

static void finish_choice(Reply *reply, const Choice *choice)
{
    const ChatNotes *notes = reply->options.notes;
    const char *called = notes->function_call ? "function_call" : "tool_calls";
    openai_close_choice(&reply->json, choice, choice_ends_in_calls(choice) ? called : NULL);
}

/* ---- A whole reply ---- */

/* A call that was cut off is left out, because many clients run whatever they find here. */
static bool is_whole_call(const Part *part)
{
    return part->kind == PART_TOOL_CALL && part->closed;
}

static void put_calls(JsonWriter *w, Parts parts)
{
    open_array(w, "tool_calls");
    for (size_t i = 0; i < parts.count; i++) {
        if (!is_whole_call(&parts.items[i]))
            continue;
        json_begin_object(w);
        put_call(w, &parts.items[i], parts.items[i].text);
        json_end_object(w);
    }
    json_end_array(w);
}

static void put_message(JsonWriter *w, Parts parts, const ChatNotes *notes)
{
    const Part *call = NULL;
    bool says = false, reasons = false;
    for (size_t i = 0; i < parts.count; i++) {
        const Part *part = &parts.items[i];
        says |= part->kind == PART_TEXT;
        reasons |= part->kind == PART_REASONING;
        call = is_whole_call(part) ? part : call;
    }
    open_object(w, "message");
    put_text(w, "role", "assistant");
    if (says || !call)
        put_parts(w, "content", parts, PART_TEXT);
    else
        put_text(w, "content", NULL);
    if (reasons && !notes->hide_reasoning)
        put_parts(w, "reasoning_content", parts, PART_REASONING);
    if (call && notes->function_call)
        put_function(w, "function_call", call, call->text);
    else if (call)
        put_calls(w, parts);
    json_end_object(w);
}

static void write_start(Reply *reply)
{
    openai_open_reply(reply, ID_PREFIX, "chat.completion");
}

static bool write_part(Reply *reply, size_t index, size_t part)
{
    const Choice *choice = &reply->choices[index];
    if (part == 0) {
        openai_open_choice(&reply->json, index);
        put_message(&reply->json, choice->parts, reply->options.notes);
    }
    if (put_logprobs(reply, choice, part))
        return true;
    finish_choice(reply, choice);
    return false;
}

/* ---- A stream ---- */

static void open_delta(Reply *reply, size_t index)
{
    openai_open_chunk(reply, ID_PREFIX, CHUNK);
    openai_open_choice(&reply->json, index);
    open_object(&reply->json, "delta");
}

static void close_delta(Reply *reply, Choice *choice, bool finishes)
{
    json_end_object(&reply->json);
    for (size_t part = 0; put_logprobs(reply, choice, part);)
        part++;
    choice->tokens_sent = choice->token_count;
    if (finishes)
        finish_choice(reply, choice);
    else
        openai_close_choice(&reply->json, NULL, NULL);
    openai_close_chunk(reply, finishes);
}

static void stream_start(Reply *reply)
{
    for (size_t i = 0; i < reply->choice_count; i++) {
        open_delta(reply, i);
        put_text(&reply->json, "role", "assistant");
        put_text(&reply->json, "content", "");
        close_delta(reply, &reply->choices[i], false);
    }
}

static bool is_shown(const PartStep *step, const ChatNotes *notes)
{
    if (step->kind != STEP_DELTA)
        return step->kind == STEP_OPEN && step->part->kind == PART_TOOL_CALL;
    return step->part->kind != PART_REASONING || !notes->hide_reasoning;
}

static void put_step(Reply *reply, size_t index, const PartStep *step)
{
    JsonWriter *w = &reply->json;
    ChatNotes *notes = reply->options.notes;
    const Part *named = step->kind == STEP_OPEN ? step->part : NULL;
    if (step->part->kind != PART_TOOL_CALL) {
        put_str(w, step->part->kind == PART_TEXT ? "content" : "reasoning_content", step->delta);
    } else if (notes->function_call) {
        put_function(w, "function_call", named, step->delta);
    } else {
        notes->calls_sent[index] += named != NULL;
        open_array(w, "tool_calls");
        json_begin_object(w);
        put_count(w, "index", notes->calls_sent[index] - 1);
        put_call(w, named, step->delta);
        json_end_object(w);
        json_end_array(w);
    }
}

/* Each step has a chunk of its own, since clients expect one kind of thing in a delta. */
static void stream_delta(Reply *reply, size_t index)
{
    Choice *choice = &reply->choices[index];
    bool wrote = false;
    for (PartStep step; choice_next_joined_step(choice, &step);) {
        if (!is_shown(&step, reply->options.notes))
            continue;
        open_delta(reply, index);
        put_step(reply, index, &step);
        close_delta(reply, choice, false);
        wrote = true;
    }
    if (wrote && !choice->summary)
        return;
    open_delta(reply, index);
    if (!choice->summary && !choice->parts.count)
        put_text(&reply->json, "content", "");
    close_delta(reply, choice, choice->summary != NULL);
}

static void stream_end(Reply *reply)
{
    openai_end_stream(reply, ID_PREFIX, CHUNK);
}

const Dialect openai_chat = {
    .read = read_chat,
    .write_start = write_start,
    .write_part = write_part,
    .write_end = openai_close_reply,
    .stream_type = SSE_TYPE,
    .stream_start = stream_start,
    .stream_delta = stream_delta,
    .stream_end = stream_end,
    .stream_error = openai_stream_error,
};
