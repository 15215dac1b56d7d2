/* Ollama's replies: one object, or a stream with one on each line. The last has `seed` and
 * `digest`, which are our additions. */
#include "net/api/ollama.h"
#include "net/api/openai_reply.h"
#include "rt/platform.h"
#include "rt/str.h"

void ollama_write_error(const ApiError *error, Buffer *out)
{
    JsonWriter w = { .out = out };
    json_begin_object(&w);
    put_text(&w, "error", error->message.text);
    json_end_object(&w);
}

/* ---- The members of an object ---- */

/* The arguments are as the model wrote them, but on one line. JSON allows a line break only
 * between its tokens, where a space does as well. */
static void write_call(JsonWriter *w, const Part *call, size_t index)
{
    json_begin_object(w);
    put_str(w, "id", call->id);
    open_object(w, "function");
    put_count(w, "index", index);
    put_str(w, "name", call->name);
    json_write_key(w, "arguments");
    Buffer *out = w->out;
    size_t start = out->len;
    json_write_raw(w, call->text);
    for (size_t i = start; i < out->len; i++) {
        if (out->ptr[i] == '\n' || out->ptr[i] == '\r')
            out->ptr[i] = ' ';
    }
    json_end_object(w);
    json_end_object(w);
}

static void put_calls(JsonWriter *w, OllamaNotes *notes, Parts parts)
{
    size_t before = notes->calls_sent;
    for (size_t i = 0; i < parts.count; i++) {
        if (parts.items[i].kind != PART_TOOL_CALL || !parts.items[i].closed)
            continue;
        if (notes->calls_sent == before)
            open_array(w, "tool_calls");
        write_call(w, &parts.items[i], notes->calls_sent++);
    }
    if (notes->calls_sent > before)
        json_end_array(w);
}

static bool has_reasoning(Parts parts)
{
    for (size_t i = 0; i < parts.count; i++) {
        if (parts.items[i].kind == PART_REASONING && parts.items[i].text.len)
            return true;
    }
    return false;
}

/* Begins an object that gives these parts. */
static void open_reply(JsonWriter *w, OllamaNotes *notes, Parts parts)
{
    w->after_value = false;
    json_begin_object(w);
    put_str(w, "model", notes->model);
    ollama_put_time(w, "created_at", os_wall_seconds());
    if (notes->is_chat) {
        open_object(w, "message");
        put_text(w, "role", "assistant");
    }
    put_parts(w, notes->is_chat ? "content" : "response", parts, PART_TEXT);
    if (has_reasoning(parts))
        put_parts(w, "thinking", parts, PART_REASONING);
    put_calls(w, notes, parts);
    if (notes->is_chat)
        json_end_object(w);
}

static bool has_unsent_score(const Reply *reply, size_t nth)
{
    const Choice *choice = reply->choices;
    size_t at = choice->tokens_sent + nth;
    return reply->options.logprobs && at < choice->token_count &&
           !choice->tokens[at].ends_generation;
}

/* One part of "logprobs"; returns whether more follow. */
static bool put_logprob(Reply *reply, size_t nth)
{
    if (!has_unsent_score(reply, nth)) {
        if (nth)
            json_end_array(&reply->json);
        return false;
    }
    if (!nth)
        open_array(&reply->json, "logprobs");
    openai_write_scored_token(reply, &reply->choices->tokens[reply->choices->tokens_sent + nth]);
    return true;
}

static void put_context(JsonWriter *w, const Choice *choice)
{
    Tokens prompt = job_prompt(choice->job);
    open_array(w, "context");
    write_ids(w, prompt.ids, prompt.count);
    for (size_t i = 0; i < choice->token_count; i++)
        json_write_i64(w, choice->tokens[i].score.id);
    json_end_array(w);
}

static void close_last(Reply *reply)
{
    JsonWriter *w = &reply->json;
    const OllamaNotes *notes = reply->options.notes;
    const Summary *summary = reply->choices->summary;
    put_bool(w, "done", true);
    put_text(w, "done_reason", summary_stopped(summary) ? "stop" : "length");
    if (notes->with_context)
        put_context(w, reply->choices);
    put_count(w, "total_duration", os_monotonic_ns() - reply->started_ns);
    put_count(w, "load_duration", reply->load_ns);
    put_count(w, "prompt_eval_count", summary->prompt_tokens);
    /* Clients divide by these two. */
    put_count(w, "prompt_eval_duration", MAX(summary->prefill_ns, 1));
    put_count(w, "eval_count", summary->completion_tokens);
    put_count(w, "eval_duration", MAX(summary->decode_ns, 1));
    put_origin(reply);
    put_evidence(w, reply->choices);
    json_end_object(w);
}

/* ---- Whole replies ---- */

void ollama_write_load(OllamaNotes *notes, bool unload, Buffer *out)
{
    JsonWriter w = { .out = out };
    open_reply(&w, notes, (Parts){ 0 });
    put_bool(&w, "done", true);
    put_text(&w, "done_reason", unload ? "unload" : "load");
    json_end_object(&w);
    buffer_append_byte(out, '\n');
}

static void write_start(Reply *reply)
{
    open_reply(&reply->json, reply->options.notes, reply->choices->parts);
}

static bool write_part(Reply *reply, size_t choice, size_t part)
{
    (void)choice;
    return put_logprob(reply, part);
}

/* ---- Streams ---- */

static void write_line(Reply *reply, Parts parts)
{
    open_reply(&reply->json, reply->options.notes, parts);
    for (size_t nth = 0; put_logprob(reply, nth);)
        nth++;
    reply->choices->tokens_sent = reply->choices->token_count;
    put_bool(&reply->json, "done", false);
    json_end_object(&reply->json);
    buffer_append_byte(reply->json.out, '\n');
}

/* Text is sent as it grows, and a call once it is whole. */
static void stream_delta(Reply *reply, size_t index)
{
    Choice *choice = &reply->choices[index];
    bool keep_alive = !choice->summary;
    for (PartStep step; choice_next_joined_step(choice, &step); keep_alive = false) {
        Part piece = *step.part;
        bool is_call = piece.kind == PART_TOOL_CALL;
        if (!is_call)
            piece.text = step.delta;
        if (is_call ? step.kind == STEP_CLOSE && piece.closed : step.kind == STEP_DELTA)
            write_line(reply, (Parts){ &piece, 1 });
    }
    if (keep_alive || has_unsent_score(reply, 0))
        write_line(reply, (Parts){ 0 });
}

/* It has no text, because some clients do not look for any there. */
static void stream_end(Reply *reply)
{
    open_reply(&reply->json, reply->options.notes, (Parts){ 0 });
    close_last(reply);
    buffer_append_byte(reply->json.out, '\n');
}

static void stream_error(Reply *reply, const ApiError *error)
{
    ollama_write_error(error, reply->json.out);
    buffer_append_byte(reply->json.out, '\n');
}

#define WRITERS                                                                                    \
    .write_start = write_start, .write_part = write_part, .write_end = close_last,                 \
    .stream_type = "application/x-ndjson", .stream_delta = stream_delta, .stream_end = stream_end, \
    .stream_error = stream_error

const Dialect ollama_chat = { ollama_chat_model, ollama_read_chat, WRITERS };
const Dialect ollama_generate = { ollama_generate_model, ollama_read_generate, WRITERS };
