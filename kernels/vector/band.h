/* Reads a matrix a band at a time: two vectors of rows or more, which is one panel or two. */
#ifndef KERNELS_VECTOR_BAND_H
#define KERNELS_VECTOR_BAND_H

#include "kernels/vector/lanes.h"

enum { BAND_VECTORS = MAX(2, PANEL_ROWS / LANES), BAND_ROWS = BAND_VECTORS * LANES };

/* One group of a band. */
typedef struct {
    const uint8_t *bytes;
    size_t panel_bytes, blocks;
} Band;

SPECIALIZED Band band_group(Layout layout, const Matrix *matrix, size_t row, size_t plane,
                            size_t group)
{
    return (Band){ matrix_panel(matrix, row) + plane * matrix->plane_bytes +
                       group * group_bytes(layout, GROUP_BLOCKS),
                   matrix->planes * matrix->plane_bytes,
                   layout.sub_columns ? GROUP_BLOCKS : blocks_in_group(matrix->columns, group) };
}

/* Vector v's part of a field that gives each lane lane_bytes. */
SPECIALIZED const uint8_t *band_field(Band band, size_t v, size_t offset, size_t lane_bytes)
{
    size_t lane = v * LANES;
    return band.bytes + lane / PANEL_ROWS * band.panel_bytes + offset +
           lane % PANEL_ROWS * lane_bytes;
}

SPECIALIZED Lanes band_line(Band band, size_t v, size_t offset, size_t line)
{
    return load(band_field(band, v, offset + line * LINE_BYTES, 4));
}

/* Scales or minimums, times 2^shift. */
SPECIALIZED Lanes band_scales(Band band, size_t v, size_t offset, int32_t shift)
{
    Lanes stored = load_int16(band_field(band, v, offset, 2));
    return shift_signed(stored, 4) << ((stored & 15) + (uint32_t)shift);
}

/* Four columns of unsigned codes per lane; `codes` is the block's offset. */
SPECIALIZED Lanes band_quad(Layout layout, Band band, size_t v, size_t codes, size_t quad)
{
    Lanes four = { 0 };
    UNROLLED
    for (size_t i = 0; i < QUAD_PIECES; i++) {
        QuadPiece piece = quad_piece(layout, quad, i);
        if (piece.mask)
            four |= band_line(band, v, codes, piece.line) >> piece.shift & piece.mask * 0x01010101u;
    }
    return four;
}

/* Two columns of codes per lane, as int16. */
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

/* In the low byte of each lane. */
SPECIALIZED Lanes band_sub_scales(Layout layout, Band band, size_t v, size_t sub)
{
    return band_bytes(band, v, sub_scales_offset(layout, band.blocks), sub);
}

/* A block's sub-minimum m as the int16 pair (m, 256 m), whose dot with a split sum is m * sum. */
SPECIALIZED Lanes band_sub_mins(Layout layout, Band band, size_t v, size_t block)
{
    return pick_bytes(band_bytes(band, v, sub_mins_offset(layout, band.blocks), block),
                      byte_pattern(0, NO_BYTE, NO_BYTE, 0));
}

/* Asks for a block's share of the group that lies `distance` bytes on, in each of the band's
 * panels. A few lines at a time: a burst of requests stalls the core. */
SPECIALIZED void band_prefetch(Layout layout, Band band, size_t block, size_t distance)
{
    size_t share = group_bytes(layout, GROUP_BLOCKS) / GROUP_BLOCKS;
    UNROLLED
    for (size_t panel = 0; panel < BAND_ROWS / PANEL_ROWS; panel++) {
        /* The address may lie past the matrix, which only an integer may do. */
        uintptr_t start =
            (uintptr_t)band.bytes + panel * band.panel_bytes + block * share + distance;
        UNROLLED
        for (size_t i = 0; i < share; i += LINE_BYTES)
            __builtin_prefetch((const void *)(start + i)); // NOLINT(performance-no-int-to-ptr)
    }
}

#endif
