/* Continuous batching: decides which rows of which jobs make up each step. It decides only when a
 * token is computed, never what it is. docs/scheduler.md has the policy. One thread uses it. */
#ifndef INT_DECODE_SCHEDULE_SCHEDULER_H
#define INT_DECODE_SCHEDULE_SCHEDULER_H

#include "int/cache/prefix_tree.h"
#include "int/decode/job.h"

typedef struct Scheduler Scheduler;

size_t scheduler_size(const TextModel *model);
/* mem has room for scheduler_size(). It takes over the model's cache, and empties it. */
Scheduler *scheduler_create(const Target *target, Arena *mem);
/* Leaves the cache empty. Every job has been removed. */
void scheduler_destroy(Scheduler *scheduler);

/* Seats the job, which has work, if there is room for it. There always is if it would be alone. */
MUST_USE bool scheduler_admit(Scheduler *scheduler, Job *job);

/* The seated jobs, oldest first. */
size_t scheduler_count(const Scheduler *scheduler);
Job *scheduler_job(const Scheduler *scheduler, size_t index);
/* Frees the job's seat, and keeps what it computed for reuse. */
void scheduler_remove(Scheduler *scheduler, size_t index);

/* Runs one batch. There is a job, and every one has work. */
void scheduler_step(Scheduler *scheduler);

/* After a step in which the instance failed, and once every job has been removed: forgets all that
 * was computed. */
void scheduler_recover(Scheduler *scheduler);

PrefixTree *scheduler_tree(Scheduler *scheduler);

/* Preempted jobs count as waiting. */
ServiceLoad scheduler_load(const Scheduler *scheduler);

#endif
