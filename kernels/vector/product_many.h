/* A strip times many tokens: each group is unpacked to int16 once, multiplied in tiles, and
 * scaled into 64-bit sums. */
#ifndef KERNELS_VECTOR_PRODUCT_MANY_H
#define KERNELS_VECTOR_PRODUCT_MANY_H

#include "kernels/vector/tile.h"

SPECIALIZED void add_group_dots(Mins mins, size_t tokens, const UnpackedBand *w,
                                const OperandGroup *x, TileDots dots, size_t lane,
                                StripValues *restrict out)
{
#pragma GCC unroll 1
    for (size_t t = 0; t < tokens; t++) {
        UNROLLED
        for (size_t v = 0; v < BAND_VECTORS; v++) {
            WideSums sums = { 0 };
            add_scaled(&sums, dots[t][v], w->scale[0][v]);
            if (mins)
                add_scaled(&sums, min_dot(mins, &w->sub_mins[v], &x[t]), w->min[0][v]);
            add_shifted(&out[t], lane + v * LANES, sums, x[t].shift);
        }
    }
}

SPECIALIZED void add_block_dots(bool has_min, size_t tokens, const UnpackedBand *w,
                                const OperandGroup *x, TileDots *dots, size_t lane,
                                StripValues *restrict out)
{
#pragma GCC unroll 1
    for (size_t v = 0; v < BAND_VECTORS; v++) {
        WideSums sums[TILE_TOKENS];
        UNROLLED
        for (size_t t = 0; t < tokens; t++)
            sums[t] = w->scaled_cross[v];
        size_t block = 0;
#pragma GCC unroll 1
        do {
            UNROLLED
            for (size_t t = 0; t < tokens; t++) {
                add_scaled(&sums[t], dots[block][t][v], w->scale[block][v]);
                if (has_min)
                    add_scaled(&sums[t], load_splat(&x[t].sum[block]), w->min[block][v]);
            }
        } while (++block < w->blocks);
        UNROLLED
        for (size_t t = 0; t < tokens; t++)
            add_shifted(&out[t], lane + v * LANES, sums[t], x[t].shift);
    }
}

SPECIALIZED void add_tile(Layout layout, size_t tokens, const UnpackedBand w[STRIP_BANDS],
                          const OperandGroup *x, TileAhead *ahead, StripValues *out)
{
#pragma GCC unroll 1
    for (size_t band = 0; band < STRIP_BANDS; band++) {
        TileAhead share = *ahead;
        share.tokens = (uintptr_t)(x + tokens) + band * GROUP_TURNS * token_stride(tokens);
        share.weights += band * ahead->panel_distance;
        TileDots dots[GROUP_BLOCKS];
        tile_dots(layout.block_scales, tokens, &w[band], x, &share, dots);
        size_t lane = band * BAND_ROWS;
        if (layout.block_scales && layout.has_min)
            add_block_dots(true, tokens, &w[band], x, dots, lane, out);
        else if (layout.block_scales)
            add_block_dots(false, tokens, &w[band], x, dots, lane, out);
        else if (mins_of(layout) == MINS_OF_HALVES)
            add_group_dots(MINS_OF_HALVES, tokens, &w[band], x, dots[0], lane, out);
        else if (layout.has_min)
            add_group_dots(MINS_OF_BLOCKS, tokens, &w[band], x, dots[0], lane, out);
        else
            add_group_dots(MINS_NONE, tokens, &w[band], x, dots[0], lane, out);
    }
    ahead->weights += w->blocks * (BLOCK_COLUMNS / TURN_COLUMNS) * ahead->weight_stride;
}

/* Once unpacked, layouts differ only in their scales and minimums. */
__attribute__((noinline)) static void add_unpacked(Layout layout, size_t tokens,
                                                   const UnpackedBand w[STRIP_BANDS],
                                                   const OperandGroup *x, TileAhead *ahead,
                                                   StripValues *out)
{
    size_t t = 0;
    for (; t + TILE_TOKENS <= tokens; t += TILE_TOKENS)
        add_tile(layout, TILE_TOKENS, w, x + t, ahead, out + t);
    for (; t + TILE_TOKENS / 2 <= tokens; t += TILE_TOKENS / 2)
        add_tile(layout, TILE_TOKENS / 2, w, x + t, ahead, out + t);
    for (; t < tokens; t++)
        add_tile(layout, 1, w, x + t, ahead, out + t);
}

/* Spreads the next group over all of this one's tiles, at up to a line a turn. */
SPECIALIZED TileAhead weights_ahead(Layout layout, Band band, size_t tokens)
{
    size_t turns = (tokens + TILE_TOKENS - 1) / TILE_TOKENS * GROUP_TURNS;
    size_t stride = (group_bytes(layout, GROUP_BLOCKS) + turns - 1) / turns;
    return (TileAhead){ .weights = (uintptr_t)band.bytes + group_bytes(layout, band.blocks),
                        .weight_stride = MIN(stride, (size_t)LINE_BYTES),
                        .panel_distance = band.panel_distance };
}

/* Writes the strip's exact sums. */
SPECIALIZED void strip_times_tokens(Layout layout, const Matrix *matrix, size_t strip,
                                    const Operand *operand, StripValues *out)
{
    UnpackedBand unpacked[STRIP_BANDS];
    size_t row = strip * STRIP_ROWS;
    for (size_t token = 0; token < operand->tokens; token++)
        clear_strip(&out[token]);
    for (size_t plane = 0; plane < matrix->planes; plane++) {
        for (size_t group = 0; group < column_groups(matrix->columns); group++) {
#pragma GCC unroll 1
            for (size_t band = 0; band < STRIP_BANDS; band++)
                unpack_band(layout,
                            band_group(layout, matrix, row + band * BAND_ROWS, plane, group),
                            &unpacked[band]);
            TileAhead ahead = weights_ahead(layout, band_group(layout, matrix, row, plane, group),
                                            operand->tokens);
            add_unpacked(layout, operand->tokens, unpacked,
                         &operand->groups[operand_index(operand, group, 0)], &ahead, out);
        }
    }
}

#endif
