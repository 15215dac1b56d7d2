/* Fits an evenly spaced grid to the 16 or 32 weights that share a scale. */
#ifndef GGUF_GRID_H
#define GGUF_GRID_H

#include "rt/fixed/round.h"

enum { GROUP_MAX = 32, GROUP_VALUE_BITS = 29, GRID_FRACTION_BITS = 16 };

/* Level q stands for offset + step * q. Both are in the units of the values, times 2^16. */
typedef struct {
    int64_t step, offset;
} Grid;

typedef enum { OFFSET_NONE, OFFSET_NOT_POSITIVE, OFFSET_ANY } OffsetRule;

typedef struct {
    size_t count; /* 16 or 32 */
    int16_t lowest_level, highest_level;
    OffsetRule offset_rule;
    int32_t greatest, peak; /* the peak is the value farthest from zero */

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

/* The grid of least error among a dozen or so trials. */
Grid grid_search(const Group *group);

#endif
