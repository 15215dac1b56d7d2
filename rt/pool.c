/* One atomic word, the ticket, holds a loop's count and its next index, so a single fetch-add both
 * claims an index and says whether it exists. A loop cannot end while a claim is out, so whoever
 * holds one may read the task; a thread that holds none is never waited for, however late it is. */
#include "rt/pool.h"

#include <stdalign.h>
#include <stdatomic.h>

#include "rt/cpu.h"
#include "rt/platform.h"

enum {
    SPINS = 4096,         /* some 100 microseconds: longer than the gaps within a forward pass */
    SPINS_PER_YIELD = 64, /* when crowded, the thread being waited for may need this CPU */
    LINE_PAIR = 2 * CACHE_LINE, /* the prefetcher moves cache lines in pairs */
};

/* Where threads sleep. An odd value means that someone does; opening makes it even again. */
typedef _Atomic uint32_t Gate;

typedef struct {
    Pool *pool;
    OsThread *thread;
} Worker;

struct Pool {
    /* count << 32 | next index. Each thread overshoots the count once at most: no carry. */
    alignas(LINE_PAIR) _Atomic uint64_t ticket;
    PoolTask *task;
    void *context;

    alignas(LINE_PAIR) _Atomic uint32_t unfinished;

    alignas(LINE_PAIR) Gate work_gate;
    Gate finish_gate;
    atomic_bool closing;
    bool crowded;
    size_t threads;
    Worker workers[POOL_MAX_THREADS];
};

static bool ticket_is_valid(uint64_t ticket)
{
    return (uint32_t)ticket < ticket >> 32;
}

static bool has_work(Pool *pool)
{
    return ticket_is_valid(atomic_load(&pool->ticket));
}

static bool has_work_or_closes(Pool *pool)
{
    return has_work(pool) || atomic_load(&pool->closing);
}

static bool has_finished(Pool *pool)
{
    return atomic_load(&pool->unfinished) == 0;
}

/* The sleeper marks the gate, then checks; the waker changes the state, then reads the gate. All
 * four are sequentially consistent, so at least one of them sees the other. */
static inline void wait_until(Pool *pool, bool (*ready)(Pool *), Gate *gate)
{
    for (size_t spin = 1; !ready(pool); spin++) {
        if (spin == SPINS) {
            uint32_t marked = atomic_fetch_or(gate, 1) | 1;
            if (!ready(pool))
                os_futex_wait(gate, marked, OS_FOREVER);
            spin = 0;
        } else if (pool->crowded && spin % SPINS_PER_YIELD == 0) {
            os_yield();
        } else {
            cpu_relax();
        }
    }
}

static void open_gate(Gate *gate)
{
    uint32_t seen = atomic_load(gate);
    if (seen % 2 && atomic_compare_exchange_strong(gate, &seen, seen + 1))
        os_futex_wake(gate, UINT32_MAX);
}

static void run_tasks(Pool *pool, size_t worker)
{
    uint32_t finished = 0;
    for (uint64_t ticket; ticket_is_valid(ticket = atomic_fetch_add(&pool->ticket, 1)); finished++)
        pool->task(pool->context, (uint32_t)ticket, worker);
    if (finished && atomic_fetch_sub(&pool->unfinished, finished) == finished)
        open_gate(&pool->finish_gate);
}

static void worker_main(void *context)
{
    Worker *worker = context;
    Pool *pool = worker->pool;
    for (;;) {
        wait_until(pool, has_work_or_closes, &pool->work_gate);
        if (atomic_load(&pool->closing))
            return;
        run_tasks(pool, (size_t)(worker - pool->workers));
    }
}

Pool *pool_create(size_t threads)
{
    ASSERT(threads >= 1 && threads <= POOL_MAX_THREADS);
    Pool *pool = os_reserve(sizeof *pool);
    if (!pool)
        return NULL;
    pool->crowded = threads > 1 && threads > os_default_threads();
    for (pool->threads = 1; pool->threads < threads; pool->threads++) {
        Worker *worker = &pool->workers[pool->threads];
        worker->pool = pool;
        worker->thread = os_thread_start(worker_main, worker);
        if (!worker->thread) {
            pool_destroy(pool);
            return NULL;
        }
    }
    return pool;
}

void pool_destroy(Pool *pool)
{
    if (!pool)
        return;
    atomic_store(&pool->closing, true);
    open_gate(&pool->work_gate);
    for (size_t i = 1; i < pool->threads; i++)
        os_thread_join(pool->workers[i].thread);
    os_release(pool, sizeof *pool);
}

size_t pool_threads(const Pool *pool)
{
    return pool->threads;
}

void pool_for(Pool *pool, size_t count, PoolTask *task, void *context)
{
    ASSERT(count <= INT32_MAX);
    if (count <= 1 || pool->threads == 1) {
        for (size_t i = 0; i < count; i++)
            task(context, i, 0);
        return;
    }
    ASSERT(has_finished(pool));
    pool->task = task;
    pool->context = context;
    atomic_store_explicit(&pool->unfinished, (uint32_t)count, memory_order_relaxed);
    atomic_store(&pool->ticket, (uint64_t)count << 32);
    open_gate(&pool->work_gate);
    run_tasks(pool, 0);
    wait_until(pool, has_finished, &pool->finish_gate);
}
