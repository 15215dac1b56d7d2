/* Edits the four levels of page tables, under memory_lock. */
#ifndef RT_METAL_PAGE_TABLES_H
#define RT_METAL_PAGE_TABLES_H

#include "rt/metal/frames.h"

/* Read by start.asm too, which needs it to be below 4 GiB. */
extern uint64_t page_table_root;

/* Makes the processor drop the translations that it has cached. */
void page_tables_load(void);

/* Backs the address with zeroed, writable memory, unless it is backed already. */
void page_tables_fill(uint64_t address, bool prefer_large);

typedef struct {
    FrameList small, large;
} Unmapped;

/* Removes the pages in the span and the tables that this empties. Other processors may still reach
 * them until they call page_tables_load. */
Unmapped page_tables_unmap(Span span);

#endif
