/* Physical memory and the one set of page tables that all processors share.
 * Memory and devices appear at their own addresses, and reservations from PHYSICAL_LIMIT on. */
#ifndef RT_METAL_PAGING_H
#define RT_METAL_PAGING_H

#include "rt/metal/parse/boot_info.h"

#define PAGE_SIZE       (4 * KIB)
#define LARGE_PAGE_SIZE (2 * MIB)
#define GUARD_SIZE      (64 * KIB) /* at least this much is unmapped below each reservation */

/* From linker.ld. */
extern const uint8_t image_start[], code_start[], code_end[], data_start[], image_end[];

/* Takes over the memory that holds neither the image nor a module, and leaves the stub's tables.
 * Afterwards only code can be run, and neither code nor constants can be written. */
void paging_start(const BootInfo *boot);
/* Uncached; NULL if the address is out of reach. */
volatile void *paging_map_device(uint64_t address, size_t size);
/* A page below 1 MiB that nothing uses; NULL if there is none. */
uint8_t *paging_low_page(void);

/* Backs an address with a zeroed page. False if it is in no reservation. */
MUST_USE bool paging_fill(uint64_t address);
/* Reserves memory and backs all of it now, for what interrupt handlers use. */
void *paging_reserve_filled(size_t size);
/* Makes this processor forget the pages that have been released. */
void paging_catch_up(void);

/* Takes what is free now as os_memory_limit. */
void frames_note_limit(void);

#endif
