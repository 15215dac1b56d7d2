/* A service for one caller who waits for whole answers. */
#ifndef INT_DECODE_RUNNER_H
#define INT_DECODE_RUNNER_H

#include "int/decode/service.h"
#include "rt/sync.h"

typedef struct {
    Service *service;
    Event woken;
} Runner;

/* The runner must not move until it is stopped. */
MUST_USE bool runner_start(Runner *runner, const TextModel *model, size_t max_jobs, Error *err);
/* Every job has been released. Harmless on a zeroed or stopped runner. */
void runner_stop(Runner *runner);

/* Waits for the job's last event. */
JobEvent runner_finish(Runner *runner, Job *job);

#endif
