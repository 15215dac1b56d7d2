#include "int/encode/batcher.h"

#include "rt/platform.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "results are hashed as they lie");

bool batcher_admit(Batcher *batcher, Job *job)
{
    if (batcher->count == BATCHER_SEATS)
        return false;
    batcher->jobs[batcher->count++] = job;
    batcher->totals.prompt_tokens += job->summary.prompt_tokens;
    job->summary.queue_ns = os_monotonic_ns() - job->ticket.queued_ns;
    return true;
}

void batcher_remove(Batcher *batcher, size_t index)
{
    for (batcher->count--; index < batcher->count; index++)
        batcher->jobs[index] = batcher->jobs[index + 1];
}

ServiceLoad batcher_load(const Batcher *batcher)
{
    ServiceLoad load = batcher->totals;
    load.running = batcher->count;
    return load;
}

/* Every job's next passage, then every job's one after that, and so on. */
static size_t list_passages(const Batcher *batcher, Passage **passages, Job **owners)
{
    size_t count = 0;
    for (size_t round = 0; round < PASSAGES_PER_PASS; round++) {
        for (size_t i = 0; i < batcher->count && count < PASSAGES_PER_PASS; i++) {
            Passages *own = &batcher->jobs[i]->passages;
            if (own->complete + round >= own->results.count)
                continue;
            owners[count] = batcher->jobs[i];
            passages[count++] = &own->items[own->complete + round];
        }
    }
    return count;
}

static void finish(Job *job)
{
    const Encoded *results = &job->passages.results;
    Summary *summary = &job->summary;
    sha256(results->values, results->count * results->per_input * sizeof(uint32_t),
           summary->digest);
    summary->prefill_ns = os_monotonic_ns() - job->ticket.queued_ns - summary->queue_ns;
}

void batcher_step(Batcher *batcher)
{
    Passage *passages[PASSAGES_PER_PASS];
    Job *owners[PASSAGES_PER_PASS];
    size_t listed = list_passages(batcher, passages, owners);
    size_t done = instance_encode(batcher->instance, passages, listed);
    batcher->totals.steps++;
    for (size_t i = 0; i < done; i++)
        if (++owners[i]->passages.complete == owners[i]->passages.results.count)
            finish(owners[i]);
    /* Those that were served go to the back. A passage that is partly done stays in front. */
    for (size_t i = 0; i < MIN(done, batcher->count); i++) {
        Job *served = batcher->jobs[0];
        batcher_remove(batcher, 0);
        batcher->jobs[batcher->count++] = served;
    }
}
