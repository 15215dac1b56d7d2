/* The exponential of softmax and of the activations. */
#ifndef RT_FIXED_EXP2_H
#define RT_FIXED_EXP2_H

#include "rt/fixed/cubic.h"

enum {
    EXP2_INPUT_BITS = CUBIC_INPUT_BITS,
    EXP2_ZERO_FROM = 31 << EXP2_INPUT_BITS, /* the result is 0 from here on */
    LOG2E_Q30 = 1549082005,
};

/* 2^-x. */
static const Cubic exp2_cubic = {
    { 1028218880, 942880493, 864625460, 792864821, 727060644, 666717294, 611382717, 560640420 },
    { -43500, -39889, -36579, -33543, -30759, -28206, -25865, -23718 },
    { 3769, 3458, 3170, 2908, 2665, 2445, 2241, 2055 },
    { -847, -823, -708, -656, -600, -557, -510, -483 },
};

/* 2^-x in Q30, for any x in Q19. At most 2^30, and exact for whole x up to 30.
 * Error: 2^-19.7 of the result, and then the floor of the last shift. */
static inline uint32_t exp2_neg_q30(uint32_t x_q19)
{
    uint32_t x = MIN(x_q19, (uint32_t)EXP2_ZERO_FROM);
    return (uint32_t)cubic_q30(&exp2_cubic, x % (1u << EXP2_INPUT_BITS)) >> (x >> EXP2_INPUT_BITS);
}

#endif
