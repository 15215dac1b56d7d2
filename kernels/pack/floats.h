/* Packs a panel of F32, F16 or BF16. A run of columns, a group or for wide weights a block, is
 * rounded row by row and then transposed. Steps are powers of two, so most weights that were
 * trained in BF16 stay exact. */
#ifndef KERNELS_PACK_FLOATS_H
#define KERNELS_PACK_FLOATS_H

#include "kernels/pack/panel.h"

enum {
    /* A row's steps lie at most this many bits below its largest. */
    NARROW_STEP_RANGE = GROUP_SCALE_BITS - 1,
    WIDE_STEP_RANGE = BLOCK_SCALE_BITS - 9,
};

SPECIALIZED size_t float_bytes(IeeeFormat format)
{
    return (size_t)(1 + format.exponent_bits + format.fraction_bits) / 8;
}

/* The largest magnitude, which may be an infinity or a NaN. */
SPECIALIZED uint32_t top_float(IeeeFormat format, const uint8_t *floats, size_t count)
{
    int32_t top = 0;
    int16_t top_half = 0; /* apart, so that a vector holds twice as many */
    for (size_t i = 0; i < count; i++) {
        if (float_bytes(format) == 4) {
            int32_t size = (int32_t)ieee_abs(format, load_word(floats + 4 * i));
            top = MAX(top, size);
        } else {
            int16_t size = (int16_t)ieee_abs(format, load_half(floats + 2 * i));
            top_half = MAX(top_half, size);
        }
    }
    return (uint32_t)(top | top_half);
}

/* The least e with top <= limit * 2^e. */
static inline int float_step(Dyadic top, bool wide)
{
    if (top.mantissa == 0)
        return ZERO_EXPONENT;
    return least_step(magnitude(top.mantissa) << 16, wide ? TWO_BYTE_LIMIT : WEIGHT_LIMIT) +
           top.exponent - 16;
}

/* Each float over 2^step, rounded; count is whole vectors. `top` is the largest magnitude, and its
 * code is at most TWO_BYTE_LIMIT. All mantissas are scaled by what makes the top's fill 16 bits:
 * none has more bits than that one, and only right shifts are left to do. */
SPECIALIZED void round_floats(IeeeFormat format, const uint8_t *floats, size_t count, Dyadic top,
                              int step, int16_t *codes)
{
    int lift = 16 - bit_length((uint64_t)top.mantissa | 1), up = MAX(lift, 0), down = up - lift;
    int least_shift = step - 1 + lift - ieee_decode(format, 0).exponent;
    for (size_t i = 0; i < count; i += HALVES) {
        Halves first = load_halves(floats + i * float_bytes(format)), binade, size, negative;
        if (float_bytes(format) == 2) {
            size = decode_halves(first, format.fraction_bits, &binade);
            negative = first >> 15 & (size > 0);
            size = (Halves)((UnsignedHalves)shift_left(size, up) + (UnsignedHalves)negative);
        } else {
            Halves second = load_halves(floats + 4 * i + sizeof first);
            Halves low = shift_left(SHUFFLE(first, second, 0, 2, 4, 6, 8, 10, 12, 14), up);
            Halves high = SHUFFLE(first, second, 1, 3, 5, 7, 9, 11, 13, 15);
            size = decode_halves(high, format.fraction_bits - 16, &binade);
            negative = high >> 15 & ((size | low) != 0);
            size += negative & (low == 0); /* the borrow */
            low = (Halves)((UnsignedHalves)low + (UnsignedHalves)negative);
            size = shift_left(size + size, 15 - down) | shift_right(low, down);
        }
        store_halves(codes + i, round_halves(size, negative, (int16_t)least_shift - binade));
    }
}

/* 2^exponent, for 0 to 25, as scale_value reads it. */
static inline uint16_t stored_power(int exponent)
{
    int shift = MAX(exponent - 10, 0);
    return (uint16_t)((16 << (exponent - shift)) + shift);
}

/* One group of a panel, row by row. Wide weights have the high bytes, then the low ones. */
typedef union {
    int16_t codes[GROUP_COLUMNS];
    uint8_t planes[2][GROUP_COLUMNS];
} GroupRow;

/* Rounds one row's part of a group, and writes its scales to the panel. */
SPECIALIZED void round_group(IeeeFormat format, bool wide, const Matrix *matrix,
                             const uint8_t *floats, size_t columns, int lowest, uint8_t *scales,
                             GroupRow *out)
{
    uint8_t padded[GROUP_COLUMNS * sizeof(uint32_t)];
    if (columns % BLOCK_COLUMNS)
        floats = memcpy(memset(padded, 0, sizeof padded), floats, columns * float_bytes(format));
    columns = round_up(columns, BLOCK_COLUMNS);
    size_t count = wide ? BLOCK_COLUMNS : columns;
    int16_t whole[GROUP_COLUMNS], *codes = wide ? whole : out->codes;
    for (size_t first = 0; first < columns; first += count, scales += SCALE_BYTES) {
        const uint8_t *run = floats + first * float_bytes(format);
        Dyadic top = ieee_decode(format, top_float(format, run, count));
        int own_step = float_step(top, wide), step = MAX(own_step, lowest);
        round_floats(format, run, count, top, step, codes + first);
        store_half(scales, stored_power(step - lowest + (wide ? 8 : 0)));
        if (wide)
            store_half(scales + matrix->plane_bytes, stored_power(step - lowest));
    }
    for (size_t i = 0; wide && i < columns; i++) {
        out->planes[0][i] = (uint8_t)((uint16_t)(whole[i] + 0x8080) >> 8);
        out->planes[1][i] = (uint8_t)(whole[i] + 0x80);
    }
}

/* Transposes `bytes` of each row, a multiple of 32, into lines. */
static inline void copy_to_lines(const PanelRows *rows, size_t offset, size_t bytes, uint8_t *lines)
{
    for (size_t done = 0; done < bytes; done += 4 * (size_t)BLOCK_QUADS) {
        for (size_t lane = 0; lane < PANEL_ROWS; lane += QUARTER_LANES) {
            Quarter words[BLOCK_QUADS];
            read_words(rows, lane, offset + done, BLOCK_QUADS, words);
            write_words(rows, lane, words, BLOCK_QUADS, lines + done * PANEL_ROWS);
        }
    }
}

/* Returns how many rows come before the first with a weight that is not finite. */
SPECIALIZED size_t pack_floats(IeeeFormat format, bool wide, const Matrix *matrix, size_t first,
                               const PanelRows *rows)
{
    int32_t *shifts = matrix->row_shifts + first;
    for (size_t row = 0; row < rows->count; row++) {
        uint32_t top = top_float(format, rows->from[lane_of(row)], matrix->columns);
        if (!ieee_is_finite(format, top))
            return row;
        shifts[row] = (wide ? WIDE_STEP_RANGE : NARROW_STEP_RANGE) -
                      float_step(ieee_decode(format, top), wide);
    }

    Layout layout = layouts[matrix->layout];
    GroupRow rounded[PANEL_ROWS];
    PanelRows staged = panel_rows(rounded, sizeof *rounded, rows->count);
    uint8_t *group = matrix_panel(matrix, first);
    for (size_t column = 0; column < matrix->columns; column += GROUP_COLUMNS) {
        size_t columns = MIN(matrix->columns - column, (size_t)GROUP_COLUMNS);
        for (size_t row = 0; row < rows->count; row++)
            round_group(format, wide, matrix,
                        rows->from[lane_of(row)] + column * float_bytes(format), columns,
                        -shifts[row], group + 2 * lane_of(row), &rounded[row]);
        size_t blocks = column_blocks(columns);
        for (size_t plane = 0; plane < matrix->planes; plane++)
            copy_to_lines(&staged, plane * GROUP_COLUMNS, blocks * BLOCK_COLUMNS * layout.bits / 8,
                          group + plane * matrix->plane_bytes + codes_offset(layout, blocks, 0));
        group += group_bytes(layout, blocks);
    }
    return rows->count;
}

#endif
