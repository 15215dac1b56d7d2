/* The scheduler: first come, first served, one sequence at a time. */
#include "int/decode/service.h"

#include "int/decode/feed.h"
#include "int/decode/job.h"
#include "rt/platform.h"
#include "rt/sync.h"

enum { SERVICE_BLOCKS = 5 }; /* that it takes from its arena, beside the sampler's */

struct Service {
    Arena mem; /* holds the service itself */
    ServiceOptions options;
    Target target;
    OsThread *thread;

    Mutex lock;
    Condition changed;
    Job *running, *queue;
    size_t waiting;
    bool stopping;

    /* The generation thread's own. */
    Instance *instance;
    KvSequence *sequence;
    int32_t *cached; /* the tokens whose keys and values the sequence holds */
    int32_t *logits;
    Row *rows;
    Sampler *sampler;
};

static const Error stopping_error = { "the engine is shutting down" };

static void wake(const Service *service)
{
    if (service->options.wake)
        service->options.wake(service->options.wake_context);
}

/* ---- The generation thread ---- */

static bool is_interrupted(Service *service, const Job *job)
{
    mutex_lock(&service->lock);
    bool interrupted = job->cancelled || service->stopping;
    mutex_unlock(&service->lock);
    return interrupted;
}

/* The last token of the prompt is always run again, for its logits. */
static size_t reuse_prefix(Service *service, Tokens prompt)
{
    size_t most = MIN(instance_length(service->sequence), prompt.count - 1);
    size_t shared = 0;
    while (shared < most && service->cached[shared] == prompt.ids[shared])
        shared++;
    instance_truncate(service->instance, service->sequence, shared);
    return shared;
}

/* Runs one pass over tokens not yet cached. True if that reached the last, and gave its logits. */
static bool run_pass(Service *service, const Job *job)
{
    size_t start = instance_length(service->sequence);
    size_t left = job_length(job) - start;
    size_t count = MIN(left, instance_info(service->instance)->batch);
    memcpy(service->cached + start, job->sequence + start, count * sizeof(int32_t));
    feed_tokens(service->instance, service->sequence, job->sequence + start, count, service->logits,
                count == left, service->rows);
    return count == left;
}

static void generate(Service *service, Job *job)
{
    Summary *summary = &job->summary;
    uint64_t start = os_monotonic_ns();
    if (job_wants_token(job))
        summary->cached_tokens = reuse_prefix(service, job_prompt(job));
    while (job_wants_token(job) && !is_interrupted(service, job)) {
        bool has_logits = run_pass(service, job);
        if (summary->completion_tokens == 0)
            summary->prefill_ns = os_monotonic_ns() - start;
        if (has_logits)
            job_advance(job, service->logits, service->sampler, instance_pool(service->instance));
        wake(service);
    }
    if (summary->completion_tokens)
        summary->decode_ns = os_monotonic_ns() - start - summary->prefill_ns;
}

/* Under the lock. */
static void remove_waiting(Service *service, const Job *job)
{
    Job **link = &service->queue;
    while (*link != job)
        link = &(*link)->next;
    *link = job->next;
    service->waiting--;
}

/* Sleeps until there is a job. NULL once the service is stopping. */
static Job *take_job(Service *service)
{
    mutex_lock(&service->lock);
    while (!service->queue && !service->stopping)
        condition_wait(&service->changed, &service->lock, OS_FOREVER);
    Job *job = service->queue;
    if (job)
        remove_waiting(service, job);
    service->running = job;
    mutex_unlock(&service->lock);
    return job;
}

/* The slot is free by the time the reader sees the last event, so it may submit again at once. */
static void retire(Service *service, Job *job)
{
    mutex_lock(&service->lock);
    service->running = NULL;
    job_end(job, job_wants_token(job) && !job->cancelled ? &stopping_error : NULL);
    bool abandoned = job->released;
    mutex_unlock(&service->lock);
    if (abandoned)
        job_destroy(job);
    wake(service);
}

static void serve_jobs(void *context)
{
    Service *service = context;
    for (Job *job = take_job(service); job; job = take_job(service)) {
        generate(service, job);
        retire(service, job);
    }
}

/* ---- Starting and stopping ---- */

static void describe_target(Target *target, const TextModel *model, uint8_t *roles)
{
    const InstanceInfo *info = instance_info(model->instance);
    const Tokenizer *tok = model->tokenizer;
    *target = (Target){ model, info->vocabulary, info->context, roles, 0 };
    for (int32_t id = 0; (size_t)id < info->vocabulary; id++) {
        if (tokenizer_is_end_of_generation(tok, id))
            roles[id] = ROLE_END;
        else
            roles[id] = tokenizer_is_sampleable(tok, id) ? ROLE_ORDINARY : ROLE_PADDING;
        size_t bytes = tokenizer_bytes(tok, id).len;
        target->max_token_bytes = MAX(target->max_token_bytes, bytes);
    }
}

bool service_start(const ServiceOptions *options, Service **out, Error *err)
{
    ASSERT(options->max_jobs >= 1);
    Instance *instance = options->model->instance;
    const InstanceInfo *info = instance_info(instance);
    size_t vocab = info->vocabulary;
    if (vocab > VOCAB_MAX)
        return fail(err, "the model has %zu tokens; the sampler takes %d", vocab, VOCAB_MAX);
    size_t size = sizeof(Service) + vocab + (vocab + info->context) * sizeof(int32_t) +
                  info->batch * sizeof(Row) + (size_t)SERVICE_BLOCKS * ARENA_BLOCK_OVERHEAD;
    Arena mem;
    if (!arena_create(&mem, size + sampler_size(vocab), err))
        return false;
    Service *service = ARENA_NEW(&mem, Service);
    uint8_t *roles = ARENA_ARRAY(&mem, uint8_t, vocab);
    ASSERT(service && roles);
    describe_target(&service->target, options->model, roles);
    service->options = *options;
    service->instance = instance;
    service->sequence = instance_sequence(instance, 0);
    instance_truncate(instance, service->sequence, 0);
    service->cached = ARENA_ARRAY(&mem, int32_t, info->context);
    service->logits = ARENA_ARRAY(&mem, int32_t, vocab);
    service->rows = ARENA_ARRAY(&mem, Row, info->batch);
    service->sampler = sampler_create(roles, vocab, &mem);
    ASSERT(service->cached && service->logits && service->rows && service->sampler);
    service->mem = mem;
    service->thread = os_thread_start(serve_jobs, service);
    if (!service->thread) {
        arena_destroy(&mem);
        return fail(err, "the system refused a thread for generation");
    }
    *out = service;
    return true;
}

void service_shutdown(Service *service)
{
    mutex_lock(&service->lock);
    service->stopping = true;
    while (service->queue) {
        Job *job = service->queue;
        remove_waiting(service, job);
        job_end(job, &stopping_error);
    }
    OsThread *thread = service->thread;
    service->thread = NULL;
    mutex_unlock(&service->lock);
    condition_broadcast(&service->changed);
    if (thread)
        os_thread_join(thread);
    wake(service);
}

void service_destroy(Service *service)
{
    if (!service)
        return;
    service_shutdown(service);
    Arena mem = service->mem;
    arena_destroy(&mem);
}

/* ---- Callers' side ---- */

ServiceLoad service_load(Service *service)
{
    mutex_lock(&service->lock);
    ServiceLoad load = { service->running != NULL, service->waiting };
    mutex_unlock(&service->lock);
    return load;
}

/* Under the lock. */
static bool enqueue(Service *service, Job *job, Refusal *refusal)
{
    if (service->stopping)
        return refuse(refusal, REFUSAL_BUSY, NULL, "%s", stopping_error.text);
    if (service->waiting + (service->running != NULL) >= service->options.max_jobs)
        return refuse(refusal, REFUSAL_BUSY, NULL, "the queue is full, at %zu requests",
                      service->options.max_jobs);
    Job **link = &service->queue;
    while (*link)
        link = &(*link)->next;
    *link = job;
    job->service = service;
    service->waiting++;
    return true;
}

bool service_check(const Service *service, const Request *request, Refusal *refusal)
{
    Arena mem = { 0 };
    Tokens prompt;
    bool ok = prepare_request(&service->target, request, &mem, &prompt, refusal);
    arena_destroy(&mem);
    return ok;
}

Job *service_submit(Service *service, const Request *request, Refusal *refusal)
{
    Job *job = job_create(&service->target, request, refusal);
    if (!job)
        return NULL;
    mutex_lock(&service->lock);
    bool queued = enqueue(service, job, refusal);
    mutex_unlock(&service->lock);
    if (!queued) {
        job_destroy(job);
        return NULL;
    }
    condition_broadcast(&service->changed);
    return job;
}

/* Returns whether the job has ended. If it has not and was released, it is no longer ours. */
static bool interrupt(Job *job, bool release)
{
    Service *service = job->service;
    mutex_lock(&service->lock);
    job->cancelled = true;
    job->released = release;
    bool ended = job != service->running;
    if (ended && !atomic_load(&job->ended)) {
        remove_waiting(service, job);
        job_end(job, NULL);
    }
    mutex_unlock(&service->lock);
    return ended;
}

void job_cancel(Job *job)
{
    if (interrupt(job, false))
        wake(job->service);
}

void job_release(Job *job)
{
    if (job && interrupt(job, true))
        job_destroy(job);
}
