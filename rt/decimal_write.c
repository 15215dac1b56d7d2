#include "rt/decimal.h"
#include "rt/decimal_digits.h"

/* The longest text is a sign, 19 whole digits, a point and DECIMAL_MAX_DIGITS decimals. */
static void put(DecimalText *out, int c)
{
    ASSERT(out->len + 1 < sizeof out->text);
    out->text[out->len++] = (char)c;
}

/* Writes d's digits with the point after the first `whole` of them. */
static void put_positional(DecimalText *out, const Digits *d, int whole, int decimals)
{
    if (whole <= 0)
        put(out, '0');
    for (int i = 0; i < whole; i++)
        put(out, '0' + digits_at(d, i));
    if (decimals > 0)
        put(out, '.');
    for (int i = 0; i < decimals; i++)
        put(out, '0' + digits_at(d, whole + i));
}

/* All of d's digits, with an exponent if it is below 1e-4 or has over 16 whole digits. */
static void put_general(DecimalText *out, const Digits *d)
{
    int exponent = d->point - 1;
    if (exponent >= -4 && exponent < 16) {
        put_positional(out, d, d->point, MAX(d->count - d->point, 1));
        return;
    }
    put_positional(out, d, 1, d->count - 1);
    put(out, 'e');
    put(out, exponent < 0 ? '-' : '+');
    exponent = MAX(exponent, -exponent);
    if (exponent >= 100)
        put(out, '0' + exponent / 100);
    put(out, '0' + exponent / 10 % 10);
    put(out, '0' + exponent % 10);
}

/* The fewest digits that lie between the ties with both neighbours, and of those the nearest.
 * At a power of two the lower neighbour is half as far away as the upper. */
static void shortest(Digits *out, uint64_t mantissa, int exponent, bool power_of_two)
{
    Digits exact, low, high;
    digits_set(&exact, mantissa, exponent);
    digits_set(&low, 4 * mantissa - (power_of_two ? 1 : 2), exponent - 2);
    digits_set(&high, 4 * mantissa + 2, exponent - 2);
    int margin = (int)(mantissa % 2); /* a tie itself reads back only as an even mantissa */
    for (int keep = 1;; keep++) {
        bool nearest = digits_round_up(&exact, keep);
        for (int other = 0; other < 2; other++) {
            *out = exact;
            digits_cut(out, keep, other ? !nearest : nearest);
            if (digits_compare(out, &low) >= margin && digits_compare(&high, out) >= margin)
                return;
        }
    }
}

static DecimalText from_float(uint64_t bits, FloatFormat format)
{
    uint64_t leading_one = (uint64_t)1 << format.fraction_bits;
    uint64_t fraction = bits & (leading_one - 1);
    int infinite = (1 << format.exponent_bits) - 1;
    int biased = (int)(bits >> format.fraction_bits) & infinite;
    bool negative = bits >> (format.fraction_bits + format.exponent_bits);
    if (biased == infinite && fraction)
        return (DecimalText){ "nan", 3 };
    if (biased == infinite)
        return negative ? (DecimalText){ "-inf", 4 } : (DecimalText){ "inf", 3 };

    Digits d = { 0 };
    if (biased || fraction)
        shortest(&d, biased ? fraction | leading_one : fraction,
                 MAX(biased, 1) - infinite / 2 - format.fraction_bits, biased > 1 && !fraction);
    DecimalText out = { 0 };
    if (negative)
        put(&out, '-');
    put_general(&out, &d);
    return out;
}

DecimalText decimal_from_f32(uint32_t bits)
{
    return from_float(bits, FLOAT_FORMAT_32);
}

DecimalText decimal_from_f64(uint64_t bits)
{
    return from_float(bits, FLOAT_FORMAT_64);
}

static void set_fixed(Digits *d, int64_t value, unsigned fraction_bits)
{
    ASSERT(fraction_bits <= 64);
    digits_set(d, value < 0 ? 0 - (uint64_t)value : (uint64_t)value, -(int)fraction_bits);
    d->negative = value < 0;
}

/* Rounds d, and begins its text with the sign of what is left. */
static DecimalText round_and_sign(Digits *d, int keep)
{
    digits_cut(d, keep, digits_round_up(d, keep));
    DecimalText out = { 0 };
    if (d->negative && d->count)
        put(&out, '-');
    return out;
}

DecimalText decimal_from_fixed(int64_t value, unsigned fraction_bits, unsigned decimals)
{
    ASSERT(decimals <= DECIMAL_MAX_DIGITS);
    Digits d;
    set_fixed(&d, value, fraction_bits);
    DecimalText out = round_and_sign(&d, d.point + (int)decimals);
    put_positional(&out, &d, d.point, (int)decimals);
    return out;
}

DecimalText decimal_from_fixed_shortest(int64_t value, unsigned fraction_bits)
{
    for (unsigned decimals = 0;; decimals++) {
        DecimalText text = decimal_from_fixed(value, fraction_bits, decimals);
        int64_t back = 0;
        if (decimal_to_fixed(decimal_str(&text), fraction_bits, &back) == DECIMAL_OK &&
            back == value)
            return text;
    }
}
