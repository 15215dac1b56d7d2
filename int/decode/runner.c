#include "int/decode/runner.h"

#include "rt/platform.h"

static void wake(void *context)
{
    event_signal(context);
}

bool runner_start(Runner *runner, const TextModel *model, size_t max_jobs, Error *err)
{
    *runner = (Runner){ 0 };
    ServiceOptions options = { model, max_jobs, wake, .wake_context = &runner->woken };
    return service_start(&options, &runner->service, err);
}

void runner_stop(Runner *runner)
{
    service_destroy(runner->service);
    runner->service = NULL;
}

JobEvent runner_finish(Runner *runner, Job *job)
{
    for (JobEvent event;;) {
        if (!job_poll(job, &event))
            event_wait(&runner->woken, OS_FOREVER);
        else if (event.kind != EVENT_TEXT)
            return event;
    }
}
