/* Keys and values in pages of TILE_KEYS positions. A page holds every layer's tiles; what is in
 * them is the kernels' business. Pages cost memory only once used. */
#ifndef INT_CACHE_KV_CACHE_H
#define INT_CACHE_KV_CACHE_H

#include "rt/arena.h"

typedef struct KvSequence {
    uint8_t **pages;
    size_t length; /* positions; it holds just the pages that they need */
} KvSequence;

typedef struct {
    Arena memory;
    size_t context, sequence_count;
    KvSequence *sequences;
    uint8_t **free_pages; /* a stack, so that pages already touched are used first */
    size_t free_count;
} KvCache;

/* What a cache with room for every sequence's whole context takes. */
uint64_t kv_cache_bytes(size_t page_bytes, size_t context, size_t sequences);

/* page_bytes is a multiple of 64. */
MUST_USE bool kv_cache_create(KvCache *cache, size_t page_bytes, size_t context, size_t sequences,
                              Error *err);
/* Harmless on a zeroed cache. */
void kv_cache_destroy(KvCache *cache);

/* Makes room for one more position, which is under the context. */
void kv_append(KvCache *cache, KvSequence *sequence);
void kv_truncate(KvCache *cache, KvSequence *sequence, size_t length);

#endif
