#include "int/model/pooling.h"

#include "rt/fixed/ieee.h"
#include "rt/fixed/precise.h"

#define ONE_Q62 (UINT64_C(1) << 62)

void pooling_mean(const Int128 *sums, size_t width, size_t count, Value *out)
{
    Int128 lift = (Int128)VALUE_LIMIT * (Int128)count + (Int128)(count / 2);
    for (size_t i = 0; i < width; i++)
        out[i] = (Value)divide_wide((Uint128)(sums[i] + lift), count) - VALUE_LIMIT;
}

/* e^-|x|, which stops falling at |x| = 40. */
static uint64_t fall_q62(int64_t x_q28)
{
    uint64_t size = MIN(magnitude(x_q28), UINT64_C(40) << VALUE_FRACTION_BITS);
    return exp2_neg_q62(multiply_shift(size, LOG2E_Q62, 34));
}

void pooling_tanh(Value *x, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t fall = fall_q62(2 * x[i]);
        Value size =
            (Value)divide_wide((Uint128)(ONE_Q62 - fall) << VALUE_FRACTION_BITS, ONE_Q62 + fall);
        x[i] = x[i] < 0 ? -size : size;
    }
}

uint32_t pooling_probability(Value first, Value second)
{
    uint64_t fall = fall_q62(first - second), share = first >= second ? ONE_Q62 : fall;
    return ieee_encode(IEEE_F32, (int64_t)divide_wide((Uint128)share << 62, ONE_Q62 + fall), -62);
}

void pooling_plain(const Value *x, size_t count, uint32_t *out)
{
    for (size_t i = 0; i < count; i++)
        out[i] = ieee_encode(IEEE_F32, x[i], -VALUE_FRACTION_BITS);
}

/* Bound: 2^16 squares of at most 2^46. The largest is at least 2^44, so the root has 32 bits. */
void pooling_unit(const Value *x, size_t count, uint32_t *out)
{
    int shift = widest_bits(x, count) - 30;
    uint64_t total = 0;
    for (size_t i = 0; i < count; i++) {
        int64_t narrow = rescale(x[i], shift, INT32_MAX);
        total += (uint64_t)round_shift(narrow * narrow, 14);
    }
    total = MAX(total, 1);
    int half = (64 - bit_length(total)) / 2;
    int64_t root = square_root(total << 2 * half);
    for (size_t i = 0; i < count; i++) {
        int64_t scaled = rescale(x[i], shift, INT32_MAX) * (INT64_C(1) << 32);
        out[i] = ieee_encode(IEEE_F32, scaled / root, half - 39); /* rounds towards zero */
    }
}
