/* A thread that runs exchange_start, so that a huge body never stalls the event loop. It takes
 * requests in order, one at a time, which bounds the memory that parsing and tokenizing use. */
#ifndef NET_INTAKE_H
#define NET_INTAKE_H

#include "net/api/exchange.h"
#include "rt/sync.h"

/* The task and its body belong to the thread until `done` is set or it is withdrawn. */
typedef struct IntakeTask {
    const Dialect *dialect;
    Str body;
    Exchange *exchange; /* the result, or NULL and `error` */
    ApiError error;
    _Atomic bool done;
    struct IntakeTask *next;
} IntakeTask;

typedef struct {
    const Served *served;
    Mutex mutex;
    Event work;
    IntakeTask *first;
} Intake;

/* The thread lasts as long as the process. It calls os_socket_wake after each task. */
MUST_USE bool intake_start(Intake *intake, const Served *served, Error *err);
void intake_add(Intake *intake, IntakeTask *task, const Dialect *dialect, Str body);
/* False if the thread has already taken the task. */
bool intake_withdraw(Intake *intake, IntakeTask *task);

#endif
