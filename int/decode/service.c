/* The queue, and the thread that takes jobs from it to the scheduler. */
#include "int/decode/service.h"

#include "int/audit/recorder.h"
#include "int/decode/schedule/seat.h"
#include "int/decode/schedule/step.h"
#include "int/decode/seats.h"
#include "rt/platform.h"
#include "rt/sync.h"

struct Service {
    Arena mem; /* holds the service itself */
    ServiceOptions options;
    Target target;
    OsThread *thread;
    Seats seats; /* the generation thread's own */

    Mutex lock;
    Condition changed;
    Job *queue;
    size_t queued;
    ServiceLoad seated; /* the scheduler's, as of the start of its step */
    bool held, stopping;
    /* Of the cache. Borrowers go before the generation thread's next step. */
    size_t borrowers;
    bool stepping, lent;
};

static const Error stopping_error = { "the engine is shutting down" };

static void wake(const Service *service)
{
    if (service->options.wake)
        service->options.wake(service->options.wake_context);
}

/* Under the lock. */
static void end_job(const Service *service, Job *job, const Error *error)
{
    job_end(job, error);
    if (atomic_load(&job->record.state) == RECORDING_PENDING)
        recorder_take(service->options.recorder, job);
}

/* ---- The generation thread ---- */

/* Under the lock. */
static void remove_queued(Service *service, const Job *job)
{
    Job **link = &service->queue;
    while (*link != job)
        link = &(*link)->ticket.next;
    *link = job->ticket.next;
    service->queued--;
}

/* Under the lock, so the seat is free by the time the reader of the last event can submit again.
 * Returns the jobs that nobody will read, for the caller to destroy. */
static Job *retire_jobs(Service *service)
{
    const Error *failure = instance_failure(service->options.model->instance);
    Job *abandoned = NULL;
    for (size_t i = seats_count(&service->seats); i-- > 0;) {
        Job *job = seats_job(&service->seats, i);
        bool cut_short = job_has_work(job) && !job->ticket.cancelled;
        if (cut_short && !service->stopping && !failure)
            continue;
        seats_remove(&service->seats, i);
        job->ticket.seated = false;
        job->unreadable = failure;
        end_job(service, job, !cut_short ? NULL : failure ? failure : &stopping_error);
        if (job->ticket.released) {
            job->ticket.next = abandoned;
            abandoned = job;
        }
    }
    if (failure) /* of streamed experts, which no encoder has */
        scheduler_recover(service->seats.scheduler);
    return abandoned;
}

/* Under the lock. In order of arrival: a job that must wait for room is not overtaken. */
static void seat_jobs(Service *service)
{
    for (Job *job = service->queue; job; job = service->queue) {
        job->ticket.seated = job_has_work(job);
        if (job->ticket.seated && !seats_admit(&service->seats, job)) {
            job->ticket.seated = false;
            return;
        }
        remove_queued(service, job);
        if (!job->ticket.seated)
            end_job(service, job, NULL);
    }
}

/* Under the lock. */
static void wait_for_borrowers(Service *service)
{
    service->stepping = false;
    if (!service->borrowers)
        return;
    wake(service);
    condition_broadcast(&service->changed);
    while (service->borrowers)
        condition_wait(&service->changed, &service->lock, OS_FOREVER);
}

/* Lets jobs leave and join. Returns whether any is seated. */
static bool change_seats(Service *service)
{
    mutex_lock(&service->lock);
    Job *abandoned = service->stepping ? retire_jobs(service) : NULL;
    wait_for_borrowers(service);
    seat_jobs(service);
    service->stepping = seats_count(&service->seats) > 0;
    service->seated = seats_load(&service->seats);
    mutex_unlock(&service->lock);
    while (abandoned) {
        Job *next = abandoned->ticket.next;
        job_destroy(abandoned);
        abandoned = next;
    }
    return seats_count(&service->seats) > 0;
}

/* Sleeps until a job is queued. False once the service is stopping. */
static bool wait_for_work(Service *service)
{
    mutex_lock(&service->lock);
    while ((!service->queue || service->held) && !service->stopping)
        condition_wait(&service->changed, &service->lock, OS_FOREVER);
    bool stopping = service->stopping;
    mutex_unlock(&service->lock);
    return !stopping;
}

static void serve_jobs(void *context)
{
    Service *service = context;
    while (wait_for_work(service)) {
        while (change_seats(service)) {
            wake(service);
            seats_step(&service->seats);
        }
        wake(service);
    }
}

/* ---- Starting and stopping ---- */

uint64_t service_bytes(const Gguf *file, size_t sequences, size_t threads)
{
    /* Measured: two copies of the metadata, and the tables of the tokenizer and of grammars. All
     * grow with the vocabulary, which is most of the metadata. */
    enum { TABLES_PER_METADATA_BYTE = 6 };
    const GgufTensor *embeddings = gguf_find_tensor(file, "token_embd.weight");
    size_t vocab = embeddings ? MIN(embeddings->dims[1], (uint64_t)VOCAB_MAX) : 0;
    return TABLES_PER_METADATA_BYTE * gguf_metadata_bytes(file) +
           (pooling_of_file(file) ? 0
                                  : stepper_vocabulary_bytes(vocab, MAX(sequences, 1), threads));
}

bool service_start(const ServiceOptions *options, Service **out, Error *err)
{
    ASSERT(options->max_jobs >= 1);
    size_t size = sizeof(Service) + ARENA_BLOCK_OVERHEAD + target_size(options->model) +
                  seats_size(options->model);
    Arena mem;
    if (!arena_create(&mem, size, err))
        return false;
    Service *service = ARENA_NEW(&mem, Service);
    ASSERT(service);
    if (!target_init(&service->target, options->model, &mem, err)) {
        arena_destroy(&mem);
        return false;
    }
    service->options = *options;
    service->seats = seats_create(&service->target, &mem);
    service->seated = seats_load(&service->seats);
    service->mem = mem;
    service->thread = os_thread_start(serve_jobs, service);
    if (!service->thread) {
        arena_destroy(&mem);
        return fail(err, "the system refused a thread for generation");
    }
    *out = service;
    return true;
}

void service_hold(Service *service, bool held)
{
    mutex_lock(&service->lock);
    service->held = held;
    mutex_unlock(&service->lock);
    condition_broadcast(&service->changed);
}

void service_shutdown(Service *service)
{
    mutex_lock(&service->lock);
    service->stopping = true;
    while (service->queue) {
        Job *job = service->queue;
        remove_queued(service, job);
        end_job(service, job, &stopping_error);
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
    seats_destroy(&service->seats);
    Arena mem = service->mem;
    arena_destroy(&mem);
}

/* ---- Callers' side ---- */

ServiceLoad service_load(Service *service)
{
    mutex_lock(&service->lock);
    ServiceLoad load = service->seated;
    load.waiting += service->queued;
    mutex_unlock(&service->lock);
    return load;
}

PrefixTree *service_borrow_cache(Service *service)
{
    mutex_lock(&service->lock);
    service->borrowers++;
    while (service->stepping || service->lent)
        condition_wait(&service->changed, &service->lock, OS_FOREVER);
    service->lent = true;
    service->seated = seats_load(&service->seats);
    mutex_unlock(&service->lock);
    return scheduler_tree(service->seats.scheduler);
}

void service_return_cache(Service *service)
{
    mutex_lock(&service->lock);
    service->borrowers--;
    service->lent = false;
    service->seated = seats_load(&service->seats);
    mutex_unlock(&service->lock);
    condition_broadcast(&service->changed);
}

/* Under the lock. */
static bool enqueue(Service *service, Job **jobs, size_t count, Refusal *refusal)
{
    if (service->stopping)
        return refuse(refusal, REFUSAL_BUSY, NULL, "%s", stopping_error.text);
    if (service->queued + service->seated.running + service->seated.waiting + count >
        service->options.max_jobs)
        return refuse(refusal, REFUSAL_BUSY, NULL, "the queue is full, at %zu requests",
                      service->options.max_jobs);
    Recorder *recorder = service->options.recorder;
    if (recorder && jobs[0]->record.setup.len &&
        !recorder_expect(recorder, jobs, count, &refusal->error))
        return refuse(refusal, REFUSAL_UNRECORDED, NULL, "%s", refusal->error.text);
    Job **link = &service->queue;
    while (*link)
        link = &(*link)->ticket.next;
    for (size_t i = 0; i < count; link = &jobs[i++]->ticket.next) {
        *link = jobs[i];
        jobs[i]->ticket.service = service;
        jobs[i]->ticket.queued_ns = os_monotonic_ns();
    }
    service->queued += count;
    return true;
}

bool service_check(const Service *service, const Request *request, size_t *prompt_tokens,
                   Refusal *refusal)
{
    return job_check(&service->target, request, prompt_tokens, refusal);
}

bool service_submit_choices(Service *service, const Request *request, size_t count, Job **jobs,
                            Refusal *refusal)
{
    if (!job_create(&service->target, request, count, jobs, refusal))
        return false;
    mutex_lock(&service->lock);
    bool queued = enqueue(service, jobs, count, refusal);
    mutex_unlock(&service->lock);
    for (size_t i = 0; i < count && !queued; i++)
        job_destroy(jobs[i]);
    condition_broadcast(&service->changed);
    return queued;
}

Job *service_submit(Service *service, const Request *request, Refusal *refusal)
{
    Job *job;
    return service_submit_choices(service, request, 1, &job, refusal) ? job : NULL;
}

Tokens job_tokens(const Job *job)
{
    return (Tokens){ job->sequence, job_length(job) };
}

bool job_progress(const Job *job, size_t *done)
{
    size_t reached = atomic_load(&job->ticket.reached);
    if (reached)
        *done = MIN(reached - 1, job->summary.prompt_tokens);
    return reached;
}

/* Returns whether the job has ended. If it has not and was released, it is no longer ours. */
static bool interrupt(Job *job, bool release)
{
    Service *service = job->ticket.service;
    mutex_lock(&service->lock);
    job->ticket.cancelled = true;
    job->ticket.released = release;
    bool ended = !job->ticket.seated;
    if (ended && !atomic_load(&job->ended)) {
        remove_queued(service, job);
        end_job(service, job, NULL);
    }
    mutex_unlock(&service->lock);
    return ended;
}

void job_cancel(Job *job)
{
    if (interrupt(job, false))
        wake(job->ticket.service);
}

void job_release(Job *job)
{
    if (job && interrupt(job, true))
        job_destroy(job);
}
