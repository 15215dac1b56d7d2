#include "rt/decimal.h"
#include "rt/decimal_digits.h"
#include "rt/str.h"

/* Beyond 10^400 every format overflows, and below 10^-400 every format rounds to zero. */
enum { POINT_LIMIT = 400 };
/* No text is long enough for its digits to offset an exponent of this size. */
#define EXPONENT_LIMIT ((int64_t)1 << 58)

/* True if the sign was a minus. */
static bool take_sign(Str text, size_t *at)
{
    if (*at == text.len || (text.ptr[*at] != '-' && text.ptr[*at] != '+'))
        return false;
    return text.ptr[(*at)++] == '-';
}

/* The exponent, if any, must end the text. */
static bool parse_exponent(Str text, size_t at, int64_t *exponent)
{
    *exponent = 0;
    if (at == text.len)
        return true;
    if (text.ptr[at] != 'e' && text.ptr[at] != 'E')
        return false;
    at++;
    bool negative = take_sign(text, &at);
    size_t first = at;
    for (; at < text.len && ascii_is_digit(text.ptr[at]); at++)
        *exponent = MIN(*exponent * 10 + (text.ptr[at] - '0'), EXPONENT_LIMIT);
    if (negative)
        *exponent = -*exponent;
    return at > first && at == text.len;
}

static bool parse(Str text, Digits *d)
{
    size_t at = 0;
    d->negative = take_sign(text, &at);
    d->inexact = false;
    d->count = 0;
    int64_t point = 0, exponent;
    bool seen_point = false, seen_digit = false;
    for (; at < text.len; at++) {
        uint8_t c = text.ptr[at];
        if (c == '.' && !seen_point) {
            seen_point = true;
            continue;
        }
        if (!ascii_is_digit(c))
            break;
        seen_digit = true;
        if (c == '0' && d->count == 0) {
            point -= seen_point;
            continue;
        }
        point += !seen_point;
        if (d->count < DIGITS_MAX)
            d->digit[d->count++] = (uint8_t)(c - '0');
        else
            d->inexact |= c != '0';
    }
    if (!seen_digit || !parse_exponent(text, at, &exponent))
        return false;
    d->point = (int)MAX(MIN(point + exponent, POINT_LIMIT), -POINT_LIMIT);
    digits_drop_trailing_zeros(d);
    return true;
}

/* False if the rounded magnitude needs more than 64 bits. */
static bool round_to_u64(const Digits *d, uint64_t *out)
{
    uint64_t value = 0;
    for (int i = 0; i < d->point; i++)
        if (__builtin_mul_overflow(value, 10U, &value) ||
            __builtin_add_overflow(value, digits_at(d, i), &value))
            return false;
    return !__builtin_add_overflow(value, (uint64_t)digits_round_up(d, d->point), out);
}

static DecimalStatus round_to_i64(const Digits *d, int64_t *out)
{
    uint64_t magnitude;
    if (!round_to_u64(d, &magnitude) || magnitude > (uint64_t)INT64_MAX + d->negative)
        return DECIMAL_OUT_OF_RANGE;
    *out = (int64_t)(d->negative ? 0 - magnitude : magnitude);
    return DECIMAL_OK;
}

static DecimalStatus parse_whole(Str text, Digits *d)
{
    if (!parse(text, d))
        return DECIMAL_MALFORMED;
    if (d->point == POINT_LIMIT)
        return DECIMAL_OUT_OF_RANGE;
    return d->inexact || d->count > d->point ? DECIMAL_NOT_WHOLE : DECIMAL_OK;
}

DecimalStatus decimal_to_i64(Str text, int64_t *out)
{
    Digits d;
    DecimalStatus status = parse_whole(text, &d);
    return status == DECIMAL_OK ? round_to_i64(&d, out) : status;
}

DecimalStatus decimal_to_u64(Str text, uint64_t *out)
{
    Digits d;
    DecimalStatus status = parse_whole(text, &d);
    if (status != DECIMAL_OK)
        return status;
    return (d.negative && d.count) || !round_to_u64(&d, out) ? DECIMAL_OUT_OF_RANGE : DECIMAL_OK;
}

DecimalStatus decimal_to_fixed(Str text, unsigned fraction_bits, int64_t *out)
{
    ASSERT(fraction_bits <= 64);
    Digits d;
    if (!parse(text, &d))
        return DECIMAL_MALFORMED;
    digits_scale(&d, (int)fraction_bits);
    return round_to_i64(&d, out);
}

/* Scales a non-zero d into [1/2, 1) and returns the power of two that was taken out. */
static int normalize(Digits *d)
{
    int exponent = 0;
    while (d->point != 0 || d->digit[0] < 5) {
        /* 8^n < 10^n, so scaling up never passes 1 and the loop cannot oscillate. */
        int step = d->point == 0 ? -1 : 3 * d->point;
        digits_scale(d, -step);
        exponent += step;
    }
    return exponent;
}

static DecimalStatus to_float(Str text, FloatFormat format, uint64_t *bits)
{
    Digits d;
    if (!parse(text, &d))
        return DECIMAL_MALFORMED;
    uint64_t magnitude = 0;
    if (d.count) {
        int infinite = (1 << format.exponent_bits) - 1;
        int biased = normalize(&d) - 1 + infinite / 2;
        int lost_bits = MAX(1 - biased, 0); /* of a subnormal */
        digits_scale(&d, format.fraction_bits + 1 - lost_bits);
        if (biased >= infinite || !round_to_u64(&d, &magnitude))
            return DECIMAL_OUT_OF_RANGE;
        /* The mantissa's leading one, and any carry from rounding, add to the exponent field. */
        magnitude += (uint64_t)(biased + lost_bits - 1) << format.fraction_bits;
        if (magnitude >> format.fraction_bits == (uint64_t)infinite)
            return DECIMAL_OUT_OF_RANGE;
    }
    *bits = magnitude | (uint64_t)d.negative << (format.fraction_bits + format.exponent_bits);
    return DECIMAL_OK;
}

DecimalStatus decimal_to_f32(Str text, uint32_t *bits)
{
    uint64_t wide;
    DecimalStatus status = to_float(text, FLOAT_FORMAT_32, &wide);
    if (status == DECIMAL_OK)
        *bits = (uint32_t)wide;
    return status;
}

DecimalStatus decimal_to_f64(Str text, uint64_t *bits)
{
    return to_float(text, FLOAT_FORMAT_64, bits);
}

int decimal_sign(Str text)
{
    Digits d;
    if (!parse(text, &d) || d.count == 0)
        return 0;
    return d.negative ? -1 : 1;
}
