/* Threads that run exchange_start, so that a huge body never stalls the event loop. Bodies go into
 * lanes by their size, and each lane takes them in order: a small request never waits for a large
 * one, and only one of the largest is parsed at a time, which bounds the memory that takes. */
#ifndef NET_INTAKE_H
#define NET_INTAKE_H

#include "net/api/exchange.h"
#include "rt/sync.h"

enum { INTAKE_LANES = 3, SMALL_BODY = 64 << 10 };

/* The task, its exchange and its body belong to the intake until `done` is set or it is withdrawn.
 */
typedef struct IntakeTask {
    Exchange *exchange;
    Str body;
    _Atomic bool done;
    struct IntakeTask *next;
} IntakeTask;

typedef struct {
    Mutex mutex;
    Condition work;
    IntakeTask *first;
} IntakeLane;

typedef struct {
    IntakeLane lanes[INTAKE_LANES];
} Intake;

/* The threads last as long as the process. They call os_socket_wake after each task. */
MUST_USE bool intake_start(Intake *intake, Error *err);
void intake_add(Intake *intake, IntakeTask *task, Exchange *exchange, Str body);
/* False if a thread has already taken the task. */
bool intake_withdraw(Intake *intake, IntakeTask *task);

#endif
