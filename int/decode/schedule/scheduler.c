#include "int/decode/schedule/scheduler.h"

#include "int/decode/schedule/seating.h"
#include "int/decode/schedule/step.h"
#include "rt/platform.h"

enum {
    SCHEDULER_BLOCKS = 3,
    /* Prompt rows in a step that others are waiting on: enough to be nearly as cheap by the token
     * as a whole batch. */
    SHARED_STEP_PROMPT_ROWS = 32,
    /* A job waits for an older one to compute a common prefix of this many more tokens. */
    WORTH_WAITING_FOR = 16,
};

struct Scheduler {
    const TextModel *model;
    Seating seating;
    Stepper stepper;
    Pace pace;
    /* The step being planned. */
    size_t rows, logit_rows;
    Seat **batch, **drafting;
    size_t batch_count;
};

size_t scheduler_size(const TextModel *model)
{
    size_t seats = instance_info(model->instance)->sequences;
    return sizeof(Scheduler) + seats * 2 * sizeof(Seat *) + seating_size(model) +
           stepper_size(model) + (model->draft ? drafter_size(model) : 0) +
           (size_t)SCHEDULER_BLOCKS * ARENA_BLOCK_OVERHEAD;
}

Scheduler *scheduler_create(const Target *target, Arena *mem)
{
    const TextModel *model = target->model;
    size_t seats = instance_info(model->instance)->sequences;
    Scheduler *scheduler = ARENA_NEW(mem, Scheduler);
    ASSERT(scheduler);
    scheduler->model = model;
    scheduler->pace = pace_start();
    scheduler->batch = ARENA_ARRAY(mem, Seat *, seats);
    scheduler->drafting = ARENA_ARRAY(mem, Seat *, seats);
    ASSERT(scheduler->batch && scheduler->drafting);
    stepper_init(&scheduler->stepper, target, mem);
    Sampler *sampler = scheduler->stepper.samplers[0];
    seating_init(&scheduler->seating, model,
                 model->draft ? drafter_create(target, sampler, mem) : NULL, mem);
    return scheduler;
}

void scheduler_destroy(Scheduler *scheduler)
{
    prefix_tree_clear(&scheduler->seating.tree);
    if (scheduler->seating.drafter)
        drafter_destroy(scheduler->seating.drafter);
}

void scheduler_recover(Scheduler *scheduler)
{
    ASSERT(!scheduler_count(scheduler));
    prefix_tree_clear(&scheduler->seating.tree);
    instance_retry(scheduler->model->instance);
    scheduler->seating.totals.failed_steps++;
}

bool scheduler_admit(Scheduler *scheduler, Job *job)
{
    return seating_admit(&scheduler->seating, job);
}

size_t scheduler_count(const Scheduler *scheduler)
{
    return scheduler->seating.taken;
}

Job *scheduler_job(const Scheduler *scheduler, size_t index)
{
    return scheduler->seating.seats[index]->job;
}

void scheduler_remove(Scheduler *scheduler, size_t index)
{
    seating_remove(&scheduler->seating, index);
}

PrefixTree *scheduler_tree(Scheduler *scheduler)
{
    return &scheduler->seating.tree;
}

ServiceLoad scheduler_load(const Scheduler *scheduler)
{
    const Seating *seating = &scheduler->seating;
    const KvCache *cache = seating->tree.cache;
    ServiceLoad load = seating->totals;
    load.experts = instance_traffic(scheduler->model->instance);
    load.running = seating->running;
    load.waiting = seating->taken - seating->running;
    load.pages = cache->shape.pages;
    load.pages_in_use = cache->used_count;
    load.pages_cached = load.pages - cache->used_count - cache->free_count;
    return load;
}

/* ---- Planning known rows ---- */

/* Whether an older job is about to compute the next tokens of this one, after the same prefix. */
static bool follows_another(const Seating *seating, size_t index)
{
    const Seat *seat = seating->seats[index];
    size_t start = seat->sequence->length;
    size_t needed = job_first_needed(seat->job);
    for (size_t i = 0; i < index; i++) {
        const Seat *older = seating->seats[i];
        const int32_t *ours = seat->job->sequence, *theirs = older->job->sequence;
        /* A recurrent model can take over only at a snapshot. */
        size_t end = seating->tree.cache->shape.state_bytes
                         ? older->sequence->snapshots.at_prompt
                         : MIN(start + WORTH_WAITING_FOR, needed);
        if (start < end && end <= needed && !seat_is_decoding(older) &&
            older->sequence->length < end && end <= older->sequence->length + seat_backlog(older) &&
            !memcmp(ours + start, theirs + start, (end - start) * sizeof *ours) &&
            !memcmp(ours, theirs, start * sizeof *ours))
            return true;
    }
    return false;
}

/* Gives the seat up to `most` more rows, and returns how many. */
static size_t add_known(Scheduler *scheduler, Seat *seat, size_t most)
{
    size_t logit_rows = seat_logit_rows(seat);
    size_t next = seat->sequence->length + seat->known, needed = job_first_needed(seat->job);
    size_t logit_room = scheduler->stepper.max_logit_rows - scheduler->logit_rows;
    most = MIN(most, needed - MIN(needed, next) + logit_room);
    most = MIN(most, seat_backlog(seat) - seat->known);
    seat->known += most;
    scheduler->rows += most;
    scheduler->logit_rows += seat_logit_rows(seat) - logit_rows;
    return most;
}

/* The oldest prompt gets half of the rows, so that it ends. The rest go to the shortest first, so
 * that a long prompt does not hold up a short one. */
static void plan_prompts(Scheduler *scheduler, Seat **prompts, size_t count)
{
    size_t room = scheduler->stepper.max_rows - scheduler->rows;
    if (scheduler->rows)
        room = MIN(room, (size_t)SHARED_STEP_PROMPT_ROWS);
    if (count)
        room -= add_known(scheduler, prompts[0], (room + 1) / 2);
    while (count && room) {
        size_t shortest = 0;
        for (size_t i = 1; i < count; i++)
            if (seat_backlog(prompts[i]) < seat_backlog(prompts[shortest]))
                shortest = i;
        room -= add_known(scheduler, prompts[shortest], room);
        prompts[shortest] = prompts[--count];
    }
}

static void plan_known(Scheduler *scheduler)
{
    Seating *seating = &scheduler->seating;
    size_t prompts = 0;
    scheduler->rows = scheduler->logit_rows = 0;
    for (size_t i = 0; i < seating->running; i++) {
        Seat *seat = seating->seats[i];
        seat->known = seat->guesses = 0;
        if (!seat_is_decoding(seat))
            seating_catch_up(seating, seat);
        if (seat_is_decoding(seat))
            add_known(scheduler, seat, 1);
        else if (!follows_another(seating, i))
            scheduler->batch[prompts++] = seat;
    }
    plan_prompts(scheduler, scheduler->batch, prompts);
}

/* Makes the batch of those seats that get their pages. Only younger ones are paused on the way. */
static void reserve_known(Scheduler *scheduler)
{
    Seating *seating = &scheduler->seating;
    scheduler->batch_count = scheduler->rows = scheduler->logit_rows = 0;
    for (size_t i = 0; i < seating->running; i++) {
        Seat *seat = seating->seats[i];
        if (!seat->known || !seating_reserve(seating, seat))
            continue;
        atomic_store(&seat->job->ticket.reached, seat->sequence->length + 1);
        scheduler->batch[scheduler->batch_count++] = seat;
        scheduler->rows += seat->known;
        scheduler->logit_rows += seat_logit_rows(seat);
    }
}

/* ---- Planning guesses ---- */

static void guess_by_lookup(const Scheduler *scheduler, Seat *seat, size_t room, Yield *yield)
{
    const TextModel *model = scheduler->model;
    Lookup *lookup = &seat->lookup;
    int32_t *tokens = seat->job->sequence;
    size_t length = job_length(seat->job), most = MIN(seat_guess_limit(seat), room);
    size_t forced = model->draft ? 0 : model->min_guesses;
    uint32_t chance = CHANCE_ONE, cost = scheduler->pace.row_cost;
    lookup_search(lookup, tokens, length);
    for (; lookup->source && seat->guesses < most; seat->guesses++) {
        chance = chance_of_both(chance, lookup_chance(lookup, seat->guesses));
        if (seat->guesses >= forced && !yield_would_rise(*yield, chance, cost))
            break;
        tokens[length + seat->guesses] = tokens[lookup->source + seat->guesses];
        yield->tokens += chance;
        yield->cost += cost;
    }
}

static void plan_guesses(Scheduler *scheduler)
{
    const Stepper *stepper = &scheduler->stepper;
    size_t room =
        MIN(stepper->max_rows - scheduler->rows, stepper->max_logit_rows - scheduler->logit_rows);
    size_t drafting = 0;
    Yield yield = pace_yield(&scheduler->pace, scheduler->rows);
    for (size_t i = 0; i < scheduler->batch_count; i++) {
        Seat *seat = scheduler->batch[i];
        if (!seat_is_decoding(seat) || !seat_guess_limit(seat))
            continue;
        guess_by_lookup(scheduler, seat, room, &yield);
        room -= seat->guesses;
        if (!seat->guesses)
            scheduler->drafting[drafting++] = seat;
    }
    if (scheduler->seating.drafter)
        drafter_guess(scheduler->seating.drafter, scheduler->drafting, drafting, room,
                      &scheduler->pace, yield);
}

/* A guess is never worth pausing a job for. */
static void reserve_guesses(Scheduler *scheduler)
{
    for (size_t i = 0; i < scheduler->batch_count; i++) {
        Seat *seat = scheduler->batch[i];
        if (seat->guesses && !prefix_tree_reserve(&scheduler->seating.tree, seat->sequence,
                                                  job_length(seat->job) + seat->guesses))
            seat->guesses = 0;
        scheduler->rows += seat->guesses;
        scheduler->logit_rows += seat->guesses;
    }
}

/* ---- The step ---- */

static void settle(Scheduler *scheduler, Seat *seat, uint64_t now)
{
    Seating *seating = &scheduler->seating;
    Job *job = seat->job;
    size_t before = seat->before, length = job_length(job);
    lookup_learn(&seat->lookup, job->sequence, before, length);
    if (seating->drafter)
        drafter_learn(seating->drafter, seat);

    Summary *summary = &job->summary;
    bool in_prompt = before == summary->prompt_tokens;
    /* At once, for other jobs with the same prompt. The rest is kept when the job leaves. */
    if (in_prompt || length == before)
        prefix_tree_add(&seating->tree, seat->sequence, job->sequence);
    if (in_prompt)
        summary->prefill_ns = now - seat->seated_ns;
    summary->decode_ns = now - seat->seated_ns - summary->prefill_ns;
    summary->drafted_tokens += seat->guesses;
    summary->accepted_tokens += seat->accepted;
    seating->totals.generated_tokens += length - before;
    seating->totals.drafted_tokens += seat->guesses;
    seating->totals.accepted_tokens += seat->accepted;
}

void scheduler_step(Scheduler *scheduler)
{
    seating_resume(&scheduler->seating);
    do {
        plan_known(scheduler);
        reserve_known(scheduler);
    } while (!scheduler->batch_count); /* all that had rows were paused */
    plan_guesses(scheduler);
    reserve_guesses(scheduler);

    uint64_t start = os_monotonic_ns();
    stepper_run(&scheduler->stepper, scheduler->batch, scheduler->batch_count);
    if (instance_failure(scheduler->model->instance))
        return;
    uint64_t now = os_monotonic_ns();
    if (scheduler->rows == scheduler->logit_rows)
        pace_record(&scheduler->pace, scheduler->rows, now - start);
    scheduler->seating.totals.steps++;
    for (size_t i = 0; i < scheduler->batch_count; i++)
        settle(scheduler, scheduler->batch[i], now);
}
