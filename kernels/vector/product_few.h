/* A band times one token, straight from the packed codes: the product of decoding.
 * Include the set's byte_dot.h first. */
#ifndef KERNELS_VECTOR_PRODUCT_FEW_H
#define KERNELS_VECTOR_PRODUCT_FEW_H

#include "kernels/vector/band.h"

enum { STREAM_AHEAD_BYTES = 1536 };

/* Adds one block's dot to sums, by the operand's byte planes. */
SPECIALIZED void add_block_by_bytes(Layout layout, Band band, size_t block, const OperandBytes *x,
                                    Lanes sums[BAND_VECTORS])
{
    size_t codes = codes_offset(layout, band.blocks, block), span = byte_dot_span(layout);
    UNROLLED
    for (size_t first = 0; first < BLOCK_COLUMNS; first += span) {
        size_t column = block * BLOCK_COLUMNS + first;
        ByteDot dots[BAND_VECTORS];
        UNROLLED
        for (size_t v = 0; v < BAND_VECTORS; v++)
            dots[v] = byte_dot_start(layout, x, column / span);
        UNROLLED
        for (size_t i = 0; i < span; i += 4) {
            Lanes low = load_splat(&x->low[column + i]), high = load_splat(&x->high[column + i]);
            UNROLLED
            for (size_t v = 0; v < BAND_VECTORS; v++)
                byte_dot_add(layout, &dots[v], band_quad(layout, band, v, codes, (first + i) / 4),
                             low, high);
        }
        size_t sub = layout.sub_columns ? column / layout.sub_columns : 0;
        UNROLLED
        for (size_t v = 0; v < BAND_VECTORS; v++) {
            Lanes sub_scales =
                layout.sub_columns ? band_sub_scales(layout, band, v, sub) : splat(0);
            sums[v] = byte_dot_finish(layout, sums[v], dots[v], sub_scales);
        }
    }
}

/* The same by its 16-bit codes, for weights too wide for the byte dot. They have no sub-scales. */
SPECIALIZED void add_block_by_pairs(Layout layout, Band band, size_t block, const OperandGroup *x,
                                    Lanes sums[BAND_VECTORS])
{
    size_t codes = codes_offset(layout, band.blocks, block);
    UNROLLED
    for (size_t pair = 0; pair < BLOCK_COLUMNS / 2; pair++) {
        Lanes two = load_splat(&x->code[block * BLOCK_COLUMNS + 2 * pair]);
        UNROLLED
        for (size_t v = 0; v < BAND_VECTORS; v++)
            sums[v] = add_pair_dot(sums[v], band_pair(layout, band, v, codes, pair), two);
    }
    UNROLLED
    for (size_t v = 0; v < BAND_VECTORS; v++)
        sums[v] -= splat((uint32_t)x->sum[block] * layout.zero);
}

SPECIALIZED void add_block(Layout layout, Band band, size_t block, const OperandGroup *x,
                           const OperandBytes *bytes, Lanes sums[BAND_VECTORS])
{
    band_prefetch(layout, band, block, STREAM_AHEAD_BYTES);
    if (layout.bits <= BYTE_DOT_MAX_BITS)
        add_block_by_bytes(layout, band, block, bytes, sums);
    else
        add_block_by_pairs(layout, band, block, x, sums);
}

SPECIALIZED void add_group_of_block_scales(Layout layout, Band band, const OperandGroup *x,
                                           const OperandBytes *bytes, WideSums totals[BAND_VECTORS])
{
#pragma GCC unroll 1
    for (size_t block = 0; block < band.blocks; block++) {
        Lanes dots[BAND_VECTORS] = { 0 };
        add_block(layout, band, block, x, bytes, dots);
        UNROLLED
        for (size_t v = 0; v < BAND_VECTORS; v++) {
            add_products(&totals[v], dots[v],
                         band_scales(band, v, scale_offset(layout, block), x->shift));
            if (layout.has_min)
                add_products(&totals[v], load_splat(&x->sum[block]),
                             band_scales(band, v, min_offset(layout, block), x->shift));
        }
    }
}

SPECIALIZED void add_group_of_one_scale(Layout layout, Band band, const OperandGroup *x,
                                        const OperandBytes *bytes, WideSums totals[BAND_VECTORS])
{
    Lanes dots[BAND_VECTORS] = { 0 };
#pragma GCC unroll 1
    for (size_t block = 0; block < band.blocks; block++)
        add_block(layout, band, block, x, bytes, dots);
    UNROLLED
    for (size_t v = 0; v < BAND_VECTORS; v++) {
        add_products(&totals[v], dots[v], band_scales(band, v, scale_offset(layout, 0), x->shift));
        if (!layout.has_min)
            continue;
        Lanes min_dot = { 0 };
        UNROLLED
        for (size_t block = 0; block < GROUP_BLOCKS; block++)
            min_dot = add_pair_dot(min_dot, band_sub_mins(layout, band, v, block),
                                   load_splat(&x->split_sum[block]));
        add_products(&totals[v], min_dot, band_scales(band, v, min_offset(layout, 0), x->shift));
    }
}

/* Writes the exact sums of the band that starts at `row`. */
SPECIALIZED void band_times_token(Layout layout, const Matrix *matrix, size_t row,
                                  const Operand *operand, size_t token, StripValues *out)
{
    WideSums totals[BAND_VECTORS] = { 0 };
    for (size_t plane = 0; plane < matrix->planes; plane++) {
        for (size_t group = 0; group < column_groups(matrix->columns); group++) {
            Band band = band_group(layout, matrix, row, plane, group);
            size_t index = operand_index(operand, group, token);
            const OperandGroup *x = &operand->groups[index];
            if (layout.block_scales)
                add_group_of_block_scales(layout, band, x, &operand->bytes[index], totals);
            else
                add_group_of_one_scale(layout, band, x, &operand->bytes[index], totals);
        }
    }
    UNROLLED
    for (size_t v = 0; v < BAND_VECTORS; v++)
        store_sums(out->row, row % STRIP_ROWS + v * LANES, totals[v]);
}

#endif
