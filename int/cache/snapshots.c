#include "int/cache/snapshots.h"

enum {
    /* A conversation's next turn may rewrite the last tokens of this one's prompt, such as an
     * opened reasoning block. */
    PROMPT_MARGIN = 8,
    /* The most of a long prompt that is lost if it is preempted or cancelled. */
    PROMPT_STRIDE = 8 * TILE_KEYS,
};

void snapshots_want(KvSequence *sequence, size_t shared, size_t prompt)
{
    SnapshotPlan *plan = &sequence->snapshots;
    plan->wanted = true;
    plan->at_branch = shared / TILE_KEYS * TILE_KEYS;
    plan->at_prompt = (prompt - MIN(prompt, (size_t)PROMPT_MARGIN)) / TILE_KEYS * TILE_KEYS;
}

static uint32_t page_ending_at(const KvSequence *sequence, size_t positions)
{
    return kv_page_at(sequence->cache, sequence, positions / TILE_KEYS - 1);
}

static void drop_provisional(KvCache *cache, const KvSequence *sequence)
{
    if (!sequence->snapshots.provisional)
        return;
    uint32_t page = page_ending_at(sequence, sequence->snapshots.provisional);
    const Annex *annex = cache->snapshots.of_page[page];
    if (annex && annex->provisional && annex->writer == sequence)
        annex_drop(&cache->snapshots, page);
}

void snapshots_plan(KvCache *cache, KvSequence *sequence, size_t settled)
{
    SnapshotPlan *plan = &sequence->snapshots;
    for (size_t at = round_up(sequence->settled + 1, TILE_KEYS); plan->wanted && at <= settled;
         at += TILE_KEYS) {
        bool lasting = at == plan->at_branch || at == plan->at_prompt;
        uint32_t page = page_ending_at(sequence, at);
        if (cache->snapshots.of_page[page] ||
            !(lasting || at > plan->at_prompt || at % PROMPT_STRIDE == 0))
            continue;
        drop_provisional(cache, sequence);
        Annex *annex = annex_attach(&cache->snapshots, page);
        annex->writer = sequence;
        annex->provisional = !lasting;
        plan->provisional = lasting ? 0 : at;
    }
}

uint8_t *snapshot_due(const KvSequence *sequence, size_t positions)
{
    if (positions % TILE_KEYS)
        return NULL;
    const Annex *annex = sequence->cache->snapshots.of_page[page_ending_at(sequence, positions)];
    return annex && annex->writer == sequence ? annex->bytes : NULL;
}

void snapshot_restore(KvCache *cache, KvSequence *sequence)
{
    Annex *annex = cache->snapshots.of_page[page_ending_at(sequence, sequence->length)];
    ASSERT(annex && sequence->length % TILE_KEYS == 0);
    annex->provisional = false;
    annex_touch(&cache->snapshots, annex);
    memcpy(sequence->state, annex->bytes, cache->shape.state_bytes);
}
