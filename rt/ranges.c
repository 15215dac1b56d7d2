#include "rt/ranges.h"

typedef struct {
    size_t count, threads;
    RangeTask *task;
    void *context;
} Ranges;

/* A round is one range for each thread, and takes about half of the items that are left. */
static size_t range_length(size_t left, size_t threads)
{
    return MAX(left / (2 * threads), 1);
}

static void run_range(void *context, size_t index, size_t worker)
{
    const Ranges *ranges = context;
    size_t first = 0, length = range_length(ranges->count, ranges->threads);
    for (; index >= ranges->threads; index -= ranges->threads) {
        first += length * ranges->threads;
        length = range_length(ranges->count - first, ranges->threads);
    }
    first += index * length;
    ranges->task(ranges->context, first, first + length, worker);
}

void ranges_for(Pool *pool, size_t count, RangeTask *task, void *context)
{
    size_t threads = pool_threads(pool), tasks = 0, left = count;
    for (; left >= 2 * threads; tasks += threads)
        left -= range_length(left, threads) * threads;
    pool_for(pool, tasks + left, run_range, &(Ranges){ count, threads, task, context });
}
