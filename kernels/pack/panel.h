/* What both packers share: turning rows of bytes into lines, four lanes at a time. Vectors are 16
 * bytes and every shift has one count for all lanes, which baseline x86-64 and AArch64 both have.
 */
#ifndef KERNELS_PACK_PANEL_H
#define KERNELS_PACK_PANEL_H

#include "kernels/matrix.h"
#include "rt/fixed/ieee.h"

enum {
    QUARTER_LANES = 4,
    HALVES = 8,
    ZERO_EXPONENT = -200, /* below that of any nonzero float */
};

/* Four lanes of a line. */
typedef uint32_t Quarter __attribute__((vector_size(QUARTER_LANES * sizeof(uint32_t))));

/* Eight numbers of 16 bits, and masks over them. */
typedef int16_t Halves __attribute__((vector_size(HALVES * sizeof(int16_t))));
typedef uint16_t UnsignedHalves __attribute__((vector_size(sizeof(Halves))));

/* GCC has Clang's spelling only from version 12. */
#ifdef __clang__
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (__typeof__(a)){ __VA_ARGS__ })
#endif

/* Up to 16 rows, `stride` bytes apart. */
typedef struct {
    const uint8_t *from[PANEL_ROWS]; /* by lane; padding lanes read the first row */
    uint32_t keep[PANEL_ROWS];       /* by lane; all ones, or zero for padding */
    size_t count;
} PanelRows;

static inline PanelRows panel_rows(const void *first, size_t stride, size_t count)
{
    PanelRows rows = { .count = count };
    for (size_t row = 0; row < PANEL_ROWS; row++) {
        rows.from[lane_of(row)] = (const uint8_t *)first + (row < count ? row * stride : 0);
        rows.keep[lane_of(row)] = row < count ? UINT32_MAX : 0;
    }
    return rows;
}

SPECIALIZED uint16_t load_half(const uint8_t *bytes)
{
    uint16_t half;
    __builtin_memcpy(&half, bytes, sizeof half);
    return half;
}

SPECIALIZED uint32_t load_word(const uint8_t *bytes)
{
    uint32_t word;
    __builtin_memcpy(&word, bytes, sizeof word);
    return word;
}

SPECIALIZED Quarter load_quarter(const void *bytes)
{
    Quarter quarter;
    __builtin_memcpy(&quarter, bytes, sizeof quarter);
    return quarter;
}

SPECIALIZED Halves load_halves(const void *bytes)
{
    return (Halves)load_quarter(bytes);
}

SPECIALIZED void store_halves(void *bytes, Halves halves)
{
    __builtin_memcpy(bytes, &halves, sizeof halves);
}

SPECIALIZED void store_half(uint8_t *bytes, uint16_t half)
{
    __builtin_memcpy(bytes, &half, sizeof half);
}

/* Interleaves the first or the second halves. Twice over, that transposes. */
SPECIALIZED Quarter zip(Quarter a, Quarter b, size_t half)
{
    return half ? SHUFFLE(a, b, 2, 6, 3, 7) : SHUFFLE(a, b, 0, 4, 1, 5);
}

/* words[i] gets the i-th four bytes from `offset` on, of the rows in four lanes. */
SPECIALIZED void read_words(const PanelRows *rows, size_t lane, size_t offset, size_t count,
                            Quarter *words)
{
    const uint8_t *a = rows->from[lane] + offset, *b = rows->from[lane + 1] + offset;
    const uint8_t *c = rows->from[lane + 2] + offset, *d = rows->from[lane + 3] + offset;
    UNROLLED
    for (size_t i = 0; i + 4 <= count; i += 4) {
        UNROLLED
        for (size_t half = 0; half < 2; half++) {
            Quarter ac = zip(load_quarter(a + 4 * i), load_quarter(c + 4 * i), half);
            Quarter bd = zip(load_quarter(b + 4 * i), load_quarter(d + 4 * i), half);
            words[i + 2 * half] = zip(ac, bd, 0);
            words[i + 2 * half + 1] = zip(ac, bd, 1);
        }
    }
    for (size_t i = count / 4 * 4; i < count; i++)
        words[i] = (Quarter){ load_word(a + 4 * i), load_word(b + 4 * i), load_word(c + 4 * i),
                              load_word(d + 4 * i) };
}

/* Writes four lanes of a run of lines. */
SPECIALIZED void write_words(const PanelRows *rows, size_t lane, const Quarter *words, size_t count,
                             uint8_t *lines)
{
    Quarter keep = load_quarter(&rows->keep[lane]);
    UNROLLED
    for (size_t i = 0; i < count; i++) {
        Quarter kept = words[i] & keep;
        __builtin_memcpy(lines + lane_byte(lane, 4 * i), &kept, sizeof kept);
    }
}

SPECIALIZED Halves choose(Halves mask, Halves set, Halves clear)
{
    return clear ^ ((set ^ clear) & mask);
}

/* Both take the lanes as unsigned. */
SPECIALIZED Halves shift_left(Halves x, int bits)
{
    return (Halves)((UnsignedHalves)x << bits);
}

SPECIALIZED Halves shift_right(Halves x, int bits)
{
    return (Halves)((UnsignedHalves)x >> bits);
}

/* As ieee_decode, for the top 16 bits of each float: the mantissa's magnitude, and how far the
 * exponent is above the format's lowest. */
SPECIALIZED Halves decode_halves(Halves floats, int fraction_bits, Halves *binade)
{
    Halves size = floats & INT16_MAX, field = size >> fraction_bits;
    *binade = field + (field > 0);
    return size - shift_left(*binade, fraction_bits);
}

/* x / 2^(shift + 1), rounded as round_shift does, for a shift of 0 or more. `size` is unsigned:
 * |x|, less one under the mask `negative`. size >> shift is under 65,535. */
SPECIALIZED Halves round_halves(Halves size, Halves negative, Halves shift)
{
    size &= shift < 16;
    UNROLLED
    for (int bit = 0; bit < 4; bit++)
        size = choose(shift_left(shift, 15 - bit) >> 15, shift_right(size, 1 << bit), size);
    return ((Halves)(((UnsignedHalves)size + 1) >> 1) ^ negative) - negative;
}

#endif
