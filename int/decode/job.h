/* One request in progress: what it has generated, and the events that its reader has yet to take.
 * It knows nothing of scheduling. One thread at a time advances it, while another may poll. */
#ifndef INT_DECODE_JOB_H
#define INT_DECODE_JOB_H

#include <stdatomic.h>

#include "int/decode/answer.h"
#include "int/decode/prepare.h"
#include "int/decode/sampler.h"
#include "int/decode/service.h"
#include "rt/pool.h"

/* Where one text event ends, and the next begins. */
typedef struct {
    size_t text_end, token_end;
} EventMark;

struct Job {
    Arena mem; /* holds the job itself */
    const Target *target;
    SamplerRules rules;
    int64_t logprobs;
    bool wants_digest;
    size_t limit; /* of tokens to generate */

    int32_t *sequence; /* the prompt, then what was generated */
    OutputToken *outputs;
    TokenScore *top_scores;
    Answer answer;
    Summary summary; /* until the end, its reason is the one for reaching the limit */
    bool failed;
    Error error;

    EventMark *marks; /* marks[0] is the start; event n lies between marks n and n + 1 */
    _Atomic size_t published;
    _Atomic bool ended;
    size_t taken; /* the reader's own */

    /* The service's, under its lock. */
    Service *service;
    Job *next;
    bool cancelled, released;
};

/* NULL if the request is refused. */
MUST_USE Job *job_create(const Target *target, const Request *request, Refusal *refusal);
void job_destroy(Job *job);

/* Of job->sequence. */
size_t job_length(const Job *job);
/* False once a stop string, an end token or the limit has come. */
bool job_wants_token(const Job *job);

/* Takes the logits that follow the sequence, adds a token, and publishes what may be shown. */
void job_advance(Job *job, const int32_t *logits, Sampler *sampler, Pool *pool);

/* Publishes the last event: a failure if error is not NULL. */
void job_end(Job *job, const Error *error);

#endif
