/* Reads a Matrix as the CPU packed it, and sums one row's terms. Both products are written on
 * these, once for every layout. */
#ifndef KERNELS_NVIDIA_DEVICE_WEIGHTS_H
#define KERNELS_NVIDIA_DEVICE_WEIGHTS_H

#include "kernels/nvidia/device/scalar.h"

#define EACH_BYTE(byte) (0x01010101u * (uint32_t)(byte))

/* One row's group. */
typedef struct {
    GLOBAL const uint8_t *bytes;
    uint32_t lane, blocks;
    int32_t scale, min; /* unless each block has its own */
    uint32_t sub_scales[4], sub_mins[2];
} WeightGroup;

DEVICE uint32_t group_blocks(Layout layout, const ProductParameters *p, uint32_t group)
{
    return layout.sub_columns ? GROUP_BLOCKS : (uint32_t)blocks_in_group(p->columns, group);
}

DEVICE uint32_t word_in_line(const WeightGroup *g, size_t offset, size_t line)
{
    return *(GLOBAL const uint32_t *)(g->bytes + g->lane * 4 + offset + line * LINE_BYTES);
}

DEVICE int32_t stored_scale(const WeightGroup *g, size_t offset)
{
    return scale_value(*(GLOBAL const int16_t *)(g->bytes + g->lane * 2 + offset));
}

/* `row` counts from the start of strip block_y(). */
DEVICE GLOBAL const uint8_t *group_start(Layout layout, const ProductParameters *p, uint32_t row,
                                         uint32_t plane, uint32_t group)
{
    return AT(const uint8_t, p->panels) + (block_y() * p->planes + plane) * p->plane_bytes +
           row / PANEL_ROWS * p->panel_distance + group * group_bytes(layout, GROUP_BLOCKS);
}

/* Asks for all of a group at once, where its loads would wait for memory in turn. */
DEVICE void prefetch_group(Layout layout, const ProductParameters *p, uint32_t plane,
                           uint32_t group)
{
    if (group >= column_groups(p->columns))
        return;
    GLOBAL const uint8_t *bytes = group_start(layout, p, lane_index(), plane, group);
    UNROLLED
    for (uint32_t first = 0; first < group_bytes(layout, GROUP_BLOCKS);
         first += PANEL_ROWS * LINE_BYTES) {
        uint32_t at = first + lane_index() % PANEL_ROWS * LINE_BYTES;
        if (at < group_bytes(layout, group_blocks(layout, p, group)))
            prefetch(bytes + at);
    }
}

DEVICE WeightGroup open_group(Layout layout, const ProductParameters *p, uint32_t row,
                              uint32_t plane, uint32_t group, uint32_t blocks)
{
    WeightGroup g;
    g.bytes = group_start(layout, p, row, plane, group);
    g.lane = (uint32_t)lane_of(row % PANEL_ROWS);
    g.blocks = blocks;
    g.scale = layout.block_scales ? 0 : stored_scale(&g, scale_offset(layout, 0));
    g.min = layout.block_scales || !layout.has_min ? 0 : stored_scale(&g, min_offset(layout, 0));
    UNROLLED
    for (size_t i = 0; i < COUNT_OF(g.sub_scales); i++)
        g.sub_scales[i] = i * LINE_BYTES < sub_scales_bytes(layout)
                              ? word_in_line(&g, sub_scales_offset(layout, blocks), i)
                              : 0;
    UNROLLED
    for (size_t i = 0; i < COUNT_OF(g.sub_mins); i++)
        g.sub_mins[i] = layout.sub_columns && mins_of(layout) == MINS_OF_BLOCKS
                            ? word_in_line(&g, sub_mins_offset(layout, blocks), i)
                            : 0;
    return g;
}

/* ---- Codes ---- */

/* Where a quad lies: see quad_piece. */
typedef struct {
    uint32_t line[QUAD_PIECES], shift[QUAD_PIECES], mask[QUAD_PIECES];
} QuadPlace;

DEVICE QuadPlace place_of_quad(Layout layout, uint32_t quad)
{
    QuadPlace place;
    UNROLLED
    for (size_t i = 0; i < QUAD_PIECES; i++) {
        QuadPiece piece = quad_piece(layout, quad, i);
        place.line[i] = layout.bits == 16 ? 2 * quad : piece.line;
        place.shift[i] = piece.shift;
        place.mask[i] = EACH_BYTE(piece.mask);
    }
    return place;
}

DEVICE size_t piece_count(Layout layout)
{
    return layout.bits == 3 ? 2 : layout.bits == 5 || layout.bits == 6 ? 3 : 1;
}

/* Four of a table's levels, less its zero. */
DEVICE uint32_t four_levels(Layout layout, unsigned first)
{
    uint32_t levels = 0;
    UNROLLED
    for (unsigned i = 0; i < 4; i++)
        levels |= (uint32_t)(uint8_t)(code_level(layout.table, first + i) - layout.zero) << 8 * i;
    return levels;
}

/* From a code in each byte to level - zero, signed. */
DEVICE uint32_t signed_levels(Layout layout, uint32_t codes)
{
    if (layout.table) {
        uint32_t nibbles = pick_bytes(codes | codes >> 4, 0, 0x4420);
        uint32_t low = pick_bytes(four_levels(layout, 0), four_levels(layout, 4), nibbles & 0x7777);
        uint32_t high =
            pick_bytes(four_levels(layout, 8), four_levels(layout, 12), nibbles & 0x7777);
        return pick_bytes(low, high, 0x3210 | (nibbles & 0x8888) >> 1);
    }
    /* No byte carries into the next: a code plus 128 - zero is under 256. */
    return layout.zero ? (codes + EACH_BYTE(128 - layout.zero)) ^ EACH_BYTE(128) : codes;
}

/* Four weights before their sub-scale, as signed bytes. Only 16-bit weights have high ones. */
typedef struct {
    uint32_t low, high;
} Quad;

DEVICE Quad read_quad(Layout layout, const WeightGroup *g, uint32_t block, const QuadPlace *place)
{
    size_t offset = codes_offset(layout, g->blocks, block);
    if (layout.bits == 16) {
        uint32_t front = word_in_line(g, offset, place->line[0]);
        uint32_t back = word_in_line(g, offset + LINE_BYTES, place->line[0]);
        uint32_t low = pick_bytes(front, back, 0x6420), high = pick_bytes(front, back, 0x7531);
        /* A negative low byte borrows one. Weights are within +-4,096, so no byte carries. */
        return (Quad){ low,
                       ((high ^ EACH_BYTE(128)) + (low >> 7 & EACH_BYTE(1))) ^ EACH_BYTE(128) };
    }
    uint32_t codes = 0;
    UNROLLED
    for (size_t i = 0; i < piece_count(layout); i++)
        codes |= word_in_line(g, offset, place->line[i]) >> place->shift[i] & place->mask[i];
    return (Quad){ signed_levels(layout, codes), 0 };
}

/* ---- Sums ---- */

/* Whether a block's halves need a dot each. */
DEVICE bool scales_halves(Layout layout)
{
    return layout.sub_columns == HALF_COLUMNS;
}

/* What multiplies one block's dots, and the sums of its activations. */
typedef struct {
    int32_t of_dot[2], of_sum[2];
} BlockFactors;

/* Takes the first byte, and moves the rest down: registers cannot be indexed. */
DEVICE int32_t take_byte(uint32_t *words, size_t count)
{
    int32_t byte = (int8_t)words[0];
    UNROLLED
    for (size_t i = 0; i < count; i++)
        words[i] = pick_bytes(words[i], i + 1 < count ? words[i + 1] : 0, 0x4321);
    return byte;
}

/* For each block in turn. */
DEVICE BlockFactors take_factors(Layout layout, WeightGroup *g, uint32_t block)
{
    BlockFactors factors = { { 1, 0 }, { 0, 0 } };
    if (layout.block_scales) {
        factors.of_dot[0] = stored_scale(g, scale_offset(layout, block));
        factors.of_sum[0] = layout.has_min ? stored_scale(g, min_offset(layout, block)) : 0;
    } else if (scales_halves(layout)) {
        UNROLLED
        for (uint32_t half = 0; half < 2; half++) {
            int32_t byte = take_byte(g->sub_scales, 4);
            factors.of_dot[half] = layout.has_min ? byte & 15 : byte;
            factors.of_sum[half] = layout.has_min ? byte >> 4 & 15 : 0;
        }
    } else if (layout.sub_columns) {
        factors.of_dot[0] = take_byte(g->sub_scales, 2);
        factors.of_sum[0] = layout.has_min ? take_byte(g->sub_mins, 2) : 0;
    }
    return factors;
}

/* One row by one token, over a group. The bounds are in kernels/matrix.h. */
typedef struct {
    int32_t dot, mins; /* with a scale for the group */
    int64_t scaled;    /* with one for each block */
} GroupSum;

/* dots[1] counts only if the layout scales halves. */
DEVICE void add_block(Layout layout, const BlockFactors *factors, const int32_t dots[2],
                      TwoWords half_sums, GroupSum *sum)
{
    int32_t front = (int32_t)half_sums[0], back = (int32_t)half_sums[1];
    if (layout.block_scales) {
        sum->scaled +=
            (int64_t)dots[0] * factors->of_dot[0] + (int64_t)(front + back) * factors->of_sum[0];
    } else if (scales_halves(layout)) {
        sum->dot += dots[0] * factors->of_dot[0] + dots[1] * factors->of_dot[1];
        sum->mins += front * factors->of_sum[0] + back * factors->of_sum[1];
    } else {
        sum->dot += dots[0] * factors->of_dot[0];
        sum->mins += (front + back) * factors->of_sum[0];
    }
}

DEVICE TwoWords half_sums_of(Layout layout, GLOBAL const GpuGroup *x, uint32_t block)
{
    return layout.has_min ? ((GLOBAL const TwoWords *)x->half_sums)[block] : (TwoWords){ 0, 0 };
}

DEVICE int64_t group_total(const WeightGroup *g, const GroupSum *sum, int32_t shift)
{
    int64_t total = sum->scaled + (int64_t)sum->dot * g->scale + (int64_t)sum->mins * g->min;
    return (int64_t)((uint64_t)total << shift);
}

DEVICE GLOBAL const GpuGroup *operand_group(const ProductParameters *p, uint32_t token,
                                            uint32_t group)
{
    return AT(const GpuGroup, p->operand) + token * column_groups(p->columns) + group;
}

#endif
