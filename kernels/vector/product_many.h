/* A band times many tokens: each group is unpacked to int16 once, and then multiplied in register
 * tiles of two vectors by TILE_TOKENS.
 *
 * With CROSS_PRODUCTS, four columns take one multiply instruction, by Winograd's identity
 *     (w0 + x2)(w2 + x0) + (w1 + x3)(w3 + x1) = w.x + (w0 w2 + w1 w3) + (x0 x2 + x1 x3),
 * whose last two terms are known for each row and each token. It is exact modulo 2^32, and
 * OPERAND_LIMIT keeps each factor within int16. */
#ifndef KERNELS_VECTOR_PRODUCT_MANY_H
#define KERNELS_VECTOR_PRODUCT_MANY_H

#include "kernels/vector/band.h"

/* Entries for blocks are for the whole group, at index 0, where it has one scale. */
typedef struct {
    Lanes pairs[GROUP_COLUMNS / 2][BAND_VECTORS]; /* sub_scale * (code - zero), two to a lane */
    Lanes start[GROUP_BLOCKS][BAND_VECTORS];      /* minus the weights' cross terms */
    Lanes scale[GROUP_BLOCKS][BAND_VECTORS], min[GROUP_BLOCKS][BAND_VECTORS];
    Lanes sub_min[GROUP_BLOCKS][BAND_VECTORS];
    size_t blocks;
} UnpackedBand;

SPECIALIZED Lanes unpack_pair(Layout layout, Band band, size_t v, size_t block, size_t pair)
{
    Words two = (Words)band_pair(layout, band, v, codes_offset(layout, band.blocks, block), pair);
    two -= layout.zero;
    if (layout.sub_columns) {
        size_t sub =
            block * ((size_t)BLOCK_COLUMNS / layout.sub_columns) + 2 * pair / layout.sub_columns;
        two *= (Words)spread_signed_byte(band_sub_scales(layout, band, v, sub));
    }
    return (Lanes)two;
}

SPECIALIZED void unpack_band(Layout layout, Band band, UnpackedBand *restrict out)
{
    out->blocks = band.blocks;
    UNROLLED
    for (size_t v = 0; v < BAND_VECTORS; v++) {
        Lanes cross = { 0 };
#pragma GCC unroll 1
        for (size_t block = 0; block < band.blocks; block++) {
            if (v == 0)
                band_prefetch(layout, band, block, group_bytes(layout, GROUP_BLOCKS));
            UNROLLED
            for (size_t pair = 0; pair < BLOCK_COLUMNS / 2; pair += 2) {
                Lanes first = unpack_pair(layout, band, v, block, pair);
                Lanes second = unpack_pair(layout, band, v, block, pair + 1);
                out->pairs[block * BLOCK_COLUMNS / 2 + pair][v] = first;
                out->pairs[block * BLOCK_COLUMNS / 2 + pair + 1][v] = second;
                if (CROSS_PRODUCTS)
                    cross = add_pair_dot(cross, first, second);
            }
            out->start[layout.block_scales ? block : 0][v] = -cross;
            if (layout.block_scales)
                cross = splat(0);
            if (layout.block_scales || block == 0)
                out->scale[block][v] = band_scales(band, v, scale_offset(layout, block), 0);
            if (layout.has_min && (layout.block_scales || block == 0))
                out->min[block][v] = band_scales(band, v, min_offset(layout, block), 0);
            if (layout.has_min && layout.sub_columns)
                out->sub_min[block][v] = band_sub_mins(layout, band, v, block);
        }
    }
}

SPECIALIZED Lanes add_words(Lanes a, Lanes b)
{
    return (Lanes)((Words)a + (Words)b);
}

/* Adds columns [first, end) to the tile's dots. */
SPECIALIZED void multiply_tile(const UnpackedBand *w, const OperandGroup *x, size_t tokens,
                               size_t first, size_t end, Lanes dots[][BAND_VECTORS])
{
#pragma GCC unroll 1
    for (size_t quad = first / 4; quad < end / 4; quad++) {
        const Lanes *w01 = w->pairs[2 * quad], *w23 = w->pairs[2 * quad + 1];
        UNROLLED
        for (size_t t = 0; t < tokens; t++) {
            Lanes x01 = load_splat(&x[t].code[4 * quad]),
                  x23 = load_splat(&x[t].code[4 * quad + 2]);
            UNROLLED
            for (size_t v = 0; v < BAND_VECTORS; v++) {
                if (CROSS_PRODUCTS)
                    dots[t][v] =
                        add_pair_dot(dots[t][v], add_words(w01[v], x23), add_words(w23[v], x01));
                else
                    dots[t][v] = add_pair_dot(add_pair_dot(dots[t][v], w01[v], x01), w23[v], x23);
            }
        }
    }
}

/* Takes off beforehand the cross terms that the multiplies will add. */
SPECIALIZED Lanes starting_dot(bool block_scales, const UnpackedBand *w, const OperandGroup *x,
                               size_t block, size_t v)
{
    if (!CROSS_PRODUCTS)
        return splat(0);
    return w->start[block][v] - load_splat(block_scales ? &x->cross[block] : &x->cross_total);
}

/* What the minimum of a block, or of the whole group, multiplies. */
SPECIALIZED Lanes min_dot(bool block_scales, const UnpackedBand *w, const OperandGroup *x,
                          size_t block, size_t v)
{
    if (block_scales)
        return load_splat(&x->sum[block]);
    Lanes dot = { 0 };
    UNROLLED
    for (size_t i = 0; i < GROUP_BLOCKS; i++)
        dot = add_pair_dot(dot, w->sub_min[i][v], load_splat(&x->split_sum[i]));
    return dot;
}

SPECIALIZED void add_tile(bool block_scales, bool has_min, size_t tokens, const UnpackedBand *w,
                          const OperandGroup *x, size_t lane, StripValues *restrict out)
{
    size_t runs = block_scales ? w->blocks : 1;
    size_t span = block_scales ? BLOCK_COLUMNS : w->blocks * BLOCK_COLUMNS;
    for (size_t run = 0; run < runs; run++) {
        Lanes dots[TILE_TOKENS][BAND_VECTORS];
        UNROLLED
        for (size_t t = 0; t < tokens; t++) {
            UNROLLED
            for (size_t v = 0; v < BAND_VECTORS; v++)
                dots[t][v] = starting_dot(block_scales, w, &x[t], run, v);
        }
        multiply_tile(w, x, tokens, run * span, (run + 1) * span, dots);
        UNROLLED
        for (size_t t = 0; t < tokens; t++) {
            UNROLLED
            for (size_t v = 0; v < BAND_VECTORS; v++) {
                WideSums sums = load_sums(out[t].row, lane + v * LANES);
                add_products(&sums, dots[t][v], w->scale[run][v] << x[t].shift);
                if (has_min)
                    add_products(&sums, min_dot(block_scales, w, &x[t], run, v),
                                 w->min[run][v] << x[t].shift);
                store_sums(out[t].row, lane + v * LANES, sums);
            }
        }
    }
}

SPECIALIZED void add_tiles(bool block_scales, bool has_min, size_t tokens, const UnpackedBand *w,
                           const OperandGroup *x, size_t lane, StripValues *out)
{
    size_t t = 0;
    for (; t + TILE_TOKENS <= tokens; t += TILE_TOKENS)
        add_tile(block_scales, has_min, TILE_TOKENS, w, x + t, lane, out + t);
    for (; t + TILE_TOKENS / 2 <= tokens; t += TILE_TOKENS / 2)
        add_tile(block_scales, has_min, TILE_TOKENS / 2, w, x + t, lane, out + t);
    for (; t < tokens; t++)
        add_tile(block_scales, has_min, 1, w, x + t, lane, out + t);
}

/* Once unpacked, layouts differ only in their scales and minimums. */
__attribute__((noinline)) static void add_unpacked(Layout layout, size_t tokens,
                                                   const UnpackedBand *w, const OperandGroup *x,
                                                   size_t lane, StripValues *out)
{
    if (layout.block_scales && layout.has_min)
        add_tiles(true, true, tokens, w, x, lane, out);
    else if (layout.block_scales)
        add_tiles(true, false, tokens, w, x, lane, out);
    else if (layout.has_min)
        add_tiles(false, true, tokens, w, x, lane, out);
    else
        add_tiles(false, false, tokens, w, x, lane, out);
}

/* Adds the exact sums of the band that starts at `row`. */
SPECIALIZED void band_times_tokens(Layout layout, const Matrix *matrix, size_t row,
                                   const Operand *operand, StripValues *out)
{
    UnpackedBand unpacked;
    for (size_t plane = 0; plane < matrix->planes; plane++) {
        for (size_t group = 0; group < column_groups(matrix->columns); group++) {
            unpack_band(layout, band_group(layout, matrix, row, plane, group), &unpacked);
            add_unpacked(layout, operand->tokens, &unpacked,
                         &operand->groups[operand_index(operand, group, 0)], row % STRIP_ROWS, out);
        }
    }
}

#endif
