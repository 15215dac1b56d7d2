#include "int/audit/receipt.h"

#include "int/audit/canonical.h"
#include "int/decode/job.h"
#include "rt/decimal.h"
#include "rt/json_put.h"
#include "rt/str.h"

/* Working memory, to write, parse and hash: for each byte of a text, and for each number. */
enum { ROOM_PER_BYTE = 64, ROOM_PER_NUMBER = 256 };

/* What was shown of the answer. */
static Str shown_text(const Job *job)
{
    return str_make(job->answer.text, job->marks[atomic_load(&job->published)].text_end);
}

static size_t working_room(const Job *job)
{
    size_t text = shown_text(job).len, scores = (size_t)(job->logprobs + 1);
    return ROOM_PER_BYTE * (job->record.setup.len + text) + splitter_size(&job->split, text) +
           ROOM_PER_NUMBER * job_length(job) * (1 + 2 * scores) +
           (size_t)ROOM_PER_BYTE * SHA256_HEX_SIZE * job->passages.results.count + MIB;
}

static void put_ids(JsonWriter *w, const char *key, const int32_t *ids, size_t count)
{
    open_array(w, key);
    write_ids(w, ids, count);
    json_end_array(w);
}

static void put_parts(JsonWriter *w, Parts parts, Str text)
{
    static const char *const kinds[] = {
        [PART_TEXT] = "text", [PART_REASONING] = "reasoning", [PART_TOOL_CALL] = "tool_call"
    };
    if (parts.count == 1 ? parts.items->kind == PART_TEXT && str_equal(parts.items->text, text)
                         : !parts.count && !text.len)
        return;
    open_array(w, "parts");
    for (size_t i = 0; i < parts.count; i++) {
        const Part *part = &parts.items[i];
        json_begin_object(w);
        put_text(w, "kind", kinds[part->kind]);
        put_str(w, "text", part->text);
        if (part->kind == PART_TOOL_CALL) {
            put_str(w, "name", part->name);
            put_str(w, "id", part->id);
            put_bool(w, "closed", part->closed);
        }
        json_end_object(w);
    }
    json_end_array(w);
}

static void put_scores(JsonWriter *w, const char *key, const OutputToken *tokens, size_t count)
{
    open_array(w, key);
    for (const OutputToken *token = tokens; token < tokens + count; token++) {
        json_begin_array(w);
        json_write_i64(w, token->score.logprob);
        for (size_t i = 0; i < token->top_count; i++) {
            json_write_i64(w, token->top[i].id);
            json_write_i64(w, token->top[i].logprob);
        }
        json_end_array(w);
    }
    json_end_array(w);
}

static void put_answer(JsonWriter *w, const Job *job, Parts parts)
{
    static const char *const finishes[] = {
        [FINISH_END_TOKEN] = "end_token",   [FINISH_STOP_STRING] = "stop_string",
        [FINISH_MAX_TOKENS] = "max_tokens", [FINISH_CONTEXT] = "context",
        [FINISH_CANCELLED] = "cancelled",
    };
    const Summary *summary = &job->summary;
    size_t prompt = summary->prompt_tokens, output = summary->completion_tokens;
    bool cancelled = summary->reason == FINISH_CANCELLED;
    put_ids(w, "prompt_ids", job->sequence, prompt);
    put_ids(w, "output_ids", job->sequence + prompt, output);
    put_str(w, "text", shown_text(job));
    put_parts(w, parts, shown_text(job));
    if (job->logprobs != LOGPROBS_OFF)
        put_scores(w, "output_scores", job->outputs, output);
    if (job->prompt_scores && (output || !cancelled))
        put_scores(w, "prompt_scores", job->prompt_scores + 1, prompt - 1);
    put_text(w, "finish", job->failed && !cancelled ? "failed" : finishes[summary->reason]);
    if (summary->reason == FINISH_STOP_STRING)
        put_count(w, "stop_index", summary->stop_index);
    put_sha256(w, "digest", summary->digest);
}

/* A job that was cut off has shown nothing. */
static void put_encoded(JsonWriter *w, const Job *job)
{
    const Passages *passages = &job->passages;
    const Encoded *results = &passages->results;
    bool complete = passages->complete == results->count;
    put_ids(w, "prompt_ids", job->sequence, job->summary.prompt_tokens);
    open_array(w, "lengths");
    for (size_t i = 0; i < results->count; i++)
        json_write_u64(w, passages->items[i].count);
    json_end_array(w);
    open_array(w, passages->ranked ? "scores" : "vectors");
    for (size_t i = 0; complete && i < results->count; i++) {
        uint8_t hash[SHA256_BYTES];
        char hex[SHA256_HEX_SIZE];
        sha256(encoded_at(results, i), encoded_bytes(results, i).len, hash);
        format_hex(hex, hash, sizeof hash);
        if (passages->ranked)
            json_write_cstr(w, decimal_from_f32(*encoded_at(results, i)).text);
        else
            json_write_cstr(w, hex);
    }
    json_end_array(w);
    put_text(w, "finish", complete ? "complete" : "cancelled");
    put_sha256(w, "digest", job->summary.digest);
}

static void write_unhashed(JsonWriter *w, const Job *job, Parts parts, const LogLink *link)
{
    json_begin_object(w);
    put_count(w, "receipt", RECEIPT_VERSION);
    open_object(w, "about");
    json_write_raw(w, job->record.about);
    if (job->failed)
        put_text(w, "error", job->error.text);
    json_end_object(w);
    open_object(w, "replay");
    json_write_raw(w, job->record.setup);
    if (job->passages.results.count)
        put_encoded(w, job);
    else
        put_answer(w, job, parts);
    json_end_object(w);
    if (link) {
        open_object(w, "log");
        put_count(w, "sequence", link->sequence);
        put_sha256(w, "previous", link->previous);
        if (link->opens_file)
            put_bool(w, "opens_file", true);
        json_end_object(w);
    }
    json_end_object(w);
}

bool receipt_write(const Job *job, const LogLink *link, WrittenReceipt *out, Error *err)
{
    *out = (WrittenReceipt){ 0 };
    Arena *mem = &out->mem;
    if (!arena_create(mem, working_room(job), err))
        return false;
    /* The job's own splitter is its reader's, who may have left early. */
    Splitter *splitter = splitter_create(&job->split, shown_text(job).len, mem);
    ASSERT(splitter);
    splitter_update(splitter, shown_text(job));
    splitter_finish(splitter);

    Buffer line = buffer_make(mem, SIZE_MAX);
    JsonWriter w = { .out = &line };
    write_unhashed(&w, job, splitter_parts(splitter), link);
    size_t mark = arena_mark(mem);
    Json parsed;
    if (!line.overflow && (!json_parse(buffer_str(&line), mem, &parsed, err) ||
                           !canonical_hash(&parsed, NULL, mem, out->hash, err)))
        return false;
    arena_rewind(mem, mark);
    line.len -= !line.overflow; /* the closing brace */
    put_sha256(&w, "hash", out->hash);
    json_end_object(&w);
    buffer_append_byte(&line, '\n');
    out->line = buffer_str(&line);
    return !line.overflow || fail(err, "not enough memory for the receipt");
}

bool receipt_write_whole(const Job *job, WrittenReceipt *out, Error *err)
{
    *out = (WrittenReceipt){ 0 };
    return job->unreadable ? fail(err, "%s", job->error.text) : receipt_write(job, NULL, out, err);
}
