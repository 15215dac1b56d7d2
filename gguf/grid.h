/* Fits an evenly spaced grid to the 16 or 32 weights that share a scale.
 *
 * The searches have ggml's objectives and its starting points, so nearly every code comes out as
 * llama-quantize has it. A lower squared error is no safe substitute: which way the roundings fall
 * can move a model's perplexity by several percent. */
#ifndef GGUF_GRID_H
#define GGUF_GRID_H

#include "rt/fixed/round.h"

enum { GROUP_MAX = 32, GROUP_VALUE_BITS = 29, GRID_FRACTION_BITS = 16 };

/* Level q stands for offset + step * q. Both are in the units of the values, times 2^16. */
typedef struct {
    int64_t step, offset;
} Grid;

typedef struct {
    const int32_t *values; /* within +-2^GROUP_VALUE_BITS */
    size_t count;
    int16_t lowest_level, highest_level;
    int32_t least, greatest;
    int32_t peak; /* the first of the values farthest from zero */
} Group;

Group group_make(const int32_t *values, size_t count, int lowest_level, int highest_level);

/* The nearest level of each value, plus zero_point. Ties go upward. */
void grid_encode(const Group *group, Grid grid, uint8_t zero_point, uint8_t *codes);

/* Q6_K's: 16 values and levels from -32 to 31, with no offset. */
Grid grid_search_centred(const Group *group);

/* Q4_K's and Q5_K's: 32 values and levels from 0 to 15 or 31. The offset is not positive. */
Grid grid_search_with_offset(const Group *group);

#endif
