#include "rt/decimal_digits.h"

/* A step's running value stays below 10 * 2^60 < 2^64, and its carry below 2^60 < 10^19. */
enum { STEP_BITS = 60, STEP_DIGITS = 19 };

void digits_drop_trailing_zeros(Digits *d)
{
    while (d->count > 0 && d->digit[d->count - 1] == 0)
        d->count--;
    if (d->count == 0)
        d->point = 0;
}

static void multiply(Digits *d, int bits)
{
    uint8_t product[DIGITS_MAX + STEP_DIGITS];
    int end = d->count + STEP_DIGITS, begin = end;
    uint64_t carry = 0;
    for (int i = d->count - 1; i >= 0 || carry; i--) {
        carry += (uint64_t)digits_at(d, i) << bits;
        product[--begin] = (uint8_t)(carry % 10);
        carry /= 10;
    }
    d->point += end - begin - d->count;
    for (; end - begin > DIGITS_MAX; end--)
        d->inexact |= product[end - 1] != 0;
    d->count = end - begin;
    memcpy(d->digit, product + begin, (size_t)d->count);
    digits_drop_trailing_zeros(d);
}

/* Long division in place: the quotient's digits trail the ones being read. */
static void divide(Digits *d, int bits)
{
    int read = 0, written = 0;
    uint64_t rest = 0;
    while (rest >> bits == 0)
        rest = rest * 10 + digits_at(d, read++);
    d->point -= read - 1;
    while ((rest || read < d->count) && written < DIGITS_MAX) {
        d->digit[written++] = (uint8_t)(rest >> bits);
        rest = (rest & (((uint64_t)1 << bits) - 1)) * 10 + digits_at(d, read++);
    }
    d->inexact |= rest != 0;
    d->count = written;
    digits_drop_trailing_zeros(d);
}

void digits_scale(Digits *d, int exponent)
{
    if (d->count == 0)
        return;
    for (int bits = exponent; bits > 0; bits -= STEP_BITS)
        multiply(d, MIN(bits, STEP_BITS));
    for (int bits = -exponent; bits > 0; bits -= STEP_BITS)
        divide(d, MIN(bits, STEP_BITS));
}

void digits_set(Digits *d, uint64_t mantissa, int exponent)
{
    d->negative = d->inexact = false;
    d->count = 0;
    for (uint64_t rest = mantissa; rest; rest /= 10)
        d->count++;
    d->point = d->count;
    for (int i = d->count - 1; i >= 0; i--, mantissa /= 10)
        d->digit[i] = (uint8_t)(mantissa % 10);
    digits_drop_trailing_zeros(d);
    digits_scale(d, exponent);
}

bool digits_round_up(const Digits *d, int keep)
{
    uint8_t next = digits_at(d, keep);
    bool tie = next == 5 && keep + 1 == d->count && !d->inexact;
    return tie ? digits_at(d, keep - 1) % 2 == 1 : next >= 5;
}

void digits_cut(Digits *d, int keep, bool up)
{
    if (keep >= d->count)
        return;
    d->inexact = false;
    d->count = MAX(keep, 0);
    if (!up) {
        digits_drop_trailing_zeros(d);
        return;
    }
    while (d->count > 0 && d->digit[d->count - 1] == 9)
        d->count--;
    if (d->count > 0) {
        d->digit[d->count - 1]++;
    } else {
        d->digit[d->count++] = 1;
        d->point++;
    }
}

int digits_compare(const Digits *a, const Digits *b)
{
    if (a->count == 0 || b->count == 0)
        return a->count - b->count;
    if (a->point != b->point)
        return a->point - b->point;
    int order = memcmp(a->digit, b->digit, (size_t)MIN(a->count, b->count));
    return order ? order : a->count - b->count;
}
