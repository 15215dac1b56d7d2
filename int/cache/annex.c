#include "int/cache/annex.h"

#include "rt/platform.h"

enum { ANNEX_BLOCKS = 3 };

uint64_t annex_pool_bytes(AnnexShape shape)
{
    return (uint64_t)shape.count * (shape.bytes + sizeof(Annex)) + shape.pages * sizeof(Annex *) +
           (uint64_t)ANNEX_BLOCKS * ARENA_BLOCK_OVERHEAD;
}

void annex_pool_init(AnnexPool *pool, AnnexShape shape, Arena *mem)
{
    uint8_t *storage = arena_array(mem, shape.count, shape.bytes);
    *pool = (AnnexPool){ .shape = shape, .slots = ARENA_ARRAY(mem, Annex, shape.count) };
    pool->of_page = ARENA_ARRAY(mem, Annex *, shape.pages);
    ASSERT(storage && pool->slots && pool->of_page);
    os_prefer_huge_pages(storage, shape.count * shape.bytes);
    for (size_t i = 0; i < shape.count; i++)
        pool->slots[i].bytes = storage + i * shape.bytes;
}

void annex_drop(AnnexPool *pool, uint32_t page)
{
    Annex *annex = pool->of_page[page];
    if (!annex)
        return;
    ASSERT(!annex->users);
    if (pool->shape.poison)
        memset(annex->bytes, CACHE_POISON, pool->shape.bytes);
    *annex = (Annex){ .bytes = annex->bytes };
    pool->of_page[page] = NULL;
}

Annex *annex_attach(AnnexPool *pool, uint32_t page)
{
    Annex *oldest = NULL;
    for (Annex *annex = pool->slots; annex < pool->slots + pool->shape.count; annex++)
        if (!annex->users && (!oldest || annex->last_used < oldest->last_used))
            oldest = annex;
    ASSERT(oldest && !pool->of_page[page]);
    if (oldest->last_used)
        annex_drop(pool, oldest->page);
    oldest->page = page;
    annex_touch(pool, oldest);
    oldest->generation = pool->clock;
    return pool->of_page[page] = oldest;
}

void annex_copy(AnnexPool *pool, uint32_t from, uint32_t to)
{
    Annex *source = pool->of_page[from];
    if (!source || pool->of_page[to])
        return;
    annex_touch(pool, source); /* so that it is not the one to make room */
    memcpy(annex_attach(pool, to)->bytes, source->bytes, pool->shape.bytes);
}
