/* Packs a panel of a quantized type. Each layout has one type, whose bytes gguf/blocks.c describes.
 * A file block is first transposed, after which a lane's four bytes are four neighbouring codes
 * and everything else is shifts and masks. */
#ifndef KERNELS_PACK_BLOCKS_H
#define KERNELS_PACK_BLOCKS_H

#include "kernels/pack/panel.h"

enum { MAX_BLOCK_WORDS = 52 };

/* Where a file block has its scale, which any minimum follows, and the words to transpose. */
typedef struct {
    size_t bytes, scale, first, words;
} FileBlock;

SPECIALIZED FileBlock file_block(Layout layout)
{
    size_t bits = layout.bits, head = layout.has_min ? 4 : 2;
    if (layout.table == TABLE_FP4)
        return (FileBlock){ 17, 0, 1, 4 };
    if (layout.block_scales)
        return (FileBlock){ head + 4 * bits, 0, head, bits };
    if (layout.table == TABLE_IQ4)
        return (FileBlock){ 136, 0, 0, 34 };
    if (bits == 2)
        return (FileBlock){ 84, 80, 0, 20 };
    if (bits == 3)
        return (FileBlock){ 110, 108, 0, 27 };
    size_t words = 4 + GROUP_BLOCKS * bits;
    return layout.has_min ? (FileBlock){ 4 * words, 0, 0, words }
                          : (FileBlock){ 4 * words + 2, 4 * words, 0, words };
}

/* In every byte, `width` bits move from one place to another and the rest are cleared. */
SPECIALIZED Quarter move_bits(Quarter x, size_t from, size_t width, size_t to)
{
    uint32_t mask = ((1u << width) - 1) * 0x01010101u << to;
    return (from > to ? x >> (from - to) : x << (to - from)) & mask;
}

/* Exchanges the bits under the mask with those `distance` above them. */
SPECIALIZED Quarter swap_bits(Quarter x, uint32_t mask, int distance)
{
    Quarter differ = (x ^ x >> distance) & mask;
    return x ^ differ ^ differ << distance;
}

/* Codes 4 quad to 4 quad + 3 of a type with 32 to a block. */
SPECIALIZED Quarter small_quad(Layout layout, const Quarter *words, size_t quad)
{
    if (layout.bits == 8)
        return words[quad] ^ 0x80808080u;
    Quarter low = move_bits(words[layout.bits - 4u + quad % 4], quad / 4 * 4, 4, 0);
    if (layout.bits == 4)
        return low;
    /* Bit 4 quad + i goes to byte i, at bit quad % 2 * 4 + quad / 2. */
    Quarter fifths = swap_bits(swap_bits(words[0], 0x00aa00aa, 7), 0x0000cccc, 14);
    return low | move_bits(fifths, quad % 2 * 4 + quad / 2, 1, 4);
}

/* The same within one of the eight blocks of a type with 256. */
SPECIALIZED Quarter k_quad(Layout layout, const Quarter *words, size_t block, size_t quad)
{
    if (layout.table == TABLE_IQ4)
        return small_quad(layout, words + 2 + 4 * block, quad);
    if (layout.bits <= 3) {
        const Quarter *pairs = words + (layout.bits == 3 ? 8 : 4);
        Quarter low = move_bits(pairs[block / 4 * 8 + quad], block % 4 * 2, 2, 0);
        return layout.bits == 2 ? low : low | move_bits(words[quad], block, 1, 2);
    }
    if (layout.bits == 6) {
        size_t half = block / 4, i = block % 4;
        return move_bits(words[16 * half + i % 2 * 8 + quad], i / 2 * 4, 4, 0) |
               move_bits(words[32 + 8 * half + quad], 2 * i, 2, 4);
    }
    const Quarter *nibbles = words + (layout.bits == 5 ? 12 : 4);
    Quarter low = move_bits(nibbles[block / 2 * 8 + quad], block % 2 * 4, 4, 0);
    return layout.bits == 4 ? low : low | move_bits(words[4 + quad], block, 1, 4);
}

/* Takes 32 from each byte, which is under 64. */
SPECIALIZED Quarter centre_six_bits(Quarter x)
{
    return (x + 0x60606060u) ^ 0x80808080u;
}

SPECIALIZED Quarter iq4_sub_scales(const Quarter *words, size_t line)
{
    Quarter four = { 0 };
    UNROLLED
    for (size_t i = 0; i < 4; i++) {
        size_t sub = 4 * line + i;
        four |= ((words[1] >> 4 * sub & 15) | (words[0] >> (16 + 2 * sub) & 3) << 4) << 8 * i;
    }
    return centre_six_bits(four);
}

/* One line of the sub-scales, which any sub-minimums follow. */
SPECIALIZED Quarter sub_scale_line(Layout layout, const Quarter *words, size_t line)
{
    if (layout.table == TABLE_IQ4)
        return iq4_sub_scales(words, line);
    if (layout.bits == 2)
        return words[line];
    if (layout.bits == 3)
        return centre_six_bits(move_bits(words[24 + line % 2], line / 2 * 4, 4, 0) |
                               move_bits(words[26], 2 * line, 2, 4));
    if (layout.bits == 6)
        return words[48 + line];
    Quarter first_four = words[1 + line / 2];
    return line % 2 ? move_bits(words[3], line / 2 * 4, 4, 0) | move_bits(first_four, 6, 2, 4)
                    : move_bits(first_four, 0, 6, 0);
}

SPECIALIZED void code_lines(Layout layout, const Quarter *words, size_t block, Quarter *lines)
{
    UNROLLED
    for (size_t line = 0; line < layout.bits; line++)
        lines[line] = (Quarter){ 0 };
    UNROLLED
    for (size_t quad = 0; quad < BLOCK_QUADS; quad++) {
        Quarter codes = layout.block_scales ? small_quad(layout, words, quad)
                                            : k_quad(layout, words, block, quad);
        UNROLLED
        for (size_t i = 0; i < QUAD_PIECES; i++) {
            QuadPiece piece = quad_piece(layout, quad, i);
            lines[piece.line] |= (codes & piece.mask * 0x01010101u) << piece.shift;
        }
    }
}

/* Where the parts of a row's index-th file block go. */
typedef struct {
    uint8_t *scales, *sub_scales, *codes;
} Place;

SPECIALIZED Place place_of(Layout layout, uint8_t *panel, size_t columns, size_t index)
{
    size_t per_group = layout.block_scales ? GROUP_BLOCKS : 1, block = index % per_group;
    size_t blocks = blocks_in_group(columns, index / per_group);
    uint8_t *group = panel + index / per_group * group_bytes(layout, GROUP_BLOCKS);
    return (Place){ group + scale_offset(layout, block), group + sub_scales_offset(layout, blocks),
                    group + codes_offset(layout, blocks, block) };
}

SPECIALIZED void pack_codes(Layout layout, const PanelRows *rows, size_t offset, Place place)
{
    FileBlock file = file_block(layout);
    size_t blocks = layout.block_scales ? 1 : GROUP_BLOCKS;
    size_t sub_lines =
        (codes_offset(layout, blocks, 0) - sub_scales_offset(layout, blocks)) / LINE_BYTES;
    for (size_t lane = 0; lane < PANEL_ROWS; lane += QUARTER_LANES) {
        Quarter words[MAX_BLOCK_WORDS], lines[BLOCK_QUADS];
        read_words(rows, lane, offset + file.first, file.words, words);
        UNROLLED
        for (size_t line = 0; line < sub_lines; line++)
            lines[line] = sub_scale_line(layout, words, line);
        write_words(rows, lane, lines, sub_lines, place.sub_scales);
        UNROLLED
        for (size_t block = 0; block < blocks; block++) {
            code_lines(layout, words, block, lines);
            write_words(rows, lane, lines, layout.bits,
                        place.codes + block * layout.bits * LINE_BYTES);
        }
    }
}

/* Copies a binary16 from each row, or MXFP4's byte, and keeps each lane's largest magnitude. The
 * stored form has to wait until the row's shift is known. */
SPECIALIZED void gather_scales(Layout layout, const PanelRows *rows, size_t offset, bool negated,
                               uint8_t *to, int16_t *tops)
{
    UNROLLED
    for (size_t lane = 0; lane < PANEL_ROWS; lane += HALVES) {
        Halves scales = { 0 }, top = load_halves(tops + lane);
        UNROLLED
        for (size_t i = 0; i < HALVES; i++)
            scales[i] = (int16_t)load_half(rows->from[lane + i] + offset);
        if (layout.table == TABLE_FP4)
            scales &= 0xff;
        Halves size = scales & INT16_MAX;
        store_halves(tops + lane, choose(size > top, size, top));
        store_halves(to + 2 * lane, negated ? scales ^ INT16_MIN : scales);
    }
}

/* Finite binary16s times 2^shift, rounded to integers under 2^26, as scale_value reads them. */
SPECIALIZED Halves stored_scales(Halves f16, Halves shift)
{
    Halves exponent, size = decode_halves(f16, IEEE_F16.fraction_bits, &exponent);
    Halves nonzero = size > 0, negative = f16 >> 15 & nonzero;
    exponent = (exponent + shift + (int16_t)ieee_decode(IEEE_F16, 0).exponent) & nonzero;
    /* A subnormal mantissa takes as much of a positive exponent as its 11 bits have room for. */
    UNROLLED
    for (int bit = 3; bit >= 0; bit--) {
        int16_t bits = (int16_t)(1 << bit);
        Halves fits = (exponent >= bits) & (size < (int16_t)(2048 >> bits));
        /* Not choose(), which Clang turns into a shift by lane and that into cvttps2dq. */
        size += (size & fits) * (int16_t)((1 << bits) - 1);
        exponent -= fits & bits;
    }
    Halves kept = exponent & (exponent > 0);
    return shift_left(round_halves(size + size + negative, negative, kept - exponent), 4) + kept;
}

static void store_scales(uint8_t *scales, const int16_t *shifts, const int16_t *keep)
{
    UNROLLED
    for (size_t lane = 0; lane < PANEL_ROWS; lane += HALVES) {
        Halves f16 = load_halves(scales + 2 * lane) & load_halves(keep + lane);
        store_halves(scales + 2 * lane, stored_scales(f16, load_halves(shifts + lane)));
    }
}

/* MXFP4's scales, of which each lane's largest becomes 2^(BLOCK_SCALE_BITS - 1). They go by way of
 * binary16s in which that one is 2^15; any that are too small for those would round to 0 anyway. */
static void store_powers(uint8_t *scales, const int16_t *tops, const int16_t *keep)
{
    enum { TOP_FIELD = 30, TOP_BITS = 16 };
    UNROLLED
    for (size_t lane = 0; lane < PANEL_ROWS; lane += HALVES) {
        Halves field = load_halves(scales + 2 * lane) - load_halves(tops + lane) + TOP_FIELD;
        Halves f16 = shift_left(field & (field > 0), IEEE_F16.fraction_bits);
        store_halves(scales + 2 * lane,
                     stored_scales(f16 & load_halves(keep + lane),
                                   (Halves){ 0 } + (BLOCK_SCALE_BITS - TOP_BITS)));
    }
}

/* The least e with |value| < 2^e. */
static inline int exponent_above(int16_t f16)
{
    Dyadic value = ieee_decode(IEEE_F16, (uint32_t)f16);
    return value.mantissa ? value.exponent + bit_length(magnitude(value.mantissa)) : ZERO_EXPONENT;
}

/* From a row's largest scale and minimum. Returns false if either is not finite. */
SPECIALIZED bool choose_shift(Layout layout, int16_t top_scale, int16_t top_min, int16_t *shift)
{
    if (layout.table == TABLE_FP4) {
        *shift = (int16_t)(BLOCK_SCALE_BITS - (top_scale - MX_BIAS + 1));
        return top_scale != MX_NAN;
    }
    if (!ieee_is_finite(IEEE_F16, (uint32_t)MAX(top_scale, top_min)))
        return false;
    int scale_shift =
        (layout.block_scales ? BLOCK_SCALE_BITS : GROUP_SCALE_BITS) - exponent_above(top_scale);
    int min_shift = MIN_BITS - exponent_above(top_min);
    *shift = (int16_t)MIN(scale_shift, min_shift);
    return true;
}

/* Returns how many rows come before the first with a scale that is not finite. */
SPECIALIZED size_t pack_blocks(Layout layout, const Matrix *matrix, size_t first,
                               const PanelRows *rows)
{
    FileBlock file = file_block(layout);
    size_t columns = matrix->columns;
    size_t count = columns / (layout.block_scales ? BLOCK_COLUMNS : GROUP_COLUMNS);
    uint8_t *panel = matrix_panel(matrix, first);
    int16_t top_scales[PANEL_ROWS] = { 0 }, top_mins[PANEL_ROWS] = { 0 };
    for (size_t i = 0; i < count; i++) {
        Place place = place_of(layout, panel, columns, i);
        size_t scale = i * file.bytes + file.scale;
        gather_scales(layout, rows, scale, false, place.scales, top_scales);
        /* K types subtract their minimum. */
        if (layout.has_min)
            gather_scales(layout, rows, scale + 2, !layout.block_scales, place.scales + SCALE_BYTES,
                          top_mins);
        pack_codes(layout, rows, i * file.bytes, place);
    }

    int16_t shifts[PANEL_ROWS] = { 0 }, keep[PANEL_ROWS] = { 0 };
    for (size_t row = 0; row < rows->count; row++) {
        size_t lane = lane_of(row);
        if (!choose_shift(layout, top_scales[lane], top_mins[lane], &shifts[lane]))
            return row;
        keep[lane] = -1;
        matrix->row_shifts[first + row] = shifts[lane];
    }
    for (size_t i = 0; i < count; i++) {
        uint8_t *scales = place_of(layout, panel, columns, i).scales;
        if (layout.table == TABLE_FP4)
            store_powers(scales, top_scales, keep);
        else
            store_scales(scales, shifts, keep);
        if (layout.has_min)
            store_scales(scales + SCALE_BYTES, shifts, keep);
    }
    return rows->count;
}

#endif
