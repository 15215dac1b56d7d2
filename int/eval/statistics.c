#include "int/eval/statistics.h"

#include "rt/fixed/precise.h"
#include "rt/format.h"

#define LN10_Q40 INT64_C(2531719083691)
#define Z_Q32    UINT64_C(8417981215) /* 1.959964, which 95% of a normal variable is within */

enum { DECIMALS = 6, PLAIN_DIGITS = 6, PRINTED_BITS = 24 };

Statistics statistics_of(const int64_t *values, size_t count)
{
    ASSERT(count >= 1);
    Statistics result = { .max = values[0] };
    int64_t min = values[0];
    for (size_t i = 1; i < count; i++) {
        min = MIN(min, values[i]);
        result.max = MAX(result.max, values[i]);
    }
    Uint128 excess = count / 2;
    for (size_t i = 0; i < count; i++)
        excess += (uint64_t)(values[i] - min);
    result.mean = min + (int64_t)divide_wide(excess, count);
    if (count == 1)
        return result;

    /* Bound: differences are scaled to within 2^31, so the variance is within 2^63. */
    int shift = bit_length((uint64_t)(result.max - min)) - 31;
    Uint128 squares = 0;
    for (size_t i = 0; i < count; i++) {
        int64_t difference = rescale(values[i] - result.mean, shift, INT64_MAX);
        squares += (uint64_t)(difference * difference);
    }
    uint64_t variance = divide_wide(squares, count - 1);
    result.deviation = rescale(square_root(variance), -shift, INT64_MAX);
    result.error = rescale(square_root(variance / count), -shift, INT64_MAX);
    return result;
}

DecimalText statistics_format_exp(int64_t power, int64_t factor)
{
    ASSERT(power >= 0 && factor >= 0);
    /* e^power is 10^tens times 2^twos, and twos is under 4: so 2^(twos - 4) is in range. */
    int64_t tens = power / LN10_Q40;
    uint64_t twos_q56 =
        multiply_shift((uint64_t)(power % LN10_Q40), LOG2E_Q62, STATISTIC_BITS + 62 - 56);
    uint64_t mantissa_q58 = exp2_neg_q62((UINT64_C(4) << 56) - twos_q56);
    /* Bound: 10 * 2^17 * 10^5 is under 2^37, which leaves room for PRINTED_BITS. */
    Uint128 value = multiply_shift(mantissa_q58, (uint64_t)factor, 58);
    for (int64_t i = 0; tens < PLAIN_DIGITS && i < tens; i++)
        value *= 10;
    DecimalText out = decimal_from_fixed((int64_t)(value >> (STATISTIC_BITS - PRINTED_BITS)),
                                         PRINTED_BITS, DECIMALS);
    if (tens >= PLAIN_DIGITS)
        out.len +=
            format_text(out.text + out.len, sizeof out.text - out.len, "e+%lld", (long long)tens);
    return out;
}

int64_t statistics_reach(Statistics values)
{
    return (int64_t)multiply_shift((uint64_t)values.error, Z_Q32, SHARE_BITS);
}

/* (k + z^2 / 2 -+ z sqrt(k (n - k) / n + z^2 / 4)) / (n + z^2), all in Q32.
 * Bound: what is under the root is from 2^31 to 2^55, and is scaled up to fill 64 bits. */
Interval statistics_share_interval(size_t count, size_t n)
{
    ASSERT(count <= n && n >= 1 && n <= 1 << 24);
    uint64_t z_squared = multiply_shift(Z_Q32, Z_Q32, SHARE_BITS);
    uint64_t variance =
        divide_wide((Uint128)(count * (n - count)) << SHARE_BITS, n) + z_squared / 4;
    int half_shift = __builtin_clzll(variance) / 2;
    uint64_t reach =
        multiply_shift(Z_Q32, square_root(variance << 2 * half_shift), SHARE_BITS / 2 + half_shift);
    uint64_t centre = ((uint64_t)count << SHARE_BITS) + z_squared / 2;
    uint64_t divisor = ((uint64_t)n << SHARE_BITS) + z_squared;
    uint64_t high = divide_wide((Uint128)(centre + reach) << SHARE_BITS, divisor);
    return (Interval){ divide_wide((Uint128)(centre - MIN(reach, centre)) << SHARE_BITS, divisor),
                       MIN(high, UINT64_C(1) << SHARE_BITS) };
}
