/* The reference is libc: strtod, strtof and printf are exact in glibc and musl. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "rt/decimal.h"
#include "rt/str.h"
#include "tests/harness.h"

static double as_double(uint64_t bits)
{
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static float as_float(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static void check_reads_as_libc(const char *text)
{
    double wide = strtod(text, NULL);
    float narrow = strtof(text, NULL);
    uint64_t bits64 = 0, expected64;
    uint32_t bits32 = 0, expected32;
    memcpy(&expected64, &wide, sizeof wide);
    memcpy(&expected32, &narrow, sizeof narrow);
    DecimalStatus status = decimal_to_f64(str_from_c(text), &bits64);
    CHECK_MSG(isinf(wide) ? status == DECIMAL_OUT_OF_RANGE : !status && bits64 == expected64,
              "f64 of %s", text);
    status = decimal_to_f32(str_from_c(text), &bits32);
    CHECK_MSG(isinf(narrow) ? status == DECIMAL_OUT_OF_RANGE : !status && bits32 == expected32,
              "f32 of %s", text);
}

TEST(decimal_reads_edge_cases_as_libc)
{
    char cases[] = "0 -0.0 1e-5 -0.7 +.5 5. 1e23 9007199254740993 1e400 -1e-400 4.9e-324 7e-46 "
                   "2.4703282292062327e-324 2.4703282292062328e-324 2.2250738585072011e-308 "
                   "1.7976931348623158e308 1.7976931348623159e308 3.4028235e38 3.4028236e38 "
                   "7.1e-46 1.17549430e-38 0e99999999999999999999 1e-99999999999999999999 "
                   "1e99999999999999999999 0.000000000000000000000000000001e30";
    for (char *text = strtok(cases, " "); text; text = strtok(NULL, " "))
        check_reads_as_libc(text);
}

TEST(decimal_reads_random_text_as_libc)
{
    for (int i = 0; i < 10000; i++) {
        char text[64];
        int reach = i % 2 ? 350 : 60;
        snprintf(text, sizeof text, "%lld.%llue%d", (long long)test_random() >> (i % 64),
                 (unsigned long long)test_random() >> (i % 61),
                 (int)test_random_range(-reach, reach));
        check_reads_as_libc(text);
    }
}

TEST(decimal_reads_ties_and_their_neighbours_as_libc)
{
    for (int i = 0; i < 1000; i++) {
        uint64_t bits = test_random() >> (i % 4 ? 2 : 11);
        uint32_t narrow = (uint32_t)(bits >> 8) % 0x7F7FFFFF;
        long double tie = i % 3 ? ((long double)as_double(bits) + as_double(bits + 1)) / 2
                                : ((long double)as_float(narrow) + as_float(narrow + 1)) / 2;
        char text[1000];
        snprintf(text, sizeof text, "%.900Le", tie);
        check_reads_as_libc(text);
        text[test_random_range(770, 900)] = '1';
        check_reads_as_libc(text);
    }
}

static int significant_digits(const char *text)
{
    int seen = 0, significant = 0;
    for (; *text && *text != 'e'; text++) {
        seen += *text >= (seen ? '0' : '1');
        if (*text >= '1')
            significant = seen;
    }
    return significant;
}

static double read_back(const char *text, bool narrow)
{
    return narrow ? strtof(text, NULL) : strtod(text, NULL);
}

static void check_shortest(const char *text, double value, bool narrow)
{
    CHECK_MSG(read_back(text, narrow) == value, "%s does not read back", text);
    int digits = significant_digits(text);
    char other[64];
    if (digits > 1) {
        snprintf(other, sizeof other, "%.*e", digits - 2, value);
        CHECK_MSG(read_back(other, narrow) != value, "%s is shorter than %s", other, text);
    }
    snprintf(other, sizeof other, "%.*e", MAX(digits - 1, 0), value);
    if (read_back(other, narrow) == value)
        CHECK_MSG(strtold(other, NULL) == strtold(text, NULL), "%s is nearer than %s", other, text);
}

TEST(decimal_writes_the_shortest_text_that_reads_back)
{
    for (uint64_t i = 0; i < 8000; i++) {
        uint64_t wide = i < 2047 ? i << 52 : test_random();
        uint32_t narrow = (uint32_t)(i < 255 ? i << 23 : test_random());
        if (isfinite(as_double(wide)))
            check_shortest(decimal_from_f64(wide).text, as_double(wide), false);
        if (isfinite(as_float(narrow)))
            check_shortest(decimal_from_f32(narrow).text, as_float(narrow), true);
    }
}

TEST(decimal_lays_floats_out_as_python)
{
    char cases[] = "0.0 -0.0 1.0 0.1 0.0001 1e-05 1000000000000000.0 1e+16 1e+23 5e-324 -1.5e-07 "
                   "1.7976931348623157e+308 5.684341886080802e-14 123456.789 inf -inf nan";
    for (char *text = strtok(cases, " "); text; text = strtok(NULL, " ")) {
        double value = strtod(text, NULL);
        uint64_t bits;
        memcpy(&bits, &value, sizeof bits);
        DecimalText written = decimal_from_f64(bits);
        CHECK_STR(decimal_str(&written), text);
    }
}

TEST(decimal_writes_fixed_point_as_printf)
{
    for (int i = 0; i < 20000; i++) {
        int64_t value = i < 65 ? INT64_MIN : (int64_t)test_random() >> test_random_range(0, 63);
        unsigned bits = (unsigned)i % 65, digits = (unsigned)test_random_range(0, i % 4 ? 8 : 63);
        long double exact = (long double)value / (long double)((unsigned __int128)1 << bits);
        char expected[128];
        snprintf(expected, sizeof expected, "%.*Lf", (int)digits, exact);
        bool negative_zero = expected[0] == '-' && strtod(expected, NULL) == 0;
        DecimalText written = decimal_from_fixed(value, bits, digits);
        CHECK_STR(decimal_str(&written), expected + negative_zero);

        int64_t back = 0;
        written = decimal_from_fixed(value, bits, 20); /* 10^-20 < 2^-65 */
        CHECK_EQ(decimal_to_fixed(decimal_str(&written), bits, &back), DECIMAL_OK);
        CHECK_EQ(back, value);
    }
}

TEST(decimal_reads_fixed_point)
{
    static const struct {
        const char *text;
        unsigned bits;
        int64_t value;
    } cases[] = {
        { "1e-5", 32, 42950 }, { "-0.7", 16, -45875 }, { "0.5", 0, 0 },
        { "1.5", 0, 2 },       { "-2.5", 0, -2 },      { "0.50000000000000000000001", 0, 1 },
        { "1e-999", 64, 0 },   { "0e999", 64, 0 },     { "-0.5", 64, INT64_MIN },
    };
    int64_t value = 0;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CHECK_EQ(decimal_to_fixed(str_from_c(cases[i].text), cases[i].bits, &value), DECIMAL_OK);
        CHECK_EQ(value, cases[i].value);
    }
    CHECK_EQ(decimal_to_fixed(STR("0.5"), 64, &value), DECIMAL_OUT_OF_RANGE);
    CHECK_EQ(decimal_to_fixed(STR("2147483647.9999999999"), 32, &value), DECIMAL_OUT_OF_RANGE);
    CHECK_EQ(decimal_to_fixed(STR("1e999999999999999999999"), 0, &value), DECIMAL_OUT_OF_RANGE);
    CHECK_EQ(value, INT64_MIN);
    CHECK_EQ(decimal_sign(STR("-1e-999")), -1);
    CHECK_EQ(decimal_sign(STR("-0.0")), 0);
}

TEST(decimal_reads_whole_numbers)
{
    int64_t value = 0;
    uint64_t unsigned_value = 0;
    CHECK(!decimal_to_i64(STR("1.0"), &value) && value == 1);
    CHECK(!decimal_to_i64(STR("-1.25e3"), &value) && value == -1250);
    CHECK(!decimal_to_i64(STR("-9223372036854775808"), &value) && value == INT64_MIN);
    CHECK(!decimal_to_u64(STR("-0"), &unsigned_value) && unsigned_value == 0);
    CHECK(!decimal_to_u64(STR("18446744073709551615"), &unsigned_value));
    CHECK_EQ(decimal_to_i64(STR("9223372036854775808"), &value), DECIMAL_OUT_OF_RANGE);
    CHECK_EQ(decimal_to_i64(STR("1.5"), &value), DECIMAL_NOT_WHOLE);
    CHECK_EQ(decimal_to_i64(STR("1e-999"), &value), DECIMAL_NOT_WHOLE);
    CHECK_EQ(decimal_to_u64(STR("18446744073709551616"), &unsigned_value), DECIMAL_OUT_OF_RANGE);
    CHECK_EQ(decimal_to_u64(STR("-1"), &unsigned_value), DECIMAL_OUT_OF_RANGE);
    CHECK(value == INT64_MIN && unsigned_value == UINT64_MAX);
}

TEST(decimal_refuses_malformed_text)
{
    static const char *const cases[] = { "",   "-",  ".",   "e5",  "1e",  "1e+",   "1.2.3",
                                         " 1", "1 ", "0x1", "1,5", "nan", "1e1.0", "--1" };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        int64_t value;
        CHECK_EQ(decimal_to_fixed(str_from_c(cases[i]), 8, &value), DECIMAL_MALFORMED);
    }
}
