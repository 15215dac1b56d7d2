/* The entries of the amx set: a vector set whose products of several tokens run on tiles.
 * Include the AVX-512 set's lanes.h and byte dot first. */
#ifndef KERNELS_AMX_TABLE_H
#define KERNELS_AMX_TABLE_H

#include "kernels/amx/block_scales.h"
#include "kernels/amx/group_scales.h"
#include "kernels/vector/table.h"

/* With fewer tokens, vectors are done before the weights are split and the tiles configured. */
enum { LEAST_TILED_TOKENS = 6 };

static inline void amx_quantize(const Value *x, const Operand *operand, size_t token)
{
    vector_quantize(x, operand, token);
    if (operand->tokens >= LEAST_TILED_TOKENS)
        split_token(operand, token);
}

/* One group of a strip, ready for the tiles. */
typedef union {
    PanelPlanes panels[STRIP_PANELS];
    SignedBlock blocks[STRIP_PANELS * GROUP_BLOCKS];
} TileWeights;

SPECIALIZED void unpack_for_tiles(Layout layout, Band band, TileWeights *out)
{
#pragma GCC unroll 1
    for (size_t panel = 0; panel < STRIP_PANELS; panel++) {
        if (layout.block_scales)
            unpack_blocks(layout, band, panel, &out->blocks[panel * band.blocks]);
        else
            split_panel(layout, band, panel, &out->panels[panel]);
    }
}

#define DEFINE_TILE_UNPACKER(name, ...)                                                            \
    static void unpack_for_tiles_##name(Band band, TileWeights *out)                               \
    {                                                                                              \
        unpack_for_tiles((Layout){ __VA_ARGS__ }, band, out);                                      \
    }
EACH_LAYOUT(DEFINE_TILE_UNPACKER)

#define NAME_TILE_UNPACKER(name, ...) unpack_for_tiles_##name,
static void (*const tile_unpackers[LAYOUT_COUNT])(Band, TileWeights *) = {
    EACH_LAYOUT(NAME_TILE_UNPACKER)
};

/* Once unpacked, layouts differ only in their scales and minimums. */
__attribute__((noinline)) static void add_group_by_tiles(Layout layout, Band band,
                                                         const TileWeights *w, TokenGroups x,
                                                         size_t height, StripValues *out)
{
    size_t steps = layout.block_scales ? x.count / BLOCK_TILE_TOKENS * band.blocks
                                       : round_up(x.count, TILE_HEIGHT) / STEP_TOKENS;
    Lookahead ahead = plan_lookahead(band, group_bytes(layout, GROUP_BLOCKS), STRIP_PANELS * steps);
    if (layout.block_scales && layout.has_min)
        add_blocks(true, w->blocks, band.blocks, x, ahead, out);
    else if (layout.block_scales)
        add_blocks(false, w->blocks, band.blocks, x, ahead, out);
    else if (mins_of(layout) == MINS_OF_HALVES)
        add_planes(MINS_OF_HALVES, w->panels, band.blocks, x, height, ahead, out);
    else if (layout.has_min)
        add_planes(MINS_OF_BLOCKS, w->panels, band.blocks, x, height, ahead, out);
    else
        add_planes(MINS_NONE, w->panels, band.blocks, x, height, ahead, out);
}

/* Tiles are configured for each strip and released after it. So threads need no set-up, and between
 * products a switch of tasks has no tiles to save, nor do they keep the core from deep sleep. */
static inline void amx_product(const Matrix *matrix, size_t strip, const Operand *operand,
                               StripValues *out)
{
    Layout layout = layouts[matrix->layout];
    if (operand->tokens < (layout.block_scales ? BLOCK_TILE_TOKENS : LEAST_TILED_TOKENS)) {
        vector_product(matrix, strip, operand, out);
        return;
    }
    size_t height = layout.block_scales ? TILE_HEIGHT : even_height(operand->tokens);
    configure_tiles(height, layout.block_scales ? BLOCK_COLUMNS : STEP_COLUMNS);
    memset(out, 0, operand->tokens * sizeof *out);
    TileWeights w;
    for (size_t plane = 0; plane < matrix->planes; plane++) {
        for (size_t group = 0; group < column_groups(matrix->columns); group++) {
            Band band = band_group(layout, matrix, strip * STRIP_ROWS, plane, group);
            size_t first = operand_index(operand, group, 0);
            TokenGroups x = { &operand->groups[first], &operand->bytes[first], operand->tokens };
            tile_unpackers[matrix->layout](band, &w);
            add_group_by_tiles(layout, band, &w, x, height, out);
        }
    }
    TILES_RELEASE();
    round_sums(matrix, strip, operand, out);
}

/* Four products of byte planes make one of 16-bit numbers. The bytes vary, since a core's clock
 * depends on how many bits switch. */
static inline uint64_t amx_probe_multiplies(size_t rounds)
{
    Lanes lines[TILE_HEIGHT];
    for (size_t i = 0; i < TILE_HEIGHT; i++) {
        for (size_t lane = 0; lane < LANES; lane++)
            lines[i][lane] = (uint32_t)(i * LANES + lane) * 0x9e3779b9u;
    }
    configure_tiles(TILE_HEIGHT, STEP_COLUMNS);
    TILE_LOAD(OPERAND_0, lines, LINE_BYTES);
    TILE_LOAD(WEIGHTS_0, lines, LINE_BYTES);
    for (size_t round = 0; round < rounds; round++) {
        TILE_DOT_SIGNED(SUMS_0, OPERAND_0, WEIGHTS_0);
        TILE_DOT_SIGNED(SUMS_1, OPERAND_0, WEIGHTS_0);
        TILE_DOT_SIGNED(SUMS_2, OPERAND_0, WEIGHTS_0);
        TILE_DOT_SIGNED(SUMS_3, OPERAND_0, WEIGHTS_0);
    }
    TILES_RELEASE();
    return (uint64_t)rounds * TILE_HEIGHT * STEP_COLUMNS * PANEL_ROWS;
}

#define AMX_KERNELS(set_name)                                                                      \
    VECTOR_KERNELS_WITH(set_name, amx_quantize, amx_product, amx_probe_multiplies)

#endif
