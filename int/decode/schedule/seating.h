/* Who has a seat and who has pages: admission, reuse of the cache, and preemption. */
#ifndef INT_DECODE_SCHEDULE_SEATING_H
#define INT_DECODE_SCHEDULE_SEATING_H

#include "int/cache/prefix_tree.h"
#include "int/decode/schedule/drafter.h"

typedef struct {
    PrefixTree tree;
    Drafter *drafter; /* or NULL */
    /* The taken seats, oldest first, then the free ones. The paused ones are the youngest. */
    Seat **seats;
    size_t running, taken, capacity;
    ServiceLoad totals;
} Seating;

size_t seating_size(const TextModel *model);
void seating_init(Seating *seating, const TextModel *model, Drafter *drafter, Arena *mem);

/* As scheduler_admit and scheduler_remove. */
MUST_USE bool seating_admit(Seating *seating, Job *job);
void seating_remove(Seating *seating, size_t index);

/* Lets paused jobs go on, as far as there is room. */
void seating_resume(Seating *seating);

/* Skips whatever of the seat's backlog is in the cache. */
void seating_catch_up(Seating *seating, Seat *seat);

/* Reserves the seat's planned rows, and pauses the youngest jobs until that succeeds. False if the
 * seat itself was paused. */
MUST_USE bool seating_reserve(Seating *seating, Seat *seat);

#endif
