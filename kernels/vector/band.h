/* Reads a matrix a band at a time: two vectors of rows or more, which is one panel or two. */
#ifndef KERNELS_VECTOR_BAND_H
#define KERNELS_VECTOR_BAND_H

#include "kernels/vector/lanes.h"

enum {
    BAND_VECTORS = MAX(2, PANEL_ROWS / LANES),
    BAND_ROWS = BAND_VECTORS * LANES,
    BLOCK_PAIRS = GROUP_BLOCKS / 2,
};

/* One group of a band. From a strip's first band, vectors go on through the whole strip. */
typedef struct {
    const uint8_t *bytes;
    size_t panel_distance, blocks;
} Band;

SPECIALIZED Band band_group(Layout layout, const Matrix *matrix, size_t row, size_t plane,
                            size_t group)
{
    return (Band){ matrix_panel(matrix, row) + plane * matrix->plane_bytes +
                       group * group_bytes(layout, GROUP_BLOCKS),
                   panel_distance(matrix),
                   layout.sub_columns ? GROUP_BLOCKS : blocks_in_group(matrix->columns, group) };
}

/* Vector v's part of a field that gives each lane lane_bytes. */
SPECIALIZED const uint8_t *band_field(Band band, size_t v, size_t offset, size_t lane_bytes)
{
    size_t lane = v * LANES;
    return band.bytes + lane / PANEL_ROWS * band.panel_distance + offset +
           lane % PANEL_ROWS * lane_bytes;
}

SPECIALIZED Lanes band_line(Band band, size_t v, size_t offset, size_t line)
{
    return load(band_field(band, v, offset + line * LINE_BYTES, 4));
}

/* Scales or minimums. */
SPECIALIZED Lanes band_scales(Band band, size_t v, size_t offset)
{
    Lanes stored = load_int16(band_field(band, v, offset, 2));
    return shift_signed(stored, 4) << (stored & 15);
}

/* Four columns of unsigned levels per lane; `codes` is the block's offset. */
SPECIALIZED Lanes band_quad(Layout layout, Band band, size_t v, size_t codes, size_t quad)
{
    Lanes four = { 0 };
    UNROLLED
    for (size_t i = 0; i < QUAD_PIECES; i++) {
        QuadPiece piece = quad_piece(layout, quad, i);
        if (piece.mask)
            four |= band_line(band, v, codes, piece.line) >> piece.shift & piece.mask * 0x01010101u;
    }
    return layout.table ? look_up_bytes(level_tables[layout.table], four) : four;
}

/* Two columns of levels per lane, as int16. */
SPECIALIZED Lanes band_pair(Layout layout, Band band, size_t v, size_t codes, size_t pair)
{
    if (layout.bits == 16)
        return band_line(band, v, codes, pair);
    size_t first = pair % 2 * 2;
    return pick_bytes(band_quad(layout, band, v, codes, pair / 2),
                      byte_pattern(first, NO_BYTE, first + 1, NO_BYTE));
}

/* Brings each lane's index-th byte, of the lines at `offset`, to the lane's low byte. The load runs
 * up to three bytes past those lines, into the codes. */
SPECIALIZED Lanes band_bytes(Band band, size_t v, size_t offset, size_t index)
{
    return load(band_field(band, v, offset + lane_byte(0, index), 4));
}

/* Numbers a group's runs of `span` columns: the one that holds a block's column. */
SPECIALIZED size_t part_of(size_t block, size_t column, size_t span)
{
    return block * (BLOCK_COLUMNS / span) + column / span;
}

/* In the low byte of each lane. */
SPECIALIZED Lanes band_sub_scales(Layout layout, Band band, size_t v, size_t sub)
{
    Lanes bytes = band_bytes(band, v, sub_scales_offset(layout, band.blocks), sub);
    return mins_of(layout) == MINS_OF_HALVES ? bytes & 15 : bytes;
}

/* As int16, two blocks to a lane. Where each half of a block has its own, `whole` is the second
 * half's, and `front` is what the first half's adds to that. */
typedef struct {
    Lanes whole[BLOCK_PAIRS], front[BLOCK_PAIRS];
} SubMins;

SPECIALIZED void band_sub_mins(Layout layout, Band band, size_t v, SubMins *out)
{
    size_t offset = sub_mins_offset(layout, band.blocks);
    UNROLLED
    for (size_t pair = 0; pair < BLOCK_PAIRS; pair++) {
        if (mins_of(layout) == MINS_OF_HALVES) {
            Words halves = (Words)band_line(band, v, offset, pair);
            out->whole[pair] = (Lanes)(halves >> 12);
            out->front[pair] = (Lanes)((halves >> 4 & 15) - (halves >> 12));
        } else {
            size_t first = pair % 2 * 2;
            out->whole[pair] = pick_bytes(band_line(band, v, offset, pair / 2),
                                          byte_pattern(first, NO_BYTE, first + 1, NO_BYTE));
        }
    }
}

SPECIALIZED Lanes dot_block_pairs(const Lanes pairs[BLOCK_PAIRS], const int16_t *sums)
{
    Lanes dot = pair_dot(pairs[0], load_splat(sums));
    UNROLLED
    for (size_t pair = 1; pair < BLOCK_PAIRS; pair++)
        dot = add_pair_dot(dot, pairs[pair], load_splat(&sums[2 * pair]));
    return dot;
}

/* Rare, and too long to repeat in every tile. */
__attribute__((noinline)) static void find_high_fronts(const OperandGroup *x, int16_t *out)
{
    for (size_t block = 0; block < GROUP_BLOCKS; block++)
        out[block] = high_part(half_sum(x, 2 * block));
}

SPECIALIZED Lanes front_dot(const Lanes pairs[BLOCK_PAIRS], const OperandGroup *x)
{
    Lanes dot = dot_block_pairs(pairs, x->front_low);
    if (__builtin_expect(!x->has_high_fronts, true))
        return dot;
    int16_t high[GROUP_BLOCKS];
    find_high_fronts(x, high);
    return dot + (dot_block_pairs(pairs, high) << 16);
}

/* What a group's minimum multiplies: each sub-minimum times the sum of the codes that it covers. */
SPECIALIZED Lanes min_dot(Mins mins, const SubMins *sub_mins, const OperandGroup *x)
{
    Lanes dot = dot_block_pairs(sub_mins->whole, x->sum_low);
    if (__builtin_expect(x->has_high_sums, false))
        dot += dot_block_pairs(sub_mins->whole, x->sum_high) << 16;
    return mins == MINS_OF_HALVES ? dot + front_dot(sub_mins->front, x) : dot;
}

SPECIALIZED void clear_strip(StripValues *sums)
{
    UNROLLED
    for (size_t i = 0; i < STRIP_ROWS; i += WIDE_LANES)
        store(&sums->row[i], splat(0));
}

/* Adds a group's sums, for the vector of rows from `lane`, at the group's step. */
SPECIALIZED void add_shifted(StripValues *out, size_t lane, WideSums sums, int32_t shift)
{
    WideSums totals = load_sums(out->row, lane);
    totals.even += (Wide)((UnsignedWide)sums.even << shift);
    totals.odd += (Wide)((UnsignedWide)sums.odd << shift);
    store_sums(out->row, lane, totals);
}

#endif
