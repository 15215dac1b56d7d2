/* A strip's group times many tokens, for layouts with one scale to a group.
 *
 * The weights, with their sub-scales multiplied in, are split into two byte planes like the
 * operand. A unit of work is one panel by up to 16 tokens: four products of planes, each summed
 * over the group in a tile of its own. That keeps the tiles busy for 256 cycles, in which the
 * vector units scale the sums of the unit before. */
#ifndef KERNELS_AMX_GROUP_SCALES_H
#define KERNELS_AMX_GROUP_SCALES_H

#include "kernels/amx/tiles.h"

enum {
    STEP_COLUMNS = 4 * TILE_HEIGHT,
    GROUP_STEPS = GROUP_COLUMNS / STEP_COLUMNS,
    STEP_TOKENS = TILE_HEIGHT / GROUP_STEPS,
    /* Layouts with minimums have codes under 32 and sub-scales under 64. A code times this many
     * bits of its sub-scale is at most 31 * 7, so one 16-bit multiply makes two bytes of a plane.
     */
    SUB_SCALE_DIGIT_BITS = 3,
};

typedef struct {
    Lanes scale, min;
    SubMins sub_mins;
} PanelScales;

/* weight = low + (high << SUB_SCALE_DIGIT_BITS), both unsigned, in layouts with minimums.
 * In the others it is low + 256 * high, and high is signed. */
typedef struct {
    Lanes low[GROUP_COLUMNS / 4], high[GROUP_COLUMNS / 4];
    PanelScales scales;
} PanelPlanes;

SPECIALIZED void split_quad(Layout layout, Band band, size_t panel, size_t block, size_t quad,
                            Lanes *low, Lanes *high)
{
    size_t codes = codes_offset(layout, band.blocks, block);
    if (layout.bits == 16) {
        Lanes first = band_line(band, panel, codes, 2 * quad);
        Lanes second = band_line(band, panel, codes, 2 * quad + 1);
        *low = pick_bytes(first, byte_pattern(0, 2, NO_BYTE, NO_BYTE)) |
               pick_bytes(second, byte_pattern(NO_BYTE, NO_BYTE, 0, 2));
        *high = pick_bytes(first, byte_pattern(1, 3, NO_BYTE, NO_BYTE)) |
                pick_bytes(second, byte_pattern(NO_BYTE, NO_BYTE, 1, 3));
        return;
    }
    size_t sub =
        block * ((size_t)BLOCK_COLUMNS / layout.sub_columns) + 4 * quad / layout.sub_columns;
    Words factor = (Words)spread_signed_byte(band_sub_scales(layout, band, panel, sub));
    Words four = (Words)band_quad(layout, band, panel, codes, quad);
    if (layout.has_min) {
        *low = (Lanes)(four * (factor & ((1 << SUB_SCALE_DIGIT_BITS) - 1)));
        *high = (Lanes)(four * (factor >> SUB_SCALE_DIGIT_BITS));
        return;
    }
    Words even = ((four & 0xff) - layout.zero) * factor, odd = ((four >> 8) - layout.zero) * factor;
    *low = ((Lanes)even & 0x00ff00ffu) | (Lanes)(odd << 8);
    *high = (Lanes)(even >> 8) | ((Lanes)odd & 0xff00ff00u);
}

SPECIALIZED void split_panel(Layout layout, Band band, size_t panel, PanelPlanes *restrict out)
{
    out->scales.scale = band_scales(band, panel, scale_offset(layout, 0));
    if (layout.has_min) {
        out->scales.min = band_scales(band, panel, min_offset(layout, 0));
        band_sub_mins(layout, band, panel, &out->scales.sub_mins);
    }
#pragma GCC unroll 1
    for (size_t block = 0; block < band.blocks; block++) {
        Lanes *low = &out->low[block * BLOCK_QUADS], *high = &out->high[block * BLOCK_QUADS];
        UNROLLED
        for (size_t quad = 0; quad < BLOCK_QUADS; quad++)
            split_quad(layout, band, panel, block, quad, &low[quad], &high[quad]);
    }
    /* A step takes two blocks, and past the last one the operand holds anything. */
    for (size_t quad = band.blocks * BLOCK_QUADS; quad % TILE_HEIGHT; quad++)
        out->low[quad] = out->high[quad] = splat(0);
}

/* A unit's dots, named by the operand's plane and then the weights'. */
typedef struct {
    Lanes low_low[TILE_HEIGHT], high_low[TILE_HEIGHT];
    Lanes low_high[TILE_HEIGHT], high_high[TILE_HEIGHT];
} PlaneDots;

SPECIALIZED void multiply_step(bool has_min, const PanelPlanes *w, const OperandBytes *x,
                               size_t step)
{
    if (step == 0) {
        TILE_ZERO(SUMS_0);
        TILE_ZERO(SUMS_1);
        TILE_ZERO(SUMS_2);
        TILE_ZERO(SUMS_3);
    }
    TILE_LOAD(OPERAND_0, &x->low[step * STEP_COLUMNS], sizeof *x);
    TILE_LOAD(WEIGHTS_0, &w->low[step * TILE_HEIGHT], LINE_BYTES);
    TILE_DOT_UNSIGNED(SUMS_0, OPERAND_0, WEIGHTS_0);
    TILE_LOAD(OPERAND_1, &x->high[step * STEP_COLUMNS], sizeof *x);
    TILE_DOT_UNSIGNED(SUMS_1, OPERAND_1, WEIGHTS_0);
    TILE_LOAD(WEIGHTS_1, &w->high[step * TILE_HEIGHT], LINE_BYTES);
    if (has_min) {
        TILE_DOT_UNSIGNED(SUMS_2, OPERAND_0, WEIGHTS_1);
        TILE_DOT_UNSIGNED(SUMS_3, OPERAND_1, WEIGHTS_1);
    } else {
        TILE_DOT_SIGNED(SUMS_2, OPERAND_0, WEIGHTS_1);
        TILE_DOT_SIGNED(SUMS_3, OPERAND_1, WEIGHTS_1);
    }
}

SPECIALIZED void store_plane_dots(PlaneDots *dots)
{
    TILE_STORE(SUMS_0, dots->low_low, LINE_BYTES);
    TILE_STORE(SUMS_1, dots->high_low, LINE_BYTES);
    TILE_STORE(SUMS_2, dots->low_high, LINE_BYTES);
    TILE_STORE(SUMS_3, dots->high_high, LINE_BYTES);
}

/* The planes join modulo 2^32, and the true dot fits: see kernels/matrix.h. */
SPECIALIZED void add_plane_dots(Mins mins, const PlaneDots *dots, size_t row, const PanelScales *w,
                                const OperandGroup *x, size_t panel, StripValues *out)
{
    Lanes low = dots->low_low[row] + (dots->high_low[row] << 8);
    Lanes high = dots->low_high[row] + (dots->high_high[row] << 8);
    Lanes shift = load_splat(&x->shift);
    WideSums sums = load_sums(out->row, panel * LANES);
    add_products(&sums, low + (high << (mins ? SUB_SCALE_DIGIT_BITS : 8)), w->scale << shift);
    if (mins)
        add_products(&sums, min_dot(mins, &w->sub_mins, x), w->min << shift);
    store_sums(out->row, panel * LANES, sums);
}

/* Tiles are equally high, and as low as their number allows: a product takes a cycle a row. */
static inline size_t even_height(size_t tokens)
{
    size_t tiles = round_up(tokens, TILE_HEIGHT) / TILE_HEIGHT;
    return (tokens + tiles - 1) / tiles;
}

/* Each round multiplies one unit and scales the one before, so the last round only scales. */
SPECIALIZED void add_planes(Mins mins, const PanelPlanes w[STRIP_PANELS], size_t blocks,
                            TokenGroups x, size_t height, Lookahead ahead, StripValues *out)
{
    PlaneDots dots[STRIP_PANELS];
    size_t token = 0, done_start = 0, done_token = 0, done_end = 0;
    for (size_t panel = 0; done_token < x.count; panel ^= 1) {
        size_t start = tile_start(x, token, height), done_panel = panel ^ 1;
        bool more = token < x.count;
        PanelScales scales = w[done_panel].scales;
#pragma GCC unroll 1
        for (size_t step = 0; step < GROUP_STEPS; step++) {
            if (more && step * STEP_COLUMNS < blocks * BLOCK_COLUMNS)
                multiply_step(mins != MINS_NONE, &w[panel], &x.bytes[start], step);
            if (more && step == GROUP_STEPS - 1)
                store_plane_dots(&dots[panel]);
            look_ahead(&ahead);
            size_t end = MIN(done_token + STEP_TOKENS, done_end);
#pragma GCC unroll 1
            for (size_t t = done_token; t < end; t++) {
                /* Over both panels, these are the planes of the tile after the one in hand. */
                prefetch_plane(x, 2 * (t + (2 - panel) * height) + panel);
                add_plane_dots(mins, &dots[done_panel], t - done_start, &scales, &x.groups[t],
                               done_panel, &out[t]);
            }
            done_token = end;
        }
        done_start = start;
        done_token = token;
        done_end = start + height;
        token += panel * height;
    }
}

#endif
