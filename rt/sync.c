#include "rt/sync.h"

#include "rt/platform.h"

enum { UNLOCKED, LOCKED, CONTENDED };

void mutex_lock(Mutex *mutex)
{
    uint32_t expected = UNLOCKED;
    if (atomic_compare_exchange_strong(&mutex->state, &expected, LOCKED))
        return;
    while (atomic_exchange(&mutex->state, CONTENDED) != UNLOCKED)
        os_futex_wait(&mutex->state, CONTENDED, OS_FOREVER);
}

void mutex_unlock(Mutex *mutex)
{
    if (atomic_exchange(&mutex->state, UNLOCKED) == CONTENDED)
        os_futex_wake(&mutex->state, 1);
}

void condition_wait(Condition *condition, Mutex *mutex, uint64_t timeout_ns)
{
    uint32_t sequence = atomic_load(&condition->sequence);
    mutex_unlock(mutex);
    os_futex_wait(&condition->sequence, sequence, timeout_ns);
    mutex_lock(mutex);
}

void condition_broadcast(Condition *condition)
{
    atomic_fetch_add(&condition->sequence, 1);
    os_futex_wake(&condition->sequence, UINT32_MAX);
}

void event_signal(Event *event)
{
    if (!atomic_exchange(&event->state, 1))
        os_futex_wake(&event->state, 1);
}

bool event_wait(Event *event, uint64_t timeout_ns)
{
    uint64_t start = os_monotonic_ns();
    while (!atomic_exchange(&event->state, 0)) {
        uint64_t waited = timeout_ns == OS_FOREVER ? 0 : os_monotonic_ns() - start;
        if (waited >= timeout_ns)
            return false;
        os_futex_wait(&event->state, 0, timeout_ns - waited);
    }
    return true;
}
