/* The number that flows between operations. */
#ifndef KERNELS_VALUE_H
#define KERNELS_VALUE_H

#include "rt/fixed/round.h"

/* Q28, and saturated at +-2^26 by whichever operation could pass that. */
typedef int64_t Value;

enum {
    VALUE_FRACTION_BITS = 28,
    MAX_COLUMNS = 1 << 16, /* of a matrix, and the width of a norm */
    GROUP_COLUMNS = 256,   /* share an activation step */
    BLOCK_COLUMNS = 32,    /* rows are padded with zeros to whole blocks */
    GROUP_BLOCKS = GROUP_COLUMNS / BLOCK_COLUMNS,
    TWO_BYTE_LIMIT = 32639, /* the most that splits into two signed bytes */
};

#define VALUE_LIMIT (INT64_C(1) << 54)

/* Logits are int32 natural logarithms with this many fraction bits, within -INT32_MAX..INT32_MAX.
 */
enum { LOGIT_FRACTION_BITS = 16 };

static inline int32_t value_as_logit(Value x)
{
    return (int32_t)saturate(round_shift(x, VALUE_FRACTION_BITS - LOGIT_FRACTION_BITS), INT32_MAX);
}

/* For code that is written once and specialized by its constant arguments. */
#define SPECIALIZED static inline __attribute__((always_inline))
/* The sanitized build defines this as nothing, or it would take minutes to compile.
 * Given a count, Clang 14 unrolls before it inlines, and leaves the remainder as a loop. Asked for
 * the whole, it waits until it knows the length, and warns where it never does. */
#if !defined(UNROLLED) && defined(__clang__)
#define UNROLLED _Pragma("clang loop unroll(full)")
#pragma clang diagnostic ignored "-Wpass-failed"
#elif !defined(UNROLLED)
#define UNROLLED _Pragma("GCC unroll 16")
#endif

static inline void prefetch_bytes(const void *start, size_t size)
{
    for (size_t i = 0; i < size; i += CACHE_LINE)
        __builtin_prefetch((const uint8_t *)start + i);
}

/* The bit length of the largest magnitude. */
static inline int widest_bits(const Value *x, size_t count)
{
    uint64_t all = 0;
    for (size_t i = 0; i < count; i++)
        all |= magnitude(x[i]);
    return bit_length(all);
}

/* The least shift that rounds every value to within +-2^bits, judged by bit length. */
static inline int narrowing_shift(const Value *x, size_t count, int bits)
{
    int widest = widest_bits(x, count);
    return MAX(widest - bits, 0);
}

#endif
