/* What the i8 and i4 caches lose, against floating point. */
#include <math.h>

#include "kernels/scalar/attention.h"
#include "tests/harness.h"
#include "tests/kernels/inputs.h"

enum { SIZE = 128, ROUNDS = 60 };

/* Near enough to a bell curve, with a deviation of `size`. */
static double bell(double size)
{
    double sum = 0;
    for (int i = 0; i < 12; i++)
        sum += (double)test_random_range(-(1 << 20), 1 << 20);
    return size * ldexp(sum, -21);
}

/* In place, and with no change of length: twice is no change at all. */
static void rotate_blocks(double *x, size_t order)
{
    for (size_t apart = 1; apart < order; apart *= 2) {
        for (size_t i = 0; i < SIZE; i++) {
            double first = x[i & ~apart], second = x[i | apart];
            if (i & apart)
                continue;
            x[i] = (first + second) * M_SQRT1_2;
            x[i | apart] = (first - second) * M_SQRT1_2;
        }
    }
}

/* Stores x as a key and as a value, and reads one of them back, unrotated. */
static void through_cache(KvType type, TilePart part, double *x)
{
    Value values[SIZE];
    for (size_t i = 0; i < SIZE; i++)
        values[i] = llround(ldexp(x[i], VALUE_FRACTION_BITS));
    Attention attention = input_attention_of(type, SIZE, 1);
    store_position(&attention, 0, values, values);
    const KvTile *tile = attention_tile(&attention, 0);
    bool key = part == TILE_PART_KEYS;
    for (size_t i = 0; i < SIZE; i++)
        x[i] = ldexp(kv_code(tile, SIZE, type, part, 0, key ? i : lane_of(i)),
                     (key ? tile->key_steps[0] : tile->value_steps[0]) - VALUE_FRACTION_BITS);
    if (!key)
        return;
    rotate_blocks(x, BLOCK_COLUMNS);
    for (size_t i = 0; i < SIZE; i++)
        x[i] *= M_SQRT1_2; /* as a query's codes are */
}

typedef enum { AS_A_KEY, NOT_ROTATED, ROTATED_WHOLE } Treatment;

/* The deviation of the error in the channels from `first` to `end`, where the head's own is 1 and
 * channel 5 holds the outlier. A value is quantized as a key is, but never rotated. */
static double error_of(KvType type, Treatment treatment, double outlier, size_t first, size_t end)
{
    double squares = 0;
    for (size_t round = 0; round < ROUNDS; round++) {
        double exact[SIZE], x[SIZE];
        for (size_t i = 0; i < SIZE; i++)
            x[i] = exact[i] = bell(1) + (i == 5 ? outlier : 0);
        rotate_blocks(x, treatment == ROTATED_WHOLE ? SIZE : 1);
        through_cache(type, treatment == AS_A_KEY ? TILE_PART_KEYS : TILE_PART_VALUES, x);
        rotate_blocks(x, treatment == ROTATED_WHOLE ? SIZE : 1);
        for (size_t i = first; i < end; i++)
            squares += pow(x[i] - exact[i], 2);
    }
    return sqrt(squares / (double)(ROUNDS * (end - first)));
}

/* Q8_0 leaves 0.0054 of such numbers, and Q4_0 0.086. */
TEST(small_cache_is_as_close_as_its_bits_allow)
{
    for (Treatment treatment = AS_A_KEY; treatment <= NOT_ROTATED; treatment++) {
        CHECK(error_of(KV_I8, treatment, 0, 0, SIZE) < 0.0058);
        CHECK(error_of(KV_I4, treatment, 0, 0, SIZE) < 0.078);
    }
}

TEST(small_cache_keeps_an_outlier_to_its_own_block)
{
    for (KvType type = KV_I8; type <= KV_I4; type++) {
        double calm = error_of(type, AS_A_KEY, 0, BLOCK_COLUMNS, SIZE);
        double by_blocks = error_of(type, AS_A_KEY, 60, BLOCK_COLUMNS, SIZE);
        double whole = error_of(type, ROTATED_WHOLE, 60, BLOCK_COLUMNS, SIZE);
        CHECK_MSG(by_blocks < 1.2 * calm && whole > 2.5 * calm, "%g calm, %g by blocks, %g whole",
                  calm, by_blocks, whole);
        CHECK(error_of(type, AS_A_KEY, 30, 0, BLOCK_COLUMNS) <
              0.8 * error_of(type, NOT_ROTATED, 30, 0, BLOCK_COLUMNS));
    }
}

static double norm_of(const int16_t *codes, size_t count)
{
    double squares = 0;
    for (size_t i = 0; i < count; i++)
        squares += pow(codes[i], 2);
    return sqrt(squares);
}

TEST(small_cache_keeps_the_norms_that_bound_a_score)
{
    for (size_t round = 0; round < 40 * (size_t)VALUE_KINDS; round++) {
        size_t size = 2 * (size_t)test_random_range(1, round % 7 ? 40 : MAX_HEAD_SIZE / 2);
        size_t padded = padded_head_size(size);
        const Value *x = input_values((ValueKind)(round % VALUE_KINDS), size);
        Attention attention = input_attention_of(round % 2 ? KV_I8 : KV_I4, size, 1);
        store_position(&attention, 0, x, x);
        add_query(&attention, x, 1);
        int16_t key[MAX_HEAD_SIZE], query[MAX_HEAD_SIZE];
        query_codes(&attention, attention.queries, 0, query);
        for (size_t i = 0; i < padded; i++)
            key[i] = (int16_t)kv_code(attention_tile(&attention, 0), padded, attention.type,
                                      TILE_PART_KEYS, 0, i);
        CHECK(norm_of(query, padded) <= 23085 && norm_of(key, padded) <= 46170);
    }
}

TEST(small_cache_levels_are_iq4s_and_the_nearest)
{
    for (unsigned i = 0; i < TABLE_LEVELS; i++)
        CHECK_EQ(i4_level(i), code_level(TABLE_IQ4, i) - IQ4_ZERO);
    for (int32_t scale = 1; scale <= SMALL_LIMIT; scale += 7) {
        size_t wrong = 0;
        for (int32_t x = -SMALL_LIMIT * scale; x <= SMALL_LIMIT * scale; x++) {
            wrong += i8_level(x, scale) != (int32_t)floor((double)x / scale + 0.5);
            for (unsigned i = 0; i < TABLE_LEVELS; i++)
                wrong += i4_error(x, -scale) > pow(x + i4_level(i) * scale, 2);
        }
        CHECK_EQ(wrong, 0);
    }
}
