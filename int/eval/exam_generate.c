/* Lets the model answer, and grades what it wrote. */
#include "int/eval/exam.h"
#include "int/eval/greedy.h"
#include "rt/json_put.h"
#include "rt/str.h"

/* Records are made in order. This many jobs for each sequence keep the batch full meanwhile. */
enum { JOBS_PER_SEQUENCE = 4 };

typedef struct {
    const Exam *exam;
    Arena *scratch;
    Runner runner;
    bool *too_long; /* for each item */
    Job **jobs;     /* item i has slot i % slots; NULL once released */
    size_t slots;
} Sitting;

static bool make_request(const Exam *exam, const Item *item, Arena *mem, Request *out, Error *err)
{
    static const Str next_question = STR_INIT("Question:");
    *out = greedy_request(exam->token_cap);
    if (exam->raw) {
        Buffer text = buffer_make(mem, SIZE_MAX);
        exam_write_text(exam, item, &text);
        out->kind = PROMPT_TEXT;
        out->text = buffer_str(&text);
        out->stops = &next_question;
        out->stop_count = 1;
        return !text.overflow || fail(err, "no room for the prompt");
    }
    Json *messages = ARENA_NEW(mem, Json);
    out->kind = PROMPT_CHAT;
    out->messages = messages;
    out->template_arguments = exam->template_arguments;
    return (messages && exam_make_messages(exam, item, mem, messages)) ||
           fail(err, "no room for the prompt");
}

static bool check_item(Sitting *sitting, size_t index, Error *err)
{
    const Exam *exam = sitting->exam;
    Request request;
    Refusal refusal;
    size_t tokens = 0;
    if (!make_request(exam, &exam->items[index], sitting->scratch, &request, err))
        return false;
    if (!service_check(sitting->runner.service, &request, &tokens, &refusal) &&
        refusal.kind != REFUSAL_CONTEXT_LENGTH)
        return fail(err, "%s", refusal.error.text);
    return exam_check_room(exam, tokens + exam->token_cap, &sitting->too_long[index], err);
}

static bool submit(Sitting *sitting, size_t index, Error *err)
{
    Request request;
    Refusal refusal;
    Job **job = &sitting->jobs[index % sitting->slots];
    if (sitting->too_long[index])
        return true;
    if (!make_request(sitting->exam, &sitting->exam->items[index], sitting->scratch, &request, err))
        return false;
    *job = service_submit(sitting->runner.service, &request, &refusal);
    return *job || fail(err, "%s", refusal.error.text);
}

static bool write_grade(const Item *item, Str reply, Arena *mem, JsonWriter *w, Error *err)
{
    Buffer answer = buffer_make(mem, SIZE_MAX);
    size_t pick = grading_choice(reply, item->choices, item->choice_count);
    if (!item->choice_count)
        grading_canonical(item->kind, reply, &answer);
    if (pick < item->choice_count)
        put_count(w, "pick", pick);
    else if (answer.len)
        put_str(w, "answer", buffer_str(&answer));
    else
        put_bool(w, "unanswered", true);
    put_bool(w, "correct",
             item->choice_count ? pick == item->right : str_equal(buffer_str(&answer), item->key));
    return !answer.overflow || fail(err, "no room for a reply");
}

static bool record_next(Sitting *sitting, Ledger *ledger, Error *err)
{
    const Item *item = &sitting->exam->items[ledger->count];
    Job **job = &sitting->jobs[ledger->count % sitting->slots];
    JsonWriter *w = ledger_begin_record(ledger);
    Str reply;
    Summary summary;
    if (!*job) {
        put_bool(w, "too_long", true);
        return exam_end_record(sitting->exam, ledger, err);
    }
    if (!greedy_finish(&sitting->runner, *job, (Progress){ 0 }, sitting->scratch, &reply, &summary,
                       err) ||
        !write_grade(item, reply, sitting->scratch, w, err))
        return item_blame(item, err);
    job_release(*job);
    *job = NULL;
    greedy_put_reply(w, reply, &summary);
    return exam_end_record(sitting->exam, ledger, err);
}

static bool sit(Sitting *sitting, Ledger *ledger, Error *err)
{
    const Item *items = sitting->exam->items;
    Arena *scratch = sitting->scratch;
    size_t mark = arena_mark(scratch);
    for (size_t i = 0; i < ledger->total; i++, arena_rewind(scratch, mark))
        if (!check_item(sitting, i, err))
            return item_blame(&items[i], err);
    if (!ledger_open(ledger, err))
        return false;
    for (size_t next = ledger->count; ledger->count < ledger->total; arena_rewind(scratch, mark)) {
        if (next == MIN(ledger->count + sitting->slots, ledger->total)) {
            if (!record_next(sitting, ledger, err))
                return false;
        } else if (!submit(sitting, next++, err)) {
            return item_blame(&items[next - 1], err);
        }
    }
    return true;
}

bool exam_by_generation(const Exam *exam, Ledger *ledger, Arena *scratch, Error *err)
{
    size_t slots = JOBS_PER_SEQUENCE * instance_info(exam->model->instance)->sequences;
    Sitting sitting = { .exam = exam, .scratch = scratch, .slots = slots };
    sitting.too_long = ARENA_ARRAY(scratch, bool, ledger->total);
    sitting.jobs = ARENA_ARRAY(scratch, Job *, slots);
    if (!sitting.too_long || !sitting.jobs)
        return fail(err, "no room for %zu items", ledger->total);
    /* A job that has given its last event may still count, for a moment. */
    bool ok =
        runner_start(&sitting.runner, exam->model, 2 * slots, err) && sit(&sitting, ledger, err);
    for (size_t i = 0; i < slots; i++)
        job_release(sitting.jobs[i]);
    runner_stop(&sitting.runner);
    return ok;
}
