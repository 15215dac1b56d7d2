/* llama-server's own /completion. Several choices make an array of replies. */
#include "net/api/openai_fields.h"
#include "net/api/openai_reply.h"
#include "rt/str.h"

typedef struct {
    const Str *stops;
    Buffer settings; /* the members of "generation_settings", but for the seed */
    bool return_tokens;
} CompletionNotes;

static const Unsupported unsupported[] = {
    { "image_data", "[[]]" },
    { "response_fields", "[[]]" },
    { 0 },
};

static bool take_notes(const Request *request, Arena *keep, CompletionNotes *notes, ApiError *error)
{
    notes->settings = buffer_make(keep, SIZE_MAX);
    openai_put_settings(&(JsonWriter){ .out = &notes->settings }, request);
    return (!notes->settings.overflow || api_no_memory(error)) &&
           keep_stops(request, keep, &notes->stops, error);
}

static bool read_completion(const Incoming *in, Call *out, ApiError *error)
{
    CompletionNotes *notes = ARENA_NEW(in->keep, CompletionNotes);
    if (!notes)
        return api_no_memory(error);
    out->reply.notes = notes;
    Request request;
    int64_t top = 0;
    if (!openai_read_settings(in, ON_LLAMA_COMPLETION, &request, &out->reply, error) ||
        !fields_check_unsupported(in->body, unsupported, in->scratch, error) ||
        !field_integer(in->body, "n_probs", 0, LOGPROBS_MAX, &top, error) ||
        !field_bool(in->body, "return_tokens", &notes->return_tokens, error))
        return false;
    notes->return_tokens |= out->reply.stream;
    request.logprobs = top ? top : LOGPROBS_OFF;
    return openai_read_prompts(in, &request, out, error) &&
           take_notes(&request, in->keep, notes, error);
}

static void put_ending(Reply *reply, size_t index)
{
    JsonWriter *w = &reply->json;
    const CompletionNotes *notes = reply->options.notes;
    const Choice *choice = &reply->choices[index];
    const Summary *summary = choice->summary;
    bool by_word = summary->reason == FINISH_STOP_STRING;
    put_str(w, "model", reply->served->name);
    put_origin(reply);
    put_count(w, "tokens_predicted", summary->completion_tokens);
    put_count(w, "tokens_evaluated", summary->prompt_tokens);
    put_count(w, "tokens_cached", summary->cached_tokens);
    open_object(w, "generation_settings");
    put_count(w, "seed", reply->seed);
    json_write_raw(w, buffer_str(&notes->settings));
    json_end_object(w);
    put_bool(w, "has_new_line", str_find_byte(choice->text, '\n') != STR_NOT_FOUND);
    put_bool(w, "truncated", summary->reason == FINISH_CONTEXT);
    put_text(w, "stop_type", by_word ? "word" : summary_stopped(summary) ? "eos" : "limit");
    put_str(w, "stopping_word", by_word ? notes->stops[summary->stop_index] : STR(""));
    put_evidence(w, choice);
    openai_put_timings(reply, index, 1);
}

static void open_result(Reply *reply, size_t index)
{
    JsonWriter *w = &reply->json;
    const CompletionNotes *notes = reply->options.notes;
    const Choice *choice = &reply->choices[index];
    openai_open_choice(w, index);
    put_str(w, "content", str_skip(choice->text, choice->text_sent));
    open_array(w, "tokens");
    for (size_t i = choice->tokens_sent; notes->return_tokens && i < choice->token_count; i++)
        json_write_i64(w, choice->tokens[i].score.id);
    json_end_array(w);
    put_bool(w, "stop", choice->summary != NULL);
    if (choice->summary)
        put_ending(reply, index);
    if (reply->options.logprobs)
        open_array(w, "completion_probabilities");
}

static bool write_part(Reply *reply, size_t index, size_t part)
{
    const Choice *choice = &reply->choices[index];
    if (part == 0)
        open_result(reply, index);
    size_t at = choice->tokens_sent + part;
    if (reply->options.logprobs && at < choice->token_count) {
        openai_write_scored_token(reply, &choice->tokens[at]);
        return true;
    }
    if (reply->options.logprobs)
        json_end_array(&reply->json);
    json_end_object(&reply->json);
    return false;
}

static void write_start(Reply *reply)
{
    if (reply->choice_count > 1)
        json_begin_array(&reply->json);
}

static void write_end(Reply *reply)
{
    if (reply->choice_count > 1)
        json_end_array(&reply->json);
}

static void stream_delta(Reply *reply, size_t index)
{
    sse_open(&reply->json, NULL);
    for (size_t part = 0; write_part(reply, index, part);)
        part++;
    sse_close(&reply->json);
}

/* There is no [DONE]: "stop": true has said it. */
static void stream_end(Reply *reply)
{
    (void)reply;
}

const Dialect llama_completion = {
    .read = read_completion,
    .write_start = write_start,
    .write_part = write_part,
    .write_end = write_end,
    .stream_type = SSE_TYPE,
    .stream_delta = stream_delta,
    .stream_end = stream_end,
    .stream_error = openai_stream_error,
};
