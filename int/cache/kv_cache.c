#include "int/cache/kv_cache.h"

#include "int/cache/snapshots.h"
#include "rt/platform.h"

enum { CACHE_BLOCKS = 7, LEAST_SNAPSHOTS = 4, PAGES_PER_SNAPSHOT = 32 };

/* Room for every sequence's window and guesses, a batch beyond them, and a copy: none can fail to
 * get one. A window may begin inside a page, and so may a sequence's rows. A rolling one has a
 * spare, or a chat whose next turn rewrites the end of this one would start again from nothing. */
static AnnexShape window_shape(KvShape shape)
{
    size_t each = kv_pages_for(shape.window + MAX_PENDING) + 2 + shape.sink_pages;
    size_t count =
        MIN((shape.sequences + shape.rolls) * each + kv_pages_for(shape.batch) + 2, shape.pages);
    return (AnnexShape){ shape.window_bytes, shape.window_bytes ? count : 0, shape.pages,
                         shape.poison };
}

size_t kv_annex_count(KvShape shape)
{
    return window_shape(shape).count;
}

static AnnexShape snapshot_shape(KvShape shape)
{
    size_t count = shape.rolls ? LEAST_SNAPSHOTS * shape.sequences
                               : MAX(shape.pages / PAGES_PER_SNAPSHOT, (size_t)LEAST_SNAPSHOTS);
    return (AnnexShape){ shape.state_bytes, shape.state_bytes ? count : 0, shape.pages,
                         shape.poison };
}

uint64_t kv_cache_bytes(KvShape shape)
{
    uint64_t page = shape.page_bytes + sizeof(KvPage) + sizeof(uint32_t);
    uint64_t sequence = 2 * kv_pages_for(shape.context) * sizeof(uint8_t *) + sizeof(KvSequence) +
                        shape.state_bytes + shape.journal_bytes;
    return shape.pages * page + shape.sequences * sequence + annex_pool_bytes(window_shape(shape)) +
           annex_pool_bytes(snapshot_shape(shape)) + (uint64_t)CACHE_BLOCKS * ARENA_BLOCK_OVERHEAD;
}

bool kv_cache_create(KvCache *cache, KvShape shape, Error *err)
{
    *cache = (KvCache){ .shape = shape, .free_count = shape.pages };
    Arena *mem = &cache->memory;
    if (!arena_create(mem, kv_cache_bytes(shape), err))
        return false;
    size_t each = kv_pages_for(shape.context);
    cache->storage = arena_array(mem, shape.pages, shape.page_bytes);
    uint8_t *states = arena_array(mem, shape.sequences, shape.state_bytes);
    uint8_t *journals = arena_array(mem, shape.sequences, shape.journal_bytes);
    uint8_t **tables = ARENA_ARRAY(mem, uint8_t *, 2 * each * shape.sequences);
    cache->pages = ARENA_ARRAY(mem, KvPage, shape.pages);
    cache->free_pages = ARENA_ARRAY(mem, uint32_t, shape.pages);
    cache->sequences = ARENA_ARRAY(mem, KvSequence, shape.sequences);
    ASSERT(cache->storage && tables && cache->pages && cache->free_pages && cache->sequences);
    ASSERT(states && journals);
    annex_pool_init(&cache->windows, window_shape(shape), mem);
    annex_pool_init(&cache->snapshots, snapshot_shape(shape), mem);
    os_prefer_huge_pages(cache->storage, shape.pages * shape.page_bytes);
    os_prefer_huge_pages(states, shape.sequences * shape.state_bytes);
    for (size_t i = 0; i < shape.pages; i++)
        cache->free_pages[i] = (uint32_t)(shape.pages - 1 - i);
    for (size_t i = 0; i < shape.sequences; i++)
        cache->sequences[i] = (KvSequence){ .cache = cache,
                                            .pages = tables + 2 * i * each,
                                            .window_pages = tables + (2 * i + 1) * each,
                                            .state = states + i * shape.state_bytes,
                                            .journal = journals + i * shape.journal_bytes };
    return true;
}

void kv_cache_destroy(KvCache *cache)
{
    arena_destroy(&cache->memory);
}

/* ---- Pages ---- */

static uint8_t *page_bytes(const KvCache *cache, uint32_t page)
{
    return cache->storage + page * cache->shape.page_bytes;
}

uint32_t kv_page_at(const KvCache *cache, const KvSequence *sequence, size_t index)
{
    ASSERT(index < sequence->page_count);
    return (uint32_t)((size_t)(sequence->pages[index] - cache->storage) / cache->shape.page_bytes);
}

static void free_if_unwanted(KvCache *cache, uint32_t page)
{
    if (cache->pages[page].users || cache->pages[page].kept)
        return;
    if (cache->shape.poison)
        memset(page_bytes(cache, page), CACHE_POISON, cache->shape.page_bytes);
    annex_drop(&cache->windows, page);
    annex_drop(&cache->snapshots, page);
    cache->free_pages[cache->free_count++] = page;
}

static uint32_t take_free(KvCache *cache)
{
    ASSERT(cache->free_count > 0);
    uint32_t page = cache->free_pages[--cache->free_count];
    cache->pages[page].generation++;
    return page;
}

static void hold(KvCache *cache, KvSequence *sequence, size_t index, uint32_t page)
{
    cache->used_count += cache->pages[page].users++ == 0;
    sequence->pages[index] = page_bytes(cache, page);
}

static void let_go(KvCache *cache, const KvSequence *sequence, size_t index)
{
    uint32_t page = kv_page_at(cache, sequence, index);
    KvPage *state = &cache->pages[page];
    if (state->writer == sequence)
        state->writer = NULL;
    cache->used_count -= --state->users == 0;
    free_if_unwanted(cache, page);
}

void kv_keep(KvCache *cache, uint32_t page, size_t positions)
{
    ASSERT(positions > cache->pages[page].kept || (!positions && !cache->pages[page].users));
    cache->pages[page].kept = (uint32_t)positions;
    free_if_unwanted(cache, page);
}

/* ---- Windows ---- */

size_t kv_first_window(const KvCache *cache, size_t position)
{
    size_t window = cache->shape.window;
    return window && position >= window ? (position + 1 - window) / TILE_KEYS : 0;
}

static void hold_window(KvCache *cache, KvSequence *sequence, size_t index)
{
    if (!cache->shape.window_bytes)
        return;
    Annex *annex = cache->windows.of_page[kv_page_at(cache, sequence, index)];
    annex->users++;
    sequence->window_pages[index] = annex->bytes;
}

static void let_window_go(KvCache *cache, KvSequence *sequence, size_t index)
{
    if (!sequence->window_pages[index])
        return;
    Annex *annex = cache->windows.of_page[kv_page_at(cache, sequence, index)];
    annex->users--;
    annex_touch(&cache->windows, annex);
    sequence->window_pages[index] = NULL;
}

/* ---- Sequences ---- */

void kv_share(KvCache *cache, KvSequence *sequence, uint32_t page, size_t positions)
{
    ASSERT(sequence->length == sequence->page_count * TILE_KEYS);
    ASSERT(positions >= 1 && positions <= cache->pages[page].kept);
    hold(cache, sequence, sequence->page_count++, page);
    sequence->length += positions;
}

void kv_resume(KvCache *cache, KvSequence *sequence)
{
    sequence->applied = sequence->settled = sequence->length;
    sequence->first_window = kv_first_window(cache, sequence->length);
    for (size_t i = 0; i < sequence->page_count; i++)
        if (kv_needs_window(cache, sequence->first_window, i))
            hold_window(cache, sequence, i);
    if (cache->shape.state_bytes)
        snapshot_restore(cache, sequence);
}

static void replace_page(KvCache *cache, KvSequence *sequence, size_t index, uint32_t page)
{
    bool in_window = sequence->window_pages[index];
    annex_copy(&cache->windows, kv_page_at(cache, sequence, index), page);
    let_window_go(cache, sequence, index);
    let_go(cache, sequence, index);
    hold(cache, sequence, index, page);
    if (in_window)
        hold_window(cache, sequence, index);
}

void kv_swap(KvCache *cache, KvSequence *sequence, size_t index, uint32_t page)
{
    annex_copy(&cache->snapshots, kv_page_at(cache, sequence, index), page);
    replace_page(cache, sequence, index, page);
}

/* Others read only what is kept, so one user may go on from there in place. */
static bool must_copy_last(const KvCache *cache, const KvSequence *sequence)
{
    size_t filled = sequence->length % TILE_KEYS;
    if (!filled)
        return false;
    const KvPage *page = &cache->pages[kv_page_at(cache, sequence, sequence->length / TILE_KEYS)];
    return filled < page->kept || (page->writer && page->writer != sequence);
}

size_t kv_shortfall(const KvCache *cache, const KvSequence *sequence, size_t length)
{
    size_t pages = kv_pages_for(length);
    return pages - MIN(pages, sequence->page_count) + must_copy_last(cache, sequence);
}

void kv_reserve(KvCache *cache, KvSequence *sequence, size_t length)
{
    ASSERT(length > sequence->length && length <= cache->shape.context);
    size_t first = sequence->length / TILE_KEYS;
    if (must_copy_last(cache, sequence)) {
        uint32_t copy = take_free(cache);
        memcpy(page_bytes(cache, copy), sequence->pages[first], cache->shape.page_bytes);
        replace_page(cache, sequence, first, copy);
    }
    while (sequence->page_count < kv_pages_for(length))
        hold(cache, sequence, sequence->page_count++, take_free(cache));
    for (size_t i = first; i < kv_pages_for(length); i++)
        cache->pages[kv_page_at(cache, sequence, i)].writer = sequence;
}

void kv_append(KvCache *cache, KvSequence *sequence, bool guess)
{
    size_t index = sequence->length / TILE_KEYS;
    kv_reserve(cache, sequence, sequence->length + 1);
    if (cache->shape.window_bytes && sequence->length % TILE_KEYS == 0) {
        annex_attach(&cache->windows, kv_page_at(cache, sequence, index));
        hold_window(cache, sequence, index);
    }
    sequence->length++;
    if (guess && sequence->length - sequence->settled <= kv_most_pending(cache))
        return;
    if (cache->shape.state_bytes)
        snapshots_plan(cache, sequence, sequence->length);
    sequence->settled = sequence->length;
}

void kv_passed(KvCache *cache, KvSequence *sequence)
{
    sequence->applied = sequence->settled;
    for (; sequence->first_window < kv_first_window(cache, sequence->settled);
         sequence->first_window++)
        if (sequence->first_window >= cache->shape.sink_pages)
            let_window_go(cache, sequence, sequence->first_window);
}

void kv_truncate(KvCache *cache, KvSequence *sequence, size_t length)
{
    ASSERT(length <= sequence->length);
    if ((cache->shape.state_bytes && length < sequence->settled) ||
        kv_first_window(cache, length) < sequence->first_window)
        length = 0;
    for (; sequence->page_count > kv_pages_for(length); sequence->page_count--) {
        let_window_go(cache, sequence, sequence->page_count - 1);
        let_go(cache, sequence, sequence->page_count - 1);
    }
    sequence->length = length;
    sequence->applied = sequence->settled = MIN(sequence->settled, length);
    if (length == 0) {
        sequence->first_window = 0;
        sequence->snapshots = (SnapshotPlan){ 0 };
    }
}
