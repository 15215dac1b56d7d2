/* Locks and signals on futexes. All start as {0}, need no destruction, and use no CPU to wait. */
#ifndef RT_SYNC_H
#define RT_SYNC_H

#include <stdatomic.h>

#include "rt/base.h"

typedef struct {
    _Atomic uint32_t state;
} Mutex;

void mutex_lock(Mutex *mutex);
void mutex_unlock(Mutex *mutex);

typedef struct {
    _Atomic uint32_t sequence;
} Condition;

/* Unlocks, sleeps and locks again. May return early, so wait in a loop on the real condition.
 * timeout_ns may be OS_FOREVER. */
void condition_wait(Condition *condition, Mutex *mutex, uint64_t timeout_ns);
/* Wakes every waiter. Change the real condition under the mutex first. */
void condition_broadcast(Condition *condition);

/* A flag for one waiter: signals do not add up, and none is lost. */
typedef struct {
    _Atomic uint32_t state;
} Event;

void event_signal(Event *event);
/* Waits for a signal and consumes it. False if timeout_ns (or OS_FOREVER) passes first. */
bool event_wait(Event *event, uint64_t timeout_ns);

#endif
