#include "int/eval/statistics.h"

#include <math.h>
#include <stdlib.h>

#include "tests/harness.h"

#define ONE (INT64_C(1) << STATISTIC_BITS)

TEST(statistics_match_double_precision_at_every_scale)
{
    for (int bits = 0; bits <= 60; bits++) {
        size_t count = (size_t)test_random_range(2, 300);
        int64_t values[300];
        long double sum = 0;
        int64_t max = INT64_MIN;
        for (size_t i = 0; i < count; i++) {
            values[i] = test_random_range(-(INT64_C(1) << bits), INT64_C(1) << bits);
            sum += (long double)values[i];
            max = MAX(max, values[i]);
        }
        long double mean = sum / (long double)count;
        long double squares = 0;
        for (size_t i = 0; i < count; i++)
            squares += powl((long double)values[i] - mean, 2);
        long double deviation = sqrtl(squares / (long double)(count - 1));
        long double slack = 1 + ldexpl(1, bits - 28);
        Statistics got = statistics_of(values, count);
        CHECK_EQ(got.max, max);
        CHECK(fabsl((long double)got.mean - mean) <= 1);
        CHECK(fabsl((long double)got.deviation - deviation) <= slack);
        CHECK(fabsl((long double)got.error - deviation / sqrtl((long double)count)) <= slack);
    }
}

TEST(statistics_of_one_value_have_no_spread)
{
    Statistics got = statistics_of((const int64_t[]){ -7 }, 1);
    CHECK(got.mean == -7 && got.max == -7 && got.deviation == 0 && got.error == 0);
}

TEST(statistics_print_exponentials_of_any_size)
{
    for (int round = 0; round < 500; round++) {
        int64_t power = test_random_range(0, (round % 2 ? 16 : 600) * ONE);
        double expected = exp(ldexp((double)power, -STATISTIC_BITS)) * 0.75;
        double got = strtod(statistics_format_exp(power, ONE / 4 * 3).text, NULL);
        CHECK_MSG(fabs(got - expected) <= 1e-6 * expected, "%.9g, not %.9g", got, expected);
    }
    DecimalText one = statistics_format_exp(0, ONE);
    CHECK_STR(decimal_str(&one), "1.000000");
    DecimalText largest = statistics_format_exp(65536 * ONE, ONE);
    CHECK_STR(decimal_str(&largest), "8.378495e+28461");
}

TEST(statistics_share_interval_is_wilsons)
{
    const double z = 1.959963984540054;
    for (int round = 0; round < 2000; round++) {
        int64_t trials = test_random_range(1, 1 << (round % 25));
        int64_t count = round % 3 ? test_random_range(0, trials) : trials * (round & 1);
        Interval got = statistics_share_interval((size_t)count, (size_t)trials);
        double n = (double)trials, p = (double)count / n;
        double centre = (p + z * z / (2 * n)) / (1 + z * z / n);
        double reach = z * sqrt(p * (1 - p) / n + z * z / (4 * n * n)) / (1 + z * z / n);
        CHECK(fabs(ldexp((double)got.low, -SHARE_BITS) - (centre - reach)) < 0x1p-29);
        CHECK(fabs(ldexp((double)got.high, -SHARE_BITS) - (centre + reach)) < 0x1p-29);
    }
}
