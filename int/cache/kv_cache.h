/* Keys and values in pages of TILE_KEYS positions. A page holds every layer's tiles; what is in
 * them is the kernels' business. Pages cost memory only once used. Sequences may share them, and
 * a write that another could see goes to a copy.
 *
 * The tiles of windowed layers are in a page's annex, which a sequence holds only while its window
 * covers the page. Recurrent layers have a state in each sequence instead. */
#ifndef INT_CACHE_KV_CACHE_H
#define INT_CACHE_KV_CACHE_H

#include "int/cache/annex.h"
#include "kernels/head.h"

/* The most guesses that can be taken back. A recurrent layer keeps its inputs for each. */
enum { MAX_PENDING = TILE_KEYS / 2, MAX_RECURRENT_PENDING = 16 };

/* Counts of positions, or 0. See int/cache/snapshots.h. */
typedef struct {
    bool wanted;
    size_t at_branch, at_prompt, provisional;
} SnapshotPlan;

typedef struct KvSequence {
    const struct KvCache *cache;
    uint8_t **pages;
    size_t length;     /* positions */
    size_t page_count; /* those that the positions need, and any more that are reserved */
    size_t settled;    /* the positions from here on are guesses */
    /* The annexes of the sink pages, and of those from first_window up to the last position's. */
    uint8_t **window_pages;
    size_t first_window;
    /* The state is that after `applied` positions, which between passes are the settled ones. The
     * journal has the recurrent layers' inputs at the positions that follow. */
    uint8_t *state, *journal;
    size_t applied;
    SnapshotPlan snapshots;
} KvSequence;

typedef struct {
    uint32_t users;           /* sequences that hold it */
    uint32_t kept;            /* its first positions are kept for reuse, and never change */
    const KvSequence *writer; /* the one user that may write the rest; or NULL */
    /* Grows whenever anything but a pass may change what it holds, so that a copy on a GPU is known
     * to be stale. Taking a free page counts. */
    uint64_t generation;
} KvPage;

typedef struct {
    size_t page_bytes; /* a multiple of 64 */
    size_t pages, context, sequences;
    bool poison; /* overwrite every page that is freed, so that reading one shows */
    /* Each size is a multiple of 64, and 0 if the model has no such layers. */
    size_t window_bytes, state_bytes, journal_bytes;
    size_t window, batch; /* the positions that a query sees; the rows between two kv_passed */
    bool rolls;           /* the window stands in for a whole context */
    size_t sink_pages;    /* the first so many never leave it */
} KvShape;

typedef struct KvCache {
    Arena memory;
    KvShape shape;
    uint8_t *storage;
    KvPage *pages;
    KvSequence *sequences;
    uint32_t *free_pages; /* a stack, so that pages already touched are used first */
    size_t free_count;
    size_t used_count; /* pages that have users; the rest are free or only kept */
    AnnexPool windows, snapshots;
} KvCache;

static inline size_t kv_pages_for(size_t positions)
{
    return (positions + TILE_KEYS - 1) / TILE_KEYS;
}

static inline size_t kv_most_pending(const KvCache *cache)
{
    return cache->shape.state_bytes ? MAX_RECURRENT_PENDING : MAX_PENDING;
}

/* Whether a sequence whose window begins at the page `first_window` needs that page's annex. */
static inline bool kv_needs_window(const KvCache *cache, size_t first_window, size_t index)
{
    return index >= first_window || index < cache->shape.sink_pages;
}

size_t kv_annex_count(KvShape shape);
uint64_t kv_cache_bytes(KvShape shape);
MUST_USE bool kv_cache_create(KvCache *cache, KvShape shape, Error *err);
/* Harmless on a zeroed cache. */
void kv_cache_destroy(KvCache *cache);

/* The free pages that kv_reserve would take. length is above the present one, and in context. */
size_t kv_shortfall(const KvCache *cache, const KvSequence *sequence, size_t length);
/* Makes the positions from the present length up to this one writable. */
void kv_reserve(KvCache *cache, KvSequence *sequence, size_t length);
/* Adds one position. It must be reserved, or there must be a free page. Unless it is a guess, and
 * one of at most kv_most_pending, it settles the sequence up to its end. */
void kv_append(KvCache *cache, KvSequence *sequence, bool guess);
/* Says that a pass has computed the appended positions. */
void kv_passed(KvCache *cache, KvSequence *sequence);
/* Forgets the positions from length on, and any reservation. A window or a recurrent state may be
 * unable to go back before the settled ones, and then the sequence is left empty. */
void kv_truncate(KvCache *cache, KvSequence *sequence, size_t length);

/* For the prefix tree. Pages are numbered from 0. */

uint32_t kv_page_at(const KvCache *cache, const KvSequence *sequence, size_t index);
/* Keeps that many of the page's positions; 0 lets it go. */
void kv_keep(KvCache *cache, uint32_t page, size_t positions);
/* Adds the first positions of a kept page to a sequence that ends with a whole page. */
void kv_share(KvCache *cache, KvSequence *sequence, uint32_t page, size_t positions);
/* The first page whose annex the position's window needs. */
size_t kv_first_window(const KvCache *cache, size_t position);
/* Follows the last kv_share, whose pages have the annexes and the snapshot that are needed. */
void kv_resume(KvCache *cache, KvSequence *sequence);
/* Swaps one of the sequence's whole pages for a kept one with the same contents. */
void kv_swap(KvCache *cache, KvSequence *sequence, size_t index, uint32_t page);

#endif
