#include "rt/fixed/precise.h"

#define ONE_Q62     (UINT64_C(1) << 62)
#define HALF_PI_Q62 UINT64_C(0x6487ed5110b4611a)

/* floor(2^62 / n!), the coefficients of both series below. */
static const uint64_t inverse_factorial[] = {
    ONE_Q62,
    ONE_Q62,
    ONE_Q62 / 2,
    ONE_Q62 / 6,
    ONE_Q62 / 24,
    ONE_Q62 / 120,
    ONE_Q62 / 720,
    ONE_Q62 / 5040,
    ONE_Q62 / 40320,
    ONE_Q62 / 362880,
    ONE_Q62 / 3628800,
    ONE_Q62 / 39916800,
    ONE_Q62 / 479001600,
    ONE_Q62 / 6227020800,
    ONE_Q62 / 87178291200,
    ONE_Q62 / 1307674368000,
    ONE_Q62 / 20922789888000,
    ONE_Q62 / 355687428096000,
};

/* One 32-bit digit of a long division by a divisor whose top bit is set. The estimate from the
 * divisor's upper half is at most two too large. */
static uint64_t divide_digit(Uint128 *rest, uint64_t divisor)
{
    uint64_t digit = MIN((uint64_t)(*rest >> 32) / (divisor >> 32), (uint64_t)UINT32_MAX);
    while ((Uint128)digit * divisor > *rest)
        digit--;
    *rest -= (Uint128)digit * divisor;
    return digit;
}

uint64_t divide_wide(Uint128 dividend, uint64_t divisor)
{
    ASSERT(dividend >> 64 < divisor);
    if (!(dividend >> 64))
        return (uint64_t)dividend / divisor;
    int shift = 64 - bit_length(divisor);
    dividend <<= shift;
    divisor <<= shift;
    Uint128 rest = dividend >> 32;
    uint64_t high = divide_digit(&rest, divisor);
    rest = rest << 32 | (uint32_t)dividend;
    return high << 32 | divide_digit(&rest, divisor);
}

/* The sum of (-x)^i / (first + i * stride)! up to the term in last!, by Horner's rule; x < 1, Q64.
 * The terms shrink, so no partial result is negative. */
static uint64_t alternating_series(uint64_t x_q64, int first, int stride, int last)
{
    uint64_t sum = inverse_factorial[last];
    for (int n = last - stride; n >= first; n -= stride)
        sum = inverse_factorial[n] - multiply_shift(sum, x_q64, 64);
    return sum;
}

uint64_t exp2_neg_q62(uint64_t x_q56)
{
    uint64_t whole = x_q56 >> 56;
    if (whole > 62)
        return 0;
    /* The first term left out is ln(2)^18 / 18! < 2^-62. */
    return alternating_series(multiply_shift(x_q56 << 8, LN2_Q64, 64), 0, 1, 17) >> whole;
}

int64_t log2_q56(uint64_t x)
{
    ASSERT(x >= 1);
    int64_t result = bit_length(x) - 1;
    uint64_t mantissa = x << (63 - result); /* Q63, from 1 up to 2 */
    /* Squaring doubles the logarithm, and so moves its next bit before the point. */
    for (int i = 0; i < 56; i++) {
        Uint128 square = (Uint128)mantissa * mantissa;
        int bit = (int)(square >> 127);
        mantissa = (uint64_t)(square >> (63 + bit));
        result = result * 2 + bit;
    }
    return result;
}

Rotation rotation_q30(uint64_t phase)
{
    /* The nearest quarter turn leaves an angle of at most pi / 4 either way. */
    uint64_t quarter = (phase + (ONE_Q62 >> 1)) >> 62;
    int64_t rest = (int64_t)(phase - (quarter << 62));
    uint64_t angle = multiply_shift(magnitude(rest), HALF_PI_Q62, 60); /* radians, Q64 */
    uint64_t square = multiply_shift(angle, angle, 64);
    /* The first term left out is (pi / 4)^13 / 13! < 2^-37. */
    uint64_t sine_q62 = multiply_shift(alternating_series(square, 1, 2, 11), angle, 64);
    int32_t cosine = (int32_t)round_shift((int64_t)alternating_series(square, 0, 2, 12), 32);
    int32_t sine = (int32_t)round_shift((int64_t)sine_q62, 32);
    if (rest < 0)
        sine = -sine;
    Rotation turned = quarter & 1 ? (Rotation){ -sine, cosine } : (Rotation){ cosine, sine };
    return quarter & 2 ? (Rotation){ -turned.cosine, -turned.sine } : turned;
}
