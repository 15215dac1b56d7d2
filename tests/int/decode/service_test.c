/* The service on a generated model. The wake callback can hold the generation thread before a given
 * pass, so that no test depends on timing. */
#include "int/decode/service.h"

#include <pthread.h>

#include "rt/platform.h"
#include "rt/sync.h"
#include "tests/harness.h"
#include "tests/int/decode/rig.h"

enum { CONTEXT = 256, BATCH = 8, MAX_JOBS = 3 };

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
    rig_open_model("llama", (InstanceOptions){ .threads = 2, .context = CONTEXT, .batch = BATCH },
                   model);
    ServiceOptions service = { model, MAX_JOBS, on_wake, .wake_context = rig };
    CHECK_OK(service_start(&service, &rig->service, &err), err);
    return rig;
}

static void stop(Rig *rig)
{
    service_destroy(rig->service);
    rig_close_model(&rig->model);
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

static Outcome collect(Rig *rig, Job *job)
{
    Outcome out = outcome_start();
    while (!outcome_poll(&out, job))
        event_wait(&rig->woken, OS_FOREVER);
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
    CHECK(outcome_equal(&got, &expected));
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
    CHECK_EQ(run_as_cold(rig, rig_request(140, 0, 0)), 0);
    CHECK_EQ(run_as_cold(rig, rig_request(140, 0, 0)), 139);
    CHECK_EQ(run_as_cold(rig, rig_request(90, 70, 1)), 70);
    CHECK_EQ(run_as_cold(rig, rig_request(90, 64, 2)), 64);
    CHECK_EQ(run_as_cold(rig, rig_request(20, 0, 0)), 19);
    CHECK_EQ(run_as_cold(rig, rig_request(1, 0, 0)), 0);
    CHECK_EQ(run_as_cold(rig, rig_request(20, 0, 3)), 0);
    stop(rig);
}

TEST(service_reuses_an_answer_as_the_next_prompt)
{
    Rig *rig = start();
    Request first = rig_request(20, 0, 0);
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
    Request request = rig_request(5, 0, 0);
    Outcome first = cold(request);
    request.choice = 1;
    Outcome second = cold(request);
    CHECK(memcmp(first.summary.digest, second.summary.digest, SHA256_BYTES) != 0);
}

TEST(service_cancels_after_one_pass_and_repeats_exactly)
{
    enum { PREFILL_PASSES = 5, PROMPT = PREFILL_PASSES * BATCH };
    Request request = rig_request(PROMPT, 0, 0);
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
    Request request = rig_request(20, 0, 0);
    Job *running = submit_and_hold(rig, rig_request(30, 10, 1), 1);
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
    Request request = rig_request(20, 0, 0);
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
        Request request = rig_request((size_t)test_random_range(1, 40), 20, test_random() % 3);
        Refusal refusal;
        Job *job = service_submit(rig->service, &request, &refusal);
        CHECK_OK(job, refusal.error);
        for (int64_t waits = test_random_range(0, 6); waits > 0; waits--)
            event_wait(&rig->woken, NS_PER_MS / 10);
        job_release(job);
    }
    run_as_cold(rig, rig_request(40, 20, 1));
    stop(rig);
}
