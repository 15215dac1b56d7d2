/* A trial rounds every value to a grid and gathers three sums. From those follow both the grid's
 * error and the least-squares grid for the same levels. */
#include "gguf/grid.h"

#include "rt/fixed/precise.h"

enum {
    X_BITS = 15,
    MAX_BIAS = (1 << 14) - 1,
    MAX_WEIGHT = 1023, /* times a level, it fits int16 */
    SIZE_BITS = 13,
    TENTHS = 10, /* the searches move a grid's end in tenths of a step */
    GRID_ONE = 1 << GRID_FRACTION_BITS,
};

Group group_make(const int32_t *values, size_t count, int lowest_level, int highest_level)
{
    int32_t least = INT32_MAX, greatest = INT32_MIN;
    for (size_t i = 0; i < count; i++) {
        least = MIN(least, values[i]);
        greatest = MAX(greatest, values[i]);
    }
    int32_t peak = -least > greatest ? least : greatest;
    for (size_t i = count; - least == greatest && i-- > 0;)
        peak = values[i] == least || values[i] == greatest ? values[i] : peak;
    return (Group){ values,   count, (int16_t)lowest_level, (int16_t)highest_level, least,
                    greatest, peak };
}

void grid_encode(const Group *group, Grid grid, uint8_t zero_point, uint8_t *codes)
{
    /* The inverse has 32 bits; the nudge makes up for that, so that an exact tie goes upward. */
    int shift = bit_length(magnitude(grid.step)) + 31;
    int64_t inverse =
        grid.step ? (int64_t)divide_wide((Uint128)1 << shift, magnitude(grid.step)) : 0;
    Int128 half = ((Int128)1 << (shift - 1)) + ((Int128)1 << (shift - 22));
    inverse = grid.step < 0 ? -inverse : inverse;
    for (size_t i = 0; i < group->count; i++) {
        int64_t distance = (int64_t)group->values[i] * GRID_ONE - grid.offset;
        int64_t level = (int64_t)(((Int128)distance * inverse + half) >> shift);
        codes[i] =
            (uint8_t)(MAX(MIN(level, group->highest_level), group->lowest_level) + zero_point);
    }
}

/* A group on 16-bit lanes: its values are about base + (x << shift). The searches' grids are in the
 * units of x. */
typedef struct {
    int16_t lowest_level, highest_level;
    int32_t base;
    int shift;
    int16_t x[GROUP_MAX], weight[GROUP_MAX];
    int64_t sum_w, sum_wx;
} Search;

typedef struct {
    int64_t wq, wqq, wqx; /* sums of weight times level, level squared, level times x */
} Sums;

typedef struct {
    Grid grid;
    Int128 error;
} Fit;

/* A large weight moves the model's output more than its rounding error suggests. So errors count by
 * the value's square, or by its magnitude plus the group's root mean square. */
static inline void weigh(Search *search, const Group *group, size_t count, bool by_square)
{
    int shift = MAX(bit_length(magnitude(group->peak)) - SIZE_BITS, 0);
    uint32_t sizes[GROUP_MAX], squares = 0, peak = (uint32_t)(magnitude(group->peak) >> shift);
    for (size_t i = 0; i < count; i++) {
        sizes[i] = (uint32_t)(group->values[i] < 0 ? -group->values[i] : group->values[i]) >> shift;
        squares += sizes[i] * sizes[i];
    }
    uint32_t root = by_square ? 0 : square_root(squares / count);
    uint32_t heaviest = by_square ? peak * peak : root + peak;
    uint64_t scale = ((uint64_t)MAX_WEIGHT << 32) / MAX(heaviest, 1);
    for (size_t i = 0; i < count; i++) {
        uint64_t weight = by_square ? sizes[i] * sizes[i] : root + sizes[i];
        search->weight[i] = (int16_t)((weight * scale + (UINT64_C(1) << 31)) >> 32);
    }
}

static inline void begin(Search *search, const Group *group, size_t count, bool centred)
{
    ASSERT(group->count == count);
    search->lowest_level = group->lowest_level;
    search->highest_level = group->highest_level;
    search->base = centred ? 0 : MIN(group->least, 0);
    int32_t span = centred ? group->peak : group->greatest - search->base;
    search->shift = MAX(bit_length(magnitude(span)) - X_BITS, 0);
    weigh(search, group, count, centred);
    int32_t sum_w = 0, sum_wx = 0;
    for (size_t i = 0; i < count; i++) {
        int32_t x = (group->values[i] - search->base + (1 << search->shift >> 1)) >> search->shift;
        search->x[i] = (int16_t)MIN(x, INT16_MAX);
        sum_w += search->weight[i];
        sum_wx += search->weight[i] * search->x[i];
    }
    search->sum_w = sum_w;
    search->sum_wx = sum_wx;
}

static int64_t to_local(const Search *search, int32_t value)
{
    return ((int64_t)value - search->base) * GRID_ONE >> search->shift;
}

static Grid from_local(const Search *search, Grid grid)
{
    int64_t unit = 1 << search->shift;
    return (Grid){ grid.step * unit, grid.offset * unit + (int64_t)search->base * GRID_ONE };
}

/* x / step is the high half of a 16-bit product, with as many fraction bits as leave the inverse 15
 * bits. The largest x is at least 2^14 unless the group is negligible, so that is 7 or more. */
static inline void nearest_levels(const Search *search, size_t count, Grid grid,
                                  int16_t *restrict levels)
{
    int spare = bit_length(magnitude(grid.step)) - GRID_FRACTION_BITS - 2;
    int fraction_bits = MAX(MIN(spare, 12), 2);
    int64_t twice = grid.step ? (INT64_C(1) << (33 + fraction_bits)) / grid.step : 0;
    int16_t inverse = (int16_t)saturate(round_shift(twice, 1), INT16_MAX);
    int64_t start = (1 << fraction_bits >> 1) + round_shift(-grid.offset * inverse, 32);
    int16_t bias = (int16_t)saturate(start, MAX_BIAS), whole = (int16_t)(1 << (16 - fraction_bits));
    int16_t lowest = search->lowest_level, highest = search->highest_level;
    for (size_t i = 0; i < count; i++) {
        int16_t scaled = (int16_t)((int16_t)(search->x[i] * inverse >> 16) + bias);
        int16_t level = (int16_t)(scaled * whole >> 16);
        level = level < lowest ? lowest : level;
        levels[i] = level > highest ? highest : level;
    }
}

/* Bound: 32 weighted levels under 2^15, times a level or a byte of x, sum to under 2^28. */
static inline Sums trial(const Search *search, size_t count, Grid grid)
{
    int16_t levels[GROUP_MAX], weighted[GROUP_MAX];
    nearest_levels(search, count, grid, levels);
    for (size_t i = 0; i < count; i++)
        weighted[i] = (int16_t)(search->weight[i] * levels[i]);
    int32_t wq = 0, wqq = 0, high = 0, low = 0;
    for (size_t i = 0; i < count; i++) {
        wq += search->weight[i] * levels[i];
        wqq += weighted[i] * levels[i];
        high += weighted[i] * (int16_t)(search->x[i] >> 8);
        low += weighted[i] * (int16_t)(search->x[i] & 0xff);
    }
    return (Sums){ wq, wqq, (int64_t)high * 256 + low };
}

/* The sum of w (step q + offset - x)^2 without its constant term, w x^2.
 * Bound: |step| and |offset| are below 2^40 and the sums below 2^35, so it stays under 2^120. */
static Int128 error_of(const Search *search, Sums sums, Grid grid)
{
    int64_t twice = 2 * (int64_t)GRID_ONE;
    Int128 by_step =
        (Int128)grid.step * sums.wqq + (Int128)grid.offset * (2 * sums.wq) - twice * sums.wqx;
    Int128 by_offset = (Int128)grid.offset * search->sum_w - twice * search->sum_wx;
    return by_step * grid.step + by_offset * grid.offset;
}

static void keep_better(const Search *search, Sums sums, Grid grid, Fit *best)
{
    Int128 error = error_of(search, sums, grid);
    if (error < best->error)
        *best = (Fit){ grid, error };
}

/* The least-squares step for these levels and a given offset, which is below 2^40. */
static Grid fit_step(Sums sums, int64_t offset)
{
    int64_t moment = sums.wqx * GRID_ONE - offset * sums.wq;
    return (Grid){ sums.wqq ? moment / sums.wqq : 0, offset };
}

/* Flattened, so that the loops have constant lengths and vectorize. */
__attribute__((flatten)) Grid grid_search_centred(const Group *group)
{
    Search search;
    begin(&search, group, GROUP_MAX / 2, true);
    /* The peak goes within a step of the lowest level, which is the farthest from zero. */
    int64_t peak = to_local(&search, group->peak);
    Fit best = { 0 };
    for (int tenths = 1 - TENTHS; tenths < TENTHS; tenths++) {
        Grid start = { peak * TENTHS / (group->lowest_level * TENTHS - tenths), 0 };
        Sums sums = trial(&search, GROUP_MAX / 2, start);
        keep_better(&search, sums, fit_step(sums, 0), &best);
    }
    return from_local(&search, best.grid);
}

/* Bound: the covariance is at most sum_w^2 * 31 * 2^15 / 4 < 2^48. */
static void fit_both(const Search *search, Sums sums, int64_t max_offset, Fit *best)
{
    int64_t variance = search->sum_w * sums.wqq - sums.wq * sums.wq;
    int64_t covariance = search->sum_w * sums.wqx - sums.wq * search->sum_wx;
    if (variance == 0)
        return;
    Grid grid = { covariance * (GRID_ONE / 4) / variance * 4, 0 };
    grid.offset = (search->sum_wx * GRID_ONE - grid.step * sums.wq) / search->sum_w;
    keep_better(search, sums, grid.offset > max_offset ? fit_step(sums, max_offset) : grid, best);
}

__attribute__((flatten)) Grid grid_search_with_offset(const Group *group)
{
    Search search;
    begin(&search, group, GROUP_MAX, false);
    int64_t top = to_local(&search, group->greatest), zero = to_local(&search, 0);
    Fit best = { .grid = { top / group->highest_level, 0 } };
    best.error = error_of(&search, trial(&search, GROUP_MAX, best.grid), best.grid);
    /* Each trial starts from the best offset so far, and puts the top near the highest level. */
    for (int tenths = group->highest_level == 15 ? -TENTHS : -TENTHS / 2; tenths <= TENTHS;
         tenths++) {
        int64_t offset = best.grid.offset;
        Grid start = { (top - offset) * TENTHS / (group->highest_level * TENTHS + tenths), offset };
        fit_both(&search, trial(&search, GROUP_MAX, start), zero, &best);
    }
    return from_local(&search, best.grid);
}
