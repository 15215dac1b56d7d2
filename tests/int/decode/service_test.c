/* The service on a generated model. The wake callback can hold the generation thread after a given
 * pass, so that no test depends on timing. */
#include "int/decode/service.h"

#include <pthread.h>

#include "rt/platform.h"
#include "rt/str.h"
#include "rt/sync.h"
#include "tests/harness.h"
#include "tests/int/model/generated.h"

enum { CONTEXT = 256, BATCH = 8, MAX_JOBS = 3, ANSWER_TOKENS = 12 };

typedef struct {
    TextModel model;
    Service *service;
    pthread_t test_thread;
    Event woken, held, resumed;
    _Atomic int wakes_before_hold;
} Rig;

static void on_wake(void *context)
{
    Rig *rig = context;
    event_signal(&rig->woken);
    if (!pthread_equal(pthread_self(), rig->test_thread) && --rig->wakes_before_hold == 0) {
        event_signal(&rig->held);
        event_wait(&rig->resumed, OS_FOREVER);
    }
}

static Rig *start(void)
{
    Rig *rig = test_alloc(sizeof *rig);
    TextModel *model = &rig->model;
    rig->test_thread = pthread_self();
    Error err;
    static Buffer bytes;
    if (!bytes.len) {
        bytes = buffer_make(test_arena(), SIZE_MAX);
        CHECK_OK(generated_write(generated_model("llama"), NULL, &bytes, &err), err);
    }
    CHECK_OK(gguf_open_memory(buffer_str(&bytes), &model->file, &err), err);
    InstanceOptions options = { .threads = 2, .context = CONTEXT, .batch = BATCH };
    CHECK_OK(instance_open(model->file, &options, &model->instance, &err), err);
    CHECK_OK(tokenizer_load(model->file, STR(""), test_arena(), &model->tokenizer, &err), err);
    ServiceOptions service = { model, MAX_JOBS, on_wake, rig };
    CHECK_OK(service_start(&service, &rig->service, &err), err);
    return rig;
}

static void stop(Rig *rig)
{
    service_destroy(rig->service);
    instance_close(rig->model.instance);
    gguf_close(rig->model.file);
}

/* Prompts agree for their first `shared` tokens, and from there on differ by `variant`. */
static Request request_of(size_t length, size_t shared, size_t variant)
{
    int32_t *ids = test_alloc(length * sizeof *ids);
    for (size_t i = 0; i < length; i++)
        ids[i] = (int32_t)(10 + i * 37 % 200 + (i < shared ? 0 : variant));
    Request request = request_defaults();
    request.kind = PROMPT_TOKENS;
    request.tokens = ids;
    request.token_count = length;
    request.sampling.temperature = 3 * SETTING_ONE;
    request.sampling.repeat_penalty = 2 * SETTING_ONE;
    request.max_tokens = ANSWER_TOKENS;
    request.ignore_eos = request.digest = true;
    request.logprobs = 2;
    return request;
}

static Job *submit(Rig *rig, Request request)
{
    Refusal refusal;
    Job *job = service_submit(rig->service, &request, &refusal);
    CHECK_OK(job, refusal.error);
    return job;
}

/* On a service that has run nothing yet. */
static Job *submit_and_hold(Rig *rig, Request request, int passes)
{
    rig->wakes_before_hold = passes;
    Job *job = submit(rig, request);
    event_wait(&rig->held, OS_FOREVER);
    return job;
}

typedef struct {
    Buffer transcript; /* every event's text, tokens and scores */
    int32_t tokens[CONTEXT];
    size_t token_count;
    EventKind ending;
    Summary summary;
} Outcome;

static Outcome collect(Rig *rig, Job *job)
{
    Outcome out = { .transcript = buffer_make(test_arena(), SIZE_MAX) };
    JobEvent event = { .kind = EVENT_TEXT };
    while (event.kind == EVENT_TEXT) {
        while (!job_poll(job, &event))
            event_wait(&rig->woken, OS_FOREVER);
        buffer_printf(&out.transcript, "|%.*s", STR_ARG(event.text));
        for (size_t i = 0; i < event.token_count; i++) {
            const OutputToken *token = &event.tokens[i];
            out.tokens[out.token_count++] = token->score.id;
            buffer_printf(&out.transcript, "%d %lld %lld", token->score.id,
                          (long long)token->score.logprob, (long long)token->top[1].logprob);
        }
    }
    out.ending = event.kind;
    if (event.summary)
        out.summary = *event.summary;
    job_release(job);
    return out;
}

static Outcome cold(Request request)
{
    Rig *rig = start();
    Outcome out = collect(rig, submit(rig, request));
    stop(rig);
    CHECK(out.summary.cached_tokens == 0 && out.token_count == ANSWER_TOKENS);
    return out;
}

/* Returns how much of the prompt was cached. */
static size_t check_as_cold(Rig *rig, Job *job, Request request)
{
    Outcome got = collect(rig, job);
    Outcome expected = cold(request);
    CHECK(str_equal(buffer_str(&got.transcript), buffer_str(&expected.transcript)));
    CHECK_BYTES(got.summary.digest, expected.summary.digest, SHA256_BYTES);
    CHECK_EQ(got.summary.prompt_tokens, request.token_count);
    return got.summary.cached_tokens;
}

static size_t run_as_cold(Rig *rig, Request request)
{
    return check_as_cold(rig, submit(rig, request), request);
}

TEST(service_gives_the_same_bits_cached_or_recomputed)
{
    Rig *rig = start();
    CHECK_EQ(run_as_cold(rig, request_of(140, 0, 0)), 0);
    CHECK_EQ(run_as_cold(rig, request_of(140, 0, 0)), 139);
    CHECK_EQ(run_as_cold(rig, request_of(90, 70, 1)), 70);
    CHECK_EQ(run_as_cold(rig, request_of(90, 64, 2)), 64);
    CHECK_EQ(run_as_cold(rig, request_of(20, 0, 0)), 19);
    CHECK_EQ(run_as_cold(rig, request_of(1, 0, 0)), 0);
    CHECK_EQ(run_as_cold(rig, request_of(20, 0, 3)), 0);
    stop(rig);
}

TEST(service_reuses_an_answer_as_the_next_prompt)
{
    Rig *rig = start();
    Request first = request_of(20, 0, 0);
    Outcome answer = collect(rig, submit(rig, first));
    int32_t ids[20 + ANSWER_TOKENS + 5] = { 0 };
    memcpy(ids, first.tokens, 20 * sizeof *ids);
    memcpy(ids + 20, answer.tokens, ANSWER_TOKENS * sizeof *ids);
    Request second = first;
    second.tokens = ids;
    second.token_count = COUNT_OF(ids);
    CHECK_EQ(run_as_cold(rig, second), 20 + ANSWER_TOKENS - 1); /* the last was never run */
    stop(rig);
}

TEST(service_choices_differ)
{
    Request request = request_of(5, 0, 0);
    Outcome first = cold(request);
    request.choice = 1;
    Outcome second = cold(request);
    CHECK(memcmp(first.summary.digest, second.summary.digest, SHA256_BYTES) != 0);
}

TEST(service_cancels_after_one_pass_and_repeats_exactly)
{
    enum { PREFILL_PASSES = 5, PROMPT = PREFILL_PASSES * BATCH };
    Request request = request_of(PROMPT, 0, 0);
    for (int passes = 2; passes <= 8; passes += 3) {
        Rig *rig = start();
        Job *job = submit_and_hold(rig, request, passes);
        job_cancel(job);
        event_signal(&rig->resumed);
        Summary summary = collect(rig, job).summary;
        CHECK_EQ(summary.reason, FINISH_CANCELLED);
        CHECK_EQ(summary.completion_tokens, MAX(passes - PREFILL_PASSES + 1, 0));
        CHECK_EQ(run_as_cold(rig, request), MIN(passes * BATCH, PROMPT - 1));
        stop(rig);
    }
}

TEST(service_bounds_its_queue_and_cancels_waiting_jobs_at_once)
{
    Rig *rig = start();
    Request request = request_of(20, 0, 0);
    Job *running = submit_and_hold(rig, request_of(30, 10, 1), 1);
    Job *cancelled = submit(rig, request);
    Job *unread = submit(rig, request);
    ServiceLoad load = service_load(rig->service);
    CHECK(load.running == 1 && load.waiting == 2);
    Refusal refusal;
    CHECK(!service_submit(rig->service, &request, &refusal) && refusal.kind == REFUSAL_BUSY);

    job_cancel(cancelled);
    CHECK_EQ(collect(rig, cancelled).summary.reason, FINISH_CANCELLED);
    job_release(submit(rig, request));
    Job *last = submit(rig, request);
    job_release(running);
    event_signal(&rig->resumed);
    /* Nobody reads the earlier job until the later one is done. */
    CHECK_EQ(check_as_cold(rig, last, request), 19);
    CHECK_EQ(check_as_cold(rig, unread, request), BATCH);
    stop(rig);
}

static void shut_down(void *service)
{
    service_shutdown(service);
}

TEST(service_shutdown_ends_every_job_with_an_error)
{
    Rig *rig = start();
    Request request = request_of(20, 0, 0);
    Job *running = submit_and_hold(rig, request, 1);
    Job *waiting = submit(rig, request);
    OsThread *stopper = os_thread_start(shut_down, rig->service);
    CHECK(stopper);
    while (service_load(rig->service).waiting)
        os_yield();
    event_signal(&rig->resumed);
    os_thread_join(stopper);
    CHECK_EQ(collect(rig, running).ending, EVENT_ERROR);
    CHECK_EQ(collect(rig, waiting).ending, EVENT_ERROR);
    Refusal refusal;
    CHECK(!service_submit(rig->service, &request, &refusal) && refusal.kind == REFUSAL_BUSY);
    stop(rig);
}

TEST(service_survives_jobs_abandoned_at_any_moment)
{
    Rig *rig = start();
    for (int round = 0; round < 200; round++) {
        Request request = request_of((size_t)test_random_range(1, 40), 20, test_random() % 3);
        Refusal refusal;
        Job *job = service_submit(rig->service, &request, &refusal);
        CHECK_OK(job, refusal.error);
        for (int64_t waits = test_random_range(0, 6); waits > 0; waits--)
            event_wait(&rig->woken, NS_PER_MS / 10);
        job_release(job);
    }
    run_as_cold(rig, request_of(40, 20, 1));
    stop(rig);
}
