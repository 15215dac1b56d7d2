/* The long decimal number behind rt/decimal.h. Every conversion scales one by a power of two, which
 * is exact in base ten, and then rounds once. */
#ifndef RT_DECIMAL_DIGITS_H
#define RT_DECIMAL_DIGITS_H

#include "rt/base.h"

/* A tie between two binary64 values has at most 768 significant digits. Cutting a number to more
 * digits than that never takes it below a tie, and `inexact` tells it from the tie itself. */
enum { DIGITS_MAX = 800 };

/* The value is 0.digit[0]digit[1]... * 10^point. Neither the first digit nor the last is 0, so
 * zero has a count of 0. */
typedef struct {
    uint8_t digit[DIGITS_MAX];
    int count, point;
    bool negative;
    bool inexact; /* the true magnitude is a little greater */
} Digits;

/* IEEE 754 layouts. */
typedef struct {
    int fraction_bits, exponent_bits;
} FloatFormat;
#define FLOAT_FORMAT_32 ((FloatFormat){ 23, 8 })
#define FLOAT_FORMAT_64 ((FloatFormat){ 52, 11 })

/* Sets *d to mantissa * 2^exponent. */
void digits_set(Digits *d, uint64_t mantissa, int exponent);
/* Multiplies by 2^exponent. */
void digits_scale(Digits *d, int exponent);
void digits_drop_trailing_zeros(Digits *d);

/* Whether keeping this many digits (perhaps 0 or fewer) rounds away from zero. */
bool digits_round_up(const Digits *d, int keep);
/* Keeps that many digits, then adds one in the last place if `up`. */
void digits_cut(Digits *d, int keep, bool up);

/* Compares magnitudes: negative, zero or positive. */
int digits_compare(const Digits *a, const Digits *b);

static inline uint8_t digits_at(const Digits *d, int index)
{
    return index >= 0 && index < d->count ? d->digit[index] : 0;
}

#endif
