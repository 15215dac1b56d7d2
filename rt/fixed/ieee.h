/* IEEE 754 bit patterns to and from an integer mantissa and exponent. */
#ifndef RT_FIXED_IEEE_H
#define RT_FIXED_IEEE_H

#include "rt/fixed/round.h"

/* A sign bit, then exponent_bits, then fraction_bits. */
typedef struct {
    int exponent_bits, fraction_bits;
} IeeeFormat;

#define IEEE_F16  ((IeeeFormat){ 5, 10 })
#define IEEE_BF16 ((IeeeFormat){ 8, 7 })
#define IEEE_F32  ((IeeeFormat){ 8, 23 })

/* Exactly mantissa * 2^exponent. */
typedef struct {
    int32_t mantissa, exponent;
} Dyadic;

/* The pattern without its sign. These order as the magnitudes do, with infinity and NaN on top. */
static inline uint32_t ieee_abs(IeeeFormat format, uint32_t bits)
{
    return bits & ((UINT32_C(1) << (format.exponent_bits + format.fraction_bits)) - 1);
}

static inline uint32_t ieee_infinity(IeeeFormat format)
{
    return ((UINT32_C(1) << format.exponent_bits) - 1) << format.fraction_bits;
}

static inline bool ieee_is_finite(IeeeFormat format, uint32_t bits)
{
    return ieee_abs(format, bits) < ieee_infinity(format);
}

/* For a finite pattern. |mantissa| < 2^(fraction_bits + 1). */
static inline Dyadic ieee_decode(IeeeFormat format, uint32_t bits)
{
    uint32_t size = ieee_abs(format, bits);
    int32_t field = (int32_t)(size >> format.fraction_bits);
    int32_t binade = field ? field - 1 : 0;
    int32_t mantissa = (int32_t)size - (binade << format.fraction_bits);
    int32_t lowest = 2 - (1 << (format.exponent_bits - 1)) - format.fraction_bits;
    return (Dyadic){ size == bits ? mantissa : -mantissa, lowest + binade };
}

/* The pattern nearest to mantissa * 2^exponent, or infinity. Ties go to even here, as files
 * written by other tools have it. */
static inline uint32_t ieee_encode(IeeeFormat format, int64_t mantissa, int32_t exponent)
{
    uint32_t sign = (uint32_t)(mantissa < 0) << (format.exponent_bits + format.fraction_bits);
    uint64_t size = magnitude(mantissa);
    int32_t lowest = 2 - (1 << (format.exponent_bits - 1)) - format.fraction_bits;
    int32_t unit = MAX(exponent + bit_length(size) - 1 - format.fraction_bits, lowest);
    int32_t shift = unit - exponent;
    if (size == 0 || shift > 63)
        return sign;
    ASSERT(shift > -64);
    if (shift > 0)
        size = (size + (UINT64_C(1) << (shift - 1)) - 1 + (size >> shift & 1)) >> shift;
    else
        size <<= -shift;
    uint64_t pattern = size + ((uint64_t)(unit - lowest) << format.fraction_bits);
    return sign | (uint32_t)MIN(pattern, (uint64_t)ieee_infinity(format));
}

/* The sign bit, in its place. */
static inline uint32_t ieee_sign(IeeeFormat format, bool negative)
{
    return (uint32_t)negative << (format.exponent_bits + format.fraction_bits);
}

/* The nearest pattern in another format. A zero keeps its sign; a NaN gives infinity. */
static inline uint32_t ieee_convert(IeeeFormat from, IeeeFormat to, uint32_t bits)
{
    uint32_t sign = ieee_sign(to, ieee_abs(from, bits) != bits);
    if (!ieee_is_finite(from, bits))
        return sign | ieee_infinity(to);
    Dyadic size = ieee_decode(from, ieee_abs(from, bits));
    return sign | ieee_encode(to, size.mantissa, size.exponent);
}

/* A finite pattern with this many fraction bits, limited to -limit..limit. */
static inline int64_t ieee_to_fixed(IeeeFormat format, uint32_t bits, int fraction_bits,
                                    int64_t limit)
{
    Dyadic value = ieee_decode(format, bits);
    return rescale(value.mantissa, -value.exponent - fraction_bits, limit);
}

#endif
