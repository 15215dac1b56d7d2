#include "rt/arena.h"

#include "rt/platform.h"
#include "rt/sanitizer.h"

/* Only gaps and freed blocks are poisoned: poisoning a whole reservation would commit an eighth
 * of it as shadow memory. Nothing at or above `dirty` is ever poisoned. */
#if SANITIZED
enum { GAP = 32 };
#else
enum { GAP = 0 };
#endif

bool arena_create(Arena *mem, size_t cap, Error *err)
{
    *mem = (Arena){ .base = os_reserve(MAX(cap, 1)) };
    if (!mem->base)
        return fail(err, "cannot reserve %zu bytes of memory", cap);
    mem->cap = cap;
    return true;
}

void arena_destroy(Arena *mem)
{
    if (mem->base) {
        SANITIZER_UNPOISON(mem->base, mem->dirty);
        os_release(mem->base, MAX(mem->cap, 1));
    }
    *mem = (Arena){ 0 };
}

static size_t alignment_for(size_t bytes)
{
    return bytes >= CACHE_LINE ? CACHE_LINE : 16;
}

/* Makes [start, start + bytes) the zeroed end of the latest block. */
static bool claim(Arena *mem, size_t start, size_t bytes)
{
    if (start > mem->cap || bytes > mem->cap - start || start + bytes + GAP > mem->cap)
        return false;
    if (start < mem->dirty) {
        size_t reused = MIN(bytes, mem->dirty - start);
        SANITIZER_UNPOISON(mem->base + start, reused);
        memset(mem->base + start, 0, reused);
    }
    SANITIZER_POISON(mem->base + start + bytes, GAP);
    mem->used = start + bytes + GAP;
    mem->dirty = MAX(mem->dirty, mem->used);
    return true;
}

void *arena_array(Arena *mem, size_t count, size_t size)
{
    size_t bytes;
    if (!mem->base || __builtin_mul_overflow(count, size, &bytes))
        return NULL;
    size_t mask = alignment_for(bytes) - 1;
    size_t start = (mem->used + mask) & ~mask;
    return claim(mem, start, bytes) ? mem->base + start : NULL;
}

void *arena_grow(Arena *mem, void *items, size_t old_count, size_t new_count, size_t size)
{
    ASSERT(old_count <= new_count);
    size_t bytes;
    if (__builtin_mul_overflow(new_count, size, &bytes))
        return NULL;
    size_t old_bytes = old_count * size;
    uintptr_t address = (uintptr_t)items;
    bool is_latest = old_bytes && address + old_bytes + GAP == (uintptr_t)mem->base + mem->used;
    if (is_latest && address % alignment_for(bytes) == 0)
        return claim(mem, mem->used - GAP, bytes - old_bytes) ? items : NULL;

    void *moved = arena_array(mem, new_count, size);
    if (moved)
        copy_bytes(moved, items, old_bytes);
    return moved;
}

size_t arena_mark(const Arena *mem)
{
    return mem->used;
}

void arena_rewind(Arena *mem, size_t mark)
{
    ASSERT(mark <= mem->used);
    if (mark < mem->used)
        SANITIZER_POISON(mem->base + mark, mem->used - mark);
    mem->used = mark;
}
