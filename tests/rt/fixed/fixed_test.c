/* Every fixed-point function against libm, held to the error that its header states. */
#include <math.h>
#include <string.h>

#include "rt/fixed/activation.h"
#include "rt/fixed/ieee.h"
#include "rt/fixed/precise.h"
#include "tests/harness.h"

static uint64_t any_size(void)
{
    uint64_t bits = test_random();
    return bits >> test_random_range(0, 63);
}

TEST(fixed_rounding_sends_ties_upward)
{
    CHECK_EQ(round_shift(5, 1), 3);
    CHECK_EQ(round_shift(-5, 1), -2);
    CHECK_EQ(round_shift(-7, 2), -2);
    CHECK_EQ(round_shift(-7, 0), -7);
    CHECK_EQ(rescale(INT64_MAX, 1, INT64_MAX), INT64_C(1) << 62);
    CHECK_EQ(rescale(INT64_MIN, 64, INT64_MAX), 0);
    CHECK_EQ(rescale(-1, -500, 99), -99);
    CHECK_EQ(rescale(0, -500, 99), 0);
    for (int i = 0; i < 100000; i++) {
        int64_t x = (int64_t)(any_size() >> 1) * (i % 2 ? 1 : -1);
        int64_t limit = (int64_t)(any_size() >> 1);
        int shift = (int)test_random_range(-63, 70);
        Int128 exact = shift > 0 ? ((Int128)x + ((Int128)1 << (shift - 1))) >> shift
                                 : (Int128)x * ((Int128)1 << -shift);
        CHECK_EQ(rescale(x, shift, limit), exact > limit ? limit : exact < -limit ? -limit : exact);
    }
}

TEST(fixed_least_step_is_the_least)
{
    for (int i = 0; i < 100000; i++) {
        uint64_t limit = (any_size() >> 20) + 1;
        uint64_t size = i % 2 ? any_size() : (limit << i % 19) + (uint64_t)(i % 3) - 1;
        int step = least_step(size, limit);
        CHECK(size <= (Uint128)limit << step);
        CHECK(step == 0 || size > (Uint128)limit << (step - 1));
    }
}

TEST(fixed_division_and_root_are_floors)
{
    for (int i = 0; i < 100000; i++) {
        uint64_t divisor = i % 7 ? any_size() | 1 : UINT64_MAX - (uint64_t)i / 7;
        Uint128 dividend = (Uint128)(i % 3 ? test_random() % divisor : divisor - 1) << 64;
        dividend |= i % 5 ? test_random() : UINT64_MAX;
        CHECK_EQ(divide_wide(dividend, divisor), dividend / divisor);

        uint64_t half = any_size() >> 32,
                 x = i % 2 ? any_size() : half * half - (uint64_t)(i % 4 / 2);
        Uint128 root = square_root(x);
        CHECK(root * root <= x && (root + 1) * (root + 1) > x);
    }
}

TEST(fixed_ieee_patterns_match_the_hardware)
{
    for (int i = 0; i < 200000; i++) {
        uint32_t bits = (uint32_t)test_random();
        float single;
        memcpy(&single, &bits, sizeof single);
        CHECK_EQ(ieee_is_finite(IEEE_F32, bits), isfinite(single) != 0);
        Dyadic value = ieee_decode(IEEE_F32, bits);
        CHECK(!isfinite(single) || ldexp(value.mantissa, value.exponent) == single);

        int64_t mantissa = (int64_t)(any_size() >> 1 | 1) * (i % 2 ? 1 : -1);
        int exponent = (int)test_random_range(-220, 130);
        single = (float)ldexpl(mantissa, exponent);
        memcpy(&bits, &single, sizeof bits);
        CHECK_EQ(ieee_encode(IEEE_F32, mantissa, exponent), bits);
    }
    for (uint32_t half = 1; half < ieee_infinity(IEEE_F16); half++) {
        Dyadic value = ieee_decode(IEEE_F16, half);
        CHECK_EQ(ieee_encode(IEEE_F16, value.mantissa, value.exponent), half);
    }
    CHECK_EQ(ieee_to_fixed(IEEE_F16, 0x7bff, 0, INT64_MAX), 65504);
    CHECK_EQ(ieee_to_fixed(IEEE_F16, 0x8001, 24, INT64_MAX), -1);
    CHECK_EQ(ieee_to_fixed(IEEE_BF16, 0xbfc0, 1, INT64_MAX), -3);
}

TEST(fixed_exp2_is_within_its_bound_on_every_fraction)
{
    for (uint32_t x = 0; x < 1u << EXP2_INPUT_BITS; x++) {
        double exact = exp2(30 - ldexp(x, -EXP2_INPUT_BITS));
        CHECK_MSG(fabs(exp2_neg_q30(x) / exact - 1) <= exp2(-19.7), "x = %u", x);
        CHECK(exp2_neg_q30(x) <= 1u << 30);
        double reciprocal = cubic_q30(&reciprocal_cubic, x) * (1 + ldexp(x, -CUBIC_INPUT_BITS));
        CHECK_MSG(fabs(ldexp(reciprocal, -30) - 1) <= exp2(-18.3), "x = %u", x);
    }
    for (uint32_t whole = 0; whole <= 30; whole++)
        CHECK_EQ(exp2_neg_q30(whole << EXP2_INPUT_BITS), 1 << (30 - whole));
    CHECK_EQ(exp2_neg_q30(EXP2_ZERO_FROM), 0);
    CHECK_EQ(exp2_neg_q30(UINT32_MAX), 0);
}

TEST(fixed_activations_are_within_their_bounds)
{
    for (int i = 0; i < 400000; i++) {
        int64_t range = INT64_C(1) << (i % 4 ? 31 : test_random_range(0, 54));
        int64_t x_q28 = test_random_range(-range, range);
        long double x = ldexpl(x_q28, -28), silu = x / (1 + expl(-x));
        long double gelu = x / 2 * (1 + tanhl(sqrtl(2 / M_PIl) * (x + 0.044715L * x * x * x)));
        long double silu_error = fabsl(ldexpl(silu_q28(x_q28), -28) - silu);
        CHECK_MSG(silu_error <= 0x1p-19, "SiLU(%Lg) is off by %Lg", x, silu_error);
        if (x >= -8 && x < -0.01)
            CHECK_MSG(silu_error <= 0x1p-17 * -silu, "SiLU(%Lg) is off by %Lg", x, silu_error);
        CHECK_MSG(fabsl(ldexpl(gelu_q28(x_q28), -28) - gelu) <= 0x1p-19, "GELU(%Lg)", x);
        long double swish = fminl(x, 7) / (1 + expl(-1.702L * fminl(x, 7)));
        CHECK_MSG(fabsl(ldexpl(clamped_swish_q28(x_q28), -28) - swish) <= 0x1p-19, "swish(%Lg)", x);
        CHECK(ldexpl(swiglu_factor_q28(x_q28), -28) == fmaxl(fminl(x, 7), -7) + 1);
        long double exact = x / 2 * erfcl(-x / sqrtl(2));
        CHECK_MSG(fabsl(ldexpl(gelu_erf_q28(x_q28), -28) - exact) <= 0x1p-19, "erf GELU(%Lg)", x);
    }
}

TEST(fixed_precise_functions_are_within_their_bounds)
{
    for (int i = 0; i < 50000; i++) {
        uint64_t x = any_size() | 1;
        CHECK(fabsl(ldexpl(exp2_neg_q62(x), -62) - exp2l(-ldexpl(x, -56))) <= 0x1p-58L);
        CHECK(fabsl(ldexpl(log2_q56(x), -56) - log2l(x)) <= 0x1p-55L);

        uint64_t phase = i % 2 ? test_random() : ((uint64_t)i << 60) + (uint64_t)(i % 3) - 1;
        long double angle = ldexpl(phase, -64) * 2 * M_PIl;
        Rotation turn = rotation_q30(phase);
        CHECK(fabsl(turn.cosine - ldexpl(cosl(angle), 30)) <= 1);
        CHECK(fabsl(turn.sine - ldexpl(sinl(angle), 30)) <= 1);
    }
    for (uint64_t whole = 0; whole <= 62; whole++) {
        CHECK_EQ(exp2_neg_q62(whole << 56), UINT64_C(1) << (62 - whole));
        CHECK_EQ(log2_q56(UINT64_C(1) << whole), whole << 56);
    }
}
