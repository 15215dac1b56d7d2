/* Decides which models are in memory. It reads no clock and does no work.
 * Models are loaded in the order in which they were asked for. To make room, idle ones go first,
 * least recently used first; if that is not enough, busy ones stop taking requests until they are
 * idle. A later model overtakes only if it fits beside the earlier ones and all that stay, so
 * nobody starves. */
#ifndef NET_MODELS_RESIDENCY_H
#define NET_MODELS_RESIDENCY_H

#include "rt/base.h"

/* The times are only compared. */
typedef struct Resident {
    struct Resident *next;
    uint64_t bytes;       /* within the budget */
    uint64_t video_bytes; /* likewise, on the GPU */
    uint64_t wanted_at;   /* when its oldest waiting request came; 0 if none waits */
    uint64_t used_at;
    size_t users;
    bool loaded;
    bool unwanted; /* to be unloaded once idle, even if there is room */
    bool leaving;  /* set by residency_next: must get no new users */
} Resident;

/* The model to unload next, if it is loaded, or else to load; NULL if there is nothing to do now.
 */
Resident *residency_next(Resident *all, uint64_t host_budget, uint64_t video_budget);

#endif
