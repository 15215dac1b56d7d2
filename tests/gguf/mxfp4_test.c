/* tests/gguf/planted_test.sh shows that these fail on small faults. */
#include "gguf/mxfp4.h"

#include <math.h>

#include "gguf/quantize.h"
#include "tests/harness.h"

enum { BYTES = 17 };

typedef union {
    float values[MX_VALUES];
    uint32_t bits[MX_VALUES];
} Values;

static const double sizes[] = { 0, 0.5, 1, 1.5, 2, 3, 4, 6 };

static Values decoded(const uint8_t *block)
{
    Values out;
    CHECK(dequantize_row(GGUF_MXFP4, block, MX_VALUES, out.bits));
    return out;
}

static double nearest(double x)
{
    size_t best = 0;
    for (size_t i = 1; i < COUNT_OF(sizes); i++) {
        double gain = fabs(fabs(x) - sizes[best]) - fabs(fabs(x) - sizes[i]);
        best = gain > 0 || (gain == 0 && i % 2 == 0) ? i : best;
    }
    return copysign(sizes[best], x);
}

/* Values have few significant bits, or are one pattern off that: ties, and their neighbours. */
TEST(mxfp4_scales_the_peak_to_at_most_seven_and_rounds_to_nearest)
{
    for (int trial = 0; trial < 20000; trial++) {
        Values in;
        int64_t top = test_random_range(0, (int64_t)(trial % 254 + 1) << 23);
        double peak = 0;
        for (size_t i = 0; i < MX_VALUES; i++) {
            int64_t size = test_random_range(MAX(top - ((int64_t)(i % 8 * i) << 23), 0), top);
            size = (size >> 20 << 20) + test_random_range(-1, 1);
            in.bits[i] = (uint32_t)MAX(size, 0) | (uint32_t)test_random() << 31;
            peak = fmax(peak, fabsf(in.values[i]));
        }
        uint8_t block[BYTES];
        CHECK(mxfp4_quantize(in.bits, block));
        double scale = ldexp(1, block[0] - 127);
        CHECK_MSG(peak <= 7 * scale && (peak > 3.5 * scale || !block[0]), "%a at %a", peak, scale);
        Values out = decoded(block);
        for (size_t i = 0; i < MX_VALUES; i++)
            CHECK_MSG(out.values[i] == scale * nearest(in.values[i] / scale), "%a became %a",
                      in.values[i], out.values[i]);
    }
}

TEST(mxfp4_keeps_every_value_that_it_can_hold)
{
    for (int trial = 0; trial < 20000; trial++) {
        uint8_t block[BYTES], again[BYTES], mask = (uint8_t)(test_random() % 16 * 17);
        for (size_t i = 1; i < BYTES; i++)
            block[i] = (uint8_t)test_random() & mask;
        block[0] = (uint8_t)(trial % 253);
        Values in = decoded(block);
        CHECK(mxfp4_quantize(in.bits, again));
        Values out = decoded(again);
        CHECK_BYTES(out.bits, in.bits, sizeof in.bits);
    }
}

TEST(mxfp4_refuses_what_would_not_be_finite)
{
    Values in = { .values = { [9] = -0x7p125f } };
    uint8_t block[BYTES];
    CHECK(mxfp4_quantize(in.bits, block));
    CHECK(decoded(block).values[9] == -0x6p125f);
    static const uint32_t bad[] = { 0xff600001, 0x7f800000, 0x7fc00000 };
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        in.bits[9] = bad[i];
        CHECK(!mxfp4_quantize(in.bits, block));
    }
}

TEST(mxfp4_takes_neighbours_from_each_byte_of_pairs)
{
    for (int scale = 0; scale < 253; scale++) {
        uint8_t *pairs = test_random_bytes(MX_VALUES / 2), block[BYTES];
        mxfp4_from_pairs((uint8_t)scale, pairs, block);
        Values out = decoded(block);
        for (size_t i = 0; i < MX_VALUES; i++) {
            int code = i % 2 ? pairs[i / 2] / 16 : pairs[i / 2] % 16;
            CHECK(out.values[i] == ldexp(code < 8 ? sizes[code] : -sizes[code - 8], scale - 127));
        }
    }
}
