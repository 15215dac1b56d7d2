/* Means, spreads, intervals and exponentials for reports. */
#ifndef INT_EVAL_STATISTICS_H
#define INT_EVAL_STATISTICS_H

#include "rt/decimal.h"

enum { STATISTIC_BITS = 40 }; /* fraction bits of natural logarithms in reports */

/* In the format of the values. Both spreads are 0 for a single value. */
typedef struct {
    int64_t mean, max;
    int64_t deviation; /* the sample's standard deviation */
    int64_t error;     /* the standard error of the mean */
} Statistics;

/* At least one value, each within 2^60. */
Statistics statistics_of(const int64_t *values, size_t count);

/* factor * e^power as a JSON number: six decimals, and an exponent if e^power reaches a million.
 * Both have STATISTIC_BITS fraction bits and are from 0 to 2^17. */
DecimalText statistics_format_exp(int64_t power, int64_t factor);

/* How far the mean's 95% interval reaches either way, if the values are independent. */
int64_t statistics_reach(Statistics values);

enum { SHARE_BITS = 32 };

typedef struct {
    uint64_t low, high;
} Interval;

/* Wilson's 95% interval for `count` successes in n trials, with SHARE_BITS fraction bits and within
 * 2^-29. n is 1 to 2^24. */
Interval statistics_share_interval(size_t count, size_t n);

#endif
