/* The replies of /v1/responses. There is one choice, and each of its parts is an output item. */
#include "net/api/openai_reply.h"
#include "net/api/responses.h"
#include "rt/format.h"
#include "rt/str.h"

typedef struct {
    const char *type, *id_prefix;
    const char *content_type; /* of its one part; NULL if it has none */
    const char *delta_event, *done_event, *done_key;
} ItemShape;

static const ItemShape shapes[] = {
    [PART_TEXT] = { "message", "msg", "output_text", "response.output_text.delta",
                    "response.output_text.done", "text" },
    [PART_REASONING] = { "reasoning", "rs", "reasoning_text", "response.reasoning_text.delta",
                         "response.reasoning_text.done", "text" },
    [PART_TOOL_CALL] = { "function_call", "fc", NULL, "response.function_call_arguments.delta",
                         "response.function_call_arguments.done", "arguments" },
};

/* The service knows the conversation by its name in a chat. */
void responses_write_error(const ApiError *error, Buffer *out)
{
    ApiError renamed = *error;
    if (str_equal_c(str_from_c(error->param), "messages"))
        renamed.param = "input";
    openai_write_error(&renamed, out);
}

/* ---- Items ---- */

static const Part *part_at(const Reply *reply, size_t index)
{
    return &reply->choices[0].parts.items[index];
}

static void put_item_id(Reply *reply, const char *key, size_t index)
{
    char id[2 * sizeof reply->id];
    format_text(id, sizeof id, "%s_%s_%zu", shapes[part_at(reply, index)->kind].id_prefix,
                reply->id, index);
    put_text(&reply->json, key, id);
}

static void put_empty_array(JsonWriter *w, const char *key)
{
    open_array(w, key);
    json_end_array(w);
}

static void write_content(JsonWriter *w, PartKind kind, Str text)
{
    json_begin_object(w);
    put_text(w, "type", shapes[kind].content_type);
    put_str(w, "text", text);
    if (kind == PART_TEXT) {
        put_empty_array(w, "annotations");
        put_empty_array(w, "logprobs");
    }
    json_end_object(w);
}

static bool item_is_complete(const Choice *choice, size_t index)
{
    const Part *part = &choice->parts.items[index];
    if (part->kind == PART_TOOL_CALL || index + 1 < choice->parts.count)
        return part->closed;
    return choice->summary && summary_stopped(choice->summary);
}

/* As it ends, or else as it is announced: empty. */
static void write_item(Reply *reply, size_t index, bool ended)
{
    JsonWriter *w = &reply->json;
    const Part *part = part_at(reply, index);
    const char *outcome = item_is_complete(reply->choices, index) ? "completed" : "incomplete";
    json_begin_object(w);
    put_item_id(reply, "id", index);
    put_text(w, "type", shapes[part->kind].type);
    put_text(w, "status", ended ? outcome : "in_progress");
    if (part->kind == PART_TOOL_CALL) {
        put_str(w, "call_id", part->id);
        put_str(w, "name", part->name);
        put_str(w, "arguments", ended ? part->text : STR(""));
    } else {
        if (part->kind == PART_TEXT)
            put_text(w, "role", "assistant");
        else
            put_empty_array(w, "summary");
        open_array(w, "content");
        if (ended)
            write_content(w, part->kind, part->text);
        json_end_array(w);
    }
    json_end_object(w);
}

/* ---- The response ---- */

static void put_usage(Reply *reply)
{
    JsonWriter *w = &reply->json;
    Usage usage = reply_usage(reply);
    open_object(w, "usage");
    put_count(w, "input_tokens", usage.prompt);
    open_object(w, "input_tokens_details");
    put_count(w, "cached_tokens", usage.cached);
    put_count(w, "cache_write_tokens", usage.prompt - usage.cached);
    json_end_object(w);
    put_count(w, "output_tokens", usage.completion);
    open_object(w, "output_tokens_details");
    put_count(w, "reasoning_tokens", reply_reasoning_tokens(reply));
    json_end_object(w);
    put_count(w, "total_tokens", usage.prompt + usage.completion);
    json_end_object(w);
}

static void put_outcome(Reply *reply, const ApiError *error)
{
    JsonWriter *w = &reply->json;
    const Summary *summary = error ? NULL : reply->choices[0].summary;
    bool cut = summary && !summary_stopped(summary);
    put_text(w, "status",
             error      ? "failed"
             : !summary ? "in_progress"
             : cut      ? "incomplete"
                        : "completed");
    json_write_key(w, "incomplete_details");
    json_write_raw(w, cut ? STR("{\"reason\":\"max_output_tokens\"}") : STR("null"));
    if (error) {
        open_object(w, "error");
        put_text(w, "code", "server_error"); /* typed clients take no code of ours */
        put_text(w, "message", error->message.text);
        json_end_object(w);
    } else {
        put_text(w, "error", NULL);
    }
    if (summary) {
        put_usage(reply);
        put_evidence(w, reply->choices);
        openai_put_timings(reply, 0, 1);
    } else {
        put_text(w, "usage", NULL);
    }
}

/* Ends inside the array of items. */
static void open_response(Reply *reply, const ApiError *error)
{
    JsonWriter *w = &reply->json;
    const ResponseNotes *notes = reply->options.notes;
    char id[sizeof "resp_" + sizeof reply->id];
    format_text(id, sizeof id, "resp_%s", reply->id);
    json_begin_object(w);
    put_text(w, "id", id);
    put_text(w, "object", "response");
    put_count(w, "created_at", (uint64_t)reply->created);
    put_str(w, "model", reply->served->name);
    put_origin(reply);
    put_outcome(reply, error);
    json_write_raw(w, notes->settings);
    open_array(w, "output");
}

static void write_start(Reply *reply)
{
    open_response(reply, NULL);
}

static bool write_part(Reply *reply, size_t choice, size_t part)
{
    if (part == reply->choices[choice].parts.count)
        return false;
    write_item(reply, part, true);
    return true;
}

static void write_end(Reply *reply)
{
    json_end_array(&reply->json);
    json_end_object(&reply->json);
}

/* ---- Events ---- */

static void open_event(Reply *reply, const char *type)
{
    ResponseNotes *notes = reply->options.notes;
    sse_open_typed(&reply->json, type);
    put_count(&reply->json, "sequence_number", notes->sequence++);
}

static void send_response(Reply *reply, const char *type, const ApiError *error)
{
    open_event(reply, type);
    json_write_key(&reply->json, "response");
    open_response(reply, error);
    for (size_t part = 0; write_part(reply, 0, part);)
        part++;
    write_end(reply);
    sse_close_typed(&reply->json);
}

static void send_item(Reply *reply, size_t index, bool ended)
{
    open_event(reply, ended ? "response.output_item.done" : "response.output_item.added");
    put_count(&reply->json, "output_index", index);
    json_write_key(&reply->json, "item");
    write_item(reply, index, ended);
    sse_close_typed(&reply->json);
}

static void open_item_event(Reply *reply, const char *type, size_t index)
{
    open_event(reply, type);
    put_item_id(reply, "item_id", index);
    put_count(&reply->json, "output_index", index);
    if (shapes[part_at(reply, index)->kind].content_type)
        put_count(&reply->json, "content_index", 0);
}

static void send_content(Reply *reply, size_t index, bool ended)
{
    const Part *part = part_at(reply, index);
    if (!shapes[part->kind].content_type)
        return;
    open_item_event(reply, ended ? "response.content_part.done" : "response.content_part.added",
                    index);
    json_write_key(&reply->json, "part");
    write_content(&reply->json, part->kind, ended ? part->text : STR(""));
    sse_close_typed(&reply->json);
}

/* A delta, or the whole text once it has ended. */
static void send_text(Reply *reply, size_t index, Str text, bool ended)
{
    const Part *part = part_at(reply, index);
    const ItemShape *shape = &shapes[part->kind];
    open_item_event(reply, ended ? shape->done_event : shape->delta_event, index);
    put_str(&reply->json, ended ? shape->done_key : "delta", text);
    if (part->kind == PART_TEXT)
        put_empty_array(&reply->json, "logprobs");
    if (part->kind == PART_TOOL_CALL && ended)
        put_str(&reply->json, "name", part->name);
    sse_close_typed(&reply->json);
}

/* An item's status is known only once another follows it or the answer is over. */
static void end_items(Reply *reply, size_t count)
{
    ResponseNotes *notes = reply->options.notes;
    for (; notes->items_done < count; notes->items_done++) {
        size_t index = notes->items_done;
        send_text(reply, index, part_at(reply, index)->text, true);
        send_content(reply, index, true);
        send_item(reply, index, true);
    }
}

static void stream_start(Reply *reply)
{
    send_response(reply, "response.created", NULL);
    send_response(reply, "response.in_progress", NULL);
}

static void stream_delta(Reply *reply, size_t index)
{
    Choice *choice = &reply->choices[index];
    bool idle = !choice->summary;
    for (PartStep step; choice_next_step(choice, &step); idle = false) {
        if (step.kind == STEP_OPEN) {
            end_items(reply, step.index);
            send_item(reply, step.index, false);
            send_content(reply, step.index, false);
        } else if (step.kind == STEP_DELTA) {
            send_text(reply, step.index, step.delta, false);
        }
    }
    if (idle && choice->parts.count)
        send_text(reply, choice->parts.count - 1, STR(""), false);
    else if (idle)
        send_response(reply, "response.in_progress", NULL);
}

static void stream_end(Reply *reply)
{
    const Choice *choice = &reply->choices[0];
    end_items(reply, choice->parts.count);
    send_response(reply,
                  summary_stopped(choice->summary) ? "response.completed" : "response.incomplete",
                  NULL);
}

static void stream_error(Reply *reply, const ApiError *error)
{
    send_response(reply, "response.failed", error);
}

const Dialect openai_responses = {
    .read = responses_read,
    .write_start = write_start,
    .write_part = write_part,
    .write_end = write_end,
    .stream_type = SSE_TYPE,
    .stream_start = stream_start,
    .stream_delta = stream_delta,
    .stream_end = stream_end,
    .stream_error = stream_error,
};
