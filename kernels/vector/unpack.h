/* One group of a band as int16, for many tokens to share. */
#ifndef KERNELS_VECTOR_UNPACK_H
#define KERNELS_VECTOR_UNPACK_H

#include "kernels/vector/band.h"

/* Scales or minimums, with the odd lanes ready for multiply_even too. */
typedef struct {
    Lanes even, odd;
} Factors;

/* Entries for blocks are for the whole group, at index 0, where it has one scale. */
typedef struct {
    Lanes pairs[GROUP_COLUMNS / 2][BAND_VECTORS]; /* sub_scale * (level - zero), two to a lane */
    /* The weights' cross terms, which kernels/vector/tile.h explains: their sum where there is one
     * scale, and otherwise minus their sum once scaled. */
    Lanes cross[BAND_VECTORS];
    WideSums scaled_cross[BAND_VECTORS];
    SubMins sub_mins[BAND_VECTORS];
    Factors scale[GROUP_BLOCKS][BAND_VECTORS], min[GROUP_BLOCKS][BAND_VECTORS];
    size_t blocks;
} UnpackedBand;

SPECIALIZED Factors unpack_factors(Band band, size_t v, size_t offset)
{
    Lanes factors = band_scales(band, v, offset);
    return (Factors){ factors, odd_lanes(factors) };
}

SPECIALIZED void add_scaled(WideSums *sums, Lanes dot, Factors factors)
{
    sums->even += multiply_even(dot, factors.even);
    sums->odd += multiply_even(odd_lanes(dot), factors.odd);
}

SPECIALIZED Lanes unpack_pair(Layout layout, Band band, size_t v, size_t block, size_t pair)
{
    Words two = (Words)band_pair(layout, band, v, codes_offset(layout, band.blocks, block), pair);
    two -= layout.zero;
    if (layout.sub_columns) {
        size_t sub = part_of(block, 2 * pair, layout.sub_columns);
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
        WideSums scaled_cross = { 0 };
#pragma GCC unroll 1
        for (size_t block = 0; block < band.blocks; block++) {
            UNROLLED
            for (size_t pair = 0; pair < BLOCK_COLUMNS / 2; pair += 2) {
                Lanes first = unpack_pair(layout, band, v, block, pair);
                Lanes second = unpack_pair(layout, band, v, block, pair + 1);
                out->pairs[block * BLOCK_COLUMNS / 2 + pair][v] = first;
                out->pairs[block * BLOCK_COLUMNS / 2 + pair + 1][v] = second;
                if (CROSS_PRODUCTS)
                    cross = add_pair_dot(cross, first, second);
            }
            if (!layout.block_scales)
                continue;
            out->scale[block][v] = unpack_factors(band, v, scale_offset(layout, block));
            if (layout.has_min)
                out->min[block][v] = unpack_factors(band, v, min_offset(layout, block));
            if (CROSS_PRODUCTS)
                add_scaled(&scaled_cross, -cross, out->scale[block][v]);
            cross = splat(0);
        }
        out->scaled_cross[v] = scaled_cross;
        if (layout.block_scales)
            continue;
        out->cross[v] = cross;
        out->scale[0][v] = unpack_factors(band, v, scale_offset(layout, 0));
        if (!layout.has_min)
            continue;
        out->min[0][v] = unpack_factors(band, v, min_offset(layout, 0));
        band_sub_mins(layout, band, v, &out->sub_mins[v]);
    }
}

#endif
