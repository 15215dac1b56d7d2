#include "rt/sync.h"

#include "rt/platform.h"
#include "tests/harness.h"

enum { THREADS = 4, ROUNDS = 300 };

typedef struct {
    Mutex mutex;
    Condition changed;
    Event ping, pong;
    size_t count;
    _Atomic size_t next_seat;
} Shared;

static size_t count_after_threads(void (*run)(void *))
{
    Shared shared = { 0 };
    OsThread *threads[THREADS];
    for (size_t i = 0; i < THREADS; i++) {
        threads[i] = os_thread_start(run, &shared);
        CHECK(threads[i]);
    }
    for (size_t i = 0; i < THREADS; i++)
        os_thread_join(threads[i]);
    return shared.count;
}

static void count_slowly(void *context)
{
    Shared *shared = context;
    for (int i = 0; i < ROUNDS; i++) {
        mutex_lock(&shared->mutex);
        size_t before = shared->count;
        os_yield();
        shared->count = before + 1;
        mutex_unlock(&shared->mutex);
    }
}

TEST(sync_mutex_loses_no_update)
{
    CHECK_EQ(count_after_threads(count_slowly), THREADS * ROUNDS);
}

static void count_in_turn(void *context)
{
    Shared *shared = context;
    size_t seat = shared->next_seat++;
    mutex_lock(&shared->mutex);
    for (int i = 0; i < ROUNDS; i++) {
        while (shared->count % THREADS != seat)
            condition_wait(&shared->changed, &shared->mutex, OS_FOREVER);
        shared->count++;
        condition_broadcast(&shared->changed);
    }
    mutex_unlock(&shared->mutex);
}

TEST(sync_condition_loses_no_wake_up)
{
    CHECK_EQ(count_after_threads(count_in_turn), THREADS * ROUNDS);
}

static void answer_pings(void *context)
{
    Shared *shared = context;
    while (shared->count < ROUNDS && event_wait(&shared->ping, OS_FOREVER)) {
        shared->count++;
        event_signal(&shared->pong);
    }
}

TEST(sync_event_is_consumed_once)
{
    Shared shared = { 0 };
    OsThread *thread = os_thread_start(answer_pings, &shared);
    for (size_t i = 1; i <= ROUNDS; i++) {
        event_signal(&shared.ping);
        CHECK(event_wait(&shared.pong, OS_FOREVER));
        CHECK_EQ(shared.count, i);
    }
    os_thread_join(thread);

    event_signal(&shared.ping);
    event_signal(&shared.ping);
    CHECK(event_wait(&shared.ping, 0));
    CHECK(!event_wait(&shared.ping, NS_PER_MS));
}
