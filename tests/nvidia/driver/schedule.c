/* Runs tasks from os_device_pause, in the least helpful order that the commands allow: a semaphore
 * as soon as it may be, and other tasks latest first, or with a seed at random. A pause ends at a
 * semaphore, so the host sees each one before what follows it has happened. */
#include "tests/nvidia/driver/channel.h"

enum { MAX_IDLE_PAUSES = 1000, NOTIFIED = 0xFFFF };
#define STOPPED_PAUSE_NS (10 * NS_PER_MS)

Task *sim_schedule_add(Channel *channel, Engine engine, TaskKind kind)
{
    Queue *queue = &channel->queues[engine];
    if (queue->first == queue->end)
        queue->first = queue->end = 0;
    REQUIRE(queue->end < MAX_TASKS, "more than %d tasks are waiting", MAX_TASKS);
    /* A drain's two halves are one task. */
    channel->task_count += kind != TASK_DRAIN || engine == ON_COMPUTE;
    Task *task = &queue->tasks[queue->end++];
    *task = (Task){ .kind = kind,
                    .number = channel->task_count - 1,
                    .group = queue->group,
                    .epoch = simulator.epoch,
                    .launches_before = simulator.report.launches };
    return task;
}

static Task *head(const Channel *channel, Engine engine)
{
    const Queue *queue = &channel->queues[engine];
    return queue->first < queue->end ? &queue->tasks[queue->first] : NULL;
}

bool sim_schedule_is_empty(const Channel *channel)
{
    return !head(channel, ON_COMPUTE) && !head(channel, ON_COPY);
}

static bool may_run(const Channel *channel, const Task *task)
{
    return task && (channel->health == CHANNEL_WORKS || task->number < channel->stop_at);
}

static bool run_signal(Channel *channel)
{
    for (Engine engine = 0; engine < ENGINE_COUNT; engine++) {
        const Task *task = head(channel, engine), *other = head(channel, !engine);
        if (!may_run(channel, task))
            continue;
        if (task->kind == TASK_DRAIN && other->kind == TASK_DRAIN)
            channel->queues[!engine].first++;
        else if (task->kind != TASK_SIGNAL)
            continue;
        channel->queues[engine].first++;
        memcpy(sim_channel_reach(channel, (Span){ task->to, 4 }, "a semaphore", NULL), &task->value,
               4);
        return true;
    }
    return false;
}

static void run_copy(Channel *channel, const Task *task, bool observed)
{
    Span from = { task->from, task->size }, to = { task->to, task->size };
    Memory *memory;
    const uint8_t *source = sim_channel_reach(channel, from, "a copy's source", NULL);
    uint8_t *target = sim_channel_reach(channel, to, "a copy's destination", &memory);
    if (task->launches_before == simulator.report.launches) /* or a kernel may have written it */
        sim_watch_end(channel, &task->watches[0], "a copy's source");
    if (observed) {
        sim_races_begin(task, STR("a copy"));
        sim_races_touch(from, false);
        sim_races_touch(to, true);
        sim_races_end();
    }
    memcpy(target, source, task->size);
    size_t offset = (size_t)(target - memory->bytes);
    for (size_t page = offset / SMALL_PAGE; page * SMALL_PAGE < offset + task->size; page++)
        memory->written_in[page] = task->epoch;
    memory->copies_in++;
    simulator.report.copies++;
    simulator.report.copied_bytes += task->size;
}

static bool run_work(Channel *channel)
{
    Task *chosen = NULL;
    size_t choices = 0;
    for (Engine engine = 0; engine < ENGINE_COUNT; engine++) {
        Queue *queue = &channel->queues[engine];
        for (size_t i = queue->first; i < queue->end; i++) {
            Task *task = &queue->tasks[i];
            if (task->kind == TASK_DRAIN || task->group != queue->tasks[queue->first].group)
                break;
            if (!may_run(channel, task))
                continue;
            choices++;
            if (simulator.settings.seed ? simulator_random() % choices == 0
                                        : !chosen || task->number > chosen->number)
                chosen = task;
        }
    }
    if (!chosen)
        return false;
    Task task = *chosen;
    Queue *queue = &channel->queues[task.kind == TASK_COPY ? ON_COPY : ON_COMPUTE];
    *chosen = queue->tasks[queue->first++];
    bool observed = sim_races_concern(&task) || choices > 1;
    if (task.kind == TASK_COPY)
        run_copy(channel, &task, observed);
    else
        sim_launch_run(channel, &task, observed);
    return true;
}

static void stop(Channel *channel)
{
    if (channel->health == CHANNEL_WILL_FAULT) {
        Record notifier;
        abi_open(&notifier, NOTIFIER, channel->notifier->bytes);
        abi_put(&notifier, NOTIFIER_XID, simulator.settings.xid);
        abi_put(&notifier, NOTIFIER_ENGINE, ENGINE_GRAPHICS);
        abi_put(&notifier, NOTIFIER_STATUS, NOTIFIED);
        channel->has_faulted = true;
    }
    channel->health = CHANNEL_STOPPED;
    simulator.report.failures++;
}

/* False if it has nothing to do. */
static bool advance(Channel *channel)
{
    if (channel->health == CHANNEL_STOPPED) {
        simulator.clock_ns += STOPPED_PAUSE_NS;
        return !channel->has_faulted;
    }
    if (channel->just_rung) {
        channel->just_rung = false;
        return true;
    }
    sim_channel_fetch(channel);
    bool had_tasks = !sim_schedule_is_empty(channel);
    while (!run_signal(channel))
        if (!run_work(channel)) {
            if (channel->health != CHANNEL_WORKS)
                stop(channel);
            break;
        }
    if (had_tasks && sim_schedule_is_empty(channel))
        sim_races_forget();
    return had_tasks;
}

/* A wait for what nothing will do would otherwise pass for a time-out of the GPU. */
void sim_schedule_pause(void)
{
    static size_t idle_pauses;
    bool is_busy = false;
    const char *cause = "no semaphore is left to be released";
    for (Object *object = simulator.objects; object; object = object->next) {
        if (object->class != CLASS_CHANNEL)
            continue;
        Channel *channel = object->channel;
        is_busy |= advance(channel);
        if (channel->has_faulted)
            cause = "the notifier has reported a fault";
        else if (memcmp(channel->userd + abi_offset(USERD_PUT), &channel->rung, 4) != 0)
            cause = "the doorbell was not rung";
    }
    idle_pauses = is_busy ? 0 : idle_pauses + 1;
    REQUIRE(idle_pauses < MAX_IDLE_PAUSES, "the host keeps waiting, but %s", cause);
}
