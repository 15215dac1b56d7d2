/* A strip times an operand: picks the way by the number of tokens, then rounds. */
#ifndef KERNELS_VECTOR_PRODUCT_H
#define KERNELS_VECTOR_PRODUCT_H

#include "kernels/scalar/product.h"
#include "kernels/vector/product_few.h"
#include "kernels/vector/product_many.h"

SPECIALIZED void sum_strip(Layout layout, const Matrix *matrix, size_t strip,
                           const Operand *operand, StripValues *out)
{
    if (operand->tokens > FEW_TOKENS)
        strip_times_tokens(layout, matrix, strip, operand, out);
    else
        strip_times_few(layout, matrix, strip, operand, out);
}

typedef void SumStrip(const Matrix *, size_t, const Operand *, StripValues *);

#define DEFINE_SUM_STRIP(name, ...)                                                                \
    static void sum_strip_##name(const Matrix *matrix, size_t strip, const Operand *operand,       \
                                 StripValues *out)                                                 \
    {                                                                                              \
        sum_strip((Layout){ __VA_ARGS__ }, matrix, strip, operand, out);                           \
    }
EACH_LAYOUT(DEFINE_SUM_STRIP)

#define NAME_SUM_STRIP(name, ...) [LAYOUT_##name] = sum_strip_##name,
static SumStrip *const sum_strip_of[LAYOUT_COUNT] = { EACH_LAYOUT(NAME_SUM_STRIP) };

/* round_strip for the usual case. Returns false, having changed nothing, if a shift is outside 0 to
 * 62 or a result reaches the limit. Lifting the sums by 2^62 makes them unsigned, as AVX2's one
 * 64-bit shift wants. */
static inline bool round_strip_quickly(const int64_t shifts[STRIP_ROWS], int lowest_step,
                                       StripValues *sums)
{
    Wide rounded[STRIP_ROWS / WIDE_LANES];
    UnsignedWide unusual = { 0 }, one = unusual + 1, lift = one << 62;
    UNROLLED
    for (size_t i = 0; i < COUNT_OF(rounded); i++) {
        UnsignedWide shift = (UnsignedWide)((Wide)load(&shifts[i * WIDE_LANES]) - lowest_step);
        unusual |= (shift | (shift + 1)) >> 6;
        shift &= 63;
        UnsignedWide lifted = (UnsignedWide)load(&sums->row[i * WIDE_LANES]) + lift;
        UnsignedWide result = ((lifted + (one << shift >> 1)) >> shift) - (lift >> shift);
        unusual |= (result + VALUE_LIMIT) >> 55;
        rounded[i] = (Wide)result;
    }
    if (largest_lane((Lanes)unusual & INT32_MAX))
        return false;
    UNROLLED
    for (size_t i = 0; i < COUNT_OF(rounded); i++)
        store(&sums->row[i * WIDE_LANES], (Lanes)rounded[i]);
    return true;
}

static inline void round_sums(const Matrix *matrix, size_t strip, const Operand *operand,
                              StripValues *out)
{
    int64_t shifts[STRIP_ROWS];
    for (size_t i = 0; i < STRIP_ROWS; i++)
        shifts[i] = matrix->row_shifts[strip * STRIP_ROWS + i];
    for (size_t token = 0; token < operand->tokens; token++) {
        if (!round_strip_quickly(shifts, operand->lowest_steps[token], &out[token]))
            round_strip(matrix, strip, operand->lowest_steps[token], &out[token]);
    }
}

static inline void vector_product(const Matrix *matrix, size_t strip, const Operand *operand,
                                  StripValues *out)
{
    prefetch_bytes(&matrix->row_shifts[strip * STRIP_ROWS], STRIP_ROWS * sizeof(int32_t));
    sum_strip_of[matrix->layout](matrix, strip, operand, out);
    round_sums(matrix, strip, operand, out);
}

#endif
