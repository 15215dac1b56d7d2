#include "int/decode/runner.h"
#include "int/session/load.h"
#include "int/session/records.h"
#include "rt/str.h"
#include "tests/harness.h"
#include "tests/int/decode/rig.h"

typedef struct {
    TextModel model;
    Runner runner;
} Bench;

static Bench *bench_open(const char *architecture, InstanceOptions options)
{
    Bench *bench = test_alloc(sizeof *bench);
    Error err;
    options.threads = 1;
    options.poison = true;
    rig_open_model(architecture, options, &bench->model);
    bench->model.identity.modes = options.modes;
    bench->model.max_guesses = bench->model.min_guesses = 3;
    CHECK_OK(runner_start(&bench->runner, &bench->model, 8, &err), err);
    return bench;
}

static void bench_close(Bench *bench)
{
    runner_stop(&bench->runner);
    rig_close_model(&bench->model);
}

static Job *submit(Bench *bench, Request request)
{
    Refusal refusal;
    Job *job = service_submit(bench->runner.service, &request, &refusal);
    CHECK_OK(job, refusal.error);
    return job;
}

static Outcome finish(Bench *bench, Job *job)
{
    Outcome outcome = outcome_start();
    while (!outcome_poll(&outcome, job))
        event_wait(&bench->runner.woken, OS_FOREVER);
    job_release(job);
    return outcome;
}

static void save(Bench *bench, const char *path, size_t prompts, const Json *messages)
{
    SessionDraft *draft;
    Error err;
    CHECK_OK(session_draft_start(path, &bench->model, &draft, &err), err);
    CHECK(session_draft_add_latest(draft, bench->runner.service, prompts, false));
    CHECK_OK(session_draft_finish(draft, messages, &(SessionSize){ 0 }, &err), err);
    session_draft_close(draft);
}

static bool load(Bench *bench, const char *path, Error *err)
{
    return session_load(path, &bench->model, bench->runner.service, test_arena(), &(Session){ 0 },
                        err);
}

TEST(session_with_any_byte_changed_or_cut_off_is_refused_and_leaves_no_false_page)
{
    Bench *bench = bench_open("gemma3", (InstanceOptions){ .context = 64, .modes.kv_type = KV_I4 });
    Request request = rig_request(3, 3, 0);
    request.max_tokens = 1;
    Outcome expected = finish(bench, submit(bench, request));
    Json messages;
    Error err;
    CHECK(
        json_parse(STR("[{\"role\":\"user\",\"content\":\"Hi\"}]"), test_arena(), &messages, &err));
    save(bench, test_temp_path("good"), 1, &messages);
    Str good = test_read_file(test_temp_path("good"));
    uint8_t *bytes = memcpy(test_alloc(good.len), good.ptr, good.len);
    for (size_t at = 0; at < good.len; at++) {
        session_forget(bench->runner.service);
        CHECK(!load(bench, test_temp_file("cut", str_slice(good, 0, at)), &err));
        CHECK_CONTAINS(err.text, "is damaged");
        session_forget(bench->runner.service);
        bytes[at] ^= (uint8_t)(1 << test_random() % 8);
        CHECK(!load(bench, test_temp_file("changed", str_make(bytes, good.len)), &err));
        CHECK_CONTAINS(err.text, at < STR(SESSION_MARK).len ? "not a session" : "is damaged");
        bytes[at] = good.ptr[at];
        if (at % 8 == 0) {
            Outcome outcome = finish(bench, submit(bench, request));
            CHECK(outcome_equal(&outcome, &expected));
        }
    }
    bench_close(bench);
}

enum { REQUESTS = 5, FILES = 3, AT_ONCE = 3, ROUNDS = 10 };

static void disturb(Bench *bench, const char *const *paths)
{
    const char *path = paths[test_random() % FILES];
    Error err;
    if (test_random() % 5 == 0)
        session_forget(bench->runner.service);
    else if (test_random() % 3 == 0)
        save(bench, path, (size_t)test_random_range(1, REQUESTS), NULL);
    else
        CHECK_OK(load(bench, path, &err), err);
}

/* The cache is too small for them all, so grafts displace pages and find no room. */
static void check_disturbed(const char *architecture)
{
    Bench *bench = bench_open(
        architecture,
        (InstanceOptions){ .context = 192, .sequences = 2, .batch = 40, .cache_tokens = 320 });
    const char *paths[FILES] = { test_temp_path("a"), test_temp_path("b"), test_temp_path("c") };
    Request requests[REQUESTS];
    Outcome expected[REQUESTS];
    for (size_t i = 0; i < REQUESTS; i++) {
        requests[i] = rig_request((size_t)test_random_range(75, 150), 30 * i, i + 1);
        expected[i] = finish(bench, submit(bench, requests[i]));
        save(bench, paths[i % FILES], REQUESTS, NULL);
    }
    for (size_t round = 0; round < ROUNDS; round++) {
        size_t which[AT_ONCE];
        Job *jobs[AT_ONCE];
        for (size_t i = 0; i < AT_ONCE; i++) {
            which[i] = test_random() % REQUESTS;
            jobs[i] = submit(bench, requests[which[i]]);
            disturb(bench, paths);
        }
        for (size_t i = 0; i < AT_ONCE; i++) {
            disturb(bench, paths);
            Outcome outcome = finish(bench, jobs[i]);
            CHECK(outcome_equal(&outcome, &expected[which[i]]));
        }
    }
    bench_close(bench);
}

TEST(session_saves_and_loads_beside_running_jobs_change_no_answer)
{
    check_disturbed("gemma3");
    check_disturbed("qwen35");
}
