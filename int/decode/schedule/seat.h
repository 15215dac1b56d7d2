/* A job's place in the batch. */
#ifndef INT_DECODE_SCHEDULE_SEAT_H
#define INT_DECODE_SCHEDULE_SEAT_H

#include "int/cache/kv_cache.h"
#include "int/decode/job.h"
#include "int/decode/schedule/lookup.h"

enum { DRAFT_GRADES = 8 };

/* What the draft model has said about one job. */
typedef struct {
    KvSequence *sequence;
    Odds overall, odds[DRAFT_GRADES]; /* the second by how sure the draft was */
    size_t rest, next_rest;           /* steps to sit out, while it does not pay */
    /* This step's. The last token may not have been worth running. */
    size_t count;
    int32_t tokens[MAX_GUESSES];
    uint8_t grades[MAX_GUESSES];
    uint32_t chance; /* that all of the seat's guesses are right */
} SeatDraft;

typedef struct {
    Job *job;
    KvSequence *sequence; /* a prefix of job->sequence */
    uint64_t seated_ns;
    Lookup lookup;
    SeatDraft draft;
    /* This step's rows: tokens that are known, then guesses, which lie past the end of
     * job->sequence until the real tokens overwrite them. */
    size_t known, guesses, accepted;
    size_t before;         /* job_length, as the step began */
    const int32_t *logits; /* of those rows that give them */
} Seat;

/* The first position whose logits the job needs. All before it may come from the cache. */
static inline size_t job_first_needed(const Job *job)
{
    return (job_wants_score(job) ? job->prompt_scored : job_length(job)) - 1;
}

/* The positions that may stay after a step. The newest token's may not, even if it ends the
 * answer: the row there was a guess or a claim, and may have had another token. */
static inline size_t seat_lasting_rows(const Seat *seat)
{
    size_t length = job_length(seat->job);
    return length - (job_has_work(seat->job) || length > seat->before);
}

/* Known tokens that have yet to be run. */
static inline size_t seat_backlog(const Seat *seat)
{
    return job_known_rows(seat->job) - seat->sequence->length;
}

/* Whether one row would give the next token. */
static inline bool seat_is_decoding(const Seat *seat)
{
    return !job_wants_score(seat->job) && seat_backlog(seat) == 1;
}

/* The most guesses that could all become tokens of the answer. */
static inline size_t seat_guess_limit(const Seat *seat)
{
    const Job *job = seat->job;
    if (job->claimed.ids)
        return 0;
    size_t most = MIN(job->target->model->max_guesses, kv_most_pending(seat->sequence->cache));
    if (seat->draft.sequence)
        most = MIN(most, kv_most_pending(seat->draft.sequence->cache));
    return MIN(job->limit - job->summary.completion_tokens - 1, most);
}

#endif
