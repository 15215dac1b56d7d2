/* One request in progress: what it has generated, and the events that its reader has yet to take.
 * It knows nothing of scheduling. One thread at a time advances it, while another may poll. */
#ifndef INT_DECODE_JOB_H
#define INT_DECODE_JOB_H

#include <stdatomic.h>

#include "int/decode/answer.h"
#include "int/decode/constraint.h"
#include "int/decode/prepare.h"
#include "int/decode/reasoning_limit.h"
#include "int/decode/sampler.h"
#include "int/decode/ticket.h"
#include "rt/pool.h"

/* Where one text event ends, and the next begins. */
typedef struct {
    size_t text_end, token_end;
} EventMark;

/* A Replay, as the job keeps it. */
typedef struct {
    int32_t *ids; /* NULL unless the job is a replay */
    size_t count;
    size_t rows; /* the first so many lie ahead in the job's sequence, to be run as known */
    bool cut_off, halted;
} Claimed;

typedef enum { RECORDING_DONE, RECORDING_PENDING, RECORDING_FAILED } Recording;

/* The parts of a receipt that are known from the start, as members of JSON objects. */
typedef struct JobRecord {
    Str about, setup; /* empty if there is to be none */
    bool kept;
    /* The recorder's own, until `state` changes. */
    _Atomic Recording state;
    Job *next;
    Arena mem;
    Str receipt;
} JobRecord;

struct Job {
    Arena mem; /* holds the job itself */
    _Atomic uint32_t holders;
    const Target *target;       /* may be gone once the job has ended */
    const Tokenizer *tokenizer; /* which gives the bytes of its tokens */
    SamplerRules rules;
    Constraint constraint;
    ReasoningLimit reasoning;
    SplitRules split;
    Claimed claimed;
    int64_t logprobs;
    bool wants_digest;
    size_t limit; /* of tokens to generate */

    int32_t *sequence; /* the prompt, then what was generated */
    OutputToken *outputs;
    TokenScore *top_scores;     /* the answer's, then the prompt's */
    OutputToken *prompt_scores; /* NULL unless they are wanted */
    size_t prompt_scored;       /* tokens that need no more scoring */
    Answer answer;
    Passages passages; /* an encoder's job has these in place of an answer */
    Summary summary;   /* until the end, its reason is the one for reaching the limit */
    bool failed;
    bool unreadable; /* it was cut short because the weights could not be read */
    Error error;

    EventMark *marks; /* marks[0] is the start; event n lies between marks n and n + 1 */
    _Atomic size_t published;
    _Atomic bool ended;

    /* The reader's own. */
    size_t taken;
    Splitter *splitter;

    Ticket ticket;
    JobRecord record;
};

/* Makes `count` choices for one request: all, or none if it is refused. */
MUST_USE bool job_create(const Target *target, const Request *request, size_t count, Job **jobs,
                         Refusal *refusal);
/* As service_check. */
MUST_USE bool job_check(const Target *target, const Request *request, size_t *prompt_tokens,
                        Refusal *refusal);
/* Frees it, if nobody else is among its holders. */
void job_destroy(Job *job);

/* Of job->sequence. */
size_t job_length(const Job *job);
/* False once a stop string, an end token, the limit or a failure has come. */
bool job_wants_token(const Job *job);

/* The positions that have to be run, as far as their tokens are known. */
size_t job_known_rows(const Job *job);

/* Takes the logits that follow the first job->prompt_scored tokens, and scores the next one. */
void job_score_prompt(Job *job, const int32_t *logits, Sampler *sampler);
/* While this is true, the scheduler calls job_score_prompt and not job_advance. */
bool job_wants_score(const Job *job);

static inline bool job_has_work(const Job *job)
{
    return job_wants_token(job) || job_wants_score(job) ||
           (job->passages.complete < job->passages.results.count && !job->claimed.halted);
}

/* Takes the logits that follow the sequence, adds a token, and publishes what may be shown.
 * If a grammar allows no token it adds none, and the job wants no more. */
void job_advance(Job *job, const int32_t *logits, Sampler *sampler, Pool *pool);

/* Publishes the last event: a failure if job_advance met one, or if the job still has work and
 * error is not NULL. */
void job_end(Job *job, const Error *error);

#endif
