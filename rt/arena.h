/* A bump allocator over reserved address space: one arena per lifetime (model, request).
 * Pages cost memory only once touched, so reserve generously. Not thread-safe. */
#ifndef RT_ARENA_H
#define RT_ARENA_H

#include "rt/base.h"

typedef struct {
    uint8_t *base;
    size_t used, cap;
    size_t dirty; /* bytes from here on were never handed out, so they are still zero */
} Arena;

MUST_USE bool arena_create(Arena *mem, size_t cap, Error *err);

/* Returns the address space. Harmless on a zeroed or destroyed arena. */
void arena_destroy(Arena *mem);

/* Returns zeroed memory, or NULL if count * size overflows or does not fit. Blocks of 64 bytes or
 * more are aligned to 64, smaller ones to 16. An empty block is not NULL. Fresh pages are not
 * touched. The sanitized build leaves a poisoned gap after each block. */
MUST_USE void *arena_array(Arena *mem, size_t count, size_t size);

#define ARENA_NEW(mem, Type)          ((Type *)arena_array(mem, 1, sizeof(Type)))
#define ARENA_ARRAY(mem, Type, count) ((Type *)arena_array(mem, count, sizeof(Type)))

/* The most that alignment and the gap add to one block: for sizing an arena exactly. */
enum { ARENA_BLOCK_OVERHEAD = 128 };

/* Grows an array (NULL if old_count is 0) to new_count >= old_count items, zeroing the new ones:
 * in place if it is the latest block, else by copying. NULL leaves the old array as it was. */
MUST_USE void *arena_grow(Arena *mem, void *items, size_t old_count, size_t new_count, size_t size);

/* arena_rewind frees every block made since the mark; a mark of 0 empties the arena. */
size_t arena_mark(const Arena *mem);
void arena_rewind(Arena *mem, size_t mark);

#endif
