#include "int/decode/schedule/seating.h"

#include "rt/platform.h"

enum { SEATING_BLOCKS = 2 };

size_t seating_size(const TextModel *model)
{
    return instance_info(model->instance)->sequences * (sizeof(Seat) + sizeof(Seat *)) +
           prefix_tree_size(instance_cache(model->instance)) +
           (size_t)SEATING_BLOCKS * ARENA_BLOCK_OVERHEAD;
}

void seating_init(Seating *seating, const TextModel *model, Drafter *drafter, Arena *mem)
{
    size_t capacity = instance_info(model->instance)->sequences;
    Seat *seats = ARENA_ARRAY(mem, Seat, capacity);
    *seating = (Seating){ .drafter = drafter, .capacity = capacity };
    seating->seats = ARENA_ARRAY(mem, Seat *, capacity);
    ASSERT(seats && seating->seats);
    for (size_t i = 0; i < capacity; i++) {
        seating->seats[i] = &seats[i];
        seats[i].sequence = instance_sequence(model->instance, i);
        seats[i].draft.sequence = drafter ? instance_sequence(model->draft, i) : NULL;
        instance_truncate(model->instance, seats[i].sequence, 0);
    }
    prefix_tree_init(&seating->tree, instance_cache(model->instance), mem);
}

/* ---- Taking a seat ---- */

static size_t reuse(Seating *seating, const Seat *seat)
{
    return prefix_tree_extend(&seating->tree, seat->sequence, seat->job->sequence,
                              job_first_needed(seat->job));
}

/* What a preempted job finds again is its own work, and no saving. */
static void count_cached(Seating *seating, Job *job, size_t tokens)
{
    if (job->summary.preemptions)
        return;
    job->summary.cached_tokens += tokens;
    seating->totals.cached_tokens += tokens;
}

void seating_catch_up(Seating *seating, Seat *seat)
{
    count_cached(seating, seat->job, reuse(seating, seat));
}

/* Each job needs the pages for what it knows, and one more, so that it is not paused at once. */
static bool all_fit(const Seating *seating, size_t count)
{
    const KvCache *cache = seating->tree.cache;
    size_t pages = cache->used_count;
    for (size_t i = 0; i < count; i++) {
        const Seat *seat = seating->seats[i];
        pages += kv_pages_for(job_length(seat->job)) - seat->sequence->page_count + 1;
    }
    return pages <= cache->shape.pages;
}

/* Starts the seat that follows the running ones. */
static bool start_next(Seating *seating)
{
    Seat *seat = seating->seats[seating->running];
    size_t reused = reuse(seating, seat);
    if (!all_fit(seating, seating->running + 1)) {
        ASSERT(seating->running > 0);
        kv_truncate(seating->tree.cache, seat->sequence, 0);
        return false;
    }
    count_cached(seating, seat->job, reused);
    seating->running++;
    return true;
}

void seating_resume(Seating *seating)
{
    while (seating->running < seating->taken && start_next(seating))
        continue;
}

bool seating_admit(Seating *seating, Job *job)
{
    seating_resume(seating);
    if (seating->running < seating->taken || seating->taken == seating->capacity)
        return false;
    Seat *seat = seating->seats[seating->taken];
    *seat = (Seat){ .job = job,
                    .sequence = seat->sequence,
                    .seated_ns = os_monotonic_ns(),
                    .draft.sequence = seat->draft.sequence };
    if (!start_next(seating))
        return false;
    seating->taken++;
    seating->totals.prompt_tokens += job->summary.prompt_tokens;
    job->summary.queue_ns = seat->seated_ns - job->ticket.queued_ns;
    return true;
}

/* ---- Giving it up ---- */

static void release_pages(Seating *seating, Seat *seat)
{
    prefix_tree_add(&seating->tree, seat->sequence, seat->job->sequence);
    kv_truncate(seating->tree.cache, seat->sequence, 0);
    if (seating->drafter)
        drafter_leave(seating->drafter, seat);
}

void seating_remove(Seating *seating, size_t index)
{
    Seat *seat = seating->seats[index];
    release_pages(seating, seat);
    seating->running -= index < seating->running;
    seating->taken--;
    for (size_t i = index; i < seating->taken; i++)
        seating->seats[i] = seating->seats[i + 1];
    seating->seats[seating->taken] = seat;
}

/* The cache holds a whole context, so the oldest job always goes on. */
bool seating_reserve(Seating *seating, Seat *seat)
{
    while (!prefix_tree_reserve(&seating->tree, seat->sequence,
                                seat->sequence->length + seat->known)) {
        ASSERT(seating->running > 1);
        Seat *youngest = seating->seats[--seating->running];
        release_pages(seating, youngest);
        youngest->job->summary.preemptions++;
        seating->totals.preemptions++;
        if (youngest == seat)
            return false;
    }
    return true;
}
