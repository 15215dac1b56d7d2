/* Chooses a block's scales: first the best grid for each group of weights, then the nearest that
 * the type can store. Converted files are pinned by hash, so any change here shows in the tests. */
#include "gguf/quantize.h"

#include "gguf/grid.h"
#include "rt/fixed/ieee.h"

enum {
    /* Far below binary16's least value, 2^-24, yet that value stays within 2^41 in grid units. */
    LEAST_UNIT = -48,
    MAX_SUB = 63,        /* of Q4_K and Q5_K */
    Q6_K_PEAK_SUB = 120, /* short of 127, to leave the largest sub-scale room to search */
    F16_SIGN = 0x8000,
    F16_COARSE = 128, /* patterns below this have fewer than eight significant bits */
};

/* A block's weights as integers. */
typedef struct {
    const GgufTypeInfo *info;
    int unit; /* a weight is its value times 2^unit */
    size_t group_count;
    Group groups[BLOCK_MAX_VALUES / BLOCK_SUB_VALUES];
} Weights;

static bool load_weights(GgufType type, const uint32_t *f32_bits, Weights *weights)
{
    const GgufTypeInfo *info = gguf_type_info(type);
    uint32_t largest = 0;
    for (size_t i = 0; i < info->block_values; i++)
        largest = MAX(largest, f32_bits[i] & INT32_MAX);
    if (!ieee_is_finite(IEEE_F32, largest))
        return false;
    int spare_bits = GROUP_VALUE_BITS - (IEEE_F32.fraction_bits + 1);
    weights->info = info;
    weights->unit = MAX(ieee_decode(IEEE_F32, largest).exponent - spare_bits, LEAST_UNIT);

    size_t count = type == GGUF_Q6_K ? BLOCK_SUB_VALUES : GROUP_MAX;
    weights->group_count = info->block_values / count;
    for (size_t g = 0; g < weights->group_count; g++) {
        int32_t values[GROUP_MAX];
        for (size_t i = 0; i < count; i++) {
            Dyadic x = ieee_decode(IEEE_F32, f32_bits[g * count + i]);
            int shift = MIN(weights->unit + spare_bits - x.exponent, 62);
            values[i] = (int32_t)round_shift((int64_t)x.mantissa * (1 << spare_bits), shift);
        }
        Group *group = &weights->groups[g];
        group->count = count;
        /* Kernels that negate a Q8_0 code cannot take -128. */
        group->lowest_level = (int16_t)MAX(-info->zero_point, -INT8_MAX);
        group->highest_level = (int16_t)((1 << info->code_bits) - 1 - info->zero_point);
        group->offset_rule = !info->has_min             ? OFFSET_NONE
                             : weights->group_count > 1 ? OFFSET_NOT_POSITIVE
                                                        : OFFSET_ANY;
        group_load(group, values);
    }
    return true;
}

static int64_t from_f16(const Weights *weights, uint16_t bits)
{
    return ieee_to_fixed(IEEE_F16, bits, GRID_FRACTION_BITS - weights->unit, INT64_MAX);
}

/* The nearest binary16, which may be infinite. */
static uint16_t to_f16(const Weights *weights, int64_t value)
{
    return (uint16_t)ieee_encode(IEEE_F16, value, weights->unit - GRID_FRACTION_BITS);
}

/* Rounds away from zero, so that the codes or sub-scales can still reach the largest weight. */
static uint16_t to_f16_outward(const Weights *weights, int64_t value)
{
    uint16_t bits = to_f16(weights, value);
    return (uint16_t)(bits + (ieee_is_finite(IEEE_F16, bits) &&
                              magnitude(from_f16(weights, bits)) < magnitude(value)));
}

static bool scales_are_finite(const Block *block)
{
    return ieee_is_finite(IEEE_F16, block->scale_f16) && ieee_is_finite(IEEE_F16, block->min_f16);
}

static bool quantize_small(const Weights *weights, Block *block)
{
    const Group *group = &weights->groups[0];
    Grid grid = grid_search(group);
    block->scale_f16 = to_f16(weights, grid.step);
    if (ieee_abs(IEEE_F16, block->scale_f16) < F16_COARSE)
        block->scale_f16 = to_f16_outward(weights, grid.step);
    block->min_f16 = to_f16(weights, grid.offset);
    if (!scales_are_finite(block))
        return false;
    grid = (Grid){ from_f16(weights, block->scale_f16), from_f16(weights, block->min_f16) };
    grid_encode(group, grid, weights->info->zero_point, block->code);
    return true;
}

/* The whole number nearest to value / unit and its neighbours, kept to 0..MAX_SUB. */
static void subs_near(int64_t value, int64_t unit, int *first, int *last)
{
    int64_t nearest = unit ? (value + unit / 2) / unit : 0;
    nearest = MAX(MIN(nearest, MAX_SUB), 0);
    *first = MAX((int)nearest - 1, 0);
    *last = MIN((int)nearest + 1, MAX_SUB);
}

/* Group g's grid is (scale * sub_scale, -dmin * sub_min): try the pairs around the ideal. */
static void choose_subs(const Group *group, size_t g, Grid ideal, int64_t scale, int64_t dmin,
                        Block *block)
{
    int first_scale, last_scale, first_min, last_min;
    subs_near(ideal.step, scale, &first_scale, &last_scale);
    subs_near(-ideal.offset, dmin, &first_min, &last_min);
    int best_scale = -1, best_min = 0;
    Int128 least = 0;
    for (int sub_scale = first_scale; sub_scale <= last_scale; sub_scale++) {
        for (int sub_min = first_min; sub_min <= last_min; sub_min++) {
            Int128 error = grid_error(group, (Grid){ scale * sub_scale, -dmin * sub_min });
            if (best_scale < 0 || error < least) {
                least = error;
                best_scale = sub_scale;
                best_min = sub_min;
            }
        }
    }
    block->sub_scale[2 * g] = block->sub_scale[2 * g + 1] = (int8_t)best_scale;
    block->sub_min[2 * g] = block->sub_min[2 * g + 1] = (uint8_t)best_min;
    grid_encode(group, (Grid){ scale * best_scale, -dmin * best_min }, 0,
                block->code + g * GROUP_MAX);
}

static bool quantize_k(const Weights *weights, Block *block)
{
    Grid ideal[BLOCK_MAX_VALUES / GROUP_MAX];
    int64_t widest = 0, lowest = 0;
    for (size_t g = 0; g < COUNT_OF(ideal); g++) {
        ideal[g] = grid_search(&weights->groups[g]);
        widest = MAX(widest, ideal[g].step);
        lowest = MIN(lowest, ideal[g].offset);
    }
    uint16_t dmin_f16 = to_f16_outward(weights, -lowest / MAX_SUB);
    block->scale_f16 = to_f16_outward(weights, widest / MAX_SUB);
    block->min_f16 = dmin_f16 ^ F16_SIGN;
    if (!scales_are_finite(block))
        return false;
    int64_t scale = from_f16(weights, block->scale_f16), dmin = from_f16(weights, dmin_f16);
    for (size_t g = 0; g < COUNT_OF(ideal); g++)
        choose_subs(&weights->groups[g], g, ideal[g], scale, dmin, block);
    return true;
}

/* Sub-scales are few, so this tries all that put the peak on a level from about -33 to -27. */
static int choose_signed_sub(const Group *group, int64_t scale)
{
    int64_t peak = (int64_t)group->peak * (1 << GRID_FRACTION_BITS);
    int sign = peak > 0 ? -1 : 1;
    int centre = scale ? (int)(peak * sign / (scale * group->lowest_level)) : 0;
    int best = 0;
    Int128 least = 0;
    for (int sub = MAX(centre - centre / 32, 1); sub <= MIN(centre + centre / 6 + 1, INT8_MAX);
         sub++) {
        Int128 error = grid_error(group, (Grid){ scale * sub * sign, 0 });
        if (error < least) {
            least = error;
            best = sub * sign;
        }
    }
    return best;
}

static bool quantize_q6_k(const Weights *weights, Block *block)
{
    int64_t peak = 0;
    for (size_t g = 0; g < weights->group_count; g++)
        peak = MAX(peak, (int64_t)magnitude(weights->groups[g].peak));
    int64_t peak_steps = (int64_t)weights->info->zero_point * Q6_K_PEAK_SUB;
    block->scale_f16 = to_f16_outward(weights, (peak << GRID_FRACTION_BITS) / peak_steps);
    block->min_f16 = 0;
    if (!scales_are_finite(block))
        return false;
    int64_t scale = from_f16(weights, block->scale_f16);
    for (size_t g = 0; g < weights->group_count; g++) {
        int sub = choose_signed_sub(&weights->groups[g], scale);
        block->sub_scale[g] = (int8_t)sub;
        grid_encode(&weights->groups[g], (Grid){ scale * sub, 0 }, weights->info->zero_point,
                    block->code + g * BLOCK_SUB_VALUES);
    }
    return true;
}

static inline bool narrow(IeeeFormat format, const uint32_t *f32_bits, size_t count, uint8_t *dst)
{
    bool finite = true;
    for (size_t i = 0; i < count; i++) {
        uint32_t bits = ieee_convert(IEEE_F32, format, f32_bits[i]);
        finite &= ieee_is_finite(format, bits);
        dst[2 * i] = (uint8_t)bits;
        dst[2 * i + 1] = (uint8_t)(bits >> 8);
    }
    return finite;
}

__attribute__((flatten)) static bool store_floats(GgufType type, const uint32_t *f32_bits,
                                                  size_t count, uint8_t *dst)
{
    if (type == GGUF_F16)
        return narrow(IEEE_F16, f32_bits, count, dst);
    if (type == GGUF_BF16)
        return narrow(IEEE_BF16, f32_bits, count, dst);
    bool finite = true;
    for (size_t i = 0; i < count; i++)
        finite &= ieee_is_finite(IEEE_F32, f32_bits[i]);
    copy_bytes(dst, f32_bits, count * sizeof *f32_bits);
    return finite;
}

bool quantize_row(GgufType type, const uint32_t *f32_bits, size_t count, uint8_t *dst)
{
    const GgufTypeInfo *info = gguf_type_info(type);
    ASSERT(info->supported && count % info->block_values == 0);
    if (!info->code_bits)
        return store_floats(type, f32_bits, count, dst);
    bool (*choose)(const Weights *, Block *) = type == GGUF_Q6_K ? quantize_q6_k
                                               : info->block_values == BLOCK_MAX_VALUES
                                                   ? quantize_k
                                                   : quantize_small;
    Weights weights;
    Block block;
    for (size_t i = 0; i < count; i += info->block_values, dst += info->block_bytes) {
        if (!load_weights(type, f32_bits + i, &weights) || !choose(&weights, &block))
            return false;
        block_pack(type, &block, dst);
    }
    return true;
}
