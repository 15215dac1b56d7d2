/* The logistic function, Q28 in and out. Error: at most 2^-19. */
#ifndef RT_FIXED_LOGISTIC_H
#define RT_FIXED_LOGISTIC_H

#include "rt/fixed/activation.h"

static inline int64_t logistic_q28(int64_t x_q28)
{
    int64_t size = capped_size_q26(x_q28, SILU_CAP_Q26);
    int64_t tail = round_shift(sigmoid_tail_q30(round_shift(size * LOG2E_Q30, 37)), 2);
    return x_q28 < 0 ? tail : (1 << 28) - tail;
}

#endif
