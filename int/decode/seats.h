/* The jobs that a service is running: in the scheduler, or for an encoder in a batcher. */
#ifndef INT_DECODE_SEATS_H
#define INT_DECODE_SEATS_H

#include "int/decode/schedule/scheduler.h"
#include "int/encode/batcher.h"

typedef struct {
    Scheduler *scheduler; /* NULL for an encoder */
    Batcher batcher;
} Seats;

static inline size_t seats_size(const TextModel *model)
{
    return instance_info(model->instance)->pooling ? 0 : scheduler_size(model);
}

static inline Seats seats_create(const Target *target, Arena *mem)
{
    Instance *instance = target->model->instance;
    return instance_info(instance)->pooling ? (Seats){ .batcher.instance = instance }
                                            : (Seats){ .scheduler = scheduler_create(target, mem) };
}

static inline void seats_destroy(Seats *seats)
{
    if (seats->scheduler)
        scheduler_destroy(seats->scheduler);
}

MUST_USE static inline bool seats_admit(Seats *seats, Job *job)
{
    return seats->scheduler ? scheduler_admit(seats->scheduler, job)
                            : batcher_admit(&seats->batcher, job);
}

static inline size_t seats_count(const Seats *seats)
{
    return seats->scheduler ? scheduler_count(seats->scheduler) : seats->batcher.count;
}

static inline Job *seats_job(const Seats *seats, size_t index)
{
    return seats->scheduler ? scheduler_job(seats->scheduler, index) : seats->batcher.jobs[index];
}

static inline void seats_remove(Seats *seats, size_t index)
{
    if (seats->scheduler)
        scheduler_remove(seats->scheduler, index);
    else
        batcher_remove(&seats->batcher, index);
}

static inline void seats_step(Seats *seats)
{
    if (seats->scheduler)
        scheduler_step(seats->scheduler);
    else
        batcher_step(&seats->batcher);
}

static inline ServiceLoad seats_load(const Seats *seats)
{
    return seats->scheduler ? scheduler_load(seats->scheduler) : batcher_load(&seats->batcher);
}

#endif
