/* Runs requests on a thread of its own, so that no caller ever waits for the model.
 * A job's events depend only on its request: not on the cache, the queue or the reader's pace.
 * Threads: any thread may make any call, but only one at a time may use a given Job. */
#ifndef INT_DECODE_SERVICE_H
#define INT_DECODE_SERVICE_H

#include "int/decode/request.h"
#include "int/decode/text_model.h"

typedef struct Service Service;
typedef struct Job Job;
typedef struct Recorder Recorder;
typedef struct PrefixTree PrefixTree;

typedef struct {
    const TextModel *model; /* outlives the service, which alone may run its instance */
    size_t max_jobs;        /* running and waiting together; at least 1 */
    /* Called when some job may have a new event, on any thread. It must not block or call the
     * service. May be NULL. */
    void (*wake)(void *context);
    void *wake_context;
    /* Takes each job that has a Request.receipt, before its last event. If this is NULL, call
     * receipt_write after that event. */
    Recorder *recorder;
} ServiceOptions;

/* For InstanceOptions.own_bytes: what the tokenizer, the template and a service take. */
uint64_t service_bytes(const Gguf *file, size_t sequences, size_t threads);

/* For own_bytes_per_token: the tree of kept prompts, and one request that fills the context, with
 * its text, its ids, its output and its receipt. */
enum { SERVICE_BYTES_PER_TOKEN = 256 };

MUST_USE bool service_start(const ServiceOptions *options, Service **out, Error *err);

/* While it is held, an idle service leaves jobs in its queue, so that they then start together. */
void service_hold(Service *service, bool held);

/* Ends every unfinished job with EVENT_ERROR and refuses new ones. It waits for one forward pass
 * at most. Jobs can still be polled. May be called twice. */
void service_shutdown(Service *service);
/* Shuts down and frees. Every job must have been released. Accepts NULL. */
void service_destroy(Service *service);

typedef struct {
    size_t running, waiting;
    size_t pages, pages_in_use, pages_cached; /* all; held by running jobs; kept only for reuse */
    /* Totals since the start. */
    uint64_t steps, prompt_tokens, cached_tokens, generated_tokens;
    uint64_t drafted_tokens, accepted_tokens, preemptions, failed_steps;
    ExpertTraffic experts;
} ServiceLoad;

/* Never waits for the model. */
ServiceLoad service_load(Service *service);

/* Waits for the forward pass in progress, and lends out the prompts that a generating model keeps.
 * No job advances until they are returned. It works after service_shutdown too. */
PrefixTree *service_borrow_cache(Service *service);
void service_return_cache(Service *service);

/* Renders, tokenizes and checks the request on the caller's thread, then queues it. A chat that
 * ends with an assistant message continues that message. Returns NULL and fills *refusal, or a
 * job with room for all of its output, so that a reader who stalls holds up nobody. */
MUST_USE Job *service_submit(Service *service, const Request *request, Refusal *refusal);

/* The same for `count` choices, numbered from request->choice, which share the prompt's work.
 * All are queued, or none. */
MUST_USE bool service_submit_choices(Service *service, const Request *request, size_t count,
                                     Job **jobs, Refusal *refusal);

/* The checks of service_submit alone: nothing is queued. *prompt_tokens, unless NULL, is set on
 * success and for REFUSAL_CONTEXT_LENGTH. */
MUST_USE bool service_check(const Service *service, const Request *request, size_t *prompt_tokens,
                            Refusal *refusal);

/* The prompt's ids. */
Tokens job_prompt(const Job *job);
/* The prompt, and then the tokens that were generated. Only after the last event. */
Tokens job_tokens(const Job *job);
/* How many of the prompt's tokens are computed or cached. False until the job has begun. */
MUST_USE bool job_progress(const Job *job, size_t *done);
/* With Request.score_prompt, one for each of them, or else NULL. The first has only its id. They
 * are filled in by the time of the first event, unless that ends a cancelled or failed job. */
const OutputToken *job_prompt_scores(const Job *job);
/* What the events taken so far add up to. It lasts until the next job_poll, and its texts until
 * job_release. */
Parts job_parts(const Job *job);

/* After the EVENT_DONE of an encoder's job that was not cancelled. It has no other event. */
const Encoded *job_encoded(const Job *job);

/* After EVENT_DONE: the JSON text, if the recorder was asked to keep it; otherwise empty. */
Str job_receipt(const Job *job);

/* Takes the next event, or returns false at once if there is none yet or the last was taken. */
MUST_USE bool job_poll(Job *job, JobEvent *event);

/* Ends the job with FINISH_CANCELLED unless it has ended: at once if it is waiting, otherwise
 * after the forward pass in progress. */
void job_cancel(Job *job);
/* Cancels the job and gives it up, without waiting. Accepts NULL. */
void job_release(Job *job);

#endif
