/* A strip times a few tokens, straight from the packed codes: the product of decoding.
 * Include the set's byte_dot.h first. */
#ifndef KERNELS_VECTOR_PRODUCT_FEW_H
#define KERNELS_VECTOR_PRODUCT_FEW_H

#include "kernels/vector/band.h"

enum { STRIP_VECTORS = STRIP_ROWS / LANES, STREAM_AHEAD_BYTES = 1536 };

SPECIALIZED size_t block_share(Layout layout)
{
    return group_bytes(layout, GROUP_BLOCKS) / GROUP_BLOCKS;
}

/* Asks for a block's worth of bytes in each panel, this far into the band. A few lines at a time: a
 * burst of requests stalls the core. */
SPECIALIZED void prefetch_block(Layout layout, Band band, size_t offset)
{
    UNROLLED
    for (size_t panel = 0; panel < STRIP_ROWS / PANEL_ROWS; panel++) {
        uintptr_t start = (uintptr_t)band.bytes + panel * band.panel_distance + offset;
        UNROLLED
        for (size_t i = 0; i < block_share(layout); i += LINE_BYTES)
            prefetch(start + i);
    }
}

/* One group of a token, and what its blocks ask for. */
typedef struct {
    const OperandGroup *group;
    const OperandBytes *bytes;
    size_t ahead, stride;
} TokenGroup;

/* Adds one block's dot to sums, by the operand's byte planes. */
SPECIALIZED void add_block_by_bytes(Layout layout, Band band, size_t block, const OperandBytes *x,
                                    Lanes sums[STRIP_VECTORS])
{
    size_t codes = codes_offset(layout, band.blocks, block), span = byte_dot_span(layout);
    UNROLLED
    for (size_t first = 0; first < BLOCK_COLUMNS; first += span) {
        size_t column = block * BLOCK_COLUMNS + first;
        ByteDot dots[STRIP_VECTORS];
        UNROLLED
        for (size_t v = 0; v < STRIP_VECTORS; v++)
            dots[v] = byte_dot_start(layout, x, part_of(block, first, span));
        UNROLLED
        for (size_t i = 0; i < span; i += 4) {
            Lanes low = load_splat(&x->low[column + i]), high = load_splat(&x->high[column + i]);
            UNROLLED
            for (size_t v = 0; v < STRIP_VECTORS; v++)
                byte_dot_add(layout, &dots[v], band_quad(layout, band, v, codes, (first + i) / 4),
                             low, high);
            forget_loads();
        }
        UNROLLED
        for (size_t v = 0; v < STRIP_VECTORS; v++) {
            Lanes sub_scales =
                layout.sub_columns
                    ? band_sub_scales(layout, band, v, part_of(block, first, layout.sub_columns))
                    : splat(0);
            sums[v] = byte_dot_finish(layout, sums[v], dots[v], sub_scales);
        }
    }
}

/* The same by its 16-bit codes, for weights too wide for the byte dot. Any sub-scale that they
 * have is for the whole block. */
SPECIALIZED void add_block_by_pairs(Layout layout, Band band, size_t block, const OperandGroup *x,
                                    Lanes sums[STRIP_VECTORS])
{
    size_t codes = codes_offset(layout, band.blocks, block);
    Lanes dots[STRIP_VECTORS];
    UNROLLED
    for (size_t v = 0; v < STRIP_VECTORS; v++)
        dots[v] = (layout.sub_columns ? splat(0) : sums[v]) - (uint32_t)x->sum[block] * layout.zero;
    UNROLLED
    for (size_t pair = 0; pair < BLOCK_COLUMNS / 2; pair++) {
        Lanes two = load_splat(&x->code[block * BLOCK_COLUMNS + 2 * pair]);
        UNROLLED
        for (size_t v = 0; v < STRIP_VECTORS; v++)
            dots[v] = add_pair_dot(dots[v], band_pair(layout, band, v, codes, pair), two);
    }
    UNROLLED
    for (size_t v = 0; v < STRIP_VECTORS; v++) {
        if (layout.sub_columns)
            sums[v] += dots[v] * signed_low_byte(band_sub_scales(layout, band, v, block));
        else
            sums[v] = dots[v];
    }
}

SPECIALIZED void add_block(Layout layout, Band band, size_t block, TokenGroup x,
                           Lanes sums[STRIP_VECTORS])
{
    prefetch_block(layout, band, x.ahead + block * x.stride);
    if (level_bits(layout) <= BYTE_DOT_MAX_BITS)
        add_block_by_bytes(layout, band, block, x.bytes, sums);
    else
        add_block_by_pairs(layout, band, block, x.group, sums);
}

SPECIALIZED void sum_group_of_block_scales(Layout layout, Band band, TokenGroup x,
                                           WideSums sums[STRIP_VECTORS])
{
#pragma GCC unroll 1
    for (size_t block = 0; block < band.blocks; block++) {
        Lanes dots[STRIP_VECTORS] = { 0 };
        add_block(layout, band, block, x, dots);
        UNROLLED
        for (size_t v = 0; v < STRIP_VECTORS; v++) {
            add_products(&sums[v], dots[v], band_scales(band, v, scale_offset(layout, block)));
            if (layout.has_min)
                add_products(&sums[v], load_splat(&x.group->sum[block]),
                             band_scales(band, v, min_offset(layout, block)));
        }
    }
}

SPECIALIZED void sum_group_of_one_scale(Layout layout, Band band, TokenGroup x,
                                        WideSums sums[STRIP_VECTORS])
{
    Lanes dots[STRIP_VECTORS] = { 0 };
#pragma GCC unroll 1
    for (size_t block = 0; block < band.blocks; block++)
        add_block(layout, band, block, x, dots);
    UNROLLED
    for (size_t v = 0; v < STRIP_VECTORS; v++)
        add_products(&sums[v], dots[v], band_scales(band, v, scale_offset(layout, 0)));
    if (!layout.has_min)
        return;
    UNROLLED
    for (size_t v = 0; v < STRIP_VECTORS; v++) {
        SubMins sub_mins;
        band_sub_mins(layout, band, v, &sub_mins);
        add_products(&sums[v], min_dot(mins_of(layout), &sub_mins, x.group),
                     band_scales(band, v, min_offset(layout, 0)));
    }
}

SPECIALIZED void add_group(Layout layout, Band band, TokenGroup x, StripValues *out)
{
    WideSums sums[STRIP_VECTORS];
    UNROLLED
    for (size_t v = 0; v < STRIP_VECTORS; v++)
        sums[v].even = sums[v].odd = (Wide){ 0 };
    if (layout.block_scales)
        sum_group_of_block_scales(layout, band, x, sums);
    else
        sum_group_of_one_scale(layout, band, x, sums);
    UNROLLED
    for (size_t v = 0; v < STRIP_VECTORS; v++)
        add_shifted(out, v * LANES, sums[v], x.group->shift);
}

/* Writes the strip's exact sums. The tokens take a group in turn, and between them ask for the next
 * one, so that memory is busy throughout. */
SPECIALIZED void strip_times_few(Layout layout, const Matrix *matrix, size_t strip,
                                 const Operand *operand, StripValues *out)
{
    size_t tokens = operand->tokens, stride = block_share(layout) / tokens;
    size_t ahead = STREAM_AHEAD_BYTES + GROUP_BLOCKS * (block_share(layout) - stride);
#pragma GCC unroll 1
    for (size_t t = 0; t < tokens; t++)
        clear_strip(&out[t]);
    for (size_t plane = 0; plane < matrix->planes; plane++) {
        for (size_t group = 0; group < column_groups(matrix->columns); group++) {
            Band band = band_group(layout, matrix, strip * STRIP_ROWS, plane, group);
#pragma GCC unroll 1
            for (size_t t = 0; t < tokens; t++) {
                size_t index = operand_index(operand, group, t);
                TokenGroup x = { &operand->groups[index], &operand->bytes[index],
                                 ahead + t * GROUP_BLOCKS * stride, stride };
                add_group(layout, band, x, &out[t]);
            }
        }
    }
}

#endif
