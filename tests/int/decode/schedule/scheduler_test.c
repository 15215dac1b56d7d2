/* The scheduler, stepped by hand, against a loop that has no batch, no reuse and no guesses. */
#include "int/decode/schedule/scheduler.h"

#include "int/decode/feed.h"
#include "int/decode/schedule/seat.h"
#include "tests/harness.h"
#include "tests/int/decode/rig.h"

enum { CONTEXT = 256, SEATS = 5, BATCH = 48, TIGHT_CACHE = CONTEXT + 64, MOST_JOBS = 24 };

typedef struct {
    TextModel model, draft, plain;
    Target target, plain_target;
    Scheduler *scheduler;
    Job *jobs[MOST_JOBS];
    Request requests[MOST_JOBS];
    size_t count, admitted;
} Rig;

static Rig *start_model(const char *name, size_t cache_tokens, const char *draft)
{
    Rig *rig = test_alloc(sizeof *rig);
    InstanceOptions options = { .threads = 2,
                                .context = CONTEXT,
                                .batch = BATCH,
                                .sequences = SEATS,
                                .cache_tokens = cache_tokens,
                                .poison = true };
    rig_open_model(name, options, &rig->model);
    rig_open_model(name, (InstanceOptions){ .threads = 1, .context = CONTEXT }, &rig->plain);
    if (draft) {
        options.pool = instance_pool(rig->model.instance);
        rig_open_model(draft, options, &rig->draft);
        rig->model.draft = rig->draft.instance;
    }
    Error err;
    CHECK_OK(target_init(&rig->target, &rig->model, test_arena(), &err), err);
    CHECK_OK(target_init(&rig->plain_target, &rig->plain, test_arena(), &err), err);
    Arena *exact = test_alloc(sizeof *exact);
    CHECK_OK(arena_create(exact, scheduler_size(&rig->model), &err), err);
    rig->scheduler = scheduler_create(&rig->target, exact);
    return rig;
}

static Rig *start(size_t cache_tokens, const char *draft)
{
    return start_model("llama", cache_tokens, draft);
}

static Job *make_job(const Target *target, const Request *request)
{
    Job *job = NULL;
    Refusal refusal;
    CHECK_OK(job_create(target, request, 1, &job, &refusal), refusal.error);
    return job;
}

static Job *queue(Rig *rig, Request request)
{
    rig->requests[rig->count] = request;
    return rig->jobs[rig->count++] = make_job(&rig->target, &request);
}

static void retire(Rig *rig, size_t index)
{
    Job *job = scheduler_job(rig->scheduler, index);
    scheduler_remove(rig->scheduler, index);
    job_end(job, NULL);
}

/* False if there was nothing to do. */
static bool step(Rig *rig)
{
    while (rig->admitted < rig->count && scheduler_admit(rig->scheduler, rig->jobs[rig->admitted]))
        rig->admitted++;
    if (!scheduler_count(rig->scheduler))
        return false;
    scheduler_step(rig->scheduler);
    for (size_t i = scheduler_count(rig->scheduler); i-- > 0;)
        if (!job_has_work(scheduler_job(rig->scheduler, i)))
            retire(rig, i);
    return true;
}

static Outcome outcome_of(Job *job)
{
    Outcome outcome = outcome_start();
    CHECK(outcome_poll(&outcome, job));
    return outcome;
}

static Outcome run_plainly(Rig *rig, const Request *request)
{
    Instance *instance = rig->plain.instance;
    KvSequence *sequence = instance_sequence(instance, 0);
    Sampler *sampler = sampler_create(rig->target.roles, rig->target.vocab, test_arena());
    int32_t *logits = test_alloc(rig->target.vocab * sizeof *logits);
    Job *job = make_job(&rig->plain_target, request);
    Row rows[CONTEXT];
    instance_truncate(instance, sequence, 0);
    while (job_has_work(job)) {
        size_t done = sequence->length;
        feed_tokens(instance, sequence, job->sequence + done, job_first_needed(job) + 1 - done,
                    logits, 1, rows);
        if (job_wants_score(job))
            job_score_prompt(job, logits, sampler);
        else
            job_advance(job, logits, sampler, NULL);
    }
    job_end(job, NULL);
    return outcome_of(job);
}

/* Runs what is left, compares every job that was not cancelled, and returns the totals. */
static ServiceLoad finish(Rig *rig)
{
    while (step(rig))
        continue;
    for (size_t i = 0; i < rig->count; i++) {
        Outcome got = outcome_of(rig->jobs[i]);
        if (got.summary.reason == FINISH_CANCELLED)
            continue;
        Outcome expected = run_plainly(rig, &rig->requests[i]);
        CHECK(outcome_equal(&got, &expected));
    }
    ServiceLoad load = scheduler_load(rig->scheduler);
    CHECK_EQ(load.pages_in_use, 0);
    scheduler_destroy(rig->scheduler);
    CHECK_EQ(instance_cache(rig->model.instance)->free_count, load.pages);
    return load;
}

static Request random_request(void)
{
    Request request =
        rig_request((size_t)test_random_range(1, 140), test_random() % 4 * 45, test_random() % 3);
    request.max_tokens = test_random_range(1, 70);
    request.choice = (uint32_t)(test_random() % 2);
    if (test_random() % 2) { /* greedy answers of this model soon repeat, which lookup finds */
        request.sampling.temperature = 0;
        request.sampling.repeat_penalty = SETTING_ONE;
    }
    request.score_prompt = request.token_count > 1 && test_random() % 6 == 0;
    if (request.score_prompt)
        request.max_tokens %= 3;
    return request;
}

static ServiceLoad run_mixed_load(const char *name, const char *draft, size_t min_guesses)
{
    Rig *rig = start_model(name, TIGHT_CACHE, draft);
    rig->model.max_guesses = 9;
    rig->model.min_guesses = min_guesses;
    /* These five fit at first, and not for long. */
    for (size_t i = 0; i < SEATS; i++) {
        Request request = rig_request(5, 0, i);
        request.max_tokens = 140;
        queue(rig, request);
    }
    while (rig->count < MOST_JOBS) {
        queue(rig, random_request());
        for (int64_t steps = test_random_range(0, 30); steps > 0; steps--)
            step(rig);
        size_t seated = scheduler_count(rig->scheduler);
        if (seated && rig->admitted > 2 * (size_t)SEATS && test_random() % 4 == 0)
            retire(rig, test_random() % seated);
    }
    ServiceLoad load = finish(rig);
    CHECK(load.preemptions > 0 && load.cached_tokens > 0);
    return load;
}

TEST(scheduler_load_changes_no_answer)
{
    ServiceLoad load = run_mixed_load("llama", NULL, 4);
    CHECK(load.accepted_tokens > 0 && load.accepted_tokens < load.drafted_tokens);
}

TEST(scheduler_a_useless_draft_changes_no_answer)
{
    ServiceLoad load = run_mixed_load("llama", "qwen3", 3);
    CHECK(load.accepted_tokens < load.drafted_tokens / 2);
}

TEST(scheduler_load_changes_no_answer_of_a_recurrent_model)
{
    ServiceLoad load = run_mixed_load("qwen35", "gemma3", 4);
    CHECK(load.accepted_tokens > 0 && load.accepted_tokens < load.drafted_tokens);
}

TEST(scheduler_load_changes_no_answer_of_a_windowed_model)
{
    ServiceLoad load = run_mixed_load("gemma3", "qwen35", 4);
    CHECK(load.accepted_tokens > 0 && load.accepted_tokens < load.drafted_tokens);
}

TEST(scheduler_a_recurrent_model_and_draft_compute_nothing_twice)
{
    Rig *rig = start_model("qwen35", CACHE_FOR_ALL, "qwen35");
    rig->model.max_guesses = rig->model.min_guesses = MAX_GUESSES;
    Request request = rig_request(8, 0, 0);
    request.max_tokens = 1 + 5 * (MAX_RECURRENT_PENDING + 1);
    queue(rig, request);
    ServiceLoad load = finish(rig);
    CHECK_EQ(load.accepted_tokens, 5 * MAX_RECURRENT_PENDING);
    CHECK_EQ(load.steps, 1 + 5);
}

static size_t tokens_reused(Rig *rig, Request request)
{
    Job *job = queue(rig, request);
    while (step(rig))
        continue;
    return job->summary.cached_tokens;
}

TEST(scheduler_a_recurrent_model_goes_on_from_snapshots)
{
    Rig *rig = start_model("qwen35", CACHE_FOR_ALL, NULL);
    Request request = rig_request(150, 150, 0);
    request.max_tokens = 60;
    CHECK_EQ(tokens_reused(rig, request), 0);
    /* The same prompt; the next turn; and two that part from it, of which the first pays. */
    CHECK_EQ(tokens_reused(rig, rig_request(150, 150, 0)), 128);
    request.tokens = rig->jobs[0]->sequence;
    request.token_count = 205;
    request.max_tokens = 3;
    CHECK_EQ(tokens_reused(rig, request), 192);
    CHECK_EQ(tokens_reused(rig, rig_request(150, 100, 1)), 0);
    CHECK_EQ(tokens_reused(rig, rig_request(150, 100, 2)), 64);

    request = rig_request(150, 0, 3);
    for (; request.choice < 4; request.choice++)
        queue(rig, request);
    CHECK_EQ(finish(rig).cached_tokens, 128 + 192 + 64 + 3 * 128);
}

/* The text so far, and one token more. */
static Request next_turn(const Job *job)
{
    Request request = rig_request(job_length(job) + 1, 0, 0);
    int32_t *ids = test_alloc(request.token_count * sizeof *ids);
    memcpy(ids, job->sequence, job_length(job) * sizeof *ids);
    ids[job_length(job)] = 'a';
    request.tokens = ids;
    return request;
}

TEST(scheduler_keeps_no_wrong_guess_at_the_end_of_an_answer)
{
    Rig *rig = start(CACHE_FOR_ALL, "qwen3");
    rig->model.max_guesses = rig->model.min_guesses = 3;
    Str *stops = test_alloc(26 * sizeof *stops);
    for (size_t i = 0; i < 26; i++)
        stops[i] = (Str){ (const uint8_t *)"abcdefghijklmnopqrstuvwxyz" + i, 1 };
    for (size_t i = 0; i < 6; i++) {
        Request request = rig_request(8, 0, i);
        request.stops = stops;
        request.stop_count = 26;
        request.max_tokens = 60;
        tokens_reused(rig, request);
        CHECK(tokens_reused(rig, next_turn(rig->jobs[rig->count - 1])) >= 8);
    }
    finish(rig);
}

TEST(scheduler_keeps_no_false_claim_of_a_replay)
{
    Rig *rig = start(CACHE_FOR_ALL, NULL);
    Request request = rig_request(8, 0, 0);
    int32_t claimed[] = { (run_plainly(rig, &request).tokens[0] + 1) % 256, 'a', 'a' };
    Tokens prompt = job_prompt(make_job(&rig->target, &request));
    request.replay = &(Replay){ prompt, { claimed, 3 }, CONTEXT, false };
    tokens_reused(rig, request);
    size_t reused = tokens_reused(rig, next_turn(rig->jobs[0]));
    finish(rig);
    CHECK_EQ(reused, 8);
}

TEST(scheduler_a_perfect_draft_is_always_right_even_when_sampling)
{
    Rig *rig = start(CACHE_FOR_ALL, "llama");
    rig->model.max_guesses = rig->model.min_guesses = 3;
    for (size_t i = 0; i < 3; i++)
        queue(rig, rig_request(8, 0, i));
    ServiceLoad load = finish(rig);
    CHECK_EQ(load.drafted_tokens, 3 * 8);
    CHECK_EQ(load.accepted_tokens, load.drafted_tokens);
    CHECK_EQ(load.steps, 4);
}

TEST(scheduler_guesses_ever_further_in_a_text_that_repeats)
{
    Rig *rig = start(CACHE_FOR_ALL, NULL);
    rig->model.max_guesses = MAX_GUESSES;
    Request request = rig_request(8, 0, 0);
    request.biases = &(LogitBias){ 65, 1000 * SETTING_ONE };
    request.bias_count = 1;
    request.max_tokens = MAX_TOKENS_UNLIMITED;
    Job *job = queue(rig, request);
    ServiceLoad load = finish(rig);
    CHECK_EQ(job_length(job), CONTEXT);
    CHECK(load.steps < CONTEXT / 2);
}

TEST(scheduler_choices_compute_their_prompt_once)
{
    enum { PROMPT = 150, CHOICES = 8 };
    Rig *rig = start(CACHE_FOR_ALL, NULL);
    Request request = rig_request(PROMPT, 0, 0);
    for (; request.choice < CHOICES; request.choice++)
        queue(rig, request);
    CHECK_EQ(finish(rig).cached_tokens, (CHOICES - 1) * (PROMPT - 1));
}

TEST(scheduler_a_long_prompt_stalls_neither_an_answer_nor_a_short_prompt)
{
    Rig *rig = start(CACHE_FOR_ALL, NULL);
    Job *answering = queue(rig, rig_request(4, 0, 0));
    step(rig);
    Job *slow = queue(rig, rig_request(240, 0, 1));
    Job *quick = queue(rig, rig_request(10, 0, 2));
    for (size_t steps = 1; steps <= 6; steps++) {
        step(rig);
        CHECK_EQ(answering->summary.completion_tokens, 1 + steps);
        CHECK_EQ(quick->summary.completion_tokens, steps);
    }
    CHECK_EQ(slow->summary.completion_tokens, 0);
    finish(rig);
}

TEST(scheduler_fills_whole_contexts_in_the_smallest_cache)
{
    Rig *rig = start(CONTEXT, NULL);
    for (size_t i = 0; i < 3; i++) {
        Request request = rig_request(i ? 20 : CONTEXT - 1, 10, i);
        request.max_tokens = MAX_TOKENS_UNLIMITED;
        queue(rig, request);
    }
    queue(rig, rig_request(CONTEXT - 1, CONTEXT - 9, 1));
    CHECK(finish(rig).preemptions > 0);
}
