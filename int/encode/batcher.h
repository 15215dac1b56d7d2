/* An encoder's scheduler: fills each pass with the next passages of its jobs, which take turns.
 * Its calls are those of int/decode/schedule/scheduler.h. */
#ifndef INT_ENCODE_BATCHER_H
#define INT_ENCODE_BATCHER_H

#include "int/decode/job.h"

enum { BATCHER_SEATS = 64 };

/* It starts zeroed, but for its instance. */
typedef struct {
    Instance *instance;
    Job *jobs[BATCHER_SEATS]; /* the one whose turn it is comes first */
    size_t count;
    ServiceLoad totals;
} Batcher;

MUST_USE bool batcher_admit(Batcher *batcher, Job *job);
void batcher_remove(Batcher *batcher, size_t index);
void batcher_step(Batcher *batcher);
ServiceLoad batcher_load(const Batcher *batcher);

#endif
