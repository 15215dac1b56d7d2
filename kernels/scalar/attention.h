/* Softmax attention. Every maximum, step and sum covers only the keys that the query sees, and
 * tiles lie at absolute positions, so a result does not depend on what shares the batch. */
#ifndef KERNELS_SCALAR_ATTENTION_H
#define KERNELS_SCALAR_ATTENTION_H

#include "kernels/scalar/anchor.h"
#include "rt/fixed/exp2.h"
#include "rt/fixed/precise.h"

typedef struct {
    uint8_t key, value;
} LargestSteps;

/* What one query's passes over the keys share. */
typedef struct {
    LargestSteps steps;   /* of the positions that it sees or has passed */
    int score_shift;      /* takes a difference of aligned scores to Q19 */
    int lowest_tile_step; /* the unit of the weighted sums */
    uint64_t denominator; /* the sum of the exponentials, Q30: from 2^30 to 2^50 */
} Softmax;

static inline size_t keys_in_tile(const Query *query, size_t tile)
{
    size_t first = tile * TILE_KEYS;
    return query->visible <= first ? 0 : MIN(query->visible - first, (size_t)TILE_KEYS);
}

static inline size_t passed_in_tile(const Query *query, size_t tile)
{
    return tile ? 0 : query->passed;
}

static inline LargestSteps largest_steps(LargestSteps steps, const KvTile *tile, size_t keys)
{
    uint8_t key = steps.key, value = steps.value;
    for (size_t i = 0; i < keys; i++) {
        key = MAX(key, tile->key_steps[i]);
        value = MAX(value, tile->value_steps[i]);
    }
    return (LargestSteps){ key, value };
}

static inline Softmax softmax_of(const Query *query, LargestSteps steps)
{
    /* Each key adds under 2^30.01 * 32,639 < 2^45 to a sum, so 2^17 of them fit in units of one. */
    int extra_bits = bit_length(query->visible) - 17;
    if (query->moments) /* a score then has two terms */
        steps.key = (uint8_t)(MAX((int32_t)steps.key, query->anchor_step) + 1);
    return (Softmax){
        .steps = steps,
        .score_shift = 2 * VALUE_FRACTION_BITS - EXP2_INPUT_BITS - query->step - steps.key,
        .lowest_tile_step = MAX(extra_bits, 0),
    };
}

/* `steps` are those of the tiles before first_tile. */
static inline LargestSteps steps_seen(const Attention *attention, const Query *query,
                                      size_t first_tile, LargestSteps steps)
{
    for (size_t t = first_tile; t * TILE_KEYS < query->visible; t++)
        steps = largest_steps(steps, attention_tile(attention, t), keys_in_tile(query, t));
    return steps;
}

static inline int tile_step(const Softmax *softmax, uint64_t largest, uint64_t sum)
{
    int step = bounded_step(largest, sum, TWO_BYTE_LIMIT, TILE_SUM_LIMIT);
    return MAX(step, softmax->lowest_tile_step);
}

/* A sink joins only the denominator, so the keys' weights keep their precision however far below it
 * they are. Returns the bits by which the denominator's unit grew to make room. It stays at least
 * 2^28, and no less than before in the old unit. */
static inline int add_sink(const Softmax *softmax, int32_t top_score, int64_t sink_q19,
                           int64_t *denominator)
{
    enum { ONE = 1 << EXP2_INPUT_BITS, LARGEST_LEAD = 62 * ONE };
    int64_t top_q19 = rescale(top_score, softmax->score_shift, VALUE_LIMIT);
    int64_t lead = saturate(sink_q19 - top_q19, LARGEST_LEAD);
    int64_t halvings = (MAX(lead, 0) + ONE - 1) / ONE;
    *denominator =
        round_shift(*denominator, (int)halvings) + exp2_neg_q30((uint32_t)(halvings * ONE - lead));
    return (int)halvings;
}

/* The one division: a 31-bit reciprocal of the true sum, times each channel's 30 leading bits. */
typedef struct {
    int32_t reciprocal;
    int sum_shift, shift;
} SoftmaxDivisor;

static inline SoftmaxDivisor softmax_divisor(const Softmax *softmax, const Query *query,
                                             int32_t top_score, int sum_shift)
{
    int64_t denominator = (int64_t)softmax->denominator;
    int halvings =
        query->sink_q19 ? add_sink(softmax, top_score, *query->sink_q19, &denominator) : 0;
    int denominator_shift = bit_length((uint64_t)denominator) - 31;
    uint64_t reciprocal = divide_wide(UINT64_C(1) << 60,
                                      (uint64_t)rescale(denominator, denominator_shift, INT64_MAX));
    /* An average of values is no larger than they are, but for rounding: the shift is above 0. */
    int shift = 60 + denominator_shift + halvings - sum_shift - softmax->steps.value -
                softmax->lowest_tile_step;
    return (SoftmaxDivisor){ (int32_t)reciprocal, sum_shift, MIN(shift, 62) };
}

static inline Value divide_channel(SoftmaxDivisor divisor, int64_t sum)
{
    int64_t product = (int64_t)(int32_t)round_shift(sum, divisor.sum_shift) * divisor.reciprocal;
    return saturate(round_shift(product, divisor.shift), VALUE_LIMIT);
}

static inline void softmax_divide(const Softmax *softmax, const Query *query, int32_t top_score,
                                  const int64_t *sums, size_t size)
{
    SoftmaxDivisor divisor =
        softmax_divisor(softmax, query, top_score, narrowing_shift(sums, size, 30));
    Value *out = query->out;
    for (size_t i = 0; i < size; i++)
        out[i] = divide_channel(divisor, sums[i]);
}

/* Brings a number from its own step to the largest one. */
static inline int32_t align_to_step(int32_t x, int own_step, int largest_step)
{
    return (int32_t)round_shift(x, MIN(largest_step - own_step, 31));
}

/* A pair of a query's codes, as at an earlier position. The norm grows by under 12. */
static inline ChannelPair turn_back(int32_t first, int32_t second, int32_t cosine, int32_t sine)
{
    return rotate_pair(first, second, cosine, -sine, 0);
}

/* Whether query_codes differ from those for the tile before. */
static inline bool codes_change_at(const Attention *attention, size_t tile)
{
    return tile == 0 || (attention->skipped && tile == attention->kept);
}

/* The padded codes that multiply the tile's keys. */
static inline void query_codes(const Attention *attention, const Query *query, size_t tile,
                               int16_t *codes)
{
    size_t pairs = attention->head_size / 2, padded = padded_head_size(attention->head_size);
    for (size_t i = 0; i < padded; i += BLOCK_COLUMNS)
        __builtin_memcpy(&codes[i], &query->codes[i], BLOCK_COLUMNS * sizeof *codes);
    if (attention->skipped && tile < attention->kept) {
        const int32_t *turns = attention_turns(attention, 0);
        for (size_t i = 0; i < pairs; i++) {
            ChannelPair pair = turn_back(codes[i], codes[pairs + i], turns[i], turns[pairs + i]);
            codes[i] = (int16_t)pair.first;
            codes[pairs + i] = (int16_t)pair.second;
        }
    }
    if (attention->type != KV_I16) {
        int32_t mixed[MAX_HEAD_SIZE];
        hadamard_blocks(codes, padded, mixed);
        for (size_t i = 0; i < padded; i++)
            codes[i] = (int16_t)((mixed[i] + (1 << HADAMARD_SHIFT >> 1)) >> HADAMARD_SHIFT);
    }
}

/* The channels in which a key and a query may both be other than zero. */
static inline size_t scored_channels(const Attention *attention)
{
    return attention->type == KV_I16 ? attention->head_size
                                     : padded_head_size(attention->head_size);
}

/* What the tile's anchor adds to each of its aligned scores. */
static inline int32_t tile_score(const Attention *attention, const Query *query,
                                 const Softmax *softmax, size_t tile)
{
    if (!query->moments)
        return 0;
    const int32_t *turns = attention_turns(attention, tile);
    int64_t dot = 0;
    for (size_t i = 0; i < attention->head_size; i++)
        dot += (int64_t)query->moments[i] * turns[i];
    return anchor_score(dot, query->anchor_step, softmax->steps.key);
}

/* Writes the aligned scores, and returns the largest. */
static inline int32_t score_keys(const Attention *attention, const Query *query,
                                 const Softmax *softmax, int32_t *scores)
{
    size_t padded = padded_head_size(attention->head_size);
    int16_t codes[MAX_HEAD_SIZE];
    int32_t largest = INT32_MIN;
    for (size_t t = 0; t * TILE_KEYS < query->visible; t++) {
        const KvTile *tile = attention_tile(attention, t);
        if (codes_change_at(attention, t))
            query_codes(attention, query, t, codes);
        int32_t shared = tile_score(attention, query, softmax, t);
        for (size_t i = passed_in_tile(query, t); i < keys_in_tile(query, t); i++) {
            int32_t dot = 0;
            for (size_t c = 0; c < scored_channels(attention); c++)
                dot += codes[c] * kv_code(tile, padded, attention->type, TILE_PART_KEYS, i, c);
            int32_t score = align_to_step(dot, tile->key_steps[i], softmax->steps.key) + shared;
            scores[t * TILE_KEYS + i] = score;
            largest = MAX(largest, score);
        }
    }
    return largest;
}

static inline uint32_t key_power(const Softmax *softmax, int32_t top_score, int32_t score)
{
    return exp2_neg_q30((uint32_t)rescale(top_score - score, softmax->score_shift, EXP2_ZERO_FROM));
}

/* Turns a tile's scores into weights that carry their values' steps. Returns the tile's step. */
static inline int weigh_tile(Softmax *softmax, const KvTile *tile, size_t first, size_t keys,
                             int32_t top_score, int32_t *scores)
{
    uint64_t largest = 0, sum = 0;
    for (size_t i = first; i < keys; i++) {
        uint32_t power = key_power(softmax, top_score, scores[i]);
        softmax->denominator += power;
        scores[i] = align_to_step((int32_t)power, tile->value_steps[i], softmax->steps.value);
        largest = MAX(largest, (uint64_t)scores[i]);
        sum += (uint64_t)scores[i];
    }
    int step = tile_step(softmax, largest, sum);
    for (size_t i = first; i < keys; i++)
        scores[i] = (int32_t)round_shift(scores[i], step);
    return step;
}

static inline void attend_query(const Attention *attention, const Query *query)
{
    size_t size = attention->head_size, padded = padded_head_size(size);
    Softmax softmax = softmax_of(query, steps_seen(attention, query, 0, (LargestSteps){ 0 }));
    int32_t top_score = score_keys(attention, query, &softmax, attention->scores);
    int64_t sums[MAX_HEAD_SIZE] = { 0 };
    for (size_t t = 0; t * TILE_KEYS < query->visible; t++) {
        const KvTile *tile = attention_tile(attention, t);
        size_t first = passed_in_tile(query, t), keys = keys_in_tile(query, t);
        int32_t *weights = attention->scores + t * TILE_KEYS;
        int step = weigh_tile(&softmax, tile, first, keys, top_score, weights);
        for (size_t c = 0; c < size; c++) {
            int32_t dot = 0;
            for (size_t i = first; i < keys; i++)
                dot += weights[i] *
                       kv_code(tile, padded, attention->type, TILE_PART_VALUES, i, lane_of(c));
            sums[c] += dot * (INT64_C(1) << (step - softmax.lowest_tile_step));
        }
    }
    softmax_divide(&softmax, query, top_score, sums, size);
}

static inline void scalar_attend(const Attention *attention)
{
    for (size_t i = 0; i < attention->count; i++)
        attend_query(attention, &attention->queries[i]);
}

#endif
