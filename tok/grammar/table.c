#include "tok/grammar/table.h"

/* At half load, chance alone never makes a run of this length. */
enum { PROBES_MAX = 256, FIRST_ROOM = 64 };

static TableEntry *find(const Table *table, Str key, uint32_t hash)
{
    for (size_t probe = 0; probe < PROBES_MAX; probe++) {
        TableEntry *entry = &table->entries[(hash + probe) & (table->room - 1)];
        if (!entry->key.ptr || (entry->hash == hash && str_equal(entry->key, key)))
            return entry;
    }
    return NULL;
}

static bool grow(Table *table)
{
    Table grown = *table;
    grown.room = MAX(2 * table->room, (size_t)FIRST_ROOM);
    grown.entries = ARENA_ARRAY(table->mem, TableEntry, grown.room);
    if (!grown.entries)
        return false;
    for (size_t i = 0; i < table->room; i++) {
        TableEntry old = table->entries[i];
        if (!old.key.ptr)
            continue;
        TableEntry *entry = find(&grown, old.key, old.hash);
        if (!entry)
            return false;
        *entry = old;
    }
    *table = grown;
    return true;
}

uint32_t *table_slot(Table *table, Str key)
{
    if (2 * table->count >= table->room && !grow(table))
        return NULL;
    uint32_t hash = (uint32_t)(str_hash(key) * UINT64_C(0x9e3779b97f4a7c15) >> 32);
    TableEntry *entry = find(table, key, hash);
    if (entry && !entry->key.ptr) {
        uint8_t *copy = ARENA_ARRAY(table->mem, uint8_t, key.len);
        if (!copy)
            return NULL;
        copy_bytes(copy, key.ptr, key.len);
        *entry = (TableEntry){ str_make(copy, key.len), hash, 0 };
        table->count++;
    }
    return entry ? &entry->value : NULL;
}
