/* Keys and values to 8 or 4 bits. A key's few large channels would set its block's scale, so keys
 * and queries both pass a Hadamard transform H in each block of 32, and Hq . Hk is 32 q . k. */
#ifndef KERNELS_SCALAR_SMALL_HEAD_H
#define KERNELS_SCALAR_SMALL_HEAD_H

#include "kernels/scalar/quantize.h"
#include "kernels/small_tile.h"

enum {
    HADAMARD_BITS = 5,
    /* H multiplies a norm by 5.66, and this shift then leaves at most 23,085. Quantizing at most
     * doubles a key's, so a score is within 23,085 * 46,170 < 2^30. */
    HADAMARD_SHIFT = 3,
    I4_TRIALS = 8,
};

_Static_assert(1 << HADAMARD_BITS == BLOCK_COLUMNS, "a block is one transform");

/* Channel i of a block becomes the sum of its channels j, each negated if i & j has an odd number
 * of bits. Bound: 32 codes of 16 bits. */
static inline void hadamard_blocks(const int16_t *codes, size_t padded, int32_t *out)
{
    for (size_t first = 0; first < padded; first += BLOCK_COLUMNS) {
        int32_t *x = out + first, next[BLOCK_COLUMNS];
        for (size_t i = 0; i < BLOCK_COLUMNS; i++)
            x[i] = codes[first + i];
        /* Each round joins the indexes' top bit, and moves it to the bottom. */
        for (size_t round = 0; round < HADAMARD_BITS; round++) {
            for (size_t i = 0; i < HALF_COLUMNS; i++) {
                next[2 * i] = x[i] + x[HALF_COLUMNS + i];
                next[2 * i + 1] = x[i] - x[HALF_COLUMNS + i];
            }
            __builtin_memcpy(x, next, sizeof next);
        }
    }
}

/* The shift that takes a transformed key, whose largest size this is, within SMALL_CODE_LIMIT. */
static inline int small_key_shift(uint64_t largest)
{
    int shift = least_step(largest, SMALL_CODE_LIMIT);
    return MAX(shift, (int)HADAMARD_SHIFT);
}

/* The query keeps its step, so the key's makes up for both shifts and for H. */
static inline int small_key_step(int key_step, int shift)
{
    return key_step + shift + HADAMARD_SHIFT - HADAMARD_BITS;
}

/* A block's peak is its number of the largest size; the positive one, if there are both. */
static inline int32_t block_peak(int32_t least, int32_t greatest)
{
    return greatest >= -least ? greatest : least;
}

static inline int32_t i8_scale(int32_t peak)
{
    return (MAX(peak, -peak) + SMALL_LIMIT - 1) / SMALL_LIMIT;
}

/* x / scale to nearest, ties upward, by long division. A block of zeros has the scale 0. */
static inline int32_t i8_level(int32_t x, int32_t scale)
{
    int32_t rest = 2 * x + (2 * SMALL_LIMIT + 1) * scale, level = -SMALL_LIMIT;
    UNROLLED
    for (int bit = 7; bit >= 0; bit--) {
        bool fits = rest >= 2 * scale << bit;
        rest -= fits ? 2 * scale << bit : 0;
        level += fits << bit;
    }
    return scale ? level : 0;
}

/* The first four put the peak near the level -127, and the others near 113. */
static inline int32_t i4_scale(int32_t peak, int trial)
{
    int32_t share_q12 = trial < I4_TRIALS / 2 ? -30 - trial : 30 + trial;
    return (int32_t)saturate(round_shift((int64_t)peak * share_q12, 12), SMALL_LIMIT);
}

typedef struct {
    int32_t index, level;
} I4Code;

/* The level nearest to x / scale; of two, the lower. */
static inline I4Code i4_code(int32_t x, int32_t scale)
{
    int32_t twice = scale < 0 ? -2 * x : 2 * x, size = MAX(scale, -scale);
    I4Code code = { 0, i4_level(0) };
    UNROLLED
    for (unsigned i = 1; i < TABLE_LEVELS; i++) {
        int32_t above = -(twice > (i4_level(i - 1) + i4_level(i)) * size);
        code.index -= above;
        code.level += above & (i4_level(i) - i4_level(i - 1));
    }
    return code;
}

/* Under 2^30. */
static inline int32_t i4_error(int32_t x, int32_t scale)
{
    int32_t error = x - i4_code(x, scale).level * scale;
    return error * error;
}

static inline int64_t i4_block_error(const int32_t *x, int32_t scale)
{
    int64_t sum = 0;
    for (size_t i = 0; i < BLOCK_COLUMNS; i++)
        sum += i4_error(x[i], scale);
    return sum;
}

/* The first of the least error. Zero comes first, so the error's norm never passes the block's. */
static inline int32_t i4_best_scale(const int32_t *x, int32_t peak)
{
    int32_t best = 0;
    int64_t least = 0;
    for (size_t i = 0; i < BLOCK_COLUMNS; i++)
        least += (int64_t)x[i] * x[i];
    for (int trial = 0; trial < I4_TRIALS; trial++) {
        int32_t scale = i4_scale(peak, trial);
        int64_t error = i4_block_error(x, scale);
        best = error < least ? scale : best;
        least = MIN(least, error);
    }
    return best;
}

/* x is within SMALL_CODE_LIMIT. Writes the block's bytes, and returns its scale. */
static inline int32_t quantize_small_block(KvType type, const int32_t *x, uint8_t *bytes)
{
    int32_t least = 0, greatest = 0;
    for (size_t i = 0; i < BLOCK_COLUMNS; i++) {
        least = MIN(least, x[i]);
        greatest = MAX(greatest, x[i]);
    }
    int32_t peak = block_peak(least, greatest);
    int32_t scale = type == KV_I8 ? i8_scale(peak) : i4_best_scale(x, peak);
    for (size_t i = 0; type == KV_I8 && i < BLOCK_COLUMNS; i++)
        bytes[i] = (uint8_t)i8_level(x[i], scale);
    for (size_t i = 0; type == KV_I4 && i < HALF_COLUMNS; i++)
        bytes[i] =
            (uint8_t)(i4_code(x[i], scale).index | i4_code(x[HALF_COLUMNS + i], scale).index << 4);
    return scale;
}

static inline void store_small_row(KvTile *tile, size_t padded, KvType type, TilePart part,
                                   size_t slot, const int32_t *x)
{
    uint8_t *out = (uint8_t *)tile, bytes[BLOCK_COLUMNS];
    for (size_t first = 0; first < padded; first += BLOCK_COLUMNS) {
        out[small_scale_at(padded, part, slot, first)] =
            (uint8_t)quantize_small_block(type, x + first, bytes);
        for (size_t i = 0; i < (type == KV_I8 ? BLOCK_COLUMNS : HALF_COLUMNS); i++)
            out[small_code_at(padded, type, part, slot, first + i)] = bytes[i];
    }
}

static inline void store_small_head(KvTile *tile, size_t slot, size_t head_size, KvType type,
                                    const int16_t *key, int key_step, const Value *value,
                                    int value_step)
{
    size_t padded = padded_head_size(head_size);
    ASSERT(padded >= BLOCK_COLUMNS); /* or GCC doubts that x is filled */
    int32_t x[MAX_HEAD_SIZE], largest = 0;
    hadamard_blocks(key, padded, x);
    for (size_t i = 0; i < padded; i++)
        largest = MAX(largest, MAX(x[i], -x[i]));
    int shift = small_key_shift((uint64_t)largest);
    for (size_t i = 0; i < padded; i++)
        x[i] = (x[i] + (1 << shift >> 1)) >> shift;
    tile->key_steps[slot] = (uint8_t)small_key_step(key_step, shift);
    store_small_row(tile, padded, type, TILE_PART_KEYS, slot, x);

    for (size_t i = 0; i < padded; i++)
        x[lane_of(i)] = i < head_size ? (int32_t)round_shift(value[i], value_step) : 0;
    tile->value_steps[slot] = (uint8_t)value_step;
    store_small_row(tile, padded, type, TILE_PART_VALUES, slot, x);
}

#endif
