#include "int/decode/schedule/step.h"

enum { STEPPER_BLOCKS = 3, LEAST_LOGIT_ROWS = 64 };

static Stepper limits_of(const TextModel *model)
{
    const InstanceInfo *info = instance_info(model->instance);
    size_t rows = MAX(info->batch, info->sequences);
    return (Stepper){ .instance = model->instance,
                      .max_rows = rows,
                      .max_logit_rows = MIN(rows, MAX(info->sequences, (size_t)LEAST_LOGIT_ROWS)),
                      .sampler_count = MIN(info->threads, info->sequences) };
}

size_t stepper_vocabulary_bytes(size_t vocab, size_t sequences, size_t threads)
{
    return MAX(sequences, (size_t)LEAST_LOGIT_ROWS) * vocab * sizeof(int32_t) +
           MIN(threads, sequences) * sampler_size(vocab);
}

size_t stepper_size(const TextModel *model)
{
    Stepper limits = limits_of(model);
    const InstanceInfo *info = instance_info(model->instance);
    return limits.max_rows * sizeof(Row) + limits.sampler_count * sizeof(Sampler *) +
           stepper_vocabulary_bytes(info->vocabulary, info->sequences, info->threads) +
           (size_t)STEPPER_BLOCKS * ARENA_BLOCK_OVERHEAD;
}

void stepper_init(Stepper *stepper, const Target *target, Arena *mem)
{
    *stepper = limits_of(target->model);
    stepper->rows = ARENA_ARRAY(mem, Row, stepper->max_rows);
    stepper->logits = ARENA_ARRAY(mem, int32_t, stepper->max_logit_rows * target->vocab);
    stepper->samplers = ARENA_ARRAY(mem, Sampler *, stepper->sampler_count);
    ASSERT(stepper->rows && stepper->logits && stepper->samplers);
    for (size_t i = 0; i < stepper->sampler_count; i++) {
        stepper->samplers[i] = sampler_create(target->roles, target->vocab, mem);
        ASSERT(stepper->samplers[i]);
    }
}

size_t seat_logit_rows(const Seat *seat)
{
    size_t end = seat->sequence->length + seat->known + seat->guesses;
    return end - MIN(end, job_first_needed(seat->job));
}

static void run_rows(Stepper *stepper, Seat *const *seats, size_t count)
{
    size_t vocab = instance_info(stepper->instance)->vocabulary, rows = 0, logit_rows = 0;
    for (size_t i = 0; i < count; i++) {
        Seat *seat = seats[i];
        size_t start = seat->sequence->length, end = start + seat->known + seat->guesses;
        size_t first_needed = job_first_needed(seat->job);
        seat->before = job_length(seat->job);
        seat->logits = stepper->logits + logit_rows * vocab;
        for (size_t at = start; at < end; at++) {
            int32_t *logits = at < first_needed ? NULL : stepper->logits + logit_rows++ * vocab;
            ASSERT(rows < stepper->max_rows && logit_rows <= stepper->max_logit_rows);
            stepper->rows[rows++] = (Row){ seat->sequence, (uint32_t)at, seat->job->sequence[at],
                                           logits, at >= start + seat->known };
        }
    }
    instance_forward(stepper->instance, stepper->rows, rows);
}

static void take_logits(Seat *seat, Sampler *sampler, Pool *pool)
{
    Job *job = seat->job;
    const int32_t *logits = seat->logits;
    size_t computed = seat->sequence->length;
    for (; job_wants_score(job) && job_first_needed(job) < computed; logits += job->target->vocab)
        job_score_prompt(job, logits, sampler);
    seat->accepted = 0;
    for (; job_wants_token(job) && job_length(job) <= computed; logits += job->target->vocab) {
        size_t position = job_length(job);
        int32_t guess = job->sequence[position];
        job_advance(job, logits, sampler, pool);
        if (position == computed || job_length(job) == position || job->sequence[position] != guess)
            break;
        seat->accepted += seat->accepted < seat->guesses; /* a replay's rows are no guesses */
    }
}

typedef struct {
    const Stepper *stepper;
    Seat *const *seats;
    size_t count;
    _Atomic size_t next;
} SampleWork;

static void sample_task(void *context, size_t index, size_t worker)
{
    (void)worker;
    SampleWork *work = context;
    for (size_t i = work->next++; i < work->count; i = work->next++)
        take_logits(work->seats[i], work->stepper->samplers[index], NULL);
}

void stepper_run(Stepper *stepper, Seat *const *seats, size_t count)
{
    run_rows(stepper, seats, count);
    if (instance_failure(stepper->instance)) {
        for (size_t i = 0; i < count; i++)
            instance_truncate(stepper->instance, seats[i]->sequence, 0);
        return;
    }
    /* A lone job has the pool for its digest; several are better spread over it. */
    Pool *pool = instance_pool(stepper->instance);
    if (count == 1)
        take_logits(seats[0], stepper->samplers[0], pool);
    else
        pool_for(pool, MIN(count, stepper->sampler_count), sample_task,
                 &(SampleWork){ stepper, seats, count, 0 });
    for (size_t i = 0; i < count; i++) {
        KvSequence *sequence = seats[i]->sequence;
        instance_truncate(stepper->instance, sequence,
                          MIN(sequence->length, seat_lasting_rows(seats[i])));
    }
}
