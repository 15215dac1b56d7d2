/* SiLU and its kin, Q28 in and out. Each is x * sigmoid(f(x)) for an odd f, which is
 * max(x, 0) - |x| * sigmoid(-f(|x|)): only the small tail needs computing, so x may be any size.
 * Error: at most 2^-19 for each, and SiLU's negative side is within 2^-17 of its own size
 * down to x = -8. */
#ifndef RT_FIXED_ACTIVATION_H
#define RT_FIXED_ACTIVATION_H

#include "rt/fixed/exp2.h"
#include "rt/fixed/round.h"

enum {
    SILU_CAP_Q26 = INT32_MAX, /* the tail is 0 well before each cap */
    GELU_CAP_Q26 = 8 << 26,
    GELU_LINEAR_Q26 = 154498577, /* 2 sqrt(2 / pi) log2(e) */
    GELU_CUBIC_Q26 = 6908404,    /* 0.044715 times that */
    SWISH_RATE_Q29 = 1318268786, /* 1.702 log2(e) */
    SWIGLU_LIMIT_Q28 = 7 << 28,
};

/* 1 / (1 + x), within 2^-18.3 of itself. */
static const Cubic reciprocal_cubic = {
    { 1010580480, 904202915, 818088247, 746950198, 687194270, 636291046, 592408835, 554189155 },
    { -58052, -46474, -38043, -31715, -26843, -23013, -19949, -17458 },
    { 13704, 9811, 7265, 5528, 4304, 3416, 2757, 2256 },
    { -12949, -8242, -5536, -3806, -2754, -2064, -1496, -1132 },
};

/* 1 / (1 + 2^t) in Q30, for t in Q19. */
static inline int64_t sigmoid_tail_q30(int64_t t_q19)
{
    int64_t power = exp2_neg_q30((uint32_t)t_q19);
    int64_t index = MIN(round_shift(power, 30 - CUBIC_INPUT_BITS), (1 << CUBIC_INPUT_BITS) - 1);
    return round_shift(power * cubic_q30(&reciprocal_cubic, (uint32_t)index), 30);
}

static inline int64_t capped_size_q26(int64_t x_q28, int64_t cap_q26)
{
    int64_t size = round_shift((int64_t)magnitude(x_q28), 2);
    return MIN(size, cap_q26);
}

/* Bound, in all: every factor is under 2^31. */
static inline int64_t silu_q28(int64_t x_q28)
{
    int64_t size = capped_size_q26(x_q28, SILU_CAP_Q26);
    int64_t tail = sigmoid_tail_q30(round_shift(size * LOG2E_Q30, 37));
    return MAX(x_q28, 0) - round_shift(size * tail, 28);
}

/* gpt-oss gates swiglu_factor_q28(up) by this. */
static inline int64_t clamped_swish_q28(int64_t x_q28)
{
    int64_t clamped = MIN(x_q28, (int64_t)SWIGLU_LIMIT_Q28);
    int64_t size = capped_size_q26(clamped, SILU_CAP_Q26);
    int64_t tail = sigmoid_tail_q30(round_shift(size * SWISH_RATE_Q29, 36));
    return MAX(clamped, 0) - round_shift(size * tail, 28);
}

static inline int64_t swiglu_factor_q28(int64_t x_q28)
{
    return saturate(x_q28, SWIGLU_LIMIT_Q28) + (1 << 28);
}

/* The tanh form, as GPT-2 has it. */
static inline int64_t gelu_q28(int64_t x_q28)
{
    int64_t size = capped_size_q26(x_q28, GELU_CAP_Q26);
    int64_t square_q24 = round_shift(size * size, 28);
    int64_t factor_q26 = GELU_LINEAR_Q26 + round_shift(square_q24 * GELU_CUBIC_Q26, 24);
    int64_t tail = sigmoid_tail_q30(round_shift(size * factor_q26, 33));
    return MAX(x_q28, 0) - round_shift(size * tail, 28);
}

/* Phi(-a) * exp(a^2 / 2) is 2^-8r, where this is r of 3 a / 16. */
static const Cubic gauss_cubic = {
    { 182058538, 259670281, 319894467, 368214747, 408130726, 441913150, 471078679, 496674251 },
    { 43380, 33100, 26149, 21316, 17844, 15268, 13298, 11756 },
    { -12524, -8398, -5754, -4069, -2972, -2239, -1734, -1373 },
    { 13267, 8831, 5663, 3651, 2450, 1650, 1199, 878 },
};

/* The erf form, x * Phi(x), as BERT has it. Its tail is Phi(-|x|) and not a sigmoid. */
static inline int64_t gelu_erf_q28(int64_t x_q28)
{
    int64_t size = capped_size_q26(x_q28, GELU_CAP_Q26);
    int64_t index = MIN(round_shift(3 * size, 11), (1 << CUBIC_INPUT_BITS) - 1);
    int64_t t_q19 = round_shift(round_shift(size * size, 28) * LOG2E_Q30, 36) +
                    round_shift(cubic_q30(&gauss_cubic, (uint32_t)index), 8);
    return MAX(x_q28, 0) - round_shift(size * exp2_neg_q30((uint32_t)t_q19), 28);
}

#endif
