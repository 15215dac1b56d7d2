/* Queries, keys and values to int16. */
#ifndef KERNELS_SCALAR_HEAD_H
#define KERNELS_SCALAR_HEAD_H

#include "kernels/scalar/small_head.h"

typedef struct {
    Value first, second;
} ChannelPair;

/* Bound: the head is rounded to 30 bits and a table entry's norm is under 1.03, so a sum of two
 * products is under 2^60.6, and a result under 2^55.6. */
static inline ChannelPair rotate_pair(int32_t first, int32_t second, int64_t cosine_q30,
                                      int64_t sine_q30, int shift)
{
    return (ChannelPair){ round_shift(first * cosine_q30 - second * sine_q30, 30 - shift),
                          round_shift(first * sine_q30 + second * cosine_q30, 30 - shift) };
}

static inline void rotate_head(const HeadTransform *transform, const Value *x, Value *out)
{
    size_t pairs = transform->size / 2;
    int shift = narrowing_shift(x, transform->size, 30);
    int32_t first[MAX_HEAD_SIZE / 2], second[MAX_HEAD_SIZE / 2];
    for (size_t i = 0; i < pairs; i++) {
        first[i] = (int32_t)round_shift(x[transform->order[i]], shift);
        second[i] = (int32_t)round_shift(x[transform->order[pairs + i]], shift);
    }
    for (size_t i = 0; i < pairs; i++) {
        ChannelPair pair = rotate_pair(first[i], second[i], transform->cosine_q30[i],
                                       transform->sine_q30[i], shift);
        out[i] = pair.first;
        out[pairs + i] = pair.second;
    }
}

enum { SQUARED_BITS = 24 };

static inline int64_t channel_square(Value x, int shift)
{
    int32_t narrow = (int32_t)round_shift(x, shift);
    return (int64_t)narrow * narrow;
}

/* The least step at which the L2 norm is within the limit. Bound: 2^9 squares of at most 2^48. */
static inline int step_of_squares(uint64_t squares, int shift)
{
    return shift + (least_step(squares, (uint64_t)HEAD_NORM_LIMIT * HEAD_NORM_LIMIT) + 1) / 2;
}

static inline int norm_step(const Value *x, size_t size)
{
    int shift = narrowing_shift(x, size, SQUARED_BITS);
    int64_t squares = 0;
    for (size_t i = 0; i < size; i++)
        squares += channel_square(x[i], shift);
    return step_of_squares((uint64_t)squares, shift);
}

/* With no branch, so that it vectorizes. Bound: a channel is under 2^56.1 before its left shift. */
static inline Value balance_channel(Value x, int64_t shift)
{
    int64_t left = MAX(shift, 0), right = left - shift;
    int64_t doubled = (int64_t)((uint64_t)x << left) >> MAX(right - 1, 0);
    return saturate(right ? (doubled + 1) >> 1 : doubled, VALUE_LIMIT);
}

static inline void balance_half(const int8_t *balance, size_t pairs, Value *x)
{
    int64_t shifts[MAX_HEAD_SIZE / 2]; /* as wide as the values, or few pairs make no vector */
    for (size_t i = 0; i < pairs; i++)
        shifts[i] = balance[i];
    for (size_t i = 0; i < pairs; i++)
        x[i] = balance_channel(x[i], shifts[i]);
}

static inline int scalar_encode_head(const HeadTransform *transform, const Value *x, int16_t *codes)
{
    size_t size = transform->size / 2 * 2, pairs = size / 2;
    Value head[MAX_HEAD_SIZE];
    rotate_head(transform, x, head);
    for (size_t i = 0; transform->offset && i < size; i++)
        head[i] -= transform->offset[i];
    if (transform->balance) {
        balance_half(transform->balance, pairs, head);
        balance_half(transform->balance, pairs, head + pairs);
    }
    /* The norm is under 2^60, so the step is at most 46. */
    int step = norm_step(head, size);
    round_to_codes(head, size, step, codes);
    return step;
}

static inline int value_step_of(uint64_t largest, KvType type)
{
    return least_step(largest, type == KV_I16 ? TWO_BYTE_LIMIT : SMALL_CODE_LIMIT);
}

static inline void scalar_store_head(KvTile *tile, size_t slot, size_t head_size, KvType type,
                                     const int16_t *key, int key_step, const Value *value)
{
    size_t padded = padded_head_size(head_size);
    int64_t largest = 0;
    for (size_t i = 0; i < head_size; i++)
        largest = MAX(largest, (int64_t)magnitude(value[i]));
    int value_step = value_step_of((uint64_t)largest, type);
    if (type != KV_I16) {
        store_small_head(tile, slot, head_size, type, key, key_step, value, value_step);
        return;
    }
    int16_t codes[MAX_HEAD_SIZE];
    round_to_codes(value, head_size, value_step, codes);

    tile->key_steps[slot] = (uint8_t)key_step;
    tile->value_steps[slot] = (uint8_t)value_step;
    for (size_t i = 0; i < padded; i += 2)
        __builtin_memcpy(&tile->codes[key_index(slot, i)], &key[i], 2 * sizeof *key);
    for (size_t first = 0; first < padded; first += PANEL_ROWS) {
        int16_t *to = &tile->codes[value_index(padded, slot, first)];
        UNROLLED
        for (size_t i = 0; i < PANEL_ROWS; i++)
            to[2 * lane_of(i)] = codes[first + i];
    }
}

#endif
