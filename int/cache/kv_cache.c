#include "int/cache/kv_cache.h"

#include "kernels/head.h"
#include "rt/platform.h"

static size_t pages_for(size_t positions)
{
    return (positions + TILE_KEYS - 1) / TILE_KEYS;
}

uint64_t kv_cache_bytes(size_t page_bytes, size_t context, size_t sequences)
{
    uint64_t each = pages_for(context) * (page_bytes + 2 * sizeof(uint8_t *)) + sizeof(KvSequence);
    return sequences * each + 4 * (uint64_t)ARENA_BLOCK_OVERHEAD;
}

bool kv_cache_create(KvCache *cache, size_t page_bytes, size_t context, size_t sequences,
                     Error *err)
{
    size_t each = pages_for(context), pages = each * sequences;
    *cache = (KvCache){ .context = context, .sequence_count = sequences, .free_count = pages };
    if (!arena_create(&cache->memory, kv_cache_bytes(page_bytes, context, sequences), err))
        return false;
    uint8_t *storage = arena_array(&cache->memory, pages, page_bytes);
    uint8_t **tables = ARENA_ARRAY(&cache->memory, uint8_t *, pages);
    cache->free_pages = ARENA_ARRAY(&cache->memory, uint8_t *, pages);
    cache->sequences = ARENA_ARRAY(&cache->memory, KvSequence, sequences);
    ASSERT(storage && tables && cache->free_pages && cache->sequences);
    os_prefer_huge_pages(storage, pages * page_bytes);
    for (size_t i = 0; i < pages; i++)
        cache->free_pages[i] = storage + (pages - 1 - i) * page_bytes;
    for (size_t i = 0; i < sequences; i++)
        cache->sequences[i].pages = tables + i * each;
    return true;
}

void kv_cache_destroy(KvCache *cache)
{
    arena_destroy(&cache->memory);
}

void kv_append(KvCache *cache, KvSequence *sequence)
{
    ASSERT(sequence->length < cache->context);
    if (sequence->length % TILE_KEYS == 0)
        sequence->pages[sequence->length / TILE_KEYS] = cache->free_pages[--cache->free_count];
    sequence->length++;
}

void kv_truncate(KvCache *cache, KvSequence *sequence, size_t length)
{
    ASSERT(length <= sequence->length);
    for (size_t page = pages_for(sequence->length); page > pages_for(length); page--)
        cache->free_pages[cache->free_count++] = sequence->pages[page - 1];
    sequence->length = length;
}
