#include "int/eval/needle.h"

#include "int/eval/greedy.h"
#include "rt/json_put.h"
#include "rt/str.h"

#define SCRATCH_BYTES (4 * GIB) /* address space */

enum { MAX_JOBS = 2 }; /* one that has given its last event may still count, for a moment */

bool needle_hunt_start(NeedleHunt *hunt, const TextModel *model, const NeedlePlan *plan, Error *err)
{
    *hunt = (NeedleHunt){ .plan = plan };
    if (!plan->raw && !model->chat)
        return fail(err, "%s; use --raw, or --chat-template-file", model->chat_problem.text);
    if (!arena_create(&hunt->scratch, SCRATCH_BYTES, err) ||
        !target_init(&hunt->target, model, &hunt->scratch, err))
        return false;
    hunt->mark = arena_mark(&hunt->scratch);
    return runner_start(&hunt->runner, model, MAX_JOBS, err);
}

void needle_hunt_stop(NeedleHunt *hunt)
{
    runner_stop(&hunt->runner);
    arena_destroy(&hunt->scratch);
}

static bool make_needle(NeedleHunt *hunt, NeedleSpot spot, Needle *out, Error *err)
{
    arena_rewind(&hunt->scratch, hunt->mark);
    return needle_make(&hunt->target, hunt->plan, spot, &hunt->scratch, out, err);
}

/* Whether any whole run of digits is the number. */
static bool holds_number(Str reply, const char *number)
{
    for (size_t start = 0, end = 0; end <= reply.len; end++) {
        if (end < reply.len && ascii_is_digit(reply.ptr[end]))
            continue;
        if (str_equal_c(str_slice(reply, start, end), number))
            return true;
        start = end + 1;
    }
    return false;
}

bool needle_hunt_try(NeedleHunt *hunt, NeedleSpot spot, size_t index, size_t count,
                     NeedleOutcome *out, Error *err)
{
    if (!make_needle(hunt, spot, &out->needle, err))
        return false;
    Request request = greedy_request(hunt->plan->token_cap);
    request.kind = PROMPT_TOKENS;
    request.tokens = out->needle.prompt.ids;
    request.token_count = out->needle.prompt.count;
    Refusal refusal;
    Job *job = service_submit(hunt->runner.service, &request, &refusal);
    if (!job)
        return fail(err, "%s", refusal.error.text);
    char label[sizeof "needle 1000000 of 1000000"];
    format_text(label, sizeof label, "needle %zu of %zu", index + 1, count);
    bool ok = greedy_finish(&hunt->runner, job, progress_start(label, "tokens"), &hunt->scratch,
                            &out->reply, &out->summary, err);
    job_release(job);
    out->found = ok && holds_number(out->reply, out->needle.number);
    return ok;
}

static void put_steps(JsonWriter *w, const char *key, const Steps *steps)
{
    open_array(w, key);
    for (size_t i = 0; i < steps->count; i++)
        json_write_u64(w, steps->values[i]);
    json_end_array(w);
}

void needle_put_settings(const NeedlePlan *plan, JsonWriter *w)
{
    put_steps(w, "lengths", &plan->lengths);
    put_steps(w, "depths", &plan->depths);
    put_count(w, "trials", plan->trials);
    put_count(w, "seed", plan->seed);
    put_bool(w, "raw", plan->raw);
    put_count(w, "token_cap", plan->token_cap);
    if (plan->haystack.len) {
        uint8_t digest[SHA256_BYTES];
        sha256(plan->haystack.ptr, plan->haystack.len, digest);
        put_sha256(w, "haystack_sha256", digest);
    }
    if (plan->template_arguments) {
        json_write_key(w, "template_arguments");
        json_write_tree(w, plan->template_arguments);
    }
}

static void put_needle(JsonWriter *w, NeedleSpot spot, const Needle *needle)
{
    put_count(w, "length", spot.length);
    put_count(w, "depth", spot.depth);
    put_count(w, "trial", spot.trial);
    put_text(w, "number", needle->number);
}

bool needle_run(NeedleHunt *hunt, Ledger *ledger, Error *err)
{
    while (ledger->count < ledger->total) {
        NeedleSpot spot = needle_spot(hunt->plan, ledger->count);
        NeedleOutcome outcome;
        if (!needle_hunt_try(hunt, spot, ledger->count, ledger->total, &outcome, err))
            return false;
        JsonWriter *w = ledger_begin_record(ledger);
        put_needle(w, spot, &outcome.needle);
        put_bool(w, "correct", outcome.found);
        greedy_put_reply(w, outcome.reply, &outcome.summary);
        if (!ledger_end_record(ledger, err))
            return false;
    }
    return true;
}

static bool write_prompt(NeedleHunt *hunt, size_t index, OsFile file, Error *err)
{
    NeedleSpot spot = needle_spot(hunt->plan, index);
    Needle needle;
    Str text;
    if (!make_needle(hunt, spot, &needle, err) ||
        !tokenizer_decode(hunt->target.model->tokenizer, needle.prompt.ids, needle.prompt.count,
                          true, &hunt->scratch, &text, err))
        return false;
    Buffer line = buffer_make(&hunt->scratch, SIZE_MAX);
    JsonWriter w = { .out = &line };
    json_begin_object(&w);
    put_count(&w, "item", index);
    put_needle(&w, spot, &needle);
    put_count(&w, "token_cap", hunt->plan->token_cap);
    put_str(&w, "text", text);
    open_array(&w, "tokens");
    write_ids(&w, needle.prompt.ids, needle.prompt.count);
    json_end_array(&w);
    json_end_object(&w);
    buffer_append_byte(&line, '\n');
    return line.overflow ? fail(err, "no room to write a prompt")
                         : os_file_write(file, line.ptr, line.len, err);
}

bool needle_write_prompts(NeedleHunt *hunt, OsFile file, Error *err)
{
    for (size_t i = 0; i < hunt->plan->lengths.count * needles_per_length(hunt->plan); i++)
        if (!write_prompt(hunt, i, file, err))
            return false;
    return true;
}
