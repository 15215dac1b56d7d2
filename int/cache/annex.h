/* Blocks that only some pages have: the keys and values of windowed layers, or a snapshot of the
 * recurrent state at the page's end. One that nobody uses stays with its page until its room is
 * needed. */
#ifndef INT_CACHE_ANNEX_H
#define INT_CACHE_ANNEX_H

#include "rt/arena.h"

/* Makes large codes with a valid step, so attention cannot overlook them. */
enum { CACHE_POISON = 0x15 };

typedef struct {
    uint8_t *bytes;
    uint32_t page, users;
    uint64_t last_used;  /* 0 while it is free */
    uint64_t generation; /* as a KvPage's */
    const void *writer;  /* the sequence that fills a snapshot */
    bool provisional;    /* a snapshot that its writer's next one replaces */
} Annex;

typedef struct {
    size_t bytes, count; /* both 0 if the model has no use for them */
    size_t pages;
    bool poison;
} AnnexShape;

typedef struct {
    AnnexShape shape;
    Annex *slots;
    Annex **of_page; /* NULL where a page has none */
    uint64_t clock;
} AnnexPool;

uint64_t annex_pool_bytes(AnnexShape shape);
/* mem has room for annex_pool_bytes(). */
void annex_pool_init(AnnexPool *pool, AnnexShape shape, Arena *mem);

/* Gives one to a page that has none: a free one, or else the least recently used of those without
 * users. There must be such. */
Annex *annex_attach(AnnexPool *pool, uint32_t page);
/* Does nothing unless `from` has one and `to` has none. Two must be without users. */
void annex_copy(AnnexPool *pool, uint32_t from, uint32_t to);
/* Frees the page's, if it has one. */
void annex_drop(AnnexPool *pool, uint32_t page);

static inline void annex_touch(AnnexPool *pool, Annex *annex)
{
    annex->last_used = ++pool->clock;
}

#endif
