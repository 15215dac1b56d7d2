/* Decimal text to and from integers, fixed point and IEEE 754 bit patterns, in integer arithmetic.
 * Every result is the exact value rounded once, to nearest with ties to even. */
#ifndef RT_DECIMAL_H
#define RT_DECIMAL_H

#include "rt/base.h"

typedef enum {
    DECIMAL_OK,
    DECIMAL_MALFORMED,
    DECIMAL_OUT_OF_RANGE,
    DECIMAL_NOT_WHOLE,
} DecimalStatus;

/* Reading. The whole text must be a sign (optional), digits with at most one point among or beside
 * them, and an exponent (optional): "7", "-0.7", "+.5", "1e-5". Digits and exponent may be of any
 * length. On failure *out is untouched. */

/* "1.0" and "1e3" are whole numbers; "1.5" is not. */
MUST_USE DecimalStatus decimal_to_i64(Str text, int64_t *out);
MUST_USE DecimalStatus decimal_to_u64(Str text, uint64_t *out);
/* The value times 2^fraction_bits (at most 64). A tiny value rounds to 0; see decimal_sign. */
MUST_USE DecimalStatus decimal_to_fixed(Str text, unsigned fraction_bits, int64_t *out);
/* A value that would round to infinity is out of range; a tiny one rounds to a signed zero. */
MUST_USE DecimalStatus decimal_to_f32(Str text, uint32_t *bits);
MUST_USE DecimalStatus decimal_to_f64(Str text, uint64_t *bits);
/* -1, 0 or 1 for the value before any rounding; 0 for malformed text. */
int decimal_sign(Str text);

/* Writing. Results are returned by value and end in NUL, so decimal_from_f32(x).text can be passed
 * straight to a formatting call. */
enum { DECIMAL_MAX_DIGITS = 64 };
typedef struct {
    char text[96];
    size_t len;
} DecimalText;

static inline Str decimal_str(const DecimalText *decimal)
{
    return (Str){ (const uint8_t *)decimal->text, decimal->len };
}

/* The shortest text that reads back as the same bits, laid out as Python's repr does it: "1.0",
 * "0.0001", "1e-05", "1e+16", "-0.0", "inf", "nan". */
DecimalText decimal_from_f32(uint32_t bits);
DecimalText decimal_from_f64(uint64_t bits);

/* value / 2^fraction_bits (at most 64) as printf's "%.*f" would give it, except that a result of
 * zero has no minus sign. It is a JSON number. decimals is 0 to DECIMAL_MAX_DIGITS. */
DecimalText decimal_from_fixed(int64_t value, unsigned fraction_bits, unsigned decimals);
/* With the fewest decimals that decimal_to_fixed reads back as the same value. */
DecimalText decimal_from_fixed_shortest(int64_t value, unsigned fraction_bits);

#endif
