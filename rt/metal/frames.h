/* Hands out physical memory. Every call but frames_start is made between the first two. */
#ifndef RT_METAL_FRAMES_H
#define RT_METAL_FRAMES_H

#include "rt/metal/paging.h"

/* The lock of the frames, the page tables and the reservations. A page fault takes it too, so its
 * holder may touch nothing that is not yet backed; the next 4 KiB of its stack are. */
void memory_lock(void);
void memory_unlock(void);

/* Takes the whole pages in the set. */
void frames_start(const SpanSet *free);

/* A zeroed page, from the lowest addresses first. With none left, the machine ends with a line. */
uint64_t frame_take(void);
/* A zeroed large page, or 0. */
uint64_t frame_take_large(void);

/* Linked through their first words. Starts as {0}. */
typedef struct {
    uint64_t first, last, count;
} FrameList;

void frame_list_add(FrameList *list, uint64_t frame);
void frames_give_back(FrameList small, FrameList large);

#endif
