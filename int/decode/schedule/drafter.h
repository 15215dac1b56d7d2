/* Guesses tokens with a small model, which has a cache and a prefix tree of its own. It samples
 * with the job's settings and random numbers, so it tends to agree with a sampled answer too. */
#ifndef INT_DECODE_SCHEDULE_DRAFTER_H
#define INT_DECODE_SCHEDULE_DRAFTER_H

#include "int/decode/schedule/pace.h"
#include "int/decode/schedule/seat.h"

typedef struct Drafter Drafter;

/* Both need target->model->draft. */
size_t drafter_size(const TextModel *model);
/* mem has room for drafter_size(). The sampler is borrowed while drafter_guess runs. */
Drafter *drafter_create(const Target *target, Sampler *sampler, Arena *mem);
/* Leaves the draft's cache empty. Every seat has left. */
void drafter_destroy(Drafter *drafter);

/* Gives up to `room` guesses in all to the seats, which are decoding and have none. The array is
 * used up as scratch. */
void drafter_guess(Drafter *drafter, Seat **seats, size_t count, size_t room, const Pace *pace,
                   Yield yield);

/* After a step. */
void drafter_learn(Drafter *drafter, Seat *seat);
/* Gives up the seat's pages, and keeps them for reuse. */
void drafter_leave(Drafter *drafter, Seat *seat);

#endif
