#include "net/intake.h"

#include "rt/platform.h"

/* Even a small body can be slow, for its schema or its template, hence the second thread. */
static const struct {
    size_t max_body, threads;
} lane_kinds[INTAKE_LANES] = { { SMALL_BODY, 2 }, { MIB, 1 }, { SIZE_MAX, 1 } };

static void run(void *context)
{
    IntakeLane *lane = context;
    for (;;) {
        mutex_lock(&lane->mutex);
        while (!lane->first)
            condition_wait(&lane->work, &lane->mutex, OS_FOREVER);
        IntakeTask *task = lane->first;
        lane->first = task->next;
        mutex_unlock(&lane->mutex);
        exchange_start(task->exchange, task->body);
        atomic_store(&task->done, true);
        os_socket_wake();
    }
}

bool intake_start(Intake *intake, Error *err)
{
    *intake = (Intake){ 0 };
    for (size_t i = 0; i < INTAKE_LANES; i++)
        for (size_t n = 0; n < lane_kinds[i].threads; n++)
            if (!os_thread_start(run, &intake->lanes[i]))
                return fail(err, "cannot start a thread to read requests");
    return true;
}

static IntakeLane *lane_of(Intake *intake, const IntakeTask *task)
{
    size_t i = 0;
    while (i + 1 < INTAKE_LANES && task->body.len > lane_kinds[i].max_body)
        i++;
    return &intake->lanes[i];
}

/* The link that points to the task; with NULL, or a task that is not queued, the last link. */
static IntakeTask **find_link(IntakeLane *lane, const IntakeTask *task)
{
    IntakeTask **link = &lane->first;
    while (*link && *link != task)
        link = &(*link)->next;
    return link;
}

void intake_add(Intake *intake, IntakeTask *task, Exchange *exchange, Str body)
{
    *task = (IntakeTask){ .exchange = exchange, .body = body };
    IntakeLane *lane = lane_of(intake, task);
    mutex_lock(&lane->mutex);
    *find_link(lane, NULL) = task;
    mutex_unlock(&lane->mutex);
    condition_broadcast(&lane->work);
}

bool intake_withdraw(Intake *intake, IntakeTask *task)
{
    IntakeLane *lane = lane_of(intake, task);
    mutex_lock(&lane->mutex);
    IntakeTask **link = find_link(lane, task);
    bool queued = *link != NULL;
    if (queued)
        *link = task->next;
    mutex_unlock(&lane->mutex);
    return queued;
}
