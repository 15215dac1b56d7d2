#include "net/intake.h"

#include "rt/platform.h"

static void run(void *context)
{
    Intake *intake = context;
    for (;;) {
        mutex_lock(&intake->mutex);
        IntakeTask *task = intake->first;
        if (task)
            intake->first = task->next;
        mutex_unlock(&intake->mutex);
        if (!task) {
            event_wait(&intake->work, OS_FOREVER);
            continue;
        }
        task->exchange = exchange_start(intake->served, task->dialect, task->body, &task->error);
        atomic_store(&task->done, true);
        os_socket_wake();
    }
}

bool intake_start(Intake *intake, const Served *served, Error *err)
{
    *intake = (Intake){ .served = served };
    return os_thread_start(run, intake) || fail(err, "cannot start a thread to read requests");
}

/* The link that points to the task; with NULL, or a task that is not queued, the last link. */
static IntakeTask **find_link(Intake *intake, const IntakeTask *task)
{
    IntakeTask **link = &intake->first;
    while (*link && *link != task)
        link = &(*link)->next;
    return link;
}

void intake_add(Intake *intake, IntakeTask *task, const Dialect *dialect, Str body)
{
    *task = (IntakeTask){ .dialect = dialect, .body = body };
    mutex_lock(&intake->mutex);
    *find_link(intake, NULL) = task;
    mutex_unlock(&intake->mutex);
    event_signal(&intake->work);
}

bool intake_withdraw(Intake *intake, IntakeTask *task)
{
    mutex_lock(&intake->mutex);
    IntakeTask **link = find_link(intake, task);
    bool queued = *link != NULL;
    if (queued)
        *link = task->next;
    mutex_unlock(&intake->mutex);
    return queued;
}
