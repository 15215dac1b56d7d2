#include "rt/pool.h"

#include "rt/platform.h"
#include "rt/sync.h"
#include "tests/harness.h"

enum { MAX_THREADS = 7, MAX_COUNT = 40 };

typedef struct {
    size_t threads;
    size_t runs[MAX_COUNT];
    atomic_bool busy[MAX_THREADS];
    _Atomic size_t arrived;
} Loop;

static void nap(void)
{
    CHECK(!event_wait(&(Event){ 0 }, NS_PER_MS));
}

static void count_run(void *context, size_t index, size_t worker)
{
    Loop *loop = context;
    CHECK(worker < loop->threads && !atomic_exchange(&loop->busy[worker], true));
    loop->runs[index]++;
    loop->busy[worker] = false;
}

TEST(pool_runs_each_index_once)
{
    for (size_t threads = 1; threads <= MAX_THREADS; threads++) {
        Pool *pool = pool_create(threads);
        CHECK_EQ(pool_threads(pool), threads);
        for (int round = 0; round < 3000; round++) {
            Loop loop = { .threads = threads };
            size_t count = (size_t)test_random_range(0, MAX_COUNT);
            pool_for(pool, count, count_run, &loop);
            for (size_t i = 0; i < MAX_COUNT; i++)
                CHECK_EQ(loop.runs[i], i < count);
            if (round % 300 == 0)
                nap();
        }
        pool_destroy(pool);
    }
}

/* Ends only if every thread holds a task at once. The caller's ends first, so it must wait. */
static void meet(void *context, size_t index, size_t worker)
{
    Loop *loop = context;
    (void)index;
    loop->arrived++;
    while (loop->arrived < loop->threads)
        nap();
    for (size_t i = 0; i < worker; i++)
        nap();
    loop->runs[worker]++;
}

TEST(pool_wakes_every_sleeper_and_waits_for_slow_tasks)
{
    Pool *pool = pool_create(MAX_THREADS);
    for (int round = 0; round < 10; round++) {
        Loop loop = { .threads = MAX_THREADS };
        pool_for(pool, MAX_THREADS, meet, &loop);
        for (size_t worker = 0; worker < MAX_THREADS; worker++)
            CHECK_EQ(loop.runs[worker], 1);
        for (int i = 0; i < round; i++)
            nap();
    }
    pool_destroy(pool);
}

TEST(pool_closes_whatever_its_workers_are_doing)
{
    for (size_t round = 0; round < 100; round++) {
        Pool *pool = pool_create(2 + round % 4);
        CHECK(pool);
        if (round % 10 == 0)
            nap();
        pool_destroy(pool);
    }
}
