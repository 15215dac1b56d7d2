#include "int/audit/recorder.h"

#include "int/decode/job.h"
#include "rt/format.h"
#include "rt/platform.h"
#include "rt/str.h"
#include "rt/sync.h"

#define RETRY_NS (250 * NS_PER_MS)

/* Clients who hang up do not wait for their entries, so they could outrun a slow disk. */
enum { MAX_BACKLOG = 4096 };

typedef struct {
    Job *first, *last;
    size_t count;
} JobList;

struct Recorder {
    AuditLog *log;
    void (*wake)(void *context);
    /* The thread's own. A job whose entry failed stays here until it is written. */
    JobList unwritten, unsynced;

    Mutex lock;
    Condition changed;
    JobList ended;
    size_t backlog; /* in all three lists */
    RecorderState state;
};

static void push(JobList *list, Job *job)
{
    job->record.next = NULL;
    if (list->count++)
        list->last->record.next = job;
    else
        list->first = job;
    list->last = job;
}

static Job *pop(JobList *list)
{
    Job *job = list->first;
    list->first = job->record.next;
    list->count--;
    return job;
}

/* Only the first verdict counts: by the time of a retry, the client has been told. */
static void settle(Job *job, Recording outcome)
{
    Recording pending = RECORDING_PENDING;
    atomic_compare_exchange_strong(&job->record.state, &pending, outcome);
}

static void keep_receipt(Job *job)
{
    JobRecord *record = &job->record;
    WrittenReceipt written;
    Error err;
    if (!receipt_write(job, NULL, &written, &err) ||
        !arena_create(&record->mem, written.line.len + ARENA_BLOCK_OVERHEAD, &err) ||
        !str_copy(&record->mem, str_trim(written.line), &record->receipt))
        settle(job, RECORDING_FAILED);
    arena_destroy(&written.mem);
}

/* Sleeps until there are ended jobs, or it is time to try again. */
static void collect(Recorder *recorder)
{
    mutex_lock(&recorder->lock);
    if (!recorder->ended.count)
        condition_wait(&recorder->changed, &recorder->lock,
                       recorder->state.failing ? RETRY_NS : OS_FOREVER);
    JobList fresh = recorder->ended;
    recorder->ended = (JobList){ 0 };
    mutex_unlock(&recorder->lock);
    while (fresh.count) {
        Job *job = pop(&fresh);
        if (job->record.kept)
            keep_receipt(job);
        push(&recorder->unwritten, job);
    }
}

/* All that has ended shares one wait for the disk. */
static bool write_entries(Recorder *recorder, Error *err)
{
    AuditLog *log = recorder->log;
    while (recorder->unwritten.count) {
        if (log && !audit_log_append(log, recorder->unwritten.first, err))
            return false;
        push(&recorder->unsynced, pop(&recorder->unwritten));
    }
    return !log || !recorder->unsynced.count || audit_log_sync(log, err);
}

/* failure is NULL if all is written. */
static void publish(Recorder *recorder, const Error *failure)
{
    RecorderState *state = &recorder->state;
    size_t done = failure ? 0 : recorder->unsynced.count;
    if (failure && !state->failing)
        print_err("error: generation is refused until the audit log can be written: %s\n",
                  failure->text);
    if (!failure && state->failing)
        print_err("the audit log can be written again, and has the entries that waited\n");
    mutex_lock(&recorder->lock);
    state->failing = failure;
    state->outstanding -= done;
    recorder->backlog -= done;
    if (recorder->log)
        state->head = audit_log_head(recorder->log);
    mutex_unlock(&recorder->lock);
    condition_broadcast(&recorder->changed);
}

static void fail_all(const JobList *list)
{
    for (Job *job = list->first; job; job = job->record.next)
        settle(job, RECORDING_FAILED);
}

static void record_jobs(void *context)
{
    for (Recorder *recorder = context;;) {
        collect(recorder);
        Error err;
        bool written = write_entries(recorder, &err);
        publish(recorder, written ? NULL : &err);
        while (written && recorder->unsynced.count) {
            Job *job = pop(&recorder->unsynced);
            settle(job, RECORDING_DONE);
            job_destroy(job);
        }
        fail_all(&recorder->unsynced);
        fail_all(&recorder->unwritten);
        recorder->wake(NULL);
    }
}

bool recorder_start(AuditLog *log, void (*wake)(void *context), Arena *mem, Recorder **out,
                    Error *err)
{
    Recorder *recorder = *out = ARENA_NEW(mem, Recorder);
    if (!recorder)
        return fail(err, "no memory for the recorder of receipts");
    recorder->log = log;
    recorder->wake = wake;
    if (log)
        recorder->state.head = audit_log_head(log);
    return os_thread_start(record_jobs, recorder) ||
           fail(err, "the system refused a thread for receipts");
}

bool recorder_has_log(const Recorder *recorder)
{
    return recorder->log;
}

/* The cause stays in the server's own log, since it names a path. */
static bool check_locked(const Recorder *recorder, Error *err)
{
    if (recorder->state.failing)
        return fail(err, "the audit log cannot be written, so nothing is generated");
    return recorder->backlog < MAX_BACKLOG ||
           fail(err, "the audit log is %zu entries behind", recorder->backlog);
}

bool recorder_check(Recorder *recorder, Error *err)
{
    mutex_lock(&recorder->lock);
    bool ok = check_locked(recorder, err);
    mutex_unlock(&recorder->lock);
    return ok;
}

bool recorder_expect(Recorder *recorder, Job **jobs, size_t count, Error *err)
{
    mutex_lock(&recorder->lock);
    bool ok = check_locked(recorder, err);
    for (size_t i = 0; ok && i < count; i++) {
        atomic_store(&jobs[i]->record.state, RECORDING_PENDING);
        jobs[i]->holders++;
        recorder->state.outstanding++;
    }
    mutex_unlock(&recorder->lock);
    return ok;
}

void recorder_take(Recorder *recorder, Job *job)
{
    mutex_lock(&recorder->lock);
    push(&recorder->ended, job);
    recorder->backlog++;
    mutex_unlock(&recorder->lock);
    condition_broadcast(&recorder->changed);
}

RecorderState recorder_state(Recorder *recorder, uint64_t timeout_ns)
{
    uint64_t now = os_monotonic_ns(), deadline = now + timeout_ns;
    mutex_lock(&recorder->lock);
    for (; recorder->state.outstanding && now < deadline; now = os_monotonic_ns())
        condition_wait(&recorder->changed, &recorder->lock, deadline - now);
    RecorderState state = recorder->state;
    mutex_unlock(&recorder->lock);
    return state;
}
