/* Chooses a block's scales: first the best grid for each group of weights, then the nearest that
 * the type can store. Converted files are pinned by hash, so any change here shows in the tests. */
#include "gguf/quantize.h"

#include "gguf/grid.h"
#include "gguf/mxfp4.h"
#include "rt/fixed/ieee.h"

enum {
    /* Far below binary16's least value, 2^-24, yet that value stays within 2^41 in grid units. */
    LEAST_UNIT = -48,
    MAX_SUB = 63, /* of Q4_K and Q5_K */
    F16_SIGN = 0x8000,
    F16_COARSE = 8, /* patterns below this have fewer than four significant bits */
};

/* A block's weights as integers. */
typedef struct {
    const GgufTypeInfo *info;
    int unit; /* a weight is its value times 2^unit */
    int32_t values[BLOCK_MAX_VALUES];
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
        int32_t *values = weights->values + g * count;
        for (size_t i = 0; i < count; i++) {
            Dyadic x = ieee_decode(IEEE_F32, f32_bits[g * count + i]);
            int shift = MIN(weights->unit + spare_bits - x.exponent, 62);
            values[i] = (int32_t)round_shift((int64_t)x.mantissa * (1 << spare_bits), shift);
        }
        /* Kernels that negate a Q8_0 code cannot take -128. */
        weights->groups[g] = group_make(values, count, MAX(-info->zero_point, -INT8_MAX),
                                        (1 << info->code_bits) - 1 - info->zero_point);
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

/* Stores the scale of which `whole` is `parts` times, and returns the whole to measure by. That
 * stays as it was unless binary16 is too coarse; the scale is then rounded away from zero, so that
 * the codes can still reach the largest weight. */
static int64_t store_scale(const Weights *weights, int64_t whole, int parts, uint16_t *bits)
{
    *bits = to_f16(weights, whole / parts);
    if (ieee_abs(IEEE_F16, *bits) >= F16_COARSE)
        return whole;
    if (magnitude(from_f16(weights, *bits)) < magnitude(whole / parts))
        ++*bits;
    return from_f16(weights, *bits) * parts;
}

/* The whole number nearest to parts * value / whole, but no nearer to zero than `least`:
 * a sub-scale of 0 would flatten its group. */
static int nearest_share(int64_t value, int64_t whole, int parts, int least)
{
    int64_t size = (int64_t)magnitude(whole);
    int64_t share = whole ? (2 * (int64_t)magnitude(value * parts) + size) / (2 * size) : 0;
    share = MAX(share, least);
    return (int)((value < 0) ^ (whole < 0) ^ (parts < 0) ? -share : share);
}

static bool scales_are_finite(const Block *block)
{
    return ieee_is_finite(IEEE_F16, block->scale_f16) && ieee_is_finite(IEEE_F16, block->min_f16);
}

/* No search: the grid's ends are the least and greatest values, or its far end is the peak. */
static bool quantize_small(const Weights *weights, Block *block)
{
    ASSERT(weights->group_count == 1);
    const Group *group = &weights->groups[0];
    int64_t one = 1 << GRID_FRACTION_BITS, span = group->peak * one, offset = 0;
    int steps = group->lowest_level;
    if (weights->info->has_min) {
        offset = group->least * one;
        span = group->greatest * one - offset;
        steps = group->highest_level;
    } else if (-group->lowest_level == group->highest_level) {
        span = (int64_t)magnitude(span);
        steps = group->highest_level;
    }
    span = store_scale(weights, span, steps, &block->scale_f16);
    block->min_f16 = to_f16(weights, offset);
    grid_encode(group, (Grid){ span / steps, offset }, weights->info->zero_point, block->code);
    return scales_are_finite(block);
}

/* Group g's grid is (scale * sub_scale, -dmin * sub_min). */
static bool quantize_k(const Weights *weights, Block *block)
{
    Grid ideal[BLOCK_MAX_VALUES / GROUP_MAX];
    int64_t widest = 0, deepest = 0;
    for (size_t g = 0; g < COUNT_OF(ideal); g++) {
        ideal[g] = grid_search_with_offset(&weights->groups[g]);
        widest = MAX(widest, ideal[g].step);
        deepest = MAX(deepest, -ideal[g].offset);
    }
    widest = store_scale(weights, widest, MAX_SUB, &block->scale_f16);
    deepest = store_scale(weights, deepest, MAX_SUB, &block->min_f16);
    block->min_f16 ^= F16_SIGN;
    if (!scales_are_finite(block))
        return false;
    int64_t scale = from_f16(weights, block->scale_f16), min = from_f16(weights, block->min_f16);
    for (size_t g = 0; g < COUNT_OF(ideal); g++) {
        int sub_scale = nearest_share(MAX(ideal[g].step, 0), widest, MAX_SUB, 1);
        int sub_min = nearest_share(MAX(-ideal[g].offset, 0), deepest, MAX_SUB, 0);
        block->sub_scale[2 * g] = block->sub_scale[2 * g + 1] = (int8_t)sub_scale;
        block->sub_min[2 * g] = block->sub_min[2 * g + 1] = (uint8_t)sub_min;
        grid_encode(&weights->groups[g], (Grid){ scale * sub_scale, min * sub_min }, 0,
                    block->code + g * GROUP_MAX);
    }
    return true;
}

/* The widest step gets the sub-scale -128. */
static bool quantize_q6_k(const Weights *weights, Block *block)
{
    int64_t steps[COUNT_OF(weights->groups)], widest = 0;
    for (size_t g = 0; g < COUNT_OF(steps); g++) {
        steps[g] = grid_search_centred(&weights->groups[g]).step;
        widest = magnitude(steps[g]) > magnitude(widest) ? steps[g] : widest;
    }
    widest = store_scale(weights, widest, INT8_MIN, &block->scale_f16);
    block->min_f16 = 0;
    if (!scales_are_finite(block))
        return false;
    int64_t scale = from_f16(weights, block->scale_f16);
    for (size_t g = 0; g < COUNT_OF(steps); g++) {
        int sub = nearest_share(steps[g], widest, INT8_MIN, 1);
        block->sub_scale[g] = (int8_t)MIN(sub, INT8_MAX);
        grid_encode(&weights->groups[g], (Grid){ scale * block->sub_scale[g], 0 },
                    weights->info->zero_point, block->code + g * BLOCK_SUB_VALUES);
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

static bool store_mxfp4(const uint32_t *f32_bits, size_t count, uint8_t *dst)
{
    for (size_t i = 0; i < count; i += MX_VALUES) {
        if (!mxfp4_quantize(f32_bits + i, dst + gguf_row_bytes(GGUF_MXFP4, i)))
            return false;
    }
    return true;
}

bool quantize_row(GgufType type, const uint32_t *f32_bits, size_t count, uint8_t *dst)
{
    const GgufTypeInfo *info = gguf_type_info(type);
    ASSERT(info->supported && count % info->block_values == 0);
    if (!info->code_bits)
        return store_floats(type, f32_bits, count, dst);
    if (type == GGUF_MXFP4)
        return store_mxfp4(f32_bits, count, dst);
    ASSERT(info->code_bits >= 4 && !info->table);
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
