/* Sorting in place, in O(n log n) time at worst, with no allocation. */
#ifndef RT_SORT_H
#define RT_SORT_H

#include "rt/base.h"

/* Negative if a goes before b, positive if after, else zero. */
typedef int SortCompare(const void *a, const void *b, void *context);

/* Not stable: where the order of equal items matters, break ties in compare. */
void sort(void *items, size_t count, size_t size, SortCompare *compare, void *context);

/* Ascending, and faster than sort. */
void sort_u64(uint64_t *items, size_t count);

/* As str_compare orders them. */
void sort_strs(Str *items, size_t count);

#endif
