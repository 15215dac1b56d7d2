/* A parallel loop over ranges of neighbouring items. Early ranges are long, so that a thread reads
 * memory in long streams, and late ones are short, so that the threads finish together. */
#ifndef RT_RANGES_H
#define RT_RANGES_H

#include "rt/pool.h"

typedef void RangeTask(void *context, size_t first, size_t end, size_t worker);

/* Calls task on ranges that cover each item below count once. Otherwise it is as pool_for. */
void ranges_for(Pool *pool, size_t count, RangeTask *task, void *context);

#endif
