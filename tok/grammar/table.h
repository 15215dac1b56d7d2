/* The two containers that compiling needs. Both grow in an arena. */
#ifndef TOK_GRAMMAR_TABLE_H
#define TOK_GRAMMAR_TABLE_H

#include "rt/buffer.h"
#include "rt/str.h"

/* A list is a Buffer of records. Adding one may move them all; if there is no room, the buffer's
 * overflow flag is set. */
#define LIST_OF(mem, Type, most) buffer_make(mem, (most) * sizeof(Type))
#define LIST_ITEMS(list, Type)   ((Type *)(void *)(list).ptr)
#define LIST_COUNT(list, Type)   ((uint32_t)((list).len / sizeof(Type)))
#define LIST_ADD(list, Type, ...)                                                                  \
    buffer_append(&(list), str_make(&(Type){ __VA_ARGS__ }, sizeof(Type)))

typedef struct {
    Str key;
    uint32_t hash, value;
} TableEntry;

/* From bytes to numbers. Start with {.mem = arena}. */
typedef struct {
    Arena *mem;
    TableEntry *entries;
    size_t count, room;
} Table;

/* Where the key's number is kept, until the next call. A new key is copied, and its number is 0.
 * NULL if the arena is full, or if keys were chosen to collide. */
MUST_USE uint32_t *table_slot(Table *table, Str key);

#endif
