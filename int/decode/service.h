/* Runs requests on a thread of its own, so that no caller ever waits for the model.
 * A job's events depend only on its request: not on the cache, the queue or the reader's pace.
 * Threads: any thread may make any call, but only one at a time may use a given Job. */
#ifndef INT_DECODE_SERVICE_H
#define INT_DECODE_SERVICE_H

#include "int/decode/request.h"
#include "int/decode/text_model.h"

typedef struct Service Service;
typedef struct Job Job;

typedef struct {
    const TextModel *model; /* outlives the service, which alone may run its instance */
    size_t max_jobs;        /* running and waiting together; at least 1 */
    /* Called when some job may have a new event, on any thread. It must not block or call the
     * service. May be NULL. */
    void (*wake)(void *context);
    void *wake_context;
} ServiceOptions;

MUST_USE bool service_start(const ServiceOptions *options, Service **out, Error *err);

/* Ends every unfinished job with EVENT_ERROR and refuses new ones. It waits for one forward pass
 * at most. Jobs can still be polled. May be called twice. */
void service_shutdown(Service *service);
/* Shuts down and frees. Every job must have been released. Accepts NULL. */
void service_destroy(Service *service);

typedef struct {
    size_t running, waiting;
} ServiceLoad;

ServiceLoad service_load(Service *service);

/* Renders, tokenizes and checks the request on the caller's thread, then queues it. A chat that
 * ends with an assistant message continues that message. Returns NULL and fills *refusal, or a
 * job with room for all of its output, so that a reader who stalls holds up nobody. */
MUST_USE Job *service_submit(Service *service, const Request *request, Refusal *refusal);

/* The checks of service_submit alone: nothing is queued. */
MUST_USE bool service_check(const Service *service, const Request *request, Refusal *refusal);

/* The prompt's ids. */
Tokens job_prompt(const Job *job);

/* Takes the next event, or returns false at once if there is none yet or the last was taken. */
MUST_USE bool job_poll(Job *job, JobEvent *event);

/* Ends the job with FINISH_CANCELLED unless it has ended: at once if it is waiting, otherwise
 * after the forward pass in progress. */
void job_cancel(Job *job);
/* Cancels the job and gives it up, without waiting. Accepts NULL. */
void job_release(Job *job);

#endif
