/* A pool of threads for parallel loops. A loop costs about a microsecond to start, an idle pool
 * sleeps, and more threads than cores is merely no faster. */
#ifndef RT_POOL_H
#define RT_POOL_H

#include "rt/base.h"

enum { POOL_MAX_THREADS = 1024 };

typedef struct Pool Pool;

/* worker is below pool_threads(), and no two running tasks share one: use it to pick scratch. */
typedef void PoolTask(void *context, size_t index, size_t worker);

/* threads, 1 to POOL_MAX_THREADS, counts the caller. NULL if the system refuses a thread. */
MUST_USE Pool *pool_create(size_t threads);
/* Joins the threads. Harmless on NULL. */
void pool_destroy(Pool *pool);

size_t pool_threads(const Pool *pool);

/* Calls task once for each index below count (under 2^31) and returns when all have finished,
 * their writes visible. Indexes go out in ascending order to whichever thread is free, so a
 * result must not depend on `worker`. The caller takes part as worker 0.
 * One loop at a time per pool: a task must not call pool_for. */
void pool_for(Pool *pool, size_t count, PoolTask *task, void *context);

#endif
