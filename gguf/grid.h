/* Fits an evenly spaced grid to the 16 or 32 weights that share a scale. */
#ifndef GGUF_GRID_H
#define GGUF_GRID_H

#include "rt/fixed/round.h"

enum { GROUP_MAX = 32, GROUP_VALUE_BITS = 29, GRID_FRACTION_BITS = 16 };

/* Level q stands for offset + step * q. Both are in the units of the values, times 2^16. */
typedef struct {
    int64_t step, offset;
} Grid;

typedef struct {
    size_t count; /* 16 or 32 */
    int16_t lowest_level, highest_level;
    bool has_offset;
    int32_t least, greatest, peak; /* peak is whichever of the two is farther from zero */

    /* The values are about base + (x << shift), so that the search runs on 16-bit lanes. */
    int32_t base;
    int shift;
    int16_t x[GROUP_MAX], weight[GROUP_MAX];
    int32_t sum_w, sum_wx;
} Group;

/* |values| <= 2^GROUP_VALUE_BITS. The first four fields of *group are set by the caller.
 * Levels lie in -32..31, or in -127..127 for a group of 32 without an offset. */
void group_load(Group *group, const int32_t *values);

/* The weighted squared error, less a constant, when each value takes its nearest level. */
Int128 grid_error(const Group *group, Grid grid);

/* The nearest level of each value, plus zero_point. */
void grid_encode(const Group *group, Grid grid, uint8_t zero_point, uint8_t *codes);

/* Searches for the grid of least error through zero, or with an offset of at most max_offset. */
Grid grid_search_centred(const Group *group);
Grid grid_search_offset(const Group *group, int64_t max_offset);

#endif
