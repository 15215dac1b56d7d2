/* A trial rounds every value to a grid and gathers three sums. From those follow both the grid's
 * error and the least-squares grid for the same levels. Inside this file, grids are relative to
 * the group's base and shift. */
#include "gguf/grid.h"

enum {
    X_BITS = 15,
    LEVEL_FRACTION_BITS = 5, /* of x / step, before it is rounded to a level */
    MAX_BIAS = (1 << 14) - 1,
    MAX_WEIGHT = 63,
    SIZE_BITS = 13,
    COARSE_LEVELS = 31, /* a grid with more above zero is Q8_0's */
    SIXTEENTHS = 16,    /* the searches move a grid's ends in sixteenths of a step */
};

typedef struct {
    int64_t wq, wqq, wqx; /* sums of weight times level, level squared, level times x */
} Sums;

typedef struct {
    Grid grid;
    Int128 error;
} Fit;

/* A large weight moves the model's output more than its rounding error suggests, so errors are
 * weighted by the value's magnitude plus the group's mean magnitude. Eight-bit grids are too fine
 * for that to matter, and their sums have no room for it. */
static inline void weigh(Group *restrict group, const int32_t *restrict values, size_t count)
{
    ASSERT(count);
    /* Sizes below 2^13, with the peak's at least 2^12 unless it is negligible. */
    int shift = MAX(bit_length(magnitude(group->peak)) - SIZE_BITS, 0);
    uint16_t sizes[GROUP_MAX];
    uint32_t total = 0;
    for (size_t i = 0; i < count; i++) {
        sizes[i] = (uint16_t)((values[i] < 0 ? -values[i] : values[i]) >> shift);
        total += sizes[i];
    }
    uint16_t mean = (uint16_t)(total / count);
    uint32_t heaviest = mean + (uint32_t)(magnitude(group->peak) >> shift);
    uint32_t range = group->highest_level > COARSE_LEVELS ? 0 : MAX_WEIGHT - 1;
    uint16_t scale = (uint16_t)((range << 16) / MAX(heaviest, (uint32_t)MAX_WEIGHT));
    for (size_t i = 0; i < count; i++)
        group->weight[i] = (int16_t)(1 + ((uint32_t)(uint16_t)(mean + sizes[i]) * scale >> 16));
}

static inline void load(Group *restrict group, const int32_t *restrict values, size_t count)
{
    int32_t least = INT32_MAX, greatest = INT32_MIN;
    for (size_t i = 0; i < count; i++) {
        least = MIN(least, values[i]);
        greatest = MAX(greatest, values[i]);
    }
    group->greatest = greatest;
    group->peak = -least > greatest ? least : greatest;
    OffsetRule rule = group->offset_rule;
    group->base = rule == OFFSET_NONE ? 0 : rule == OFFSET_ANY ? least : MIN(least, 0);
    int32_t span = rule == OFFSET_NONE ? group->peak : greatest - group->base;
    group->shift = MAX(bit_length(magnitude(span)) - X_BITS, 0);

    weigh(group, values, count);
    for (size_t i = 0; i < count; i++) {
        int32_t x = (values[i] - group->base + (1 << group->shift >> 1)) >> group->shift;
        group->x[i] = (int16_t)MIN(x, INT16_MAX);
    }
    int32_t sum_w = 0, sum_wx = 0;
    for (size_t i = 0; i < count; i++) {
        sum_w += group->weight[i];
        sum_wx += group->weight[i] * group->x[i];
    }
    group->sum_w = sum_w;
    group->sum_wx = sum_wx;
}

/* Here and in trial, the loops are given constant lengths so that they vectorize. */
__attribute__((flatten)) void group_load(Group *group, const int32_t *values)
{
    if (group->count == GROUP_MAX)
        load(group, values, GROUP_MAX);
    else
        load(group, values, GROUP_MAX / 2);
}

static Grid to_local(const Group *group, Grid grid)
{
    int64_t base = (int64_t)group->base * (1 << GRID_FRACTION_BITS);
    return (Grid){ grid.step >> group->shift, (grid.offset - base) >> group->shift };
}

static Grid from_local(const Group *group, Grid grid)
{
    int64_t base = (int64_t)group->base * (1 << GRID_FRACTION_BITS), unit = 1 << group->shift;
    return (Grid){ grid.step * unit, grid.offset * unit + base };
}

/* x / step is the high half of a 16-bit product. The largest x is at least 2^14 unless the whole
 * group is negligible, so a useful step is above 2^6 and its inverse fits. */
static inline void nearest_levels(const Group *group, size_t count, Grid grid,
                                  int16_t *restrict levels)
{
    int64_t exact = grid.step ? (INT64_C(1) << (32 + LEVEL_FRACTION_BITS)) / grid.step : 0;
    int16_t inverse = (int16_t)MAX(MIN(exact, INT16_MAX), -INT16_MAX);
    int64_t start =
        (1 << LEVEL_FRACTION_BITS >> 1) + (((INT64_C(1) << 31) - grid.offset * inverse) >> 32);
    int16_t bias = (int16_t)MAX(MIN(start, MAX_BIAS), -MAX_BIAS);
    int16_t lowest = group->lowest_level, highest = group->highest_level;
    for (size_t i = 0; i < count; i++) {
        int16_t scaled = (int16_t)(group->x[i] * inverse >> 16);
        int16_t level = (int16_t)((int16_t)(scaled + bias) >> LEVEL_FRACTION_BITS);
        level = level < lowest ? lowest : level;
        levels[i] = level > highest ? highest : level;
    }
}

/* Bound: count * weight * |level| <= 32 * 63 * 32 < 2^16 and |x| <= 2^15, so wqx fits. */
static inline Sums gather(const Group *group, size_t count, Grid grid)
{
    int16_t levels[GROUP_MAX], weighted[GROUP_MAX];
    nearest_levels(group, count, grid, levels);
    for (size_t i = 0; i < count; i++)
        weighted[i] = (int16_t)(group->weight[i] * levels[i]);
    int32_t wq = 0, wqq = 0, wqx = 0;
    for (size_t i = 0; i < count; i++) {
        wq += weighted[i];
        wqq += weighted[i] * levels[i];
        wqx += weighted[i] * group->x[i];
    }
    return (Sums){ wq, wqq, wqx };
}

__attribute__((always_inline, flatten)) static inline Sums trial(const Group *group, Grid grid)
{
    return group->count == GROUP_MAX ? gather(group, GROUP_MAX, grid)
                                     : gather(group, GROUP_MAX / 2, grid);
}

/* The sum of w (step q + offset - x)^2 without its constant term, w x^2.
 * Bound: |step| and |offset| are below 2^48 and the sums below 2^31, so it stays under 2^120. */
static Int128 error_of(const Group *group, Sums sums, Grid grid)
{
    int64_t twice = INT64_C(2) << GRID_FRACTION_BITS;
    Int128 by_step =
        (Int128)grid.step * sums.wqq + (Int128)grid.offset * (2 * sums.wq) - twice * sums.wqx;
    Int128 by_offset = (Int128)grid.offset * group->sum_w - twice * group->sum_wx;
    return by_step * grid.step + by_offset * grid.offset;
}

Int128 grid_error(const Group *group, Grid grid)
{
    Grid local = to_local(group, grid);
    return error_of(group, trial(group, local), local);
}

void grid_encode(const Group *group, Grid grid, uint8_t zero_point, uint8_t *codes)
{
    int16_t levels[GROUP_MAX];
    nearest_levels(group, group->count, to_local(group, grid), levels);
    for (size_t i = 0; i < group->count; i++)
        codes[i] = (uint8_t)(levels[i] + zero_point);
}

static void keep_better(const Group *group, Sums sums, Grid grid, Fit *best)
{
    Int128 error = error_of(group, sums, grid);
    if (error < best->error)
        *best = (Fit){ grid, error };
}

/* The least-squares step for these levels and a given offset, which is below 2^46. */
static Grid fit_step(Sums sums, int64_t offset)
{
    int64_t moment = sums.wqx * (1 << GRID_FRACTION_BITS) - offset * sums.wq;
    return (Grid){ sums.wqq ? moment / sums.wqq : 0, offset };
}

static Grid search_centred(const Group *group)
{
    /* The peak goes near the lowest level, which is the farthest from zero. */
    bool fine = group->highest_level > COARSE_LEVELS;
    int first = fine ? 0 : -12, stride = fine ? 16 : 5, trials = fine ? 8 : 10;
    int64_t peak = (int64_t)group->peak * (1 << GRID_FRACTION_BITS) >> group->shift;
    Fit best = { 0 };
    for (int i = 0; i < trials; i++) {
        int level = group->lowest_level * SIXTEENTHS + first + i * stride;
        Sums sums = trial(group, (Grid){ peak * SIXTEENTHS / level, 0 });
        keep_better(group, sums, fit_step(sums, 0), &best);
    }
    return best.grid;
}

/* Bound: sum_w < 2^11 and wqx < 2^31, so the covariance times 2^16 is below 2^58. */
static void try_offset_grid(const Group *group, Grid start, int64_t max_offset, Fit *best)
{
    Sums sums = trial(group, start);
    int64_t variance = (int64_t)group->sum_w * sums.wqq - sums.wq * sums.wq;
    int64_t covariance = (int64_t)group->sum_w * sums.wqx - sums.wq * group->sum_wx;
    Grid grid = { variance ? covariance * (1 << GRID_FRACTION_BITS) / variance : 0, 0 };
    grid.offset =
        ((int64_t)group->sum_wx * (1 << GRID_FRACTION_BITS) - grid.step * sums.wq) / group->sum_w;
    keep_better(group, sums, grid.offset > max_offset ? fit_step(sums, max_offset) : grid, best);
}

static Grid search_with_offset(const Group *group)
{
    /* How far each end of the grid reaches beyond the values. */
    static const int8_t margins[] = { -7, -2, 3, 8 };
    int64_t limit =
        group->offset_rule == OFFSET_ANY ? INT64_MAX : to_local(group, (Grid){ 0 }).offset;
    int64_t high =
        (int64_t)(group->greatest - group->base) * (1 << GRID_FRACTION_BITS) >> group->shift;
    Fit best = { 0 };
    for (size_t below = 0; below < COUNT_OF(margins); below++) {
        for (size_t above = 0; above < COUNT_OF(margins); above++) {
            int covered = group->highest_level * SIXTEENTHS - margins[below] - margins[above];
            int64_t step = high * SIXTEENTHS / covered;
            try_offset_grid(group, (Grid){ step, -step * margins[below] / SIXTEENTHS }, limit,
                            &best);
        }
    }
    try_offset_grid(group, best.grid, limit, &best);
    return best.grid;
}

Grid grid_search(const Group *group)
{
    return from_local(group, group->offset_rule == OFFSET_NONE ? search_centred(group)
                                                               : search_with_offset(group));
}
